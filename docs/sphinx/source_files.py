"""A link to a source file or a folder gets a page that shows it. Sphinx alone would offer the file as a download."""

import html
import os
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.util import logging

ROOT = Path(__file__).parents[2]
# The kinds of file that a folder's page lists, and how each is coloured.
LANGUAGES = {".py": "python", ".cu": "cuda", ".json": "json", ".css": "css", ".js": "javascript"}
linked: set[Path] = set()


def page_of(path):
    return f"_source/{path.relative_to(ROOT).as_posix()}"


def address_of(path, page, line=None):
    """Ask for a page that shows `path`, and give the way to it from another page."""
    linked.add(path)
    to_root = "../" * page.count("/")
    anchor = f"#line-{line}" if line else ""
    return f"{to_root}{page_of(path)}.html{anchor}"


def has_text(path):
    return path.is_file() and bool(path.read_bytes().strip())


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix in LANGUAGES and has_text(path))


def link_to_pages(app, tree):
    page = app.env.docname
    for link in list(tree.findall(lambda node: isinstance(node, addnodes.download_reference | addnodes.pending_xref))):
        path = Path(os.path.normpath((ROOT / page).parent / link["reftarget"]))
        is_file = isinstance(link, addnodes.download_reference)
        is_folder = link.get("reftype") == "myst" and not link.get("refdomain") and path.is_dir()
        if not is_file and not is_folder:
            continue
        if has_text(path) or files_in(path):
            link.replace_self(nodes.reference("", "", *link.children, refuri=address_of(path, page), internal=True))
        else:
            logging.getLogger(__name__).warning("there is nothing to show in %s", link["reftarget"], location=link)


def list_of_files(folder):
    names = [file.relative_to(folder).as_posix() for file in files_in(folder)]
    items = [f'<li><a href="{folder.name}/{name}.html">{name}</a></li>' for name in names]
    return f"<ul>{''.join(items)}</ul>"


def numbered_lines(app, file):
    language = LANGUAGES.get(file.suffix, "text")
    text = file.read_text("utf-8")
    return app.builder.highlighter.highlight_block(text, language, force=True, linenos="inline", linespans="line")


def pages(app):
    listed = [file for path in linked for file in files_in(path)]
    for path in sorted(linked.union(listed)):
        body = list_of_files(path) if path.is_dir() else numbered_lines(app, path)
        title = html.escape(path.relative_to(ROOT).as_posix())
        yield page_of(path), {"title": title, "body": f'<h1 class="source">{title}</h1>{body}'}, "page.html"


def setup(app):
    app.connect("doctree-read", link_to_pages, priority=400)  # Before Sphinx collects the downloads.
    app.connect("html-collect-pages", pages)
    return {"parallel_read_safe": False}
