"""Flow and mass cytometry's FCS, versions 2.0 to 3.2: a header of offsets, a text of keywords, then the events.

FlowIO is not used. It misreads keywords with empty values and channels of mixed types, and lacks integers of 24 bits.
"""

import math
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.channels import key
from minstats.data.formats.decode import decode
from minstats.data.limits import check_count, check_shape
from minstats.data.messages import failing_as, listing, notice
from minstats.data.table import Table

SUFFIXES = (".fcs", ".lmd")  # The second is Beckman Coulter's.
BYTE_ORDERS = {"1,2,3,4": 1, "1,2": 1, "4,3,2,1": -1, "2,1": -1}  # The step from a low byte to a higher one.
COMPENSATED = re.compile("^(FJ)?Comp-", re.IGNORECASE)  # How FlowJo marks a detector that it has compensated.


class Keywords(dict[str, str]):
    """A file's text, by keywords in upper case."""

    def __missing__(self, keyword: str) -> str:
        raise ValueError(f"is damaged: it lacks the keyword {keyword}")

    def whole(self, keyword: str) -> int:
        if not self[keyword].isdecimal():
            raise ValueError(f"is damaged: its keyword {keyword} is {self[keyword][:40]!r}, not a whole number")
        return int(self[keyword])


def read(path: Path) -> Table:
    """Read a file's first data set, with a column for each channel and another for each one that can be compensated."""
    content = path.read_bytes()
    with failing_as("is not an FCS file, or its header is damaged"):
        text_start, text_end, start, end = (int(content[at : at + 8]) for at in (10, 18, 26, 34))
        text = _keywords(decode(content[text_start : text_end + 1]))
    with suppress(ValueError):  # From FCS 3.0 on, optional keywords may lie in a second text.
        supplement = content[text.whole("$BEGINSTEXT") : text.whole("$ENDSTEXT") + 1]
        if supplement.startswith(content[text_start : text_start + 1]):  # Other data lacks the delimiter.
            text = Keywords(_keywords(decode(supplement)) | text)
    if text.get("$NEXTDATA", "").strip("0"):
        notice(f"{path}: holds several data sets, of which the first is read")
    if end in (0, 99_999_999):  # The header has only eight digits for an offset.
        start, end = text.whole("$BEGINDATA"), text.whole("$ENDDATA")
    if content.startswith(b"FCS3") and "$BEGINDATA" in text and text.whole("$BEGINDATA") != start:
        raise ValueError("its header and its keyword $BEGINDATA disagree on where the events start")
    if end > len(content):  # Many instruments state the end one byte too far.
        raise ValueError("is truncated or damaged: it ends before its events do")
    check_shape(0, text.whole("$PAR"))
    channels = [f"$P{number}" for number in range(1, text.whole("$PAR") + 1)]  # How each one's keywords start.
    events = _events(path, memoryview(content)[start : end + 1], text, channels)
    with np.errstate(all="ignore"):  # What overflows is refused later, with its event and its channel.
        columns = [_scale_values(_stored_values(events[name], text, name), text, name) for name in channels]
    detectors = [text[f"{channel}N"] for channel in channels]
    names = _names(detectors, [text.get(f"{channel}S", "") for channel in channels])
    # Compensated values have names of their own, as in FlowJo, so that they are never pooled with raw ones.
    added = _compensated(path, text, detectors, columns)
    return Table.of([*names, *(f"Comp-{names[place]}" for place in added)], [*columns, *added.values()])


def _keywords(text: str) -> Keywords:
    """The first character is the delimiter. Doubled, it stands for itself in a value, or else ends an empty value."""
    d = re.escape(text[0])
    pairs = re.findall(f"([^{d}]+)(?:{d}((?:[^{d}]|{d}{d})*))?", text)
    values = {keyword.strip().upper(): value.replace(2 * text[0], text[0]).strip() for keyword, value in pairs}
    return Keywords({keyword: value for keyword, value in values.items() if value})


def _events(path: Path, data: memoryview, text: Keywords, channels: list[str]) -> Array:
    """A record for each event, whose fields are the bytes of the channels."""
    if text.get("$MODE", "L").upper() != "L" or text["$DATATYPE"].upper() == "A":
        raise ValueError("holds histograms or numbers as text; only binary lists of events are read")
    widths = {channel: text.whole(f"{channel}B") for channel in channels}
    if not widths or not set(widths.values()) <= set(range(8, 65, 8)):
        raise ValueError(
            f"has channels of {listing(set(widths.values())) or 'no'} bits; only 1 to 8 whole bytes are read"
        )
    record = np.dtype([(channel, np.uint8, (bits // 8,)) for channel, bits in widths.items()])
    held = len(data) // record.itemsize
    count = text.whole("$TOT") if "$TOT" in text else held  # FCS 2.0 need not say.
    check_shape(count, len(channels))
    check_count(count, held, "events")
    if held > count:
        notice(f"{path}: read the {count:,} events that it declares, but it has room for {held:,}")
    return np.frombuffer(data, record, count)


def _stored_values(cells: Array, text: Keywords, channel: str) -> Array:
    """A channel's numbers as they were written, from their (events, bytes)."""
    if not (step := BYTE_ORDERS.get(text["$BYTEORD"].replace(" ", ""))):
        raise ValueError(f"has the byte order {text['$BYTEORD'][:40]!r}; only 1,2,3,4 and 4,3,2,1 are read")
    cells, width = cells[:, ::step], cells.shape[1]
    kind = text.get(f"{channel}DATATYPE", text["$DATATYPE"]).upper()  # In FCS 3.2 a channel may have its own.
    if kind == "I":
        return cells @ 256 ** np.arange(width, dtype=np.uint64)
    if (kind, width) not in (("F", 4), ("D", 8)):
        raise ValueError(f"is damaged: its data type {kind[:40]!r} does not fit {channel}B, of {8 * width} bits")
    return cells.copy().view(f"<f{width}").ravel()


def _scale_values(stored: Array, text: Keywords, channel: str) -> Array:
    """Undo the amplifier. Only integers may be logarithmic, and only a linear channel has a gain."""
    values = stored.astype(float)
    with failing_as(f"is damaged: its keyword {channel}R, {channel}E or {channel}G cannot be read"):
        if stored.dtype.kind == "u":
            size = float(text[f"{channel}R"])
            if size > 1:  # The bits above the range may hold the instrument's flags.
                values %= 2 ** math.ceil(math.log2(size))
            decades, lowest = map(float, text.get(f"{channel}E", "0,0").split(","))
            if decades > 0:
                return np.asarray((lowest or 1) * 10 ** (decades * values / size))
        if key(text.get(f"{channel}N", "")) != "time":
            return np.asarray(values / (float(text.get(f"{channel}G", 1)) or 1))
    with suppress(ValueError):  # Without a step in seconds, the clock stays in its own ticks.
        values *= float(text["$TIMESTEP"])
    return values


def _names(detectors: list[str], markers: list[str]) -> list[str]:
    """A channel goes by its marker if that is its own, or else by its detector. The standard names the clock Time."""
    prefixes = ["Comp-" if COMPENSATED.match(detector) else "" for detector in detectors]
    detectors = [COMPENSATED.sub("Comp-", detector) for detector in detectors]
    markers = [name and prefix + COMPENSATED.sub("", name) for prefix, name in zip(prefixes, markers, strict=True)]
    # Against the standard, a detector's name may repeat. Its later channels get their number added.
    detectors = [f"{name}-{i + 1}" if name in detectors[:i] else name for i, name in enumerate(detectors)]
    uses = Counter(map(key, [*markers, *detectors]))
    pairs = zip(markers, detectors, strict=True)
    return [marker if marker and uses[key(marker)] == 1 and key(own) != "time" else own for marker, own in pairs]


def _compensated(path: Path, text: Keywords, detectors: list[str], columns: list[Array]) -> dict[int, Array]:
    """The channels that the spillover matrix S names, by their place: measured = true @ S, so true = measured @ S⁻¹."""
    if "$COMP" in text and not text.keys() & {"$SPILLOVER", "SPILL"}:
        notice(f"{path}: its matrix $COMP is not applied, since it names no channels and programs fill it differently")
    count, *cells = (cell.strip() for cell in text.get("$SPILLOVER", text.get("SPILL", "0")).split(","))
    try:
        names, matrix = cells[: int(count)], np.array(cells[int(count) :], float).reshape(int(count), int(count))
        # flowCore says "custom" of values that it has transformed, to which the matrix no longer applies.
        is_raw = text.get("TRANSFORMATION") != "custom" and not any(map(COMPENSATED.match, detectors))
        if not is_raw or np.array_equal(matrix, np.eye(len(names))):
            return {}
        numbers = [str(number) for number in range(1, len(detectors) + 1)]  # Some instruments list these instead.
        places = list(map((detectors if set(names) <= set(detectors) else numbers).index, names))
        return dict(zip(places, np.linalg.solve(matrix.T, [columns[place] for place in places]), strict=True))
    except ValueError:
        notice(f"{path}: its spillover matrix is damaged or names channels that it lacks, so nothing is compensated")
        return {}
