"""Finding out whether a cloud's size or position belongs to its label.

Normalising makes a model blind to units and origin, which is what a shape needs, and ruins sets that differ
in just those. So short pilot runs on the training data decide. The net is given what was removed only where
that clearly beats the normalised cloud on sets that the pilot did not train on.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.layers import Sequential
from minstats.core.module import Module
from minstats.core.nets import output_layer
from minstats.core.optimizers import Adam, warmup_cosine
from minstats.core.sets import Sets
from minstats.core.statsconv import StatsConv
from minstats.training.batches import Examples
from minstats.training.inference import Inference
from minstats.training.loop import Run
from minstats.training.posed import PosedSplit
from minstats.training.preprocess import Pose, Preprocessor
from minstats.training.settings import Settings
from minstats.training.split import hold_out
from minstats.training.tasks import Task

STEPS, BATCH_SIZE, POINTS, MOST_SETS = 160, 16, 128, 1600
NOISE = 0.005  # Clouds that differ by less than this share of their radius were normalised already.
NEGLIGIBLE = 0.02  # As a share of the error of a blind guess.


def pilot_net(channels: int, outputs: int, per_point: bool, rng: np.random.Generator) -> Module:
    return Sequential(
        StatsConv(channels, 32, rng=rng, norm=True),
        StatsConv(32, 48, rng=rng, norm=True),
        StatsConv(48, 48, "cat" if per_point else "reduce", rng=rng, norm=True),
        output_layer(48, outputs, rng),
    )


def train(net: Module, loss: Callable[[Sets, Any, Array], Array], examples: Examples, points: int, seed: int) -> None:
    steps = examples.steps(BATCH_SIZE)
    epochs = math.ceil(STEPS / steps)
    optimizer = Adam(net, warmup_cosine(0.01, epochs * steps, 10), clip=2)
    Run(net, optimizer, loss, examples, None, epochs, BATCH_SIZE, min(points, POINTS), seed).train()


def candidates(poses: list[Pose]) -> list[str]:
    """The modes that would show the net something more than "shape" does, from the least to the most."""
    radii, centres = np.array([pose.radius for pose in poses]), np.array([pose.centre for pose in poses])
    size = np.ptp(radii) > NOISE * np.median(radii)
    position = np.ptp(centres, axis=0).max() > NOISE * np.median(radii)
    strays = any(len(pose.body) < len(pose.order) for pose in poses)
    worth_trying = {
        "shape+size": size,
        "shape+position": position,
        "shape+size+position": size and position,
        "none": size or position or strays,
    }
    return [mode for mode, differs in worth_trying.items() if differs]


def clearly_better(errors: Array, than: Array) -> bool:
    """Whether the gain is both large, and more than luck by a paired t-test over the sets.

    Few sets can prove little. But where the other pilot learned nothing, there is nothing to lose.
    """
    if than.mean() > 0.9 and errors.mean() < 0.75:
        return True
    gain = than - errors
    large = gain.mean() > max(0.25 * than.mean(), NEGLIGIBLE)
    return bool(large and gain.mean() > 2.5 * gain.std() / np.sqrt(len(gain)))


def choose_mode(poses: list[Pose], errors_of: Callable[[str], Array]) -> str:
    """`errors_of(mode)` trains a pilot, and gives each held-out set's error as a share of a blind guess's."""
    best, others = "shape", candidates(poses)
    errors = errors_of(best) if others else np.zeros(1)
    for mode in others:
        if errors.mean() < NEGLIGIBLE:
            break
        if clearly_better(new := errors_of(mode), than=errors):
            best, errors = mode, new
    return best


def fitted(mode: str, task: Task, data: PosedSplit, spatial: list[int]) -> Preprocessor:
    # A segmenter trains with its strays. Where they are common, it has learned to expect them.
    common = np.mean([len(pose.body) < len(pose.order) for pose in data.poses]) > 0.25
    return Preprocessor(mode, spatial, bool(common and task.per_point)).fit(data.clouds, data.poses)


def pilot_errors(settings: Settings, task: Task, data: PosedSplit, spatial: list[int], mode: str) -> Array:
    """The errors of a short run under this mode, on sets that it did not see."""
    settings.say(f"trying normalize={mode}")
    rng, settings = np.random.default_rng([settings.seed, 3]), replace(settings, dtype="float32")
    if len(data) > MOST_SETS:
        data = data.take(~hold_out(task.strata(data), np.arange(len(data)), 1 - MOST_SETS / len(data), rng))
    half = hold_out(task.strata(data), np.array(data.groups), 0.5, rng)
    # With few sets each half takes its turn, so that all are judged. With one a class, nothing can be held out.
    folds = [(~half, half), (half, ~half)][: 2 if len(data) < 400 else 1] if half.any() else [(~half, ~half)]
    preprocessor, errors = fitted(mode, task, data, spatial), []
    for seen, unseen in folds:
        examples = Examples.of(data.take(seen), preprocessor, task.targets(data.take(seen)), 4096, "float32")
        examples.move_to(settings.backend)
        channels = preprocessor.channels + data.one_hot.shape[1]
        net = pilot_net(channels, task.outputs, task.per_point, rng).to(settings.backend)
        train(net, partial(task.loss, smoothing=settings.smoothing), examples, settings.points, settings.seed)
        errors.append(task.errors(Inference(net, preprocessor, settings, strict=False), data.take(unseen)))
    return np.concatenate(errors)


def choose_preprocessing(settings: Settings, task: Task, data: PosedSplit, spatial: list[int]) -> Preprocessor:
    mode = settings.normalize if spatial else "none"
    if mode == "auto":
        mode = choose_mode(data.poses, partial(pilot_errors, settings, task, data, spatial))
    return fitted(mode, task, data, spatial)
