"""The estimators' options, with scikit-learn's get_params and set_params, and the net and optimiser that they name."""

import inspect
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from minstats.core.backend import backend_named, float_type
from minstats.core.gradients import ENGINES
from minstats.core.module import Module
from minstats.core.optimizers import SGD, Adam, Optimizer, warmup_cosine
from minstats.core.statistic import as_statistics
from minstats.errors import MinstatsError
from minstats.training.augment import as_augmentations
from minstats.training.preprocess import MODES

RATES = {"adam": 5e-3, "sgd": 3e-3}
WIDEST = 1024  # ResNet18 then has some 300 million parameters.


@dataclass(eq=False, repr=False)
class Settings:
    nets: ClassVar[dict[str, Callable[..., Module]]]  # Those that go by name.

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
    clip: float | None = 2.0  # The longest gradient; None for no clipping.
    smoothing: float | None = None  # 0.1 for a label per set, and none for a label per point.
    batch_size: int = 32
    points: int = 512  # The most points of a cloud that a training step, or a label for the whole cloud, uses.
    normalize: str = "auto"
    augment: Any = "auto"
    up: str | None = None  # z, or y for flat clouds.
    holdout: float = 0.1  # The share of the sets kept for validation when `fit` is given none.
    dtype: str = "float32"
    verbose: bool = False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise MinstatsError(f"{type(self).__name__} has no setting {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        changed = [f for f in fields(self) if repr(getattr(self, f.name)) != repr(f.default)]
        return f"{type(self).__name__}({', '.join(f'{f.name}={getattr(self, f.name)!r}' for f in changed)})"

    def check(self) -> None:
        """Refuse a bad setting before any time is spent on the data."""
        choices: dict[str, Any] = {
            "engine": ENGINES,
            "optimizer": RATES,
            "normalize": ("auto", *MODES),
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
            "points": (Integral, 1, 10**8),
            "lr": (Real, 0, math.inf),
            "weight_decay": (Real, 0, math.inf),
            "clip": (Real, 1e-12, math.inf),
            "smoothing": (Real, 0, 0.99),
            "holdout": (Real, 0, 0.9),
        }
        for name, (kind, low, high) in ranges.items():
            value: Any = getattr(self, name)
            if value is None and name in ("epochs", "width", "lr", "weight_decay", "clip", "smoothing"):
                continue
            if not (isinstance(value, kind) and low <= float(value) <= high):
                what = "a whole number" if kind is Integral else "a number"
                raise MinstatsError(f"{name} must be {what} from {low} to {high}, not {value!r}")
        if self.engine == "autograd" and self.backend == "cupy":
            raise MinstatsError("autograd cannot trace CuPy arrays: use the explicit engine or the numpy backend")
        backend_named(self.backend)
        float_type(self.dtype)
        as_augmentations(self.augment)
        names = {id(s): s.name for s in as_statistics(self.statistics)}.values()
        if len(set(names)) < len(names):
            raise MinstatsError("a model file knows statistics by name, so each needs a name of its own")

    def portable_params(self) -> dict[str, Any]:
        """The settings as JSON holds them: a function of the user's goes by its name."""
        params = {
            name: value.item() if isinstance(value, np.generic) else value for name, value in self.get_params().items()
        }
        params["dtype"] = np.dtype(self.dtype).name
        if callable(self.net):
            params["net"] = getattr(getattr(self.net, "func", self.net), "__name__", "net")
        if self.statistics is not None:
            params["statistics"] = [s.name for s in as_statistics(self.statistics)]
        if not isinstance(self.augment, str):
            params["augment"] = list(as_augmentations(self.augment))
        return params

    def builder(self) -> Callable[[int, int], Module]:
        if isinstance(self.net, Module):
            raise MinstatsError(
                "net must be a function net(channels, outputs, rng) that builds the net, not a built one"
            )
        if not callable(self.net) and self.net not in self.nets:
            raise MinstatsError(f"unknown net {self.net!r} for this task: choose from {', '.join(self.nets)}")
        function = self.net if callable(self.net) else self.nets[self.net]
        options = {
            name: getattr(self, name) for name in ("statistics", "combine", "width") if getattr(self, name) is not None
        }
        name, signature = self.portable_params()["net"], inspect.signature(function)
        try:
            signature.bind(1, 1, rng=None, **options)
        except TypeError:
            unknown = [option for option in options if option not in signature.parameters]
            fault = f"takes no {' or '.join(unknown)}" if unknown else "must take (channels, outputs, rng)"
            raise MinstatsError(f"the net {name} {fault}") from None

        def build(channels: int, outputs: int) -> Module:
            net = function(channels, outputs, rng=np.random.default_rng([self.seed, 0]), **options)
            return net.astype(self.dtype).to(self.backend)

        return build

    def optimizer_for(self, net: Module, steps: int) -> Optimizer:
        rate = warmup_cosine(RATES[self.optimizer] if self.lr is None else self.lr, steps, warmup=min(steps // 20, 200))
        if self.optimizer == "sgd":
            return SGD(net, rate, weight_decay=self.weight_decay or 0, clip=self.clip)
        return Adam(net, rate, weight_decay=0.02 if self.weight_decay is None else self.weight_decay, clip=self.clip)
