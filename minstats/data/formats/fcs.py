"""Flow and mass cytometry's FCS, versions 2.0 to 3.2: a header of offsets, a text of keywords, then the events.

FlowIO is not used. It misreads keywords with empty values and channels of mixed types, and lacks integers of 24 bits.
"""

import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.channels import name_key
from minstats.data.formats.decode import decode
from minstats.data.limits import check_count, check_shape
from minstats.data.messages import failing_as, listing, notice
from minstats.data.table import Table

SUFFIXES = (".fcs", ".lmd")  # The second is Beckman Coulter's.
# By $BYTEORD, the step of a slice that puts a number's lowest byte first.
BYTE_STEPS = {"1,2,3,4": 1, "1,2": 1, "4,3,2,1": -1, "2,1": -1}
COMPENSATED = re.compile("^(FJ)?Comp-", re.IGNORECASE)  # How FlowJo marks a detector that it has compensated.
WIDTHS_IN_BITS = {8, 16, 24, 32, 40, 48, 56, 64}
FLOAT_TYPES = {("F", 4): "<f4", ("D", 8): "<f8"}  # By $DATATYPE and the width in bytes.

# The header gives the first and the last byte of each segment, as eight digits.
TEXT_START = slice(10, 18)
TEXT_END = slice(18, 26)
DATA_START = slice(26, 34)
DATA_END = slice(34, 42)
OFFSET_TOO_LARGE = (0, 99_999_999)  # What the header says of an offset that needs more digits.


class Keywords(dict[str, str]):
    """A file's text, by keywords in upper case."""

    def __missing__(self, keyword: str) -> str:
        raise ValueError(f"is damaged: it lacks the keyword {keyword}")

    def integer(self, keyword: str) -> int:
        if not self[keyword].isdecimal():
            raise ValueError(f"is damaged: its keyword {keyword} is {self[keyword][:40]!r}, not a whole number")
        return int(self[keyword])


@dataclass(frozen=True)
class Segment:
    """A part of the file, from its first byte to its last."""

    first: int
    last: int

    def of(self, content: bytes) -> memoryview:
        return memoryview(content)[self.first : self.last + 1]


def read(path: Path) -> Table:
    """Read a file's first data set, with a column for each channel and another for each one that can be compensated."""
    content = path.read_bytes()
    with failing_as("is not an FCS file, or its header is damaged"):
        text_segment = Segment(int(content[TEXT_START]), int(content[TEXT_END]))
        data_segment = Segment(int(content[DATA_START]), int(content[DATA_END]))
        primary_text = bytes(text_segment.of(content))
        text = _keywords(primary_text)
    with suppress(ValueError):  # From FCS 3.0 on, optional keywords may lie in a second text.
        supplement = bytes(Segment(text.integer("$BEGINSTEXT"), text.integer("$ENDSTEXT")).of(content))
        if supplement.startswith(primary_text[:1]):  # Other data lacks the delimiter.
            text = Keywords(_keywords(supplement) | text)
    has_next_data_set = text.get("$NEXTDATA", "").strip("0")  # It is an offset, which is all zeros if none follows.
    if has_next_data_set:
        notice(f"{path}: holds several data sets, of which the first is read")

    data = _data(content, data_segment, text)
    channel_count = text.integer("$PAR")
    check_shape(points=0, columns=channel_count)  # The events are not counted yet.
    channels = [f"$P{number}" for number in range(1, channel_count + 1)]  # How each one's keywords start.
    events = _events(path, data, text, channels)
    columns = []
    with np.errstate(all="ignore"):  # What overflows is refused later, with its event and its channel.
        for channel in channels:
            stored = _stored_values(events[channel], text, channel)
            columns.append(_scale_values(stored, text, channel))

    detectors = [text[f"{channel}N"] for channel in channels]
    markers = [text.get(f"{channel}S", "") for channel in channels]
    names = _names(detectors, markers)
    # Compensated values have names of their own, as in FlowJo, so that they are never pooled with raw ones.
    for place, values in _compensated(path, text, detectors, columns).items():
        names.append(f"Comp-{names[place]}")
        columns.append(values)
    return Table.of(names, columns)


def _data(content: bytes, segment: Segment, text: Keywords) -> memoryview:
    """Return the bytes of the events, from where the header says that they are, or else from where the text does."""
    if segment.last in OFFSET_TOO_LARGE:
        segment = Segment(text.integer("$BEGINDATA"), text.integer("$ENDDATA"))
    if content.startswith(b"FCS3") and "$BEGINDATA" in text and text.integer("$BEGINDATA") != segment.first:
        raise ValueError("its header and its keyword $BEGINDATA disagree on where the events start")
    if segment.last > len(content):  # Many instruments state the end one byte too far.
        raise ValueError("is truncated or damaged: it ends before its events do")
    return segment.of(content)


def _keywords(segment: bytes) -> Keywords:
    """Parse a text segment, in which keywords and values alternate.

    The first character is the delimiter. Doubled, it stands for itself in a value, or else ends an empty value.
    """
    text = decode(segment)
    delimiter = text[0]
    mark = re.escape(delimiter)
    keyword_pattern = f"[^{mark}]+"
    value_pattern = f"(?:[^{mark}]|{mark}{mark})*"
    values = {}
    for keyword, value in re.findall(f"({keyword_pattern})(?:{mark}({value_pattern}))?", text):
        values[keyword.strip().upper()] = value.replace(2 * delimiter, delimiter).strip()
    return Keywords({keyword: value for keyword, value in values.items() if value})


def _events(path: Path, data: memoryview, text: Keywords, channels: list[str]) -> Array:
    """Return a record for each event, whose fields are the bytes of the channels."""
    is_list = text.get("$MODE", "L").upper() == "L"
    if not is_list or text["$DATATYPE"].upper() == "A":  # A is for ASCII.
        raise ValueError("holds histograms or numbers as text; only binary lists of events are read")
    widths = {channel: text.integer(f"{channel}B") for channel in channels}
    distinct_widths = set(widths.values())
    if not widths or distinct_widths - WIDTHS_IN_BITS:
        raise ValueError(f"has channels of {listing(distinct_widths) or 'no'} bits; only 1 to 8 whole bytes are read")
    record = np.dtype([(channel, np.uint8, (bits // 8,)) for channel, bits in widths.items()])
    held = len(data) // record.itemsize
    count = text.integer("$TOT") if "$TOT" in text else held  # FCS 2.0 need not say.
    check_shape(count, len(channels))
    check_count(count, held, "events")
    if held > count:
        notice(f"{path}: read the {count:,} events that it declares, but it has room for {held:,}")
    return np.frombuffer(data, record, count)


def _stored_values(cells: Array, text: Keywords, channel: str) -> Array:
    """Return a channel's numbers as they were written. `cells` has a row of bytes for each event."""
    byte_order = text["$BYTEORD"]
    step = BYTE_STEPS.get(byte_order.replace(" ", ""))
    if step is None:
        raise ValueError(f"has the byte order {byte_order[:40]!r}; only 1,2,3,4 and 4,3,2,1 are read")
    little_endian = cells[:, ::step]
    width = cells.shape[1]
    kind = text.get(f"{channel}DATATYPE", text["$DATATYPE"]).upper()  # In FCS 3.2 a channel may have its own.
    if kind == "I":
        place_values = 256 ** np.arange(width, dtype=np.uint64)
        return little_endian @ place_values
    float_type = FLOAT_TYPES.get((kind, width))
    if float_type is None:
        raise ValueError(f"is damaged: its data type {kind[:40]!r} does not fit {channel}B, of {8 * width} bits")
    return little_endian.copy().view(float_type).ravel()


def _scale_values(stored: Array, text: Keywords, channel: str) -> Array:
    """Undo the amplifier. Only integers may be logarithmic. A linear channel has a gain, and the clock a step."""
    values: Array = stored.astype(float)
    with failing_as(f"is damaged: its keyword {channel}R, {channel}E or {channel}G cannot be read"):
        if stored.dtype.kind == "u":
            value_range = float(text[f"{channel}R"])
            if value_range > 1:  # The bits above the range may hold the instrument's flags.
                values %= 2 ** math.ceil(math.log2(value_range))
            decades, lowest = map(float, text.get(f"{channel}E", "0,0").split(","))
            if decades > 0:
                lowest = lowest or 1  # A logarithmic scale cannot start at 0, so the standard reads that as 1.
                return lowest * 10 ** (decades * values / value_range)
        is_clock = name_key(text.get(f"{channel}N", "")) == "time"
        if not is_clock:
            gain = float(text.get(f"{channel}G", 1)) or 1
            return values / gain
    with suppress(ValueError):  # Without a step in seconds, the clock stays in its own ticks.
        values *= float(text["$TIMESTEP"])
    return values


def _names(detectors: list[str], markers: list[str]) -> list[str]:
    """Name each channel by its marker if no other has that, or else by its detector. The clock stays Time."""
    markers = list(map(_marker_name, detectors, markers))
    detectors = [COMPENSATED.sub("Comp-", detector) for detector in detectors]
    # Against the standard, a detector's name may repeat. Its later channels get their number added.
    names = []
    for place, detector in enumerate(detectors):
        is_repeat = detector in detectors[:place]
        names.append(f"{detector}-{place + 1}" if is_repeat else detector)
    uses = Counter(map(name_key, [*markers, *names]))
    for place, marker in enumerate(markers):
        is_unique = marker and uses[name_key(marker)] == 1
        if is_unique and name_key(names[place]) != "time":
            names[place] = marker
    return names


def _marker_name(detector: str, marker: str) -> str:
    """Give a marker the prefix Comp- if, and only if, its detector is compensated."""
    bare = COMPENSATED.sub("", marker)
    if marker and COMPENSATED.match(detector):
        return f"Comp-{bare}"
    return bare


def _compensated(path: Path, text: Keywords, detectors: list[str], columns: list[Array]) -> dict[int, Array]:
    """Compensate the channels that the spillover matrix S names, and return them by their place.

    measured = true @ S, so true = measured @ S⁻¹.
    """
    spillover = text.get("$SPILLOVER", text.get("SPILL"))
    if spillover is None:
        if "$COMP" in text:
            reason = "it names no channels and programs fill it differently"
            notice(f"{path}: its matrix $COMP is not applied, since {reason}")
        return {}
    # flowCore says "custom" of values that it has transformed, to which the matrix no longer applies.
    is_processed = text.get("TRANSFORMATION") == "custom" or any(map(COMPENSATED.match, detectors))
    try:
        names, matrix = _parse_spillover(spillover)
        if is_processed or np.array_equal(matrix, np.eye(len(names))):
            return {}
        places = _places(names, detectors)
        measured = [columns[place] for place in places]
        return dict(zip(places, np.linalg.solve(matrix.T, measured), strict=True))
    except ValueError:
        notice(f"{path}: its spillover matrix is damaged or names channels that it lacks, so nothing is compensated")
        return {}


def _parse_spillover(value: str) -> tuple[list[str], Array]:
    """Split the keyword's value: a count n, then n names of channels, then the n by n matrix, row by row."""
    first, *cells = map(str.strip, value.split(","))
    count = int(first)
    return cells[:count], np.array(cells[count:], float).reshape(count, count)


def _places(names: list[str], detectors: list[str]) -> list[int]:
    """Find the channels that a matrix names. Some instruments list their numbers in place of their detectors."""
    known = detectors
    if not set(names).issubset(detectors):
        known = [str(number) for number, _ in enumerate(detectors, 1)]
    return [known.index(name) for name in names]
