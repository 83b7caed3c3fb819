"""Columns whose names show that they record how the data was collected or labelled, and measure nothing.

They often follow the order in which the classes were collected, so a net that saw them would score well on the
validation data and fail on new data. `layouts.leaks` finds such columns by their values, under any name.
"""

import re
import unicodedata

THINGS = (
    "row|line|record|obs|observation|point|pt|vertex|face|cell|object|obj|event|particle|hit|spot|track|sample|set|bag"
    "|image|frame|scan|file|patient|subject|donor|instance|cluster|segment|label|class"
)
CLOCK = "clock"
# Each pattern matches a whole name, as `_words` spells it. A `_?` lets two words run together.
PATTERNS = {
    "row number": r"event|nr|no|rows?|row_?names?|index|idx|unnamed(_\d+)?|level_0",
    "id": rf"(.*_)?(id|ids|idx|uid|uuid)|id_.*|(.*_)?({THINGS})_?(id|idx|index|number|num|nr|no)",
    CLOCK: r"(.*_)?(gps_?(t|time|week|seconds?)|t_?gps|utc|epoch|time_?stamps?|date_?time)(_.*)?"
    r"|(hdr_t|(acquisition_?|utc_?|unix_?)?time)"
    r"(_(s|sec|seconds|ms|us|ns|min))?",
    "scanner's record": r"alpha|user_?data|scan_?angle(_?rank)?|scan_?dir(ection)?(_?flag)?|edge_?of_?flight_?line"
    r"|flight_?line_?edge|scan(ner)?_?channel|synthetic(_?flag)?|key_?point(_?flag)?|withheld(_?flag)?|overlap(_?flag)?"
    r"|class(ification)?_?flags|point_?source_?id|wave_?packet.*"
    r"|return_?point_?wave_?location|[xyz]_t",
    "another label": r"(.*_)?labels?(_?\d+)?|class|classification|instances?|(sem|semantic|ins|inst|instance)_?class",
}
EXPRESSIONS = {kind: re.compile(pattern) for kind, pattern in PATTERNS.items()}


def metadata_kind(name: str) -> str | None:
    """What a column of this name holds, or None if it may be a measurement."""
    words = _words(name)
    return next((kind for kind, expression in EXPRESSIONS.items() if expression.fullmatch(words)), None)


def _words(name: str) -> str:
    """CellID, cell.id and scalar_Cell_Id all give cell_id, so that a whole word is matched: `lipid` is no id."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\W_]+", "_", apart.casefold()).strip("_").removeprefix("scalar_")
