"""Flow and mass cytometry's FCS, through FlowIO."""

import warnings
from collections import Counter
from pathlib import Path

from minstats.data.channels import key
from minstats.data.limits import check_count, check_shape
from minstats.data.messages import failing_as, import_extra, notice
from minstats.data.table import Table

DAMAGED = "is not an FCS file, or is truncated or damaged"


def read(path: Path) -> Table:
    """A channel goes by its marker ($PnS) or, if it has none of its own, by its detector ($PnN)."""
    flowio = import_extra("flowio", "fcs", path)
    with path.open("rb") as file, failing_as(DAMAGED), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Many instruments state the data's end one byte too far.
        sample = flowio.FlowData(file, ignore_offset_error=True, nextdata_offset=0)
        events = sample.as_array()  # With each channel's gain and logarithmic amplification undone.
    check_shape(*events.shape)
    check_count(sample.event_count, len(events), "events")
    if sample.text.get("nextdata", "").strip("0 "):
        notice(f"{path}: holds several data sets, of which the first is read")
    markers = Counter(map(key, [*sample.pns_labels, *sample.pnn_labels]))
    pairs = zip(sample.pns_labels, sample.pnn_labels, strict=True)
    names = [marker if key(marker) and markers[key(marker)] == 1 else detector for marker, detector in pairs]
    return Table.of(names, list(events[: sample.event_count].T))
