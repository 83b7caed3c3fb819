"""Choosing a pipeline by trying several on held-out sets.

Normalising, resampling and turning a cloud onto its axes make a model blind to units, density and orientation. That
protects it on new data, and it ruins a label that depends on just those. So the pipeline that ignores more wins,
unless the other is clearly better.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from minstats.core.backend import Array
from minstats.data.tiles import usual_side
from minstats.estimators.choosing.candidates import Candidates
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.choosing.prices import price_of
from minstats.estimators.choosing.trial import trial_errors, trial_sets
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.scenes import plan_of, tiles_of
from minstats.estimators.tasks.task import Task

LEAST_GAIN = 0.03  # As a share of the error. Less is not worth a change.
LEAST_FREE_GAIN = 0.01  # As a share of a blind guess's error. Without it, any gain at all would pay a price of 0.
STANDARD_ERRORS = 2.5  # A gain of so many is no luck.
CHEAP_PRICE = 0.15  # Below this price, a wrong choice risks less, and fewer standard errors will do.
EVIDENCE = 9  # Three standard errors, squared. A likelihood ratio statistic or a summed gain above it is no luck.
POOR_ERROR = 0.15  # An error above this is spread over many sets, as a likelihood ratio assumes,
FEWEST_WRONG_SETS = 5  # provided that it adds up to a blind guess's on so many.
DECISIVE_ERROR_RATIO = 3  # A change that divides the error by this has removed most of it.
TILE_WIDTHS = (1, 2, 3)  # Those that are tried, as multiples of the usual width.
FEWEST_TILES = 32  # A net learns fewer by heart, which a trial does not show.
CLOSE_CALL = 0.9  # A pipeline that lost, though it had under this share of the winner's error, is named to the user.


def choose(settings: Settings, task: Task, data: Examples) -> Choices:
    """Change one choice at a time, and then the kind of set, until no change helps."""
    trials = Trials(settings, task, data)
    starts = trials.candidates.starts()
    best = min(starts, key=trials.price)
    visited = []
    while best not in visited:
        visited.append(best)
        for name in trials.candidates.open_choices():
            variants = trials.candidates.variants(best, name)
            best = trials.best_of(best, sorted(variants, key=trials.price))
        if best in visited:  # No single choice leads anywhere new.
            other_kinds = [start for start in starts if start.kind != best.kind]
            best = trials.best_of(best, other_kinds)
    return replace(best, moot=trials.candidates.moot(best), close=trials.close_calls(best))


class Trials:
    """The trials of pipelines on some of the training sets. Each is run once."""

    def __init__(self, settings: Settings, task: Task, data: Examples) -> None:
        self.settings = settings
        self.task = task
        self.data, self.clouds = trial_sets(task, data)
        self.candidates = Candidates(settings, task, self.data, self.clouds)
        self.results: dict[Choices, Array] = {}

    def errors(self, choices: Choices) -> Array:
        """Return each set's held-out error under these choices."""
        if choices not in self.results:
            self.results[choices] = trial_errors(self.settings, self.task, self.data, self.clouds, choices)
        return self.results[choices]

    def price(self, choices: Choices) -> float:
        return price_of(self.candidates, choices)

    def best_of(self, best: Choices, others: Iterable[Choices]) -> Choices:
        """Let each of the others challenge the best so far, in turn, and return the last winner."""
        for other in others:
            if other != best:
                best = self.better_of(best, other)
        return best

    def better_of(self, a: Choices, b: Choices) -> Choices:
        """Return the cheaper of two pipelines, or at one price the first, unless the other is clearly better."""
        cheaper, dearer = sorted([a, b], key=self.price)
        surcharge = self.price(dearer) - self.price(cheaper)
        rivals = [cheaper]
        # A trial is a little clearer whenever sets are not thinned, so that alone must not be why something else wins.
        differs_otherwise = dearer != replace(cheaper, rare_points=dearer.rare_points)
        if dearer.every_point and not cheaper.every_point and differs_otherwise:
            rivals.append(replace(cheaper, rare_points="whole"))
        for rival in rivals:
            if self.errors(rival).mean() <= surcharge**2:  # No gain could pay the price, so the other needs no trial.
                return cheaper
            if not clearly_better(self.errors(dearer), self.errors(rival), surcharge):
                return cheaper
        return dearer

    def close_calls(self, best: Choices) -> tuple[str, ...]:
        """Name each setting that did better in its trial than the chosen one, but not by enough."""
        if best not in self.results:
            return ()
        chosen = self.results[best]
        error = chosen.mean()
        calls = []
        for choices, errors in self.results.items():
            setting = choices.differing_setting(best)
            other_error = errors.mean()
            is_lower = other_error < min(CLOSE_CALL * error, error - LEAST_FREE_GAIN)
            if setting and is_lower and exceeds_luck(chosen - errors, standard_errors=1):
                calls.append(f"{setting} had a trial error of {other_error:.2g}, and this pipeline {error:.2g}")
        return tuple(calls)


def clearly_better(errors: Array, than: Array, price: float) -> bool:
    """Return whether the gain pays the price, and is more than luck in a paired t-test over the sets.

    That test needs many sets, and is weak where a few of them hold most of the error. So two other kinds of evidence
    will do. One is a likelihood ratio, where the other trial was poor. The other is a gain that removes most of the
    error, and whose sum over the sets is as much as a blind guess would lose on nine.
    """
    gain = than - errors
    before = than.mean()
    after = errors.mean()
    least_gain = max(price * math.sqrt(before), LEAST_GAIN * before)
    if not price:
        least_gain = max(least_gain, LEAST_FREE_GAIN)
    if gain.mean() <= least_gain:
        return False
    # The likelihood ratio test, n log(before / after) > EVIDENCE, in a form that allows an error of 0.
    is_far_likelier = after < before * math.exp(-EVIDENCE / len(gain))
    is_widespread = before > POOR_ERROR and than.sum() > FEWEST_WRONG_SETS
    if is_widespread and is_far_likelier:
        return True
    if after < before / DECISIVE_ERROR_RATIO and gain.sum() > EVIDENCE:
        return True
    # A free change needs one standard error, and a dearer one needs more, up to the full number.
    standard_errors = np.interp(price, [0, CHEAP_PRICE], [1, STANDARD_ERRORS])
    return exceeds_luck(gain, standard_errors)


def exceeds_luck(gain: Array, standard_errors: float) -> bool:
    """Return whether the mean of the sets' gains is more than so many standard errors."""
    standard_error = float(gain.std()) / math.sqrt(len(gain))
    return bool(gain.mean() > standard_errors * standard_error)


def choose_tile(settings: Settings, task: Task, scenes: Examples) -> float:
    """Return the width of tile that the first pipeline labels best. Wider ones have more context, but are fewer."""
    narrowest = usual_side(scenes.clouds, plan_of(scenes))
    errors: dict[float, float] = {}
    for factor in TILE_WIDTHS:
        width = float(f"{factor * narrowest:.3g}")  # Three digits are easy to read, and to give as a setting.
        trials = Trials(settings, task, tiles_of(scenes, width))
        if not errors or len(trials.data) >= FEWEST_TILES:
            (start,) = trials.candidates.starts()
            errors[width] = np.average(trials.errors(start), weights=trials.data.counts)
    return min(errors, key=errors.__getitem__)
