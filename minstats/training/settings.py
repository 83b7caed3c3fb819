"""The estimators' options, and the net and optimiser that they name."""

import inspect
import math
import sys
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from minstats.core.backend import backend_named, float_type
from minstats.core.gradients import ENGINES
from minstats.core.module import Module
from minstats.core.optimizers import SGD, Adam, Optimizer, warmup_cosine
from minstats.core.statistic import as_statistics
from minstats.data.tiles import as_tile
from minstats.errors import MinstatsError
from minstats.training.augment import as_augmentations
from minstats.training.choices import OPTIONS

RATES = {"adam": 5e-3, "sgd": 3e-3}
SMALLEST_BATCH = 4  # With fewer sets, a batch's statistics are too unlike the whole data's for BatchNorm.
WIDEST = 1024  # ResNet18 then has some 300 million parameters.
Nets = dict[str, Callable[..., Module]]


@dataclass(frozen=True, eq=False)
class Settings:
    net: Any = "small"  # A name, or a function net(channels, outputs, rng=rng) that builds a Module.
    _: KW_ONLY
    epochs: int | None = None  # By default up to 25, and fewer for much data.
    seed: int = 0
    engine: str = "explicit"
    backend: str = "numpy"
    statistics: Any = None  # These three go to the net, which has its own defaults.
    combine: str | None = None
    width: int | None = None
    optimizer: str = "adam"
    lr: float | None = None  # The peak of the schedule: 0.005 for Adam, the paper's 0.003 for SGD.
    weight_decay: float | None = None  # 0.02 for Adam, and none for SGD.
    clip: float | None = 2.0  # The maximum gradient norm; None for no clipping.
    smoothing: float | None = None  # 0.1 for a label per set, and none for a label per point.
    batch_size: int = 32
    points: int | None = None  # These nine are the `Choices`. By default, trials on the training data make them.
    normalize: str = "auto"
    count: str = "auto"
    rare_points: str = "auto"
    zeros: str = "auto"
    log: str = "auto"
    neighbours: Any = "auto"
    orientation: str = "auto"
    kernel: str = "auto"
    ignore_label: Any = -1  # A segmenter's label for unlabelled points, a list of them, or None.
    augment: Any = "auto"
    up: str | None = None  # z, or y for flat clouds.
    holdout: float = 0.1  # The share of the sets kept for validation when `fit` is given none.
    folds: int | None = None  # In place of that, cross-validate in so many folds, and train on every set.
    tile: float | str = "auto"  # The width of the tiles in which a segmenter labels a larger scene.
    dtype: str = "float32"
    verbose: bool = False

    def check(self, nets: Nets | None = None) -> None:
        """Refuse a bad setting before any time is spent on the data. `nets` are those that the task has by name."""
        choices: dict[str, Any] = {
            "engine": ENGINES,
            "optimizer": RATES,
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
            if value is None and name not in ("seed", "batch_size", "holdout"):
                continue
            if not (isinstance(value, kind) and low <= float(value) <= high):
                what = "a whole number" if kind is Integral else "a number"
                raise MinstatsError(f"{name} must be {what} from {low} to {high}, not {value!r}")
        if self.engine == "autograd" and self.backend == "cupy":
            raise MinstatsError("autograd cannot trace CuPy arrays: use the explicit engine or the numpy backend")
        backend_named(self.backend)
        float_type(self.dtype)
        as_augmentations(self.augment)
        self.neighbour_sizes()
        as_tile(self.tile)
        names = {id(s): s.name for s in as_statistics(self.statistics)}.values()
        if len(set(names)) < len(names):
            raise MinstatsError("a model file knows statistics by name, so each needs a name of its own")
        if nets:
            self._net_function(nets)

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
        params["dtype"] = np.dtype(self.dtype).name
        if callable(self.net):
            params["net"] = getattr(getattr(self.net, "func", self.net), "__name__", "net")
        if self.statistics is not None:
            params["statistics"] = [s.name for s in as_statistics(self.statistics)]
        params["neighbours"] = "auto" if (sizes := self.neighbour_sizes()) is None else list(sizes)
        params["tile"] = as_tile(self.tile)
        params["ignore_label"] = np.asarray(self.ignore_label).tolist()
        if not isinstance(self.augment, str):
            params["augment"] = list(as_augmentations(self.augment))
        return params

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
        return net.astype(self.dtype).to(self.backend)

    def build_optimizer(self, net: Module, steps: int) -> Optimizer:
        usual = RATES[self.optimizer] * (0.4 if self.batch_size < SMALLEST_BATCH else 1)  # Its gradient is noisier.
        rate = warmup_cosine(usual if self.lr is None else self.lr, steps, warmup=min(steps // 20, 200))
        if self.optimizer == "sgd":
            return SGD(net, rate, weight_decay=self.weight_decay or 0, clip=self.clip)
        return Adam(net, rate, weight_decay=0.02 if self.weight_decay is None else self.weight_decay, clip=self.clip)

    def say(self, text: str) -> None:
        if self.verbose:
            print(text, file=sys.stderr, flush=True)
