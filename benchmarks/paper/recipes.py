"""The experiments. A recipe's settings go on top of the data set's own, from minstats/data/recipes.py."""

from dataclasses import dataclass
from typing import Any

import minstats as ms
from minstats.core.backend import Array

THREE = (0, 1, 2)


@dataclass(frozen=True)
class Recipe:
    data: str
    settings: dict[str, Any]
    test_points: int | None = None  # By default, as many as in training; a segmenter sees them all.
    seeds: tuple[int, ...] = (0,)
    probes: tuple[str, ...] = ()  # Functions of probes.py.

    def __str__(self) -> str:
        return " ".join(f"{name}={getattr(value, '__name__', value)}" for name, value in self.settings.items())


class NormedBranch(ms.StatsConv):
    """A StatsConv with a BatchNorm on its global branch: the obvious way to normalise it, and a harmful one."""

    global_norm: ms.BatchNorm
    training = False

    def global_branch(self, statistics: Array) -> Array:
        return self.global_norm(super().global_branch(statistics), self.training)

    def forward(self, x: ms.Sets, training: bool, rng: Any) -> Any:
        self.training = training
        return super().forward(x, training, rng)


def naive_resnet18(channels: int, outputs: int, **options: Any) -> ms.Module:
    """ResNet18 as one might first write it: a BatchNorm on each branch, and no zero-initialised block."""
    net = ms.resnet18(channels, outputs, **options)
    for layer in net.modules().values():
        if isinstance(layer, ms.StatsConv) and layer.norm:
            layer.norm.scale[:], layer.mix[:] = 1, 1 / len(layer.mix)
            layer.__class__ = NormedBranch
            vars(layer)["global_norm"] = ms.BatchNorm(layer.per_set.weight.shape[1])
    return net


# SGD at 0.003 with momentum 0.9 is what optimizer="sgd" means. PointNet augments neither images nor ShapeNet-part.
PAPER = {"net": "resnet18", "width": 16, "optimizer": "sgd", "smoothing": 0, "augment": "none"}
ROTATED = PAPER | {"augment": "rotate,jitter"}
ABLATION = PAPER | {"augment": "jitter", "points": 128, "epochs": 16}
ALONE = {"neighbours": "none"}  # StatsConv with no neighbourhoods, as in the paper.
ALL_DATA = ALONE | {"holdout": 0}  # Nothing is left to choose, so a validation split is trained on too.
LARGE = ALL_DATA | {"width": 96, "points": 384}
ROBUSTNESS = {"epochs": 15}
SPOILED = ("by_points", "by_jitter", "by_outliers")

RECIPES = {
    "paper-modelnet10": Recipe("modelnet10", ROTATED | {"points": 128, "epochs": 60}, probes=("by_points",)),
    "paper-modelnet40": Recipe("modelnet40", ROTATED | {"points": 128, "epochs": 30}, probes=("by_points",)),
    "paper-mnist": Recipe("mnist", PAPER | {"epochs": 3}),
    "paper-cifar10": Recipe("cifar10", PAPER | {"points": 256, "epochs": 3}),
    "paper-shapenet": Recipe("shapenet_part", PAPER | {"net": "unet", "points": 128, "epochs": 20}),
    "best-modelnet10": Recipe("modelnet10", ALL_DATA | {"epochs": 100}, 1024, probes=("by_points",)),
    "best-modelnet40": Recipe("modelnet40", LARGE | {"epochs": 95}, 1024, probes=("by_points",)),
    "best-mnist": Recipe("mnist", ALONE | {"width": 80, "epochs": 24, "augment": "auto,stretch,tilt"}),
    "best-cifar10": Recipe("cifar10", ALONE | {"width": 80, "points": 384, "epochs": 18}, 1024),
    "best-shapenet": Recipe("shapenet_part", LARGE | {"epochs": 45, "augment": "auto,stretch"}),
    **{
        f"ablation-{name}": Recipe("modelnet10", ABLATION | change, seeds=THREE, probes=probes)
        for name, change, probes in [
            ("cat", {}, ("embedding",)),
            ("sum", {"combine": "sum"}, ()),
            ("max", {"statistics": "max"}, ("embedding",)),
            ("4-moments", {"statistics": "mean,moment2,moment3,moment4"}, ()),
            ("naive-sum", {"combine": "sum", "net": naive_resnet18}, ()),
        ]
    },
    **{
        f"robustness-{name}": Recipe("modelnet10", ROBUSTNESS | change, seeds=THREE, probes=SPOILED)
        for name, change in [
            ("statsconv", ALONE),
            ("pointnet", {"net": "pointnet", "width": 32}),
            ("deepsets", {"net": "deepsets", "statistics": "mean"}),  # A sum would change with the number of points.
        ]
    },
}
