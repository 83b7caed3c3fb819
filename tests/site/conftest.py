"""These tests read the built site in Chromium: make test-site"""

import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

SITE = Path(__file__).parents[2] / "build" / "site"
BROWSERS = ["chromium", "chromium-browser", "google-chrome"]
# Playwright itself turns off the browser's updates and its other uses of the network.
FLAGS = ["--disable-gpu", "--disable-quic"]
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}


class Handler(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Cache-Control", "max-age=3600")  # Or every page would ask for the same styles and scripts.
        super().end_headers()

    def log_message(self, *message):
        pass


@pytest.fixture(scope="session")
def site():
    if not (SITE / "index.html").exists():
        pytest.fail("the site is not built: run `make docs`")
    return SITE


@pytest.fixture(scope="session")
def names(site):
    """The path of every page, but for index.html, which only leads on to the front page."""
    paths = [path.relative_to(site).as_posix() for path in site.rglob("*.html")]
    return sorted(path for path in paths if path != "index.html" and not path.startswith("_static/"))


@pytest.fixture(scope="session")
def address(site):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="session")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"there is no Chromium: none of {', '.join(BROWSERS)} is on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


def tab(browser, address, device):
    """Open a tab. Its test fails if a script does, or if a page wants a file that the site does not hold."""
    faults = []

    def note_outside(request):
        if not request.url.startswith((address, "file:")):
            faults.append(f"needs the network: {request.url}")

    def note_missing(response):
        if response.status >= 400 and not response.url.endswith("favicon.ico"):
            faults.append(f"is missing: {response.url}")

    def note_error(error):
        # Sphinx's search fetches an excerpt for each result. With no server it cannot, and lists the results alone.
        if not (page.url.startswith("file:") and error.message == "Failed to fetch"):
            faults.append(f"{page.url}: {error}")

    with browser.new_context(base_url=address, permissions=["clipboard-read"], **device) as context:
        page = context.new_page()
        page.on("request", note_outside)
        page.on("response", note_missing)
        page.on("pageerror", note_error)
        yield page
    assert faults == []


@pytest.fixture
def phone(browser, address):
    yield from tab(browser, address, PHONE)


@pytest.fixture
def desktop(browser, address):
    yield from tab(browser, address, DESKTOP)


@pytest.fixture(scope="session")
def contents(browser, address, names):
    """What each page holds, by its address. The browser parses the pages and does not draw them, which is quick."""
    with browser.new_page() as page:
        page.goto(address + "search.html")
        script = Path(__file__).with_name("contents.js").read_text("utf-8")
        return page.evaluate(script, [address + name for name in names])
