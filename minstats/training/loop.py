"""The training loop."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from tqdm import tqdm

from minstats.core.backend import Array, backend_named, to_numpy
from minstats.core.gradients import ENGINES, value_and_grad
from minstats.core.layers import BatchNorm
from minstats.core.module import Module
from minstats.core.optimizers import Optimizer, flatten
from minstats.core.replacements import using
from minstats.core.sets import Sets
from minstats.errors import MinstatsError
from minstats.fast.threads import own_threads
from minstats.training.batches import DROPOUT_STREAM, Batches
from minstats.transforms.checks import check_whole_number

SMALLEST_BATCH = 4  # With fewer sets, a batch's statistics are too unlike the whole data's for BatchNorm.
MEASURED_BATCHES = 16  # BatchNorm's averages are measured on so many batches,
MEASURED_BATCH_SIZE = 32  # which have this size if training's own are too small.
History = list[dict[str, Any]]


def train(
    net: Module,
    loss: Callable[[Any, Array], Array],
    batches: Batches,
    optimizer: Optimizer,
    *,
    epochs: int,
    engine: str = "explicit",
    after_epoch: Callable[[dict[str, Any]], None] | None = None,
    history: History | None = None,
    verbose: bool = False,
) -> History:
    """Train a net in place, and then measure its BatchNorm averages afresh.

    Parameters
    ----------
    net : Module
        It takes the `Sets` of a batch.
    loss : callable
        A function of the net's output and the batch's targets, such as `cross_entropy`.
    batches : Batches
        The training data.
    optimizer : Optimizer
        One that was made for this net. Its schedule, if it has one, must last into the last epoch.
    epochs : int
        The number of epochs, including any that `history` has already.
    engine : {"explicit", "textbook", "autograd"}
        How the gradients are computed.
    after_epoch : callable, optional
        It is called with each epoch's entry of the history, and may add to that.
    history : list, optional
        The entries of the epochs so far, to go on from there.
    verbose : bool
        Whether to show the progress on standard error.

    Returns
    -------
    list of dict
        For each epoch, its number, its mean `loss` and its `seconds`.

    Examples
    --------
    >>> from minstats.transforms import Compose, Standardize
    >>> rng, labels = np.random.default_rng(0), np.arange(16) % 2
    >>> clouds = [rng.normal(label, 1, (20, 3)) for label in labels]
    >>> pipeline = Compose([Standardize()]).fit(clouds)
    >>> net = ms.small_classifier(pipeline.channels, 2, rng=rng, width=8)
    >>> history = ms.train(net, ms.cross_entropy, ms.Batches(clouds, labels, pipeline), ms.Adam(net, 0.01), epochs=2)
    >>> bool((net(pipeline(clouds)).argmax(axis=1) == labels).all())
    True
    """
    history = [] if history is None else history
    check_optimizer(optimizer, net)
    epochs_done = len(history)
    check_epochs(epochs, epochs_done)
    check_schedule(optimizer, epochs - epochs_done, len(batches))

    # On tiny batches the norms are measured once and then kept fixed, by running the net as for prediction.
    fixed_norms = batches.batch_size < SMALLEST_BATCH and bool(norms_of(net))

    def loss_of(net: Module, x: Sets, targets: Array, rng: Any) -> Array:
        value = loss(net(x, training=not fixed_norms, rng=rng), targets)
        return value[0] if isinstance(value, tuple) else value  # A loss may give further results after its value.

    gradient = value_and_grad(loss_of, engine)
    progress = Progress(epochs, len(batches), history, verbose)

    def run_epoch(epoch: int) -> Array:
        """Take a step for each batch, and return the mean loss."""
        rng = dropout_generator(batches, epoch)
        total = backend_named(batches.backend).zeros((), np.float64)  # On a GPU, it is read once an epoch.
        for step, (x, targets) in enumerate(batches.epoch(epoch), 1):
            value, gradients = gradient(net, x, targets, rng)
            optimizer.step(gradients)
            total += value
            progress.step(epoch, step, total)
        return total / len(batches)

    # Overflow shows as a gradient that is not finite, which has a message of its own.
    with progress.bar, using(ENGINES[engine]), own_threads(), np.errstate(all="ignore"):
        if fixed_norms and not history:
            measure_norms(net, batches, MEASURED_BATCH_SIZE)
        for epoch in range(epochs_done + 1, epochs + 1):
            started = time.perf_counter()
            mean_loss = run_epoch(epoch)
            if epoch == epochs and not fixed_norms:
                measure_norms(net, batches, batches.batch_size)
            mean_loss = finite_loss(mean_loss, net, optimizer, epoch)
            entry = {"epoch": epoch, "loss": mean_loss, "seconds": time.perf_counter() - started}
            history.append(entry)
            if after_epoch:
                after_epoch(entry)
            progress.epoch(time.perf_counter() - started)
    return history


def dropout_generator(batches: Batches, epoch: int) -> Any:
    """Return the generator, NumPy's or CuPy's, from which the net draws in this epoch."""
    seed = np.random.default_rng([batches.seed, DROPOUT_STREAM, epoch]).integers(2**32)
    return backend_named(batches.backend).random.default_rng(int(seed))


def norms_of(net: Module) -> list[BatchNorm]:
    """Return the net's BatchNorm layers."""
    return [module for module in net.modules().values() if isinstance(module, BatchNorm)]


def measure_norms(net: Module, batches: Batches, batch_size: int) -> None:
    """Measure BatchNorm's averages with the present weights, on clouds as prediction will see them.

    The running averages lag behind the weights, which after a short run costs much accuracy.
    """
    norms = norms_of(net)
    if not norms:
        return
    rng = dropout_generator(batches, epoch=0)
    momenta = [norm.momentum for norm in norms]
    for count, (x, _) in enumerate(batches.plain(MEASURED_BATCHES, batch_size), 1):
        for norm in norms:
            norm.momentum = 1 / count  # The plain mean over the batches so far.
        net(x, training=True, rng=rng)
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum


def check_optimizer(optimizer: Optimizer, net: Module) -> None:
    """Refuse an optimiser that would change other arrays than the very ones of this net."""

    def arrays_of(module: Module) -> dict[str, int]:
        return {name: id(array) for name, array in module.parameters().items()}

    if arrays_of(optimizer.net) != arrays_of(net):
        raise MinstatsError(
            "the optimiser was made for another net, so this one would not change. "
            "A net's astype and to give copies: make the optimiser after them"
        )


def check_epochs(epochs: int, done: int) -> None:
    """Refuse a number of epochs that is not whole, or is below the number already done."""
    check_whole_number(epochs, "epochs")
    if epochs < done:
        raise MinstatsError(f"epochs counts the {done} that history has already, so it cannot be {epochs}")


def check_schedule(optimizer: Optimizer, epochs: int, steps_in_an_epoch: int) -> None:
    """Refuse a schedule that will have fallen to 0 before the last of these further epochs begins."""
    end = optimizer.steps + epochs * steps_in_an_epoch
    last_epoch = range(end - steps_in_an_epoch, end)
    if epochs == 0 or any(optimizer.rate(step) for step in last_epoch):
        return
    learning_steps = [step for step in range(end) if optimizer.rate(step)]
    if learning_steps:  # A rate that is 0 from the start is meant to be.
        raise MinstatsError(
            f"the schedule ends after step {learning_steps[-1] + 1}, but this run goes on to step {end}, "
            f"at a learning rate of 0. An epoch has {steps_in_an_epoch} steps: "
            f"set optimizer.lr to a schedule of {end} steps"
        )


def finite_loss(loss: Array, net: Module, optimizer: Optimizer, epoch: int) -> float:
    """Return the loss as a number, provided that it and all that a checkpoint would store are finite."""
    stored = flatten([*net.state().values(), *optimizer.state.values()])
    largest_stored = abs(stored).max()  # It is NaN if any of them is.
    loss_and_largest = to_numpy(flatten([loss, largest_stored]))  # One read from a GPU serves both.
    if not np.isfinite(loss_and_largest).all():
        raise MinstatsError(
            f"the loss or the net stopped being finite in epoch {epoch}: try a lower learning rate (lr), fewer high "
            "moments, or float64. A checkpoint, if there is one, still holds the last good epoch"
        )
    return float(loss_and_largest[0])


class Progress:
    """It shows how far training is: as a bar on a terminal, and as a line for each epoch in a log file."""

    def __init__(self, epochs: int, steps: int, history: History, verbose: bool) -> None:
        self.epochs = epochs
        self.history = history
        self.verbose = verbose
        self.bar = tqdm(
            total=epochs * steps,
            initial=len(history) * steps,
            disable=not (verbose and sys.stderr.isatty()),
            mininterval=0.5,
            smoothing=0.02,
            bar_format="{desc} {percentage:3.0f}%|{bar}| {remaining} left",
        )

    def _line(self, epoch: int, loss: float) -> str:
        line = f"epoch {epoch}/{self.epochs}: loss {loss:.3f}"
        score = self.history[-1].get("validation_score") if self.history else None
        return line if score is None else f"{line}, validation score {score:.3f}"

    def step(self, epoch: int, step: int, total_loss: Array) -> None:
        """Move the bar on by one step, if there is a bar."""
        if not self.bar.disable:
            self.bar.set_description_str(self._line(epoch, float(total_loss) / step), refresh=False)
            self.bar.update()

    def epoch(self, seconds: float) -> None:
        """Write a line for the epoch that has just ended, if there is no bar."""
        if self.verbose and self.bar.disable:
            done = len(self.history)
            left = tqdm.format_interval(seconds * (self.epochs - done))
            line = self._line(done, self.history[-1]["loss"])
            print(f"{line}, {left} left", file=sys.stderr, flush=True)
