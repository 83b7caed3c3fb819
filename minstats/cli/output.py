"""What the commands print."""

import json
import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minstats.data.messages import Message, message_of

TITLES = {
    "pooled_miou": "pooled mIoU",
    "instance_miou": "instance mIoU",
    "class_miou": "class mIoU",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "log_loss": "log loss",
    "calibration_error": "calibration error",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "MAE",
}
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


def _number(name: str, value: float) -> str:
    if name == "r2":
        return f"{round(value, 12) + 0.0:.4g}"  # That of the mean is 0, but for rounding errors of either sign.
    if name in ("rmse", "mae"):
        return f"{value:.4g}"
    if name in ("roc_auc", "log_loss"):
        return f"{value:.3f}"
    return f"{value:.1%}"


def _with_interval(scores: Mapping[str, Any], name: str) -> str:
    ends = scores["intervals"].get(name)
    return _number(name, scores[name]) + (f" ({' to '.join(_number(name, end) for end in ends)})" if ends else "")


def headline(metrics: Mapping[str, Any]) -> str:
    """Such as `test accuracy 94.5% on 400 sets`."""
    names = ("r2", "rmse", "mae") if "r2" in metrics else [metrics["headline"]]
    scores = [f"{TITLES[name]} {_number(name, metrics[name])}" for name in names if metrics[name] is not None]
    split = {"all": "", "cross-validation": "cross-validated "}.get(metrics["split"], f"{metrics['split']} ")
    remarks = [
        text.format(metrics[name])
        for name, text in REMARKS.items()
        if metrics.get(name) and metrics["split"] != "train"
    ]
    return ", ".join(
        [f"{split}{', '.join(scores)} on {metrics['count']:,} set{'s' * (metrics['count'] != 1)}", *remarks]
    )


def verdict(metrics: Mapping[str, Any]) -> str | None:
    """How the net alone stands to the baseline, in the score that leads, and what the model takes from each."""
    if not (baseline := metrics.get("baseline")):
        return None
    name, net, weight = metrics["headline"], metrics.get("net", metrics), metrics.get("baseline_weight")
    how = "beats" if net[name] is not None and net[name] > baseline[name] else "does not beat"
    blend = f"; the baseline has a weight of {weight:.0%} in the model" if weight else ""
    return f"the net {how} its baseline, which has {TITLES[name]} {_number(name, baseline[name])}{blend}"


def guess_verdict(metrics: Mapping[str, Any]) -> str | None:
    """A warning, if the model does no better than an answer that never looks at the points."""
    if metrics.get("beats_guessing", True):
        return None
    name = metrics["headline"]
    answer = "the mean" if name == "r2" else "the commonest class"
    score = _number(name, metrics["guess"][name])
    return f"the model is not clearly better than guessing {answer}, which has {TITLES[name]} {score}"


def print_scores(metrics: Mapping[str, Any], targets: Sequence[str] = ()) -> None:
    """Every score of the model, its net, its baseline and a guess. Then the verdicts and the headline."""
    sides = {"blend": metrics, "net": metrics["net"]} if "net" in metrics else {"net": metrics}
    sides |= {name: metrics[name] for name in ("baseline", "guess") if name in metrics}
    parts = {"": list(sides.values())}
    if "by_target" in metrics:
        names = targets or [f"target {i + 1}" for i in range(len(metrics["by_target"]))]
        parts = {f"{name}: ": [side["by_target"][i] for side in sides.values()] for i, name in enumerate(names)}
    rows = [["score (95% interval)", *sides]]
    for prefix, own in parts.items():
        scored = [name for name in TITLES if own[-1].get(name) is not None]
        if metrics["headline"] == "pooled_miou":  # Without categories, it is the instance mIoU again.
            scored.remove("class_miou")
        for name in scored:
            pairs = zip(sides, own, strict=True)
            cells = [_number(name, s[name]) if side == "guess" else _with_interval(s, name) for side, s in pairs]
            rows.append([prefix + TITLES[name], *cells])
    print_rows(rows)
    print(*filter(None, [verdict(metrics), guess_verdict(metrics), headline(metrics)]), sep="\n")


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """Aligned columns: the first to the left, the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *values in cells:
        print(name.ljust(widths[0]), *map(str.rjust, values, widths[1:]), sep="  ")
