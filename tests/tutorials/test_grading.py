"""Each task's grader refuses plausible mistakes, and accepts a right answer that is written another way."""

import ast
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import correlate

from tutorials.grading import ORDINARY, fault_on, grade, hint_for
from tutorials.loading import LESSONS, REFERENCE, borrow, decorators_of, function_of, is_unwritten, load, tasks_in
from tutorials.mistakes import MISTAKES, reference_with
from tutorials.tasks import TASKS
from tutorials.verdicts import Verdict, captured

# For each task, a piece of the reference; a right way to rewrite that; and wrong ways.
EDITS = {
    "mean": [
        (
            "g[..., None, :] / x.shape[-2]",
            "np.expand_dims(g, -2) * x.shape[-2] ** -1",
            "g[..., None, :] / len(x)",
            "1 / x.shape[-2]",
        )
    ],
    "moment": [
        (
            "(power - power.mean(axis=-2, keepdims=True))",
            "(c ** (k - 1) - (c ** (k - 1)).mean(-2)[..., None, :])",
            "power",
            "(power - power.mean())",
        )
    ],
    "ranked": [
        (
            "tied * (g / tied.sum(axis=-2, dtype=x.dtype))[..., None, :]",
            "np.where(tied, g[..., None, :], 0) / tied.sum(-2, keepdims=True).astype(x.dtype)",
            "np.where(tied, g[..., None, :], 0) / tied.sum(-2, keepdims=True)",
            "tied * g[..., None, :]",
            "(tied.cumsum(-2) * tied == 1) * g[..., None, :]",
        ),
        ("np.sort(x, axis=-2)", "np.partition(x, rank, axis=-2)", "(x.sort(axis=-2) or x)"),
    ],
    "median": [
        ("to_low(g / 2) + to_high(g / 2)", "(to_high(g) + to_low(g)) / 2", "to_low(g) + to_high(g)", "to_high(g)")
    ],
    "record": [
        ("(inputs, output, backward))", "[list(inputs), output, backward])", "(nodes, output, backward))"),
        ("nodes[0].tape", "nodes[-1].tape", "[]", "inputs[0].tape"),
    ],
    "play_back": [
        (
            "x.gradient = gradient if x.gradient is None else x.gradient + gradient",
            "x.gradient = gradient + (0 if x.gradient is None else x.gradient)",
            "x.gradient = gradient",
            "x.gradient = gradient if x.gradient is None else x.gradient.__iadd__(gradient)",
        ),
        ("continue", "loss.tape[:] = list(loss.tape); continue", "break"),
        ("np.ones_like(loss.value)", "1", "np.array(1.0)"),
        ("loss.tape.pop()", "loss.tape.pop(-1)", "loss.tape.pop(0)"),
    ],
    "value_and_grad": [
        ("float(loss.value)", "loss.value", "loss"),
        ("np.zeros_like(x.value) if", "0 * x.value if", "None if", "np.zeros(x.value.shape) if"),
        ("Node(array, tape)", "Node(tape=tape, value=array)", "Node(array, [])"),
    ],
    "linear": [("g.sum(axis=0)", "np.ones(len(g), g.dtype) @ g", "np.ones(len(g)) @ g", "g.mean(axis=0)", "g[0]")],
    "relu": [("g * (x > 0)", "np.where(x > 0, g, 0)", "g * (x >= 0)", "np.maximum(g, 0)")],
    "add": [("(g, g)", "(g.copy(), 1 * g)", "(g / 2, g / 2)", "g")],
    "cross_entropy": [
        ("z.max(axis=-1, keepdims=True)", "np.logaddexp.reduce(z, axis=-1)[..., None]", "z.max()", "0"),
        (
            "g * (np.exp(log_p) - one_hot) / labels.size",
            "(np.exp(log_p) - one_hot) * (g / one_hot.sum())",
            "g * (np.exp(log_p) - one_hot) / len(z)",
        ),
    ],
    "initialise": [
        (
            "rng.normal(0, np.sqrt(2 / inputs),",
            "np.sqrt(6 / inputs) * rng.uniform(-1, 1,",
            "rng.normal(0, 2 / inputs,",
            "rng.normal(0, np.sqrt(2 / outputs),",
            "np.random.normal(0, np.sqrt(2 / inputs),",
        )
    ],
    "sgd_step": [
        (
            "momentum * state.get(name, 0) + gradient",
            "gradient + (momentum * state[name] if name in state else 0)",
            "gradient",
            "0.9 * state.get(name, 0) + gradient",
        ),
        ("params[name] = params[name] - ", "params[name] -= ", "params[name] = params[name] + "),
    ],
    "train": [
        ("state, float(rate))", "state, rate.item())", "state, rate)", "{}, float(rate))", "state, 0.1)"),
        ("x, True)", "x, training=True)", "x, False)"),
    ],
    "nine_statistics": [("g[..., j, :]", "g[:, j]", "g[:, 0]", "g[:, j] / 9")],
    "mix": [
        (
            'np.einsum("sjc,sc->j", rows, g)',
            "(rows * g[:, None]).sum(axis=(0, 2))",
            "(rows * g[:, None]).mean(axis=(0, 2))",
            "rows[0] @ g[0]",
        )
    ],
    "beside": [
        (
            "g[..., own:].sum(axis=1)",
            "sum(g[:, i, own:] for i in range(g.shape[1]))",
            "g[..., own:].mean(axis=1)",
            "g[:, 0, own:]",
        )
    ],
    "global_branch": [
        (
            'mix(relu(linear(nine_statistics(x), params["W"], params["b"])), params["w"])',
            'mix(relu(dense(params, nine_statistics(x), False)), params["w"])',
            'relu(mix(linear(nine_statistics(x), params["W"], params["b"]), params["w"]))',
            'mix(relu(nine_statistics(linear(x, params["W"], params["b"]))), params["w"])',
        )
    ],
    "statsconv": [
        (
            'relu(dense(part(params, "point"), x, training))',
            'relu(relu(dense(part(params, "point"), x, training)))',
            'dense(part(params, "point"), x, training)',
            'relu(dense(part(params, "point"), x, True))',
        )
    ],
    "batch_norm": [
        ("g - (to_shift + u * to_scale) / len(g)", "g - g.mean(0) - u * (g * u).mean(0)", "g", "g - g.mean(0)"),
        (
            "running += 0.1 * (np.stack([m1, m2]) - running)",
            "running[:] = 0.9 * running + 0.1 * np.array([m1, m2])",
            "running = 0.9 * running + 0.1 * np.array([m1, m2])",
        ),
    ],
    "residual_block": [
        (
            "return relu(add(x, ",
            "return relu((lambda a, b: add(b, a))(x, ",
            "return (add(x, ",
            "return relu(add(0 * x, ",
        )
    ],
    "adam_step": [
        ("average / (1 - 0.9**t)", "average * (1 - 0.9**t) ** -1", "average", "gradient / (1 - 0.9**t)"),
        ("t + 1", "1 + t", "1"),
    ],
    "classifier": [
        (
            'relu(dense(part(params, "wide"), x,',
            'relu(dense(*[part(params, "wide"), x],',
            '(dense(part(params, "wide"), x,',
        ),
        ("return dense(", "return dense(*[], ", "return (lambda *a: relu(dense(*a)))("),
    ],
    "segmenter": [
        (
            'relu(dense(part(params, "hidden"), x, training))',
            'relu(dense(part(params, "hidden"), x=x, training=training))',
            'dense(part(params, "hidden"), x, training)',
            'relu(dense(part(params, "hidden"), x, False))',
        )
    ],
    "convolve": [
        ("dx[window] += g @ W[i, j].T", "dx[window] = dx[window] + np.inner(g, W[i, j])", "dx[window] = g @ W[i, j].T"),
        (
            "x[window].reshape(-1, C).T @ rows",
            'np.einsum("nhwc,nhwo->co", x[window], g)',
            'np.einsum("hwc,hwo->co", x[window][0], g[0])',
            'np.einsum("nhwc,nhwo->co", x[windows[0, 0]], g)',
        ),
        ("x.shape[2] - K + 1", "x.shape[-2] - len(W) + 1", "x.shape[1] - K + 1", "x.shape[2] - 2"),
        ("np.zeros_like(W)", "0 * W", "np.zeros(W.shape)"),
    ],
}


def rewritten(folder, name, *pairs):
    """A copy of the reference, with changes within one function."""
    shutil.copytree(REFERENCE, folder, dirs_exist_ok=True)
    ((file, node),) = ((file, node) for file in folder.glob("*.py") for node in tasks_in(file) if node.name == name)
    lines = file.read_text("utf-8").split("\n")
    body = "\n".join(lines[node.body[0].end_lineno : node.end_lineno])
    for old, new in pairs:
        assert old in body
        body = body.replace(old, new)
    lines[node.body[0].end_lineno : node.end_lineno] = [body]
    ast.parse(source := "\n".join(lines))
    file.write_text(source, "utf-8")
    return folder


@pytest.mark.parametrize("name", TASKS)
def test_a_grader_tells_right_from_wrong(name, tmp_path):
    def verdict(*pairs):
        return grade(name, rewritten(tmp_path, name, *pairs), seed=0)

    assert verdict(*(edit[:2] for edit in EDITS[name])).status == "passed"
    for old, _, *mistakes in EDITS[name]:
        for mistake in mistakes:
            found = verdict((old, mistake))
            assert found.status == "failed" and "NameError" not in found.problem, mistake
            assert found.example


@pytest.mark.parametrize("name", TASKS)
def test_a_right_answer_passes_whatever_the_seed(name, tmp_path):
    rewritten(tmp_path, name, *(edit[:2] for edit in EDITS[name]))
    assert {grade(name, tmp_path, seed).status for seed in range(1, 6)} == {"passed"}


@pytest.mark.parametrize("name", TASKS)
def test_a_common_mistake_is_wrong_and_gets_its_own_hint(name):
    reference = load(REFERENCE)
    for old, new, hint in MISTAKES[name]:
        mistaken = reference_with(name, old, new)
        with captured():
            faults = ((case, fault_on(name, mistaken, reference, REFERENCE, case)) for case in ORDINARY)
            case, fault = next((case, fault) for case, fault in faults if fault)
            assert hint_for(name, mistaken, case, fault.result) == hint


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("adam_step", "np.sqrt(square / (1 - 0.999**t))", "np.sqrt(square / (1 - 0.999**t) + 1e-8) - 1e-8", "inside"),
        ("adam_step", "0.9 * average", "0.8 * average", None),
        ("moment", "(k / x.shape[-2])", "(1 / x.shape[-2])", None),
        ("play_back", "continue", "return", "the steps before it still count"),
        ("value_and_grad", "Node(array, tape)", "Node(array, tape.copy())", "share one list"),
        ("cross_entropy", ", dtype=z.dtype", "", "float32"),
        ("relu", "    return", "    raise NotImplementedError\n    return", "Delete the line"),
        ("relu", "np.maximum", "maximum", "import it"),
        ("mean", "x.mean(axis=-2), lambda g: np.b", "x.mean(0), lambda g: 0 + np.b", "The points are axis -2"),
        (
            "global_branch",
            'linear(nine_statistics(x), params["W"],',
            '(nine_statistics(x) @ params["W"] +',
            "only an op",
        ),
        ("residual_block", "add(x, change)", "x + change", "only an op"),
        ("statsconv", 'part(params, "point")', 'params["point"]', "part(params"),
        ("relu", "np.maximum(x, 0)", "np.max(x, 0, 0, 0, 0, 0, 0)", None),
    ],
)
def test_a_hint_is_given_only_where_it_applies(name, old, new, words, tmp_path):
    verdict = grade(name, rewritten(tmp_path, name, (old, new)), seed=0)
    assert verdict.status == "failed"
    assert words in verdict.hint if words else verdict.hint is None


@pytest.mark.parametrize("result", ["None", "'text'", "[[1], [2, 3]]", "{}", "print"])
@pytest.mark.parametrize("form", ["{0}", "{0}, lambda g: ({0},)", "np.maximum(x, 0), lambda g: ({0},)"])
def test_a_result_that_is_no_array_gets_a_verdict(form, result, tmp_path):
    edit = "np.maximum(x, 0), lambda g: (g * (x > 0),)", form.format(result)
    assert grade("relu", rewritten(tmp_path, "relu", edit), seed=0).status == "failed"


@pytest.mark.parametrize("name", TASKS)
def test_a_missing_or_needless_op_fails_its_own_task_and_can_be_borrowed(name, tmp_path):
    shutil.copytree(REFERENCE, tmp_path, dirs_exist_ok=True)
    (file,) = (file for file in tmp_path.glob("*.py") if f"\ndef {name}(" in file.read_text("utf-8"))
    text = file.read_text("utf-8")
    if f"@op\ndef {name}(" in text:
        text, words = text.replace(f"@op\ndef {name}(", f"def {name}("), "needs the one line `@op`"
    else:
        text, words = text.replace(f"\ndef {name}(", f"\n@op\ndef {name}("), "take away"
    if file.name != "tape.py":
        text = f"from .tape import op\n{text}"
    file.write_text(text, "utf-8")

    assert words in grade(name, tmp_path, seed=0).problem
    reference = load(REFERENCE)
    mine = borrow(load(tmp_path), reference, [name])
    assert decorators_of(mine, name) == decorators_of(reference, name)
    assert fault_on("classifier", mine, reference, tmp_path, ORDINARY[0]) is None


@pytest.mark.parametrize(
    ("name", "old"), [("linear", "return (g @"), ("linear", "return (rows"), ("moment", "return g[")]
)
def test_a_forgotten_return_is_named(name, old, tmp_path):
    verdict = grade(name, rewritten(tmp_path, name, (old, old.removeprefix("return "))), seed=0)
    assert "returned nothing" in verdict.problem


@pytest.mark.parametrize(
    ("file", "line", "name"),
    [
        ("layers.py", "import numpy as np", "cross_entropy"),
        ("pooling.py", "import numpy as np", "ranked"),
        ("nets.py", "from .parameters import part", "statsconv"),
    ],
)
def test_a_deleted_import_fails_a_function_that_needs_it_unless_that_is_borrowed(file, line, name, solved, edit):
    edit(solved / "mystats" / file, line, "")
    assert f"NameError in {file}" in grade(name, solved / "mystats", seed=0).problem
    reference = load(REFERENCE)
    mine = borrow(load(solved / "mystats"), reference, TASKS)
    assert fault_on(name, mine, reference, solved / "mystats", ORDINARY[0]) is None


def test_a_function_that_the_package_lacks_costs_one_task(tmp_path):
    shutil.copytree(REFERENCE, tmp_path, dirs_exist_ok=True)
    text = (tmp_path / "__init__.py").read_text("utf-8")
    (tmp_path / "__init__.py").write_text(text.replace(" convolve,", ""), "utf-8")
    assert "no function of that name" in grade("convolve", tmp_path, seed=0).problem
    assert grade("classifier", tmp_path, seed=0).status == "passed"


@pytest.mark.parametrize("slope", ["(x > 0)", "(x >= 0)"])
def test_a_student_s_print_is_shown_once(slope, tmp_path, capsys):
    verdict = grade("relu", rewritten(tmp_path, "relu", ("(x > 0)", f"(print('hello') or {slope})")), seed=0)
    assert capsys.readouterr() == ("", "") and str(verdict).count("hello") == 1


def test_a_verdict_has_colour_only_on_a_terminal_and_none_that_a_dark_theme_hides(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("WT_SESSION", "1")  # On Windows, this is how its newer terminal is known.
    plain = ["✓ passed", "✗ FAILED", "· not written"]
    coloured = ["\x1b[32m✓ passed\x1b[0m", "\x1b[31m✗ FAILED\x1b[0m", "· not written"]
    for is_terminal, marks in [(False, plain), (True, coloured)]:
        monkeypatch.setattr(sys, "stdout", SimpleNamespace(isatty=lambda answer=is_terminal: answer, encoding="utf-8"))
        assert [Verdict("mean", 3, status).mark() for status in ("passed", "failed", "not written")] == marks


def test_the_package_that_is_handed_out_has_the_reference_s_signatures_and_equations():
    def headings(folder):
        nodes = (node for file in sorted(folder.glob("*.py")) for node in tasks_in(file))
        return [(node.name, ast.unparse(node.args), ast.get_docstring(node)) for node in nodes]

    assert (
        headings(LESSONS / "mystats") == headings(REFERENCE)
        and {name for name, *_ in headings(REFERENCE)} == TASKS.keys()
    )
    assert not any(
        "import minstats" in file.read_text("utf-8") or "from minstats" in file.read_text("utf-8")
        for file in REFERENCE.glob("*.py")
    )


def test_the_reference_s_convolution_is_scipy_s_and_has_the_gradient_of_its_value():
    convolve, rng = function_of(load(REFERENCE), "convolve"), np.random.default_rng(0)
    arrays = x, W, b = [rng.normal(size=shape) for shape in [(2, 5, 6, 3), (3, 3, 3, 4), 4]]
    y, backward = convolve(x, W, b)
    for image, output in np.ndindex(2, 4):
        assert np.allclose(y[image, ..., output], correlate(x[image], W[..., output], "valid")[..., 0] + b[output])
    g = rng.normal(size=y.shape)
    for place, gradient in enumerate(backward(g)):  # y is linear in each array, so a step of any length will do.
        step = rng.normal(size=gradient.shape)
        moved, _ = convolve(*(array + step if i == place else array for i, array in enumerate(arrays)))
        assert np.isclose(np.sum(g * (moved - y)), np.sum(gradient * step))


def test_the_worked_convolution_of_lesson_14_is_right():
    x, W = np.zeros((1, 2, 5, 1)), np.zeros((2, 2, 1, 1))  # A kernel is square, so the example is each one's top row.
    x[0, 0, :, 0], W[0, :, 0, 0] = [0, 0, 1, 1, 0], [-1, 1]
    y, backward = function_of(load(REFERENCE), "convolve")(x, W, np.zeros(1))
    dx, dW, _ = backward(np.arange(1.0, 5).reshape(y.shape))
    assert y.ravel().tolist() == [0, 1, 0, -1]
    assert (dW[0].ravel().tolist(), dx[0, 0].ravel().tolist()) == ([7, 5], [-1, -1, -1, -1, 4])


def test_a_borrowed_part_runs_on_the_student_s_others(tmp_path):
    rewritten(tmp_path, "ranked", ("[..., rank, :]", "[..., rank, :] + 100"))
    mine = borrow(load(tmp_path), load(REFERENCE), ["median"])
    assert mine.median(np.ones((3, 1)))[0] == 101
    assert borrow(mine, load(REFERENCE), ["ranked"]).median(np.ones((3, 1)))[0] == 1
    assert not any(is_unwritten(mine, name) for name in TASKS)
