"""`minstats explain` shows which points and channels a model's answers rest on."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.ledger import Ledger
from minstats.cli.models import open_model, schema_of
from minstats.cli.output import as_json, number_of_sets, print_rows, printable
from minstats.cli.reading import InputFile, Inputs
from minstats.cli.report import Explained, draw_explanation
from minstats.cli.report.clouds import MOST_DRAWN_SCENE_POINTS, evenly_spaced
from minstats.cli.results import view_of
from minstats.data.cloud import Array
from minstats.data.messages import listing
from minstats.data.write import write_csv
from minstats.errors import MinstatsError

PICTURED_SETS = 6
PRINTED_CHANNELS = 20
STRONGEST_POINTS = 100  # However large a set, the picture has so many of the points that matter most.
Target = str | int | None  # A class's name, or the number of one of a regressor's targets. None is the prediction.


def run(options: Namespace) -> int:
    model = open_model(options)
    ledger = Ledger()
    inputs = Inputs(options, model, ledger)
    target = _target(model, options.target)
    ranking = options.out / "channels.csv"
    picture = options.out / "explanation.png"
    ledger.check(ranking)
    ledger.check(picture)
    channels = list(model.pipeline_.names)

    totals: list[Array] = []  # For each set, the sum of each channel's absolute shares.
    pictured: list[Explained] = []
    pictured_files = evenly_spaced(len(inputs.files), PICTURED_SETS)
    for number, (path, name) in enumerate(inputs.files):
        with inputs.reporting_errors():
            output = options.out / f"{name}.explained.csv"
            ledger.check(output)
            file = inputs.read(path)
            shares, _ = file.run(model, "explain", target=target)
            with ledger.writing(output) as temporary:
                _write_shares(temporary, file, channels, shares)
            totals += [abs(each).sum(axis=0) for each in shares]
            if number in pictured_files or not pictured:  # The files chosen for the picture may all fail.
                pictured += _for_picture(model, file, shares, target)
    if not totals:
        return 1

    importance = np.mean(totals, axis=0)
    importance /= importance.sum() or 1
    ranked = {channels[c]: float(importance[c]) for c in np.argsort(-importance, kind="stable")}
    with ledger.writing(ranking) as temporary:
        write_csv(temporary, ["channel", "share"], ranked.items())
    with ledger.writing(picture) as temporary:
        sets = [pictured[i] for i in evenly_spaced(len(pictured), PICTURED_SETS)]
        view = view_of(model, [each.cloud for each in sets], importance)
        temporary.write_bytes(draw_explanation(importance, sets, view))

    if options.json:
        print(as_json({"sets": len(totals), "channels": ranked, "out": str(options.out), "picture": str(picture)}))
    else:
        rows = [(name, f"{share:.1%}") for name, share in ranked.items()]
        print_rows([("channel", "share"), *rows[:PRINTED_CHANNELS]])
        print(f"each point of {number_of_sets(len(totals))}: {printable(options.out / '*.explained.csv')}")
        print(f"picture: {printable(picture)}")
    return int(inputs.failed)


def _target(model: Any, name: str | None) -> Target:
    """Return what the model's `explain` takes for the target of this name."""
    if name is None or model.task.name != "regress":
        return name
    targets = schema_of(model).targets
    if name not in targets:
        known = listing(targets) or "it has none"
        raise MinstatsError(f"--target: {name!r} is none of the model's named targets: {known}")
    return targets.index(name)


def _write_shares(path: Path, file: InputFile, channels: list[str], shares_by_set: list[Array]) -> None:
    """Write a row for each point, in the file's order: its values, the sum of its shares, and each value's share."""
    values = np.vstack(file.clouds)
    shares = np.vstack(shares_by_set).astype(np.float32)
    header = [*channels, "attribution", *(f"attribution_{channel}" for channel in channels)]

    def cells(point: int) -> list[Any]:
        return [*values[point], shares[point].sum(), *shares[point]]

    if sets := file.table.sets:
        set_of_point = [name for name, rows in sets.items() for _ in rows]
        order = file.rows_of_points().argsort()
        write_csv(path, ["set", *header], ([set_of_point[point], *cells(point)] for point in order))
    else:
        write_csv(path, header, map(cells, range(len(values))))


def _for_picture(model: Any, file: InputFile, shares: list[Array], target: Target) -> list[Explained]:
    """Return some of a file's sets, each with no more points than can be drawn."""
    chosen = evenly_spaced(len(shares), PICTURED_SETS)
    names = list(file.table.sets) or [file.path.name]
    pictured = []
    for i, answer in zip(chosen, _answers(model, file, chosen, target), strict=True):
        by_point = shares[i].sum(axis=1)
        strongest = abs(by_point).argsort()[-STRONGEST_POINTS:]
        rows = np.union1d(evenly_spaced(len(by_point), MOST_DRAWN_SCENE_POINTS), strongest)
        pictured.append(Explained(names[i], answer, file.clouds[i][rows], by_point[rows]))
    return pictured


def _answers(model: Any, file: InputFile, chosen: Array, target: Target) -> list[str]:
    """Return, for each of the chosen sets, a caption for the answer that is explained."""
    count = len(chosen)
    is_number = model.task.name == "regress"
    if target is not None and not is_number:
        return [f"evidence for {target}"] * count
    if model.task.per_point:
        return ["each point's own class"] * count
    categories = file.categories[:count] if file.categories else None  # All the sets of a file have the same one.
    predictions = model.predict([file.clouds[i] for i in chosen], categories=categories, up=file.up, warn=False)
    answers = predictions.reshape(count, -1)[:, target or 0].tolist()
    return [f"{answer:.4g}" if is_number else str(answer) for answer in answers]
