"""The committed notebooks are in step with their sources, and the builder keeps them fit to commit."""

import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from tutorials.build import SCRIPTS, BuildError, build, cells_of, notebook_of, script_named, tidy

each_lesson = pytest.mark.parametrize("lesson", SCRIPTS, ids=lambda path: path.stem)


@each_lesson
def test_a_notebook_is_in_step_with_its_source(lesson):
    assert cells_of(notebook_of(lesson, "outputs")) == cells_of(lesson), f"run: python -m tutorials.build {lesson.stem}"


@each_lesson
def test_a_notebook_was_run_from_top_to_bottom_and_shows_its_pictures(lesson):
    path = notebook_of(lesson, "outputs")
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for cell in code:
        assert sum("image/png" in output.get("data", {}) for output in cell.outputs) == cell.source.count("\nshow(")
        assert all(output.output_type != "error" for output in cell.outputs)
        if "\nshow(" in cell.source:
            assert len(cell.metadata.mystnb.image.alt.split()) > 5, "a picture needs a description"
    tidy(notebook)  # It refuses warnings and paths.
    assert path.stat().st_size < 200_000


@pytest.mark.parametrize(
    ("stream", "text"), [("stderr", "careful"), ("stdout", "saved /home/me/x.png"), ("stdout", "in 'C:\\Users'")]
)
def test_a_warning_or_a_path_is_refused(stream, text):
    notebook = new_notebook(cells=[new_code_cell(outputs=[new_output("stream", name=stream, text=text)])])
    with pytest.raises(BuildError, match="cell 0"):
        tidy(notebook)


@pytest.mark.lessons
def test_a_fresh_build_has_pictures_and_an_edit_puts_it_out_of_step(tmp_path):
    lesson = script_named("2")
    copy = tmp_path / "scripts" / lesson.name
    for folder in ("scripts", "lessons", "outputs"):
        (tmp_path / folder).mkdir()
    shutil.copy(lesson, copy)
    notebook = build(copy)
    source = copy.read_text("utf-8")
    assert notebook.read_text("utf-8").count('"image/png"') == source.count("\nshow(")
    assert cells_of(notebook) == cells_of(copy)
    assert "image/png" not in notebook_of(copy, "lessons").read_text("utf-8")

    copy.write_text(source.replace("Reading furniture", "Reading chairs"), "utf-8")
    assert cells_of(notebook) != cells_of(copy)
