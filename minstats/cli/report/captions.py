"""Names and numbers, short enough for the report and still distinct."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, dropwhile

LONGEST = 22  # A caption is at most as wide as so many Latin letters.
FEWEST_DIGITS = 4
EXACT_DIGITS = 17  # So many tell any two float64 numbers apart.

Captions = Mapping[str, str]  # What stands in the picture for each class, by its label as text.


def legible(text: str) -> str:
    """Return the text without what would not show: control codes, and spaces beyond one between words."""
    unformatted = (c for c in text if unicodedata.category(c) != "Cf")  # Such codes take no room.
    visible = "".join(c if c.isprintable() else " " for c in unformatted)
    return " ".join(unicodedata.normalize("NFC", visible).split())


def width(text: str) -> int:
    """Return the room that a text takes. A wide character, as in Chinese, counts twice."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def shortened(text: str, limit: int, tail: int = 0) -> str:
    """Cut a text to `limit` widths, of which `tail` come from its end."""
    if width(text) <= limit:
        return text
    kept_at_start = sum(used < limit - tail for used in accumulate(map(width, text)))  # The ellipsis takes one width.
    kept_at_end = sum(used <= tail for used in accumulate(map(width, reversed(text))))
    end = dropwhile(_is_accent, text[len(text) - kept_at_end :])  # An accent must not lose its letter.
    return f"{text[:kept_at_start]}…{''.join(end)}"


def _is_accent(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def distinct_names(
    names: Sequence[str], can_draw: Callable[[str], bool], mark: str
) -> tuple[list[str], dict[int, str]]:
    """Return a caption for each name, no two alike, and the names that had to be numbered, by their number from 1.

    A name is numbered, after the `mark`, if it cannot be drawn or if it looks like another once it is cut.
    """
    texts = [text if can_draw(text) else "" for text in map(legible, names)]
    # The cut may come at the end, in the middle or at the start: wherever it leaves the most names distinct.
    cuts = ([shortened(text, LONGEST, tail) for text in texts] for tail in (0, LONGEST // 2, LONGEST - 1))
    captions = max(cuts, key=lambda cut: len(set(cut)))
    counts = Counter(captions)
    unclear = [i for i, caption in enumerate(captions) if not caption or counts[caption] > 1]
    if unclear and any(caption.startswith(mark) for caption in captions):  # It would pass for another's number.
        unclear = list(range(len(names)))
    numbered = {}
    for i in unclear:
        number = i + 1
        numbered[number] = names[i]
        captions[i] = shortened(f"{mark}{number} {texts[i]}".strip(), LONGEST)
    return captions, numbered


def distinct_numbers(values: Sequence[float]) -> dict[float, str]:
    """Return a caption for each value, in as many digits as it takes to tell them all apart."""
    for digits in range(FEWEST_DIGITS, EXACT_DIGITS + 1):
        captions = {value: f"{value:.{digits}g}" for value in values}
        if len(set(captions.values())) == len(captions):
            break
    return captions
