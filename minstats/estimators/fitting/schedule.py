"""How long a net trains, in which batches, and with which optimiser."""

import math
from dataclasses import dataclass

from minstats.core.layers import Sequential
from minstats.core.module import Module
from minstats.core.optimizers import SGD, Adam, Muon, Optimizer, warmup_cosine
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.settings import Settings
from minstats.training.batches import FEWEST_STEPS
from minstats.training.loop import SMALLEST_BATCH

# Each optimiser, with its usual peak learning rate and weight decay. SGD's are the paper's.
OPTIMIZERS: dict[str, tuple[type, float, float]] = {
    "muon": (Muon, 8e-3, 0.05),
    "adam": (Adam, 5e-3, 0.02),
    "sgd": (SGD, 3e-3, 0),
}
FEW_SETS, MANY_SETS, MANY_POINTS = 100, 2000, 256


@dataclass(frozen=True)
class Schedule:
    optimizer: str
    batch_size: int
    epochs: int

    @staticmethod
    def of(settings: Settings, choices: Choices, draws: float, points: float) -> "Schedule":
        """The user's settings, and the usual values for a pass that draws so many sets, of about so many points."""
        is_default, is_much = settings.net == "small", draws >= MANY_SETS
        # A few shapes or tables are soon learned by heart. Molecules and scenes need longer, and gain from Muon.
        most_epochs = {"molecules": 80, "scenes": 50}.get(choices.kind, 25)
        wants_muon = draws >= MANY_SETS / 2 or choices.kind in ("molecules", "scenes")
        optimizer = "muon" if is_default and wants_muon else "adam"

        batch_size = 64 if is_default and is_much else 32
        if is_default and choices.kind == "table" and draws < FEW_SETS and points > MANY_POINTS:
            batch_size = 12  # In batches of 32, every step would go through most of the same large sets again.
        batch_size = settings.batch_size or batch_size

        steps = max(math.ceil(draws / batch_size), FEWEST_STEPS)
        epochs = max(min((3500 if is_default else 9000) // steps, most_epochs), 3)
        if is_default and is_much and choices.orientation == "axes":
            epochs *= 2  # Shapes of one class land in several frames, and the net must learn each.
        optimizer = optimizer if settings.optimizer == "auto" else settings.optimizer
        return Schedule(optimizer, batch_size, settings.epochs or epochs)

    def build_optimizer(self, settings: Settings, net: Module, steps: int) -> Optimizer:
        """The rate warms up, and then falls along a cosine until the last of these steps."""
        kind, rate, decay = OPTIMIZERS[self.optimizer]
        rate *= 0.4 if self.batch_size < SMALLEST_BATCH else 1  # A tiny batch's gradient is noisier.
        lr = warmup_cosine(rate if settings.lr is None else settings.lr, steps, warmup=min(steps // 20, 200))
        decay = decay if settings.weight_decay is None else settings.weight_decay
        # Orthogonalising the large matrix after the pooling would take a third of a step, and gains nothing.
        options = {"head": 2} if kind is Muon and isinstance(net, Sequential) else {}
        optimizer: Optimizer = kind(net, lr, weight_decay=decay, clip=settings.clip, **options)
        return optimizer
