"""Names and numbers, short enough for the report and still distinct."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate, dropwhile

LONGEST = 22  # In widths of a Latin letter.


def legible(text: str) -> str:
    """Without what would not show: control codes, and spaces beyond one between words."""
    visible = (c if c.isprintable() else "" if unicodedata.category(c) == "Cf" else " " for c in text)
    return " ".join(unicodedata.normalize("NFC", "".join(visible)).split())


def width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def shortened(text: str, limit: int, tail: int = 0) -> str:
    """Cut to `limit` widths, of which `tail` come from the end."""
    if width(text) <= limit:
        return text
    before = sum(used < limit - tail for used in accumulate(map(width, text)))
    after = sum(used <= tail for used in accumulate(map(width, reversed(text))))
    end = dropwhile(lambda c: unicodedata.category(c).startswith("M"), text[len(text) - after :])  # No stray accent.
    return f"{text[:before]}…{''.join(end)}"


def distinct_names(
    names: Sequence[str], can_draw: Callable[[str], bool], mark: str
) -> tuple[list[str], dict[int, str]]:
    """A caption for each name, no two alike; and by their number from 1, the names that had to be numbered."""
    texts = [text if can_draw(text) else "" for text in map(legible, names)]
    cuts = ([shortened(text, LONGEST, tail) for text in texts] for tail in (0, LONGEST // 2, LONGEST - 1))
    captions = max(cuts, key=lambda cut: len(set(cut)))
    counts = Counter(captions)
    numbered = {n: names[n - 1] for n, caption in enumerate(captions, 1) if not caption or counts[caption] > 1}
    if numbered and any(caption.startswith(mark) for caption in captions):  # It would pass for another's number.
        numbered = dict(enumerate(names, 1))
    for n in numbered:
        captions[n - 1] = shortened(f"{mark}{n} {texts[n - 1]}".strip(), LONGEST)
    return captions, numbered


def distinct_numbers(values: Sequence[float]) -> dict[float, str]:
    """Each value in as many digits as it takes to tell them all apart, and at least four."""
    for digits in range(4, 18):
        text = {value: f"{value:.{digits}g}" for value in values}
        if len(set(text.values())) == len(text):
            break
    return text
