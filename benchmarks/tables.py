"""Markdown tables, and putting them into a page between its markers."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "speed.md"
RESULTS = Path(__file__).parent / "results"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) if len(lines) > 2 else ""


def publish(sections: dict[str, str], page: Path = PAGE) -> None:
    """Replace what stands between <!-- NAME --> and <!-- end --> with each section."""
    text = page.read_text("utf-8")
    for name, section in sections.items():
        found = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        if not found:
            raise ValueError(f"{page} has no place for {name}")
        text = f"{text[: found.start(1)]}{section or 'Not measured.'}\n{text[found.end(1) :]}"
    page.write_text(text, "utf-8")
