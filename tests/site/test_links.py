"""Every link within the site leads to something, and a reference entry's leads to its definition."""

import re
from urllib.parse import unquote, urldefrag

from playwright.sync_api import expect


def test_no_page_is_empty(contents):
    assert [page for page, content in contents.items() if not content["has_text"]] == []


def test_every_link_leads_to_a_file_and_to_its_anchor(contents, address, site):
    broken = []
    for page, content in contents.items():
        for link in content["links"]:
            if not link.startswith(address):
                continue
            target, anchor = urldefrag(unquote(link))
            has_file = (site / target.removeprefix(address)).is_file()
            if not has_file or (anchor and anchor not in contents[target]["anchors"]):
                broken.append((page, link))
    assert broken == []


def test_the_measurements_open_from_the_results_page(desktop):
    desktop.goto("docs/results.html")
    desktop.get_by_role("link", name="benchmarks/results/").first.click()
    desktop.get_by_role("link", name="speed.json").click(timeout=5000)
    expect(desktop.locator("article pre")).to_contain_text('"commit"')


def test_the_glossary_leads_to_the_lessons_with_their_outputs(desktop, address):
    desktop.goto("tutorials/lessons/glossary.html")
    lessons = desktop.locator("article td:last-child a").filter(has_text=re.compile(r"^\d+$"))
    links = lessons.evaluate_all("links => links.map(link => [link.text, link.href])")
    assert len(links) > 50
    for number, link in links:
        assert link.startswith(f"{address}tutorials/outputs/{int(number):02}_")
    lessons.first.click()
    expect(desktop.locator(".cell_output").first).to_be_visible()


def test_every_entry_links_to_the_line_that_defines_it(contents):
    entries = [entry for content in contents.values() for entry in content["entries"]]
    assert len(entries) > 200
    assert [entry["name"] for entry in entries if not entry["source"]] == []
    for entry in entries:
        page, anchor = urldefrag(entry["source"])
        lines = contents[page]["lines"][int(anchor.removeprefix("line-")) - 1 :]
        first = next(line for line in lines if not line.lstrip().startswith("@"))
        name = entry["name"].rpartition(".")[2]
        assert re.match(rf"\s*(def |class )?{name}\b", first), entry


def test_a_link_to_the_source_shows_its_line_on_a_phone_with_no_server(phone, site):
    phone.goto((site / "docs/reference/layers.html").as_uri())
    phone.locator("[id='minstats.LayerNorm']").get_by_text("[source]").click(timeout=5000)
    line = phone.locator(":target")
    expect(line).to_contain_text("class LayerNorm")
    expect(line).to_be_in_viewport()
    header = phone.locator(".mobile-header").bounding_box()
    assert line.bounding_box()["y"] >= header["y"] + header["height"]
