"""How long a net trains, in which batches, and with which optimiser."""

import math
from dataclasses import dataclass

from minstats.core.layers import Sequential
from minstats.core.module import Module
from minstats.core.optimizers import SGD, Adam, Muon, Optimizer, warmup_cosine
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.choosing.kinds import KINDS
from minstats.estimators.settings import Settings
from minstats.training.batches import FEWEST_STEPS
from minstats.training.loop import SMALLEST_BATCH

# Each optimiser, with its usual peak learning rate and weight decay. SGD's are the paper's.
OPTIMIZERS: dict[str, tuple[type, float, float]] = {
    "muon": (Muon, 8e-3, 0.05),
    "adam": (Adam, 5e-3, 0.02),
    "sgd": (SGD, 3e-3, 0),
}
TINY_BATCH_RATE = 0.4  # A tiny batch's gradient is noisier, so it gets this share of the usual rate.
WARMUP_DIVISOR = 20  # The rate rises during the first twentieth of the steps,
MOST_WARMUP_STEPS = 200  # but even a long run needs no more than these.
# Muon leaves these last matrices to Adam. Orthogonalising the large one would take a third of a step, for no gain.
MATRICES_AFTER_POOLING = 2

USUAL_BATCH = 32
LARGE_BATCH = 64
FEW_DRAWS = 100  # With fewer sets in a pass, a usual batch holds a large share of them.
DRAWS_FOR_MUON = 1000  # With fewer, Muon learns most kinds of set by heart.
MANY_DRAWS = 2000  # With so many, a pass has enough steps even in large batches.
POINTS_OF_A_LARGE_SET = 256

# Unless the kind of set limits the epochs, training takes about so many steps.
STEPS_OF_DEFAULT_NET = 3500
STEPS_OF_OTHER_NETS = 9000
FEWEST_EPOCHS = 3  # However many sets there are, each is seen a few times.


@dataclass(frozen=True)
class Schedule:
    """The optimiser, the batch size and the epochs of one training run."""

    optimizer: str
    batch_size: int
    epochs: int

    @staticmethod
    def of(settings: Settings, choices: Choices, draws: float, points: float) -> "Schedule":
        """Fill in what the user left open, for a pass that draws so many sets, of about so many points."""
        if settings.net == "small":
            return _for_default_net(settings, choices, draws, points)
        batch_size = settings.batch_size or USUAL_BATCH
        epochs = _epochs_for(STEPS_OF_OTHER_NETS, choices, draws, batch_size)
        return _unless_set(settings, "adam", batch_size, epochs)

    def build_optimizer(self, settings: Settings, net: Module, steps: int) -> Optimizer:
        """Return an optimiser whose rate warms up, and then falls along a cosine until the last of these steps."""
        optimizer_class, rate, decay = OPTIMIZERS[self.optimizer]
        if settings.lr is not None:
            rate = settings.lr
        elif self.batch_size < SMALLEST_BATCH:
            rate *= TINY_BATCH_RATE
        if settings.weight_decay is not None:
            decay = settings.weight_decay
        warmup = min(steps // WARMUP_DIVISOR, MOST_WARMUP_STEPS)
        lr = warmup_cosine(rate, steps, warmup=warmup)

        options = {}
        if optimizer_class is Muon and isinstance(net, Sequential):
            options["head"] = MATRICES_AFTER_POOLING
        optimizer: Optimizer = optimizer_class(net, lr, weight_decay=decay, clip=settings.clip, **options)
        return optimizer


def _for_default_net(settings: Settings, choices: Choices, draws: float, points: float) -> Schedule:
    """Return the schedule of the small net, which is adapted to the kind and the number of the sets."""
    kind = KINDS[choices.kind]
    has_many_sets = draws >= MANY_DRAWS
    optimizer = "muon" if kind.gains_from_muon or draws >= DRAWS_FOR_MUON else "adam"

    if settings.batch_size:
        batch_size = settings.batch_size
    elif kind.batch_of_large_sets and draws < FEW_DRAWS and points > POINTS_OF_A_LARGE_SET:
        batch_size = kind.batch_of_large_sets
    else:
        batch_size = LARGE_BATCH if has_many_sets else USUAL_BATCH

    epochs = _epochs_for(STEPS_OF_DEFAULT_NET, choices, draws, batch_size)
    if has_many_sets and choices.orientation == "axes":
        epochs *= 2  # Shapes of one class land in several frames, and the net must learn each.
    return _unless_set(settings, optimizer, batch_size, epochs)


def _epochs_for(steps: int, choices: Choices, draws: float, batch_size: int) -> int:
    """Return the number of epochs that take about so many steps, within the limits for this kind of set."""
    steps_of_an_epoch = max(math.ceil(draws / batch_size), FEWEST_STEPS)
    epochs = min(steps // steps_of_an_epoch, KINDS[choices.kind].most_epochs)
    return max(epochs, FEWEST_EPOCHS)


def _unless_set(settings: Settings, optimizer: str, batch_size: int, epochs: int) -> Schedule:
    """Return this schedule, but with the user's optimiser and epochs where those are set."""
    if settings.optimizer != "auto":
        optimizer = settings.optimizer
    return Schedule(optimizer, batch_size, settings.epochs or epochs)
