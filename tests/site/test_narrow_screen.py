"""On a phone, everything fits or says that it scrolls."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

CUT_OFF = Path(__file__).with_name("cut_off.js").read_text("utf-8")
WIDE_TABLE = ".table-wrapper:has(th:has-text('parameters'))"
WIDE_CODE = "pre:has-text('ms.Sequential')"


def faults_on(page):
    return page.evaluate(CUT_OFF, page.viewport_size["width"])


def test_no_page_hides_anything_without_a_sign(phone, names):
    faults = {}
    for name in names:
        phone.goto(name)
        if found := faults_on(phone):
            faults[name] = found
    assert faults == {}


def test_the_signs_follow_the_width_of_the_window(desktop):
    desktop.goto("docs/results.html")
    table = desktop.locator(WIDE_TABLE).first
    assert table.evaluate("box => getComputedStyle(box, '::before').content") == "none"
    desktop.set_viewport_size({"width": 390, "height": 800})
    assert faults_on(desktop) == []


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize(
    ("name", "selector"), [("docs/results.html", WIDE_TABLE), ("README.html", WIDE_CODE)], ids=["table", "code"]
)
def test_the_sign_can_be_read(phone, theme, name, selector):
    phone.emulate_media(color_scheme=theme)
    phone.goto(name)
    box = phone.locator(selector).first

    def brightness():
        return np.asarray(Image.open(io.BytesIO(box.screenshot())).convert("L")) / 255

    with_sign = brightness()
    phone.add_style_tag(content="::before { visibility: hidden; }")
    assert np.abs(with_sign - brightness()).max() > 0.4


def test_scrolling_brings_the_last_column_into_view(phone):
    phone.goto("docs/results.html")
    table = phone.locator(WIDE_TABLE).first
    last = table.locator("th").last
    table.locator("th").first.hover()
    expect(table).not_to_have_css("mask-image", "none")
    expect(last).not_to_be_in_viewport(ratio=0.99)
    phone.mouse.wheel(2000, 0)
    expect(last).to_be_in_viewport(ratio=0.99)
    expect(table).to_have_css("--right", "0rem")  # The end does not fade.
