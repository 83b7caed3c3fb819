"""The site's table of contents, from the README's list of pages. So no page needs markup that only Sphinx can read."""

import re

from reference import topics


def toctree(entries, *options):
    return "\n".join(["", "", "```{toctree}", ":hidden:", *options, *entries, "```", ""])


def add_contents(app, page, source):
    if page == "README":
        parts = source[0].partition("\n## Docs\n")[2].partition("\n## ")[0].split("\n### ")[1:]
        for part in parts:
            entries = [f"{title} <{path}>" for title, path in re.findall(r"^\| \[(.*?)\]\((.*?)\.md\)", part, re.M)]
            source[0] += toctree(entries, f":caption: {part.splitlines()[0]}")
    elif page == "tutorials/README":
        source[0] += toctree(["outputs/*"], ":glob:")
    elif page == "docs/api":
        for topic in topics():
            source[0] = source[0].replace(f"\n| {topic.title} |", f"\n| [{topic.title}](reference/{topic.page}.rst) |")
        source[0] += toctree(f"reference/{topic.page}" for topic in topics())


def setup(app):
    app.connect("source-read", add_contents)
    return {"parallel_read_safe": True}
