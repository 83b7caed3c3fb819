"""What the commands print."""

import json
import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minstats.data.messages import Message, message_of

PERCENTAGES = {"accuracy": "accuracy", "instance_miou": "instance mIoU", "class_miou": "class mIoU"}
REGRESSION_SCORES = {"r2": "R2", "rmse": "RMSE", "mae": "MAE"}
REMARKS = {
    "identical_to_training": "{:,} of them identical to training sets",
    "unlabelled_points": "without {:,} unlabelled points",
}
OPTION = re.compile(r'`(\w+)(?:="?(\w+)"?)?`')


def printable(text: object) -> str:
    """Escape line breaks and control codes, since names come from files and the terminal would act on them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def with_flags(error: Exception | str) -> str:
    """An error's or a warning's text, with the Python keywords in its hint respelled as command-line flags."""

    def flag(match: re.Match[str]) -> str:
        return f"--{match[1].replace('_', '-')}" + (f" {match[2].lower()}" if match[2] else "")

    message = message_of(error)
    return Message(message.problem, OPTION.sub(flag, message.hint))


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(_plain(value), indent=indent)


def _plain(value: Any) -> Any:
    """JSON knows neither NumPy's types nor NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def headline(metrics: Mapping[str, Any]) -> str:
    """Such as `test accuracy 94.5% on 400 sets`."""
    scores = [f"{title} {metrics[name]:.1%}" for name, title in PERCENTAGES.items() if name in metrics]
    scores += [
        f"{title} {metrics[name]:.4g}" for name, title in REGRESSION_SCORES.items() if metrics.get(name) is not None
    ]
    split = "" if metrics["split"] == "all" else f"{metrics['split']} "
    remarks = [
        text.format(metrics[name])
        for name, text in REMARKS.items()
        if metrics.get(name) and metrics["split"] != "train"
    ]
    return ", ".join([f"{split}{', '.join(scores)} on {metrics['count']:,} sets", *remarks])


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """Aligned columns: the first to the left, the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *values in cells:
        print(name.ljust(widths[0]), *map(str.rjust, values, widths[1:]), sep="  ")
