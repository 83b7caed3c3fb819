"""A button copies code, and nothing that cannot be run."""

import doctest
import json
from pathlib import Path

from playwright.sync_api import expect

import minstats as ms

ROOT = Path(__file__).parents[2]


def copy(block):
    block.locator("button.copybtn").click(timeout=5000)
    expect(block.locator("button.success")).to_be_visible()
    return block.page.evaluate("navigator.clipboard.readText()").strip()


def test_an_example_is_copied_without_its_prompts_and_outputs(desktop):
    examples = doctest.DocTestParser().get_examples(ms.Op.__doc__)
    desktop.goto("docs/reference/gradients.html")
    block = desktop.locator("dl:has(> [id='minstats.Op']) .highlight").first
    assert copy(block) == "".join(example.source for example in examples).strip()


def test_a_cell_is_copied_on_a_phone_and_its_output_has_no_button(phone):
    cells = json.loads((ROOT / "tutorials/outputs/07_classifier.ipynb").read_bytes())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    longest = max(code, key=len)
    phone.goto("tutorials/outputs/07_classifier.html")
    block = phone.locator(".cell_input").nth(code.index(longest))
    expect(block.locator("button.copybtn")).to_have_css("opacity", "1")
    assert copy(block) == longest
    expect(phone.locator(".cell_output button")).to_have_count(0)


def test_a_file_is_copied_without_its_line_numbers(desktop):
    desktop.goto("_source/minstats/core/op.py.html")
    assert copy(desktop.locator("article .highlight")) == (ROOT / "minstats/core/op.py").read_text("utf-8").strip()
