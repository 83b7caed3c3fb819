"""How the commands put a model's scores into words and tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from minstats.cli.output import number_of_sets, print_rows

Metrics = Mapping[str, Any]  # What an estimator's `evaluate` returns.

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
SCORE_FORMATS = {"r2": ".4g", "rmse": ".4g", "mae": ".4g", "roc_auc": ".3f", "log_loss": ".3f"}  # Others are in %.
SPLIT_PREFIXES = {"all": "", "cross-validation": "cross-validated "}  # Any other split goes by its name.
REMARKS = {
    "identical_to_training": "{:,} of them identical to training sets",
    "unlabelled_points": "without {:,} unlabelled points",
}


def headline(metrics: Metrics) -> str:
    """Return a line such as `test accuracy 94.5% on 400 sets`."""
    names = ("r2", "rmse", "mae") if "r2" in metrics else [metrics["headline"]]
    scores = ", ".join(_titled(metrics, name) for name in names if metrics[name] is not None)
    split = metrics["split"]
    prefix = SPLIT_PREFIXES.get(split, f"{split} ")
    parts = [f"{prefix}{scores} on {number_of_sets(metrics['count'])}"]
    if split != "train":
        parts += [remark.format(metrics[name]) for name, remark in REMARKS.items() if metrics.get(name)]
    return ", ".join(parts)


def verdict(metrics: Metrics) -> str | None:
    """Say how the net alone stands to the baseline, in the score that leads, and what the model takes from each."""
    baseline = metrics.get("baseline")
    if not baseline:
        return None
    name = metrics["headline"]
    net_score = metrics.get("net", metrics)[name]  # Without a blend, the model's scores are the net's.
    how = "beats" if net_score is not None and net_score > baseline[name] else "does not beat"
    text = f"the net {how} its baseline, which has {_titled(baseline, name)}"
    if weight := metrics.get("baseline_weight"):
        text += f"; the baseline has a weight of {weight:.0%} in the model"
    return text


def guess_verdict(metrics: Metrics) -> str | None:
    """Return a warning, if the model does no better than an answer that never looks at the points."""
    if metrics.get("beats_guessing", True):
        return None
    name = metrics["headline"]
    answer = "the mean" if name == "r2" else "the commonest class"
    return f"the model is not clearly better than guessing {answer}, which has {_titled(metrics['guess'], name)}"


def print_scores(metrics: Metrics, targets: Sequence[str] = ()) -> None:
    """Print every score of the model, its net, its baseline and a guess, and then the verdicts and the headline."""
    model = "blend" if "net" in metrics else "net"
    columns = {model: metrics} | {name: metrics[name] for name in ("net", "baseline", "guess") if name in metrics}
    rows = [["score (95% interval)", *columns]]
    if "by_target" in metrics:
        names = targets or [f"target {i + 1}" for i in range(len(metrics["by_target"]))]
        for i, target in enumerate(names):
            of_target = {name: scores["by_target"][i] for name, scores in columns.items()}
            rows += _rows(of_target, metrics["headline"], prefix=f"{target}: ")
    else:
        rows += _rows(columns, metrics["headline"])
    print_rows(rows)
    print(*filter(None, [verdict(metrics), guess_verdict(metrics), headline(metrics)]), sep="\n")


def _rows(columns: Mapping[str, Metrics], leading: str, prefix: str = "") -> list[list[str]]:
    """Return a row of the table for each score that the last column has. `leading` names the score that leads."""
    *_, last = columns.values()  # That is the guess, if there is one. What it has, the others have too.
    names = [name for name in TITLES if last.get(name) is not None]
    if leading == "pooled_miou":  # Without categories, the class mIoU is the instance mIoU again.
        names.remove("class_miou")
    rows = []
    for name in names:
        cells = [_cell(scores, name, with_interval=column != "guess") for column, scores in columns.items()]
        rows.append([prefix + TITLES[name], *cells])
    return rows


def _cell(scores: Metrics, name: str, with_interval: bool) -> str:
    text = _number(name, scores[name])
    if with_interval and (interval := scores["intervals"].get(name)):
        low, high = interval
        text += f" ({_number(name, low)} to {_number(name, high)})"
    return text


def _titled(scores: Metrics, name: str) -> str:
    return f"{TITLES[name]} {_number(name, scores[name])}"


def _number(name: str, value: float) -> str:
    if name == "r2":  # Guessing the mean has an R2 of 0, but for rounding errors of either sign.
        value = round(value, 12) + 0.0  # Adding 0 turns -0 into 0.
    return format(value, SCORE_FORMATS.get(name, ".1%"))
