"""Columns whose names can only mean that they record how the data was collected or labelled, and measure nothing.

They often follow the order in which the classes were collected, so a net that saw them would score well on the
validation data and fail on new data. A name that may also be a measurement's, such as `time`, `row` or `NO`, proves
nothing: `leaks.py` judges those columns by their values.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

ID = "id"
CLOCK = "clock"
RECORD = "scanner's record"
# Each pattern matches a whole name, as `_words` spells it. A `_?` lets two words run together.
PATTERNS = {
    ID: r"(.*_)?(id|idx|uid|uuid)|id_.*|index|unnamed(_\d+)?|level_0|row_?(names?|index|number)"
    r"|(point|cell|object|event|sample|patient)_?(id|index)|(object|event)_?number",
    CLOCK: r"(.*_)?(gps_?(t|time|week|seconds?)|t_?gps|utc|time_?stamps?|date_?time)(_.*)?|hdr_t|unix_?time",
    RECORD: r"user_?data|scan_?angle_?rank|scan_?dir(ection)?(_?flag)?|edge_?of_?flight_?line|flight_?line_?edge"
    r"|scan(ner)?_?channel|class(ification)?_?flags|point_?source_?id|wave_?packet.*|return_?point_?wave_?location",
    "another label": r"(.*_)?labels?(_?\d+)?|class|classification|instances?|(sem|semantic|ins|inst|instance)_?class",
}
# These names count only beside another. Beside red, alpha is opacity; beside theta, it is a band of the EEG.
# Each pattern has the pattern that some column must match for it to count, and then its kind.
IN_COMPANY = {
    "alpha": ("red", RECORD),
    r"scan_?angle|[xyz]_t|(synthetic|key_?point|withheld|overlap)(_?flag)?": (f"{PATTERNS[RECORD]}|gps_?time", RECORD),
    "time": (r"fsc(_?[ahw])?|event_length", CLOCK),
}


def metadata_kinds(names: Iterable[str]) -> dict[str, str]:
    """Return those of a table's columns that measure nothing, and what each holds."""
    words = {name: _words(name) for name in names}
    patterns = [(pattern, kind) for kind, pattern in PATTERNS.items()]
    for pattern, (company, kind) in IN_COMPANY.items():
        if any(re.fullmatch(company, other) for other in words.values()):
            patterns.append((pattern, kind))
    return {name: kind for pattern, kind in patterns for name in words if re.fullmatch(pattern, words[name])}


@lru_cache(1024)
def _words(name: str) -> str:
    """CellID, cell.id and scalar_Cell_Id all give cell_id, so that a whole word is matched: `lipid` is no id."""
    plain = unicodedata.normalize("NFKC", name).replace("#", " number")
    split_at_capitals = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", plain)
    snake_case = re.sub(r"[\W_]+", "_", split_at_capitals.casefold())
    return snake_case.strip("_").removeprefix("scalar_")
