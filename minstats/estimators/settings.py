"""The estimators' options, and the net that they name."""

import copy
import inspect
import json
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from minstats.core.backend import backend_named, float_type
from minstats.core.gradients import ENGINES
from minstats.core.module import Module
from minstats.core.statistic import as_statistics
from minstats.data.tiles import as_tile
from minstats.errors import MinstatsError
from minstats.estimators.choosing.choices import OPTIONS
from minstats.estimators.choosing.pipelines import as_augmentations, name_of
from minstats.transforms import Compose, Count, Sample, Transform

WIDEST = 1024  # ResNet18 then has some 300 million parameters.
IMMATERIAL = ("verbose", "backend")  # They change how a run goes, not what it makes.
Nets = dict[str, Callable[..., Module]]


@dataclass(frozen=True, eq=False)
class Settings:
    """`minstats.estimators.documentation` explains each."""

    net: Any = "small"
    _: KW_ONLY
    epochs: int | None = None
    seed: int = 0
    engine: str = "explicit"
    backend: str = "numpy"
    statistics: Any = None
    combine: str | None = None
    width: int | None = None
    optimizer: str = "auto"
    lr: float | None = None
    weight_decay: float | None = None
    clip: float | None = 2.0
    smoothing: float | None = None
    batch_size: int | None = None
    class_weight: Any = None
    warm_start: bool = False
    pipeline: Any = None
    kind: str = "auto"
    points: int | None = None
    normalize: str = "auto"
    count: str = "auto"
    rare_points: str = "auto"
    zeros: str = "auto"
    log: str = "auto"
    neighbours: Any = "auto"
    orientation: str = "auto"
    kernel: str = "auto"
    ignore_label: Any = -1
    augment: Any = "auto"
    up: str | None = None
    holdout: float = 0.1
    folds: int | None = None
    tile: float | str = "auto"
    dtype: str = "float32"
    n_jobs: int | None = None
    verbose: bool = False

    def check(self, nets: Nets | None = None) -> None:
        """Refuse a bad setting before any time is spent on the data. `nets` are those that the task has by name."""
        choices: dict[str, Any] = {
            "engine": ENGINES,
            "optimizer": ("auto", "muon", "adam", "sgd"),
            **{name: ("auto", *values) for name, values in OPTIONS.items()},
            "combine": (None, "cat", "sum"),
            "up": (None, "x", "y", "z"),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in list(allowed):
                raise MinstatsError(
                    f"unknown {name} {getattr(self, name)!r}: choose from {', '.join(filter(None, allowed))}"
                )
        ranges = {
            "epochs": (Integral, 1, 10**6),
            "seed": (Integral, 0, 2**63),
            "width": (Integral, 2, WIDEST),
            "batch_size": (Integral, 1, 10**6),
            "folds": (Integral, 2, 10**4),
            "points": (Integral, 1, 10**8),
            "lr": (Real, 0, math.inf),
            "weight_decay": (Real, 0, math.inf),
            "clip": (Real, 1e-12, math.inf),
            "smoothing": (Real, 0, 0.99),
            "holdout": (Real, 0, 0.9),
        }
        for name, (kind, low, high) in ranges.items():
            value: Any = getattr(self, name)
            if value is None and name not in ("seed", "holdout"):
                continue
            if not (isinstance(value, kind) and low <= float(value) <= high):
                what = "a whole number" if kind is Integral else "a number"
                raise MinstatsError(f"{name} must be {what} from {low} to {high}, not {value!r}")
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs != 0):
            raise MinstatsError(f"n_jobs must be a number of processes, or -1 for every core, not {self.n_jobs!r}")
        if self.engine == "autograd" and self.backend == "cupy":
            raise MinstatsError("autograd cannot trace CuPy arrays: use the explicit engine or the numpy backend")
        backend_named(self.backend)
        float_type(self.dtype)
        as_augmentations(self.augment)
        self.neighbour_sizes()
        as_tile(self.tile)
        if self.folds and self.holdout not in (0, Settings.holdout):
            raise MinstatsError("holdout cannot go with folds, which score every set and then train on all of them")
        if self.pipeline is not None:
            self._check_beside_pipeline()
        names = {id(s): s.name for s in as_statistics(self.statistics)}.values()
        if len(set(names)) < len(names):
            raise MinstatsError("a model file knows statistics by name, so each needs a name of its own")
        if nets:
            self._net_function(nets)

    def _check_beside_pipeline(self) -> None:
        """The user's steps make all the choices, except for those that lie outside a pipeline."""
        pipeline = self.own_pipeline()
        for name in (*OPTIONS, "neighbours"):
            if name not in ("count", "kernel") and str(getattr(self, name)) != "auto":
                raise MinstatsError(f"{name} shapes the built-in pipeline, so it cannot go with a pipeline of your own")
        has_count = pipeline.find(Count) is not None
        if self.count != "auto" and has_count != ("input" in self.count):
            raise MinstatsError(f"count={self.count} needs a pipeline {'without' if has_count else 'with'} Count()")
        sample = pipeline.find(Sample)
        if sample and self.points and self.points > sample.points:
            raise MinstatsError(f"points={self.points} cannot go with a pipeline that takes only {sample.points}")

    def own_pipeline(self) -> Compose:
        """A copy, so that fitting leaves the user's as it is."""
        pipeline = copy.deepcopy(self.pipeline)
        if isinstance(pipeline, Compose):
            return pipeline
        return Compose(pipeline if isinstance(pipeline, list | tuple) else [pipeline])

    def neighbour_sizes(self) -> tuple[int, ...] | None:
        """The user's list of k, or None for "auto"."""
        given = self.neighbours.split(",") if isinstance(self.neighbours, str) else np.ravel(self.neighbours).tolist()
        names = [str(each).strip().lower() for each in given]
        if names in (["auto"], ["none"]):
            return None if names == ["auto"] else ()
        if len(names) > 16 or not all(name.isdecimal() and 1 <= int(name) <= 1024 for name in names):
            raise MinstatsError(f"neighbours is auto, none, or up to 16 sizes from 1 to 1024, not {self.neighbours!r}")
        return tuple(sorted(set(map(int, names))))

    def portable(self) -> dict[str, Any]:
        """The settings as JSON holds them: a function of the user's goes by its name."""
        params = {name: value.item() if isinstance(value, np.generic) else value for name, value in vars(self).items()}
        del params["n_jobs"]  # It belongs to a machine, and changes no result.
        params["dtype"] = np.dtype(self.dtype).name
        if callable(self.net):
            params["net"] = name_of(self.net)
        if self.statistics is not None:
            params["statistics"] = [s.name for s in as_statistics(self.statistics)]
        params["neighbours"] = "auto" if (sizes := self.neighbour_sizes()) is None else list(sizes)
        params["tile"] = as_tile(self.tile)
        params["ignore_label"] = np.asarray(self.ignore_label).tolist()
        if not isinstance(self.augment, str):
            params["augment"] = list(map(name_of, as_augmentations(self.augment)))
        if self.pipeline is not None:
            params["pipeline"] = list(map(name_of, self.own_pipeline().steps))
        if isinstance(self.class_weight, dict):  # JSON's keys are text, and a class may be a number.
            params["class_weight"] = [[np.asarray(k).item(), float(v)] for k, v in self.class_weight.items()]
        return params

    def in_full(self) -> dict[str, Any]:
        """The portable settings, and the arguments of the user's steps and functions, by which two runs compare."""
        own = {"net": self.net, "augment": [a for a in as_augmentations(self.augment) if not isinstance(a, str)]}
        if self.pipeline is not None:
            own["pipeline"] = self.own_pipeline()
        arguments = {path: part for name, value in own.items() for path, part in plain_parts(name, value)}
        return self.portable() | {path: part for path, part in arguments.items() if path not in own}

    def _net_function(self, nets: Nets) -> Callable[..., Module]:
        if isinstance(self.net, Module):
            raise MinstatsError(
                "net must be a function net(channels, outputs, rng) that builds the net, not a built one"
            )
        if not callable(self.net) and self.net not in nets:
            raise MinstatsError(f"unknown net {self.net!r} for this task: choose from {', '.join(nets)}")
        function = self.net if callable(self.net) else nets[self.net]
        options = {
            name: getattr(self, name) for name in ("statistics", "combine", "width") if getattr(self, name) is not None
        }
        name, signature = self.portable()["net"], inspect.signature(function)
        try:
            signature.bind(1, 1, rng=None, **options)
        except TypeError:
            unknown = [option for option in options if option not in signature.parameters]
            fault = f"takes no {' or '.join(unknown)}" if unknown else "must take (channels, outputs, rng)"
            raise MinstatsError(f"the net {name} {fault}") from None
        return partial(function, **options)

    def build_net(self, nets: Nets, channels: int, outputs: int) -> Module:
        net = self._net_function(nets)(channels, outputs, rng=np.random.default_rng([self.seed, 0]))
        return net.astype(self.dtype)

    def say(self, text: str) -> None:
        if self.verbose:
            print(text, file=sys.stderr, flush=True)


def plain_parts(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The numbers, text and names that a value was made from, each with a path such as `augment[0].sigma`."""
    if isinstance(value, list | tuple):
        parts = {f"{path}[{i}]": item for i, item in enumerate(value)}
    elif isinstance(value, dict):
        parts = {f"{path}[{key!r}]": item for key, item in value.items()}
    elif isinstance(value, partial):
        parts = {f"{path}.func": value.func, f"{path}.args": value.args, f"{path}.keywords": value.keywords}
    elif isinstance(value, Transform):  # As in scikit-learn, an argument is kept as the attribute of its name.
        parts = {f"{path}.{name}": getattr(value, name, None) for name in inspect.signature(type(value)).parameters}
    else:
        is_plain = isinstance(value, np.ndarray | np.generic | int | float | None)
        yield path, str(np.asarray(value).tolist()) if is_plain else name_of(value)
        return
    for own_path, part in parts.items():
        yield from plain_parts(own_path, part)


def difference(then: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """The first thing that differs between an earlier run and this one, such as `seed=0, not 1`."""

    def spelled(value: Any) -> str:
        if isinstance(value, list):
            return ",".join(map(str, value))
        return "the default" if value is None else str(value)

    then, now = json.loads(json.dumps([then, now]))  # The earlier run may have come from a file.
    for name in {**then, **now}:
        if name in IMMATERIAL or then.get(name) == now.get(name):
            continue
        if name == "data":
            return "other training data"
        return f"{name}={spelled(then.get(name))}, not {spelled(now.get(name))}"
    return None
