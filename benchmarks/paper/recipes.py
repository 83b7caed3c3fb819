"""The experiments. A recipe's settings go on top of COMMON and those of its data set."""

from dataclasses import dataclass
from typing import Any

import minstats as ms
from minstats.core.backend import Array

THREE = (0, 1, 2)
# What every recipe has unless it says otherwise: the net alone, on clouds as they lie, with nothing left to a trial.
COMMON = {"kind": "shapes", "orientation": "keep", "kernel": "none", "rare_points": "sample", "count": "none"}
COMMON |= {"optimizer": "adam", "batch_size": 32, "points": 256}


@dataclass(frozen=True)
class Recipe:
    data: str
    settings: dict[str, Any]
    test_points: int | None = None  # By default, all of them, as in `predict`.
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


def rooted_resnet18(channels: int, outputs: int, **options: Any) -> ms.Module:
    net = ms.resnet18(channels, outputs, **options)
    for layer in net.modules().values():
        if isinstance(layer, ms.StatsConv):
            layer.roots = True
    return net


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
RESNET = {"net": "resnet18", "width": 16, "points": 128, "epochs": 80, "holdout": 0}  # With the usual training.
MUON = {"optimizer": "muon", "batch_size": 64}
NAIVE = PAPER | {"augment": "jitter", "points": 128, "epochs": 16, "combine": "sum", "net": naive_resnet18}
ALONE = {"neighbours": "none"}  # StatsConv with no neighbourhoods, as in the paper.
ALL_DATA = {"holdout": 0}  # Nothing is left to choose, so a validation split is trained on too.
SHAPES = ALL_DATA | {"neighbours": "12,40", "augment": "resample,mirror,stretch"}
# For clean, dense scans only: it trains with neither clutter nor thinning.
CLEAN_SHAPES = ALL_DATA | MUON | {"statistics": "mean,max", "augment": "stretch,mirror", "smoothing": 0.2}
ROBUSTNESS = {"epochs": 15}
SPOILED = ("by_points", "by_jitter", "by_outliers")

RECIPES = {
    "paper-modelnet10": Recipe("modelnet10", ROTATED | {"points": 128, "epochs": 60}, 128, probes=("by_points",)),
    "paper-modelnet40": Recipe("modelnet40", ROTATED | {"points": 128, "epochs": 30}, 128, probes=("by_points",)),
    "paper-mnist": Recipe("mnist", PAPER | {"epochs": 3}, 160),
    "paper-cifar10": Recipe("cifar10", PAPER | {"points": 256, "epochs": 3}, 256),
    "paper-shapenet": Recipe("shapenet_part", PAPER | {"net": "unet", "points": 128, "epochs": 20}),
    "trained-modelnet10": Recipe("modelnet10", RESNET, seeds=THREE, probes=("by_points", "embedding")),
    "trained-modelnet40": Recipe("modelnet40", RESNET | MUON | {"points": 192, "epochs": 90}, probes=("by_points",)),
    "trained-mnist": Recipe(
        "mnist", RESNET | MUON | {"points": 160, "epochs": 14, "augment": "auto,stretch,tilt"}, 160
    ),
    "trained-cifar10": Recipe("cifar10", RESNET | MUON | {"points": 256, "epochs": 14}),
    "trained-shapenet": Recipe("shapenet_part", {"net": "unet", "points": 192, "epochs": 14, "holdout": 0}),
    "local-modelnet10": Recipe("modelnet10", SHAPES | {"epochs": 32}, seeds=THREE, probes=("by_points",)),
    "local-modelnet40": Recipe(
        "modelnet40",
        CLEAN_SHAPES | {"neighbours": "8,24,64", "width": 96, "points": 128, "epochs": 45},
        probes=("by_points", "with_outliers"),
    ),
    "local-shapenet": Recipe(
        "shapenet_part", ALL_DATA | MUON | {"width": 96, "epochs": 35, "augment": "resample,stretch"}
    ),
    "local-mnist": Recipe("mnist", {"neighbours": "8,24", "epochs": 7, "augment": "stretch,tilt"}, 160),
    "local-cifar10": Recipe("cifar10", {"neighbours": 8, "points": 256, "epochs": 10, "augment": "mirror"}),
    "ablation-max": Recipe("modelnet10", RESNET | {"statistics": "max"}, seeds=THREE, probes=("embedding",)),
    "ablation-4-moments": Recipe("modelnet10", RESNET | {"statistics": "mean,moment2,moment3,moment4"}),
    "ablation-wide": Recipe("modelnet10", RESNET | {"width": 32}),
    "ablation-roots": Recipe("modelnet10", RESNET | {"net": rooted_resnet18}),
    "ablation-sum": Recipe("modelnet10", RESNET | {"combine": "sum"}),
    "ablation-naive-sum": Recipe("modelnet10", NAIVE, 128, seeds=THREE),
    **{
        f"robustness-{name}": Recipe("modelnet10", ROBUSTNESS | change, 256, seeds=THREE, probes=SPOILED)
        for name, change in [
            ("statsconv", ALONE),
            ("pointnet", {"net": "pointnet", "width": 32}),
            ("deepsets", {"net": "deepsets", "statistics": "mean"}),  # A sum would change with the number of points.
        ]
    },
}
