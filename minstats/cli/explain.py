"""`minstats explain`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from minstats.cli.ledger import Ledger
from minstats.cli.models import open_model, schema_of
from minstats.cli.output import as_json, print_rows, printable
from minstats.cli.reading import Input, Inputs
from minstats.cli.report import Explained, draw_explanation
from minstats.cli.report.clouds import MAX_SCENE_POINTS, evenly_spaced
from minstats.cli.results import view_of
from minstats.data.cloud import Array
from minstats.data.messages import listing
from minstats.data.write import write_csv
from minstats.errors import MinstatsError

SHOWN, PRINTED = 6, 20  # Sets in the picture, and channels on the screen.


def run(options: Namespace) -> int:
    model, ledger = open_model(options), Ledger()
    inputs, target = Inputs(options, model, ledger), _target(model, options.target)
    ranking, picture = options.out / "channels.csv", options.out / "explanation.png"
    for path in (ranking, picture):
        ledger.check(path)
    channels = list(model.pipeline_.names)
    totals, shown = list[Array](), list[Explained]()
    chosen = set(evenly_spaced(len(inputs.files), SHOWN).tolist())
    for number, (path, name) in enumerate(inputs.files):
        with inputs.reporting_errors():
            ledger.check(output := options.out / f"{name}.explained.csv")
            given = inputs.read(path)
            shares = given.run(model, "explain", target=target)[0]
            with ledger.writing(output) as temporary:
                _write(temporary, given, channels, shares)
            totals += [abs(each).sum(axis=0) for each in shares]
            if number in chosen or not shown:
                shown += _for_picture(model, given, shares, target)
    if not totals:
        return 1

    importance = np.mean(totals, axis=0) / (np.mean(totals, axis=0).sum() or 1)
    ranked = {channels[c]: float(importance[c]) for c in np.argsort(-importance, kind="stable")}
    with ledger.writing(ranking) as temporary:
        write_csv(temporary, ["channel", "share"], ranked.items())
    with ledger.writing(picture) as temporary:
        sets = [shown[i] for i in evenly_spaced(len(shown), SHOWN)]
        temporary.write_bytes(draw_explanation(importance, sets, view_of(model, [x.cloud for x in sets], importance)))
    if options.json:
        print(as_json({"sets": len(totals), "channels": ranked, "out": str(options.out), "picture": str(picture)}))
    else:
        print_rows([("channel", "share"), *((name, f"{share:.1%}") for name, share in list(ranked.items())[:PRINTED])])
        print(
            f"each point of {len(totals):,} set{'s' * (len(totals) != 1)}: {printable(options.out / '*.explained.csv')}"
        )
        print(f"picture: {printable(picture)}")
    return int(inputs.failed)


def _target(model: Any, name: str | None) -> Any:
    if name is None or model.task.name != "regress":
        return name
    if name not in (targets := schema_of(model).targets):
        raise MinstatsError(
            f"--target: {name!r} is none of the model's named targets: {listing(targets) or 'it has none'}"
        )
    return targets.index(name)


def _write(path: Path, given: Input, channels: list[str], shares: list[Array]) -> None:
    """A row for each point, in the file's order: its values, the sum of its shares, and each value's share."""
    values, each, sets = np.vstack(given.clouds), np.vstack(shares).astype(np.float32), given.table.sets
    order = np.concatenate(list(sets.values())).argsort() if sets else range(len(values))
    names = np.repeat(np.array(list(sets), object), [len(rows) for rows in sets.values()]) if sets else None
    rows = ([*([] if names is None else [names[i]]), *values[i], each[i].sum(), *each[i]] for i in order)
    write_csv(path, [*["set"] * bool(sets), *channels, "attribution", *(f"attribution_{c}" for c in channels)], rows)


def _for_picture(model: Any, given: Input, shares: list[Array], target: Any) -> list[Explained]:
    places = evenly_spaced(len(shares), SHOWN)
    captions = ["each point's own class" if target is None else f"evidence for {target}"] * len(places)
    if model.task.name == "regress" or not (model.task.per_point or target is not None):
        some, categories = [given.clouds[i] for i in places], given.categories and given.categories[: len(places)]
        predictions = model.predict(some, categories=categories, up=given.up, warn=False)
        answers = predictions.reshape(len(some), -1)[:, target or 0].tolist()
        captions = [f"{answer:.4g}" if model.task.name == "regress" else str(answer) for answer in answers]
    found = []
    for i, caption in zip(places, captions, strict=True):
        totals, name = shares[i].sum(axis=1), list(given.table.sets)[i] if given.table.sets else given.path.name
        rows = np.union1d(evenly_spaced(len(totals), MAX_SCENE_POINTS), abs(totals).argsort()[-100:])
        found.append(Explained(name, caption, given.clouds[i][rows], totals[rows]))
    return found
