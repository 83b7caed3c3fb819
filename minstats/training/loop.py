"""The training loop."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from tqdm import tqdm

from minstats.core.backend import Array, to_numpy
from minstats.core.gradients import ENGINES, value_and_grad
from minstats.core.layers import BatchNorm
from minstats.core.module import Module
from minstats.core.optimizers import Optimizer, flatten
from minstats.core.replacements import using
from minstats.core.sets import Sets
from minstats.errors import MinstatsError
from minstats.fast.threads import own_threads
from minstats.training.augment import Augmenter
from minstats.training.batches import Examples
from minstats.training.settings import SMALLEST_BATCH


@dataclass
class Run:
    net: Module
    optimizer: Optimizer
    loss: Callable[[Sets, Any, Array], Array]  # Of the input, the output and the targets.
    examples: Examples
    augmenter: Augmenter | None
    epochs: int
    batch_size: int
    points: int
    seed: int
    engine: str = "explicit"
    history: list[dict[str, Any]] = field(default_factory=list)  # One entry for each finished epoch.

    def batches(self, epoch: int, augmenter: Augmenter | None, size: int = 0) -> Iterator[tuple[Sets, Array, Any]]:
        # An epoch's random numbers depend on the seed and its number alone, so a resumed run repeats them.
        rng = np.random.default_rng([self.seed, 1, epoch])
        noise = self.examples.xp.random.default_rng(int(rng.integers(2**32)))
        for sets in self.examples.epoch(size or self.batch_size, rng):
            yield *self.examples.batch(sets, self.points, rng, noise, augmenter), noise

    def train(self, after_epoch: Callable[[dict[str, Any]], None] = lambda row: None, verbose: bool = False) -> None:
        """Run the epochs that `history` lacks. `after_epoch` may add to the epoch's entry."""
        steps = self.examples.steps(self.batch_size)
        # On tiny batches the norms are measured once and then kept fixed, by running the net as for prediction.
        fixed_norms = self.batch_size < SMALLEST_BATCH and bool(self._norms())
        gradient = value_and_grad(lambda net, x, y, rng: self.loss(x, net(x, not fixed_norms, rng), y), self.engine)
        bar = tqdm(
            total=self.epochs * steps,
            initial=len(self.history) * steps,
            disable=not (verbose and sys.stderr.isatty()),
            mininterval=0.5,
            smoothing=0.02,
            bar_format="{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}",
        )
        # Overflow shows as a loss that is not finite, which has a message of its own.
        with bar, using(ENGINES[self.engine]), own_threads(), np.errstate(all="ignore"):
            if fixed_norms and not self.history:
                self.recompute_norms(32)
            for epoch in range(len(self.history) + 1, self.epochs + 1):
                started, total = time.perf_counter(), 0.0
                bar.set_description_str(f"epoch {epoch}/{self.epochs}", refresh=False)
                for step, batch in enumerate(self.batches(epoch, self.augmenter), 1):
                    loss, gradients = gradient(self.net, *batch)
                    total += float(loss)  # The one read from the device in a step.
                    if not math.isfinite(total):
                        raise diverged(epoch)
                    self.optimizer.step(gradients)
                    bar.set_postfix_str(f"loss {total / step:.3f}{self._last_score()}", refresh=False)
                    bar.update()
                if epoch == self.epochs and not fixed_norms:
                    self.recompute_norms(self.batch_size)
                state = [*self.net.state().values(), *self.optimizer.state.values()]
                if not np.isfinite(to_numpy(flatten(state))).all():
                    raise diverged(epoch)
                self.history.append({"epoch": epoch, "loss": total / steps, "seconds": time.perf_counter() - started})
                after_epoch(self.history[-1])
                if verbose and bar.disable:  # A log file gets a line an epoch.
                    left = tqdm.format_interval((time.perf_counter() - started) * (self.epochs - epoch))
                    line = f"epoch {epoch}/{self.epochs}: loss {total / steps:.3f}{self._last_score()}, {left} left"
                    print(line, file=sys.stderr, flush=True)

    def _last_score(self) -> str:
        score = self.history[-1].get("validation_score") if self.history else None
        return "" if score is None else f", validation score {score:.3f}"

    def _norms(self) -> list[BatchNorm]:
        return [module for module in self.net.modules().values() if isinstance(module, BatchNorm)]

    def recompute_norms(self, batch_size: int) -> None:
        """Measure BatchNorm's averages afresh, with the present weights, on clouds as prediction will see them.

        The running averages lag behind the weights, which after a short run costs much accuracy.
        """
        norms = self._norms()
        momenta = [norm.momentum for norm in norms]
        for count, (x, _, rng) in enumerate(islice(self.batches(0, None, batch_size), 32 if norms else 0), 1):
            for norm in norms:
                norm.momentum = 1 / count  # The plain mean over the batches so far.
            self.net(x, training=True, rng=rng)
        for norm, momentum in zip(norms, momenta, strict=True):
            norm.momentum = momentum


def diverged(epoch: int) -> MinstatsError:
    return MinstatsError(
        f"the loss stopped being finite in epoch {epoch}: try a lower learning rate (lr), fewer high moments, or "
        "float64. A checkpoint, if there is one, still holds the last good epoch"
    )
