"""Finding installed fonts for the report's text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from matplotlib import font_manager, ft2font

from minstats.cli.report.captions import distinct_names, legible

DEFAULT_FONT = "DejaVu Sans"  # It comes with Matplotlib.
CAN_SHAPE = hasattr(ft2font, "__libraqm_version__")  # From version 3.11; before, letters are only set side by side.
# The scripts of South and Southeast Asia, Hangul in pieces, and Mongolian, whose letters join or change places.
JOINING = re.compile("[\u0900-\u109f\u1100-\u11ff\u1700-\u1cff\ua800-\uabff\U00011000-\U00011fff]")
PLACEHOLDERS = re.compile("last ?resort", re.IGNORECASE)  # These fonts have a box for every character.


class Fonts:
    """The fonts for some texts are the default one, and then as few others as draw the rest of their characters."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.families = [DEFAULT_FONT]
        self._missing = set("".join(map(legible, texts))) - {" "}
        self._missing -= _drawn_by(_file_of(DEFAULT_FONT), self._missing)
        candidates = _characters_by_family(self._missing) if self._missing else {}
        while candidates:
            family = max(candidates, key=lambda name: len(candidates[name] & self._missing))
            if drawn := candidates.pop(family) & self._missing:
                self.families.append(family)
                self._missing -= drawn

    def can_draw(self, text: str) -> bool:
        """Return whether a text would come out right: with all its characters, joined and ordered as they should be."""
        if not CAN_SHAPE and any(map(_needs_shaping, text)):
            return False
        return self._missing.isdisjoint(text)

    def captions(self, names: Sequence[str], mark: str) -> list[str]:
        """Return a caption for each name, no two alike. An unclear name gets the `mark` and its number, as in #3."""
        captions, _ = distinct_names(names, self.can_draw, mark)
        return captions


def _needs_shaping(character: str) -> bool:
    """Return whether a character joins its neighbours, runs from right to left, or is an accent."""
    return bool(JOINING.match(character)) or unicodedata.bidirectional(character) in ("R", "AL", "NSM")


def _characters_by_family(characters: set[str]) -> dict[str, set[str]]:
    """Return the installed families that draw any of these characters, with those that they draw."""
    manager = font_manager.fontManager
    listed = {entry.fname for entry in manager.ttflist}
    files = {file for file in font_manager.findSystemFonts() if _drawn_by(file, characters)}
    for file in sorted(files - listed):  # Matplotlib's list is cached, and lacks fonts that were installed since.
        manager.addfont(file)
    families = {entry.name for entry in manager.ttflist if entry.fname in files and not PLACEHOLDERS.search(entry.name)}
    return {family: _drawn_by(_file_of(family), characters) for family in sorted(families)}


def _file_of(family: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[family], style="normal", weight="normal"))


def _drawn_by(file: str, characters: set[str]) -> set[str]:
    """Return the characters that have an outline in this font. Matplotlib cannot draw a coloured emoji's bitmap."""
    drawn = set()
    try:
        font = ft2font.FT2Font(file)
        for character in characters:
            if font.get_char_index(ord(character)):
                font.load_char(ord(character))
                vertices, _ = font.get_path()
                if len(vertices):
                    drawn.add(character)
    except (OSError, RuntimeError):
        return set()
    return drawn
