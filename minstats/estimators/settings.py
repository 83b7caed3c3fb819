"""The estimators' options, and the net that they name."""

import copy
import inspect
import json
import math
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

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

Nets = dict[str, Callable[..., Module]]  # The functions that build a task's nets, by name.


class NumberRange(NamedTuple):
    """The values that a numerical setting may have."""

    kind: type
    low: float
    high: float
    may_be_none: bool = True


NAMED_VALUES: dict[str, Collection[str | None]] = {
    "engine": ENGINES,
    "optimizer": ("auto", "muon", "adam", "sgd"),
    **{name: ("auto", *values) for name, values in OPTIONS.items()},
    "combine": (None, "cat", "sum"),
    "up": (None, "x", "y", "z"),
}
NUMBER_RANGES = {
    "epochs": NumberRange(Integral, 1, 10**6),
    "seed": NumberRange(Integral, 0, 2**63, may_be_none=False),
    "width": NumberRange(Integral, 2, 1024),  # At the widest, ResNet18 has some 300 million parameters.
    "batch_size": NumberRange(Integral, 1, 10**6),
    "folds": NumberRange(Integral, 2, 10**4),
    "points": NumberRange(Integral, 1, 10**8),
    "lr": NumberRange(Real, 0, math.inf),
    "weight_decay": NumberRange(Real, 0, math.inf),
    "clip": NumberRange(Real, 1e-12, math.inf),
    "smoothing": NumberRange(Real, 0, 0.99),
    "holdout": NumberRange(Real, 0, 0.9, may_be_none=False),
}
# Each neighbourhood adds channels to every point, and takes time in proportion to its size.
MOST_NEIGHBOURHOOD_SIZES = 16
LARGEST_NEIGHBOURHOOD = 1024
WITHOUT_EFFECT_ON_MODEL = ("verbose", "backend")  # These settings change how a run goes, not what it makes.
CHOICES_OUTSIDE_PIPELINE = ("count", "kernel")  # Totals and the blend apply to the net's output.
WEIGHTS_STREAM = 0  # The net's first weights have a stream of random numbers to themselves.


@dataclass(frozen=True, eq=False)
class Settings:
    """The arguments of an estimator. `minstats.estimators.documentation` explains each."""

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
        self._check_named_values()
        self._check_numbers()
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs != 0):
            raise MinstatsError(f"n_jobs must be a number of processes, or -1 for every core, not {self.n_jobs!r}")
        if self.engine == "autograd" and self.backend == "cupy":
            raise MinstatsError("autograd cannot trace CuPy arrays: use the explicit engine or the numpy backend")
        # Each of these conversions refuses a value that it cannot read.
        backend_named(self.backend)
        float_type(self.dtype)
        as_augmentations(self.augment)
        self.neighbour_sizes()
        as_tile(self.tile)
        if self.folds and self.holdout not in (0, Settings.holdout):
            raise MinstatsError("holdout cannot go with folds, which score every set and then train on all of them")
        if self.pipeline is not None:
            self._check_beside_pipeline()
        statistics = as_statistics(self.statistics)
        names = {statistic.name for statistic in statistics}
        distinct_statistics = set(map(id, statistics))  # The same one may be listed twice.
        if len(names) < len(distinct_statistics):
            raise MinstatsError("a model file knows statistics by name, so each needs a name of its own")
        if nets:
            self._net_function(nets)

    def _check_named_values(self) -> None:
        for name, allowed in NAMED_VALUES.items():
            value = getattr(self, name)
            if value not in list(allowed):
                raise MinstatsError(f"unknown {name} {value!r}: choose from {', '.join(filter(None, allowed))}")

    def _check_numbers(self) -> None:
        for name, (kind, low, high, may_be_none) in NUMBER_RANGES.items():
            value = getattr(self, name)
            if value is None and may_be_none:
                continue
            is_number = isinstance(value, kind)
            if not (is_number and low <= float(value) <= high):
                what = "a whole number" if kind is Integral else "a number"
                raise MinstatsError(f"{name} must be {what} from {low} to {high}, not {value!r}")

    def _check_beside_pipeline(self) -> None:
        """Refuse a setting that the user's own pipeline overrules or contradicts."""
        pipeline = self.own_pipeline()
        for name in (*OPTIONS, "neighbours"):
            if name not in CHOICES_OUTSIDE_PIPELINE and str(getattr(self, name)) != "auto":
                raise MinstatsError(f"{name} shapes the built-in pipeline, so it cannot go with a pipeline of your own")
        has_count = pipeline.find(Count) is not None
        if self.count != "auto" and has_count != ("input" in self.count):
            raise MinstatsError(f"count={self.count} needs a pipeline {'without' if has_count else 'with'} Count()")
        sample = pipeline.find(Sample)
        if sample and self.points and self.points > sample.points:
            raise MinstatsError(f"points={self.points} cannot go with a pipeline that takes only {sample.points}")

    def own_pipeline(self) -> Compose:
        """Return a copy of the user's pipeline, so that fitting leaves theirs as it is."""
        return copied_pipeline(self.pipeline)

    def neighbour_sizes(self) -> tuple[int, ...] | None:
        """Return the sizes of the neighbourhoods that the user asks for, or None for "auto"."""
        given = self.neighbours.split(",") if isinstance(self.neighbours, str) else np.ravel(self.neighbours).tolist()
        words = [str(each).strip().lower() for each in given]
        if words == ["auto"]:
            return None
        if words == ["none"]:
            return ()
        are_sizes = all(word.isdecimal() and 1 <= int(word) <= LARGEST_NEIGHBOURHOOD for word in words)
        if len(words) > MOST_NEIGHBOURHOOD_SIZES or not are_sizes:
            raise MinstatsError(
                f"neighbours is auto, none, or up to {MOST_NEIGHBOURHOOD_SIZES} sizes "
                f"from 1 to {LARGEST_NEIGHBOURHOOD}, not {self.neighbours!r}"
            )
        return tuple(sorted({int(word) for word in words}))

    def portable(self) -> dict[str, Any]:
        """Return the settings as JSON can hold them. A function of the user's goes by its name."""
        plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in vars(self).items()}
        del plain["n_jobs"]  # It belongs to a machine, and changes no result.
        sizes = self.neighbour_sizes()
        plain.update(
            dtype=np.dtype(self.dtype).name,
            neighbours="auto" if sizes is None else list(sizes),
            tile=as_tile(self.tile),
            ignore_label=np.asarray(self.ignore_label).tolist(),
        )
        if callable(self.net):
            plain["net"] = name_of(self.net)
        if self.statistics is not None:
            plain["statistics"] = [statistic.name for statistic in as_statistics(self.statistics)]
        if not isinstance(self.augment, str):
            plain["augment"] = list(map(name_of, as_augmentations(self.augment)))
        if self.pipeline is not None:
            plain["pipeline"] = list(map(name_of, self.own_pipeline().steps))
        if isinstance(self.class_weight, dict):  # JSON's keys are text, and a class may be a number.
            weights = self.class_weight.items()
            plain["class_weight"] = [[np.asarray(label).item(), float(weight)] for label, weight in weights]
        return plain

    def for_comparison(self) -> dict[str, Any]:
        """Return what two runs are compared by: the portable settings, and the arguments of the user's own code."""
        own_augmentations = [each for each in as_augmentations(self.augment) if not isinstance(each, str)]
        arguments = plain_parts("net", self.net) | plain_parts("augment", own_augmentations)
        arguments.pop("net", None)  # A net without arguments is only a name, which the portable settings have.
        if self.pipeline is not None:
            arguments |= plain_parts("pipeline", self.own_pipeline())
        return self.portable() | arguments

    def _net_function(self, nets: Nets) -> Callable[..., Module]:
        """Return the function `net(channels, outputs, rng)` that builds the net, with the user's options bound."""
        if isinstance(self.net, Module):
            raise MinstatsError(
                "net must be a function net(channels, outputs, rng) that builds the net, not a built one"
            )
        if callable(self.net):
            function = self.net
        elif self.net in nets:
            function = nets[self.net]
        else:
            raise MinstatsError(f"unknown net {self.net!r} for this task: choose from {', '.join(nets)}")

        options = {"statistics": self.statistics, "combine": self.combine, "width": self.width}
        options = {name: value for name, value in options.items() if value is not None}
        net_name = self.portable()["net"]
        signature = inspect.signature(function)
        try:
            signature.bind("channels", "outputs", rng=None, **options)
        except TypeError:
            unknown = [name for name in options if name not in signature.parameters]
            fault = f"takes no {' or '.join(unknown)}" if unknown else "must take (channels, outputs, rng)"
            raise MinstatsError(f"the net {net_name} {fault}") from None
        return partial(function, **options)

    def build_net(self, nets: Nets, channels: int, outputs: int) -> Module:
        """Return a new net, whose weights are drawn from the seed."""
        build = self._net_function(nets)
        rng = np.random.default_rng([self.seed, WEIGHTS_STREAM])
        return build(channels, outputs, rng=rng).astype(self.dtype)

    def say(self, text: str) -> None:
        """Print a line of progress, if the user has asked for that."""
        if self.verbose:
            print(text, file=sys.stderr, flush=True)


def copied_pipeline(given: Any) -> Compose:
    """Return a copy of a `Compose`, a list of steps or a single step, as a `Compose`."""
    pipeline = copy.deepcopy(given)
    if isinstance(pipeline, Compose):
        return pipeline
    return Compose(pipeline if isinstance(pipeline, list | tuple) else [pipeline])


def plain_parts(path: str, value: Any) -> dict[str, str]:
    """Return the numbers, text and names that a value was made from, each under a path such as `augment[0].sigma`."""
    if isinstance(value, list | tuple):
        parts = {f"{path}[{i}]": item for i, item in enumerate(value)}
    elif isinstance(value, dict):
        parts = {f"{path}[{key!r}]": item for key, item in value.items()}
    elif isinstance(value, partial):
        parts = {f"{path}.func": value.func, f"{path}.args": value.args, f"{path}.keywords": value.keywords}
    elif isinstance(value, Transform):  # As in scikit-learn, an argument is kept as the attribute of its name.
        parts = {f"{path}.{name}": getattr(value, name, None) for name in inspect.signature(type(value)).parameters}
    elif isinstance(value, np.ndarray | np.generic | int | float | None):
        return {path: str(np.asarray(value).tolist())}
    else:
        return {path: name_of(value)}

    found: dict[str, str] = {}
    for path_of_part, part in parts.items():
        found |= plain_parts(path_of_part, part)
    return found


def difference(then: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """Describe the first thing that differs between an earlier run and this one, as in `seed=0, not 1`."""

    def spelled(value: Any) -> str:
        if isinstance(value, list):
            return ",".join(map(str, value))
        return "the default" if value is None else str(value)

    # The earlier run may have come from a file, where a tuple has become a list, so both go through JSON.
    then, now = json.loads(json.dumps([then, now]))
    for name in {**then, **now}:
        old = then.get(name)
        new = now.get(name)
        if old == new or name in WITHOUT_EFFECT_ON_MODEL:
            continue
        if name == "data":  # Beside the settings, a checkpoint keeps a hash of the training sets under this name.
            return "other training data"
        return f"{name}={spelled(old)}, not {spelled(new)}"
    return None
