"""The manual's code runs, its links lead somewhere, and its reference is whole."""

import re
import shlex
from pathlib import Path

import pytest

import minstats as ms
from minstats.cli.arguments import parser

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("tutorials/*.md")]


def text(page):
    return page.read_text("utf-8")


def code(page):
    return "\n".join(re.findall(r"(?<!<!-- not run -->\n)```python\n(.*?)```", text(page), re.DOTALL))


def commands(page):
    return re.findall(
        r"(?:^ *|\| `)minstats ((?:train|evaluate|predict|explain|describe) [^`\n]*)", text(page), re.MULTILINE
    )


def each(pages):
    return pytest.mark.parametrize("page", sorted(pages), ids=lambda page: str(page.relative_to(ROOT)))


@each(filter(code, PAGES))
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINSTATS_CACHE", str(tmp_path / "cache"))
    exec(compile(code(page), page.name, "exec"), {"__name__": "page"})


@each(filter(commands, PAGES))
def test_commands_parse(page):
    for command in commands(page):
        assert parser().parse_args(shlex.split(command, comments=True)).command == command.split()[0]


@each(PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_reference_names_everything_public():
    reference = "".join(text(ROOT / "docs" / name) for name in ("api.md", "your-data.md"))
    names = [*ms.__all__, *ms.SetClassifier().get_params()]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", reference)] == []
