"""The graders of the exercises in lessons 8 to 11."""

import numpy as np
from numpy.random import Generator

from .calling import Answer
from .checking import exercise
from .comparing import Findings, compare, decimals, is_close, moment, require
from .findings import Array


def _place_of_max(table: Array) -> Array:
    return np.array(np.unravel_index(table.argmax(), table.shape))


@exercise("8.1")
def worst_confusion(answer: Answer, rng: Generator) -> Findings:
    """Set the diagonal of a copy to 0. Then np.argmax and np.unravel_index give the row and the column."""
    tables = [
        np.array([[9, 1, 0], [0, 8, 2], [4, 3, 7]]),
        np.array([[5, 3], [1, 6]]),
        np.array([[2, 0, 0, 5], [3, 9, 4, 0], [0, 0, 9, 0], [3, 0, 4, 1]]),  # Not in the worst row or column.
    ]
    for table in tables:
        errors = table - np.diag(table.diagonal())
        right = _place_of_max(errors)
        worst_lines = [errors.sum(axis=1).argmax(), errors.sum(axis=0).argmax()]
        mistakes = {
            "You have (guess, truth). The rows are the truth, and the columns are the guess.": right[::-1],
            "That is the largest entry, but those on the diagonal count right guesses.": _place_of_max(table),
            "That is the worst row and the worst column. The worst single entry need not lie in them.": worst_lines,
        }
        yield compare(answer(table=table), right, mistakes)


@exercise("8.2")
def clipped(answer: Answer, rng: Generator) -> Findings:
    """Take one length, from the squares of all the arrays together. If it is more than the limit, multiply every array
    by limit / length.
    """
    gradients = {"a": np.array([1.0, -2, 2]), "b": np.array([[-2.0, 2], [2, 2]])}
    lengths = {"a": 3, "b": 4}
    length = 5
    for limit in (2, 1.5, 10):
        result = answer(gradients=gradients, limit=limit)
        if not isinstance(result.value, dict) or result.value.keys() != gradients.keys():
            raise result.unusable("it should return a dict with the same names as `gradients`")
        for name, g in gradients.items():
            each_alone = g * min(1, limit / lengths[name])
            sum_of_lengths = g * min(1, limit / sum(lengths.values()))
            mistakes = {
                "You clip each number alone, which turns the vector. Scale them all alike.": g.clip(-limit, limit),
                "You shorten each array alone, which turns the vector. Take one length for them all.": each_alone,
                "You add the arrays' lengths. Add their squares, and take one root at the end.": sum_of_lengths,
                "You also lengthen a short gradient. It should stay as it is.": g * limit / length,
            }
            yours = result.part(result.value[name], f"the result's entry {name!r}")
            yield compare(yours, g * min(1, limit / length), mistakes)


@exercise("8.3")
def sparse_moment6(answer: Answer, rng: Generator) -> Findings:
    """The mean is p, so a share p of the points is 1 - p away from it, and the rest are p away. Find moments 2 and 6
    from that. Scaling to a variance of 1 divides moment 6 by the cube of moment 2.
    """
    for n in (5, 2, 10, 200):
        p = 1 / n
        x = np.eye(n)[0]
        m2, m6 = moment(x, 2), moment(x, 6)
        mistakes = {
            "That is moment 6 before the scaling. Divide it by the cube of the variance.": m6,
            "You count only the points at 1. Those at 0 are p away from the mean.": p * (1 - p) ** 6 / m2**3,
            "That is what it comes near when p is small. Find the exact value.": 1 / p**2,
        }
        yield compare(answer(p=p), m6 / m2**3, mistakes)


@exercise("9.1")
def shape_iou(answer: Answer, rng: Generator) -> Findings:
    """For each part, divide the number of points that have it in both arrays by the number that have it in either.
    Use 1 if there are none in either. Then take the mean.
    """
    examples = [
        ([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1], [0, 1]),
        ([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1], [0, 1, 2]),
        ([0, 0], [0, 2], [0, 2]),
        ([0, 2], [0, 0], [0, 2]),
        ([3, 5], [5, 3], [3, 5]),
    ]
    for true_parts, guessed_parts, parts in examples:
        truth, guess = np.array(true_parts), np.array(guessed_parts)
        in_truth = truth[:, None] == parts
        in_guess = guess[:, None] == parts
        both = np.sum(in_truth & in_guess, axis=0)
        either = np.sum(in_truth | in_guess, axis=0)
        ratios = both / either  # It is NaN for a part that is in neither.
        if_guessed = np.where(in_guess.any(axis=0), ratios, 1).mean()
        if_true = np.where(in_truth.any(axis=0), ratios, 1).mean()
        mistakes = {
            "That is the accuracy. Work out an IoU for each part, and take their mean.": np.mean(truth == guess),
            "A part that is in neither array gives you 0 / 0. It should score 1.": ratios.mean(),
            "You leave out a part that is in neither array. It should score 1.": np.nanmean(ratios),
            "You give 0 to a part that is in neither array. It should score 1.": np.nan_to_num(ratios).mean(),
            "You give 1 to a part that the guess has missed. It should score 0.": if_guessed,
            "You give 1 to a part that is only in the guess. It should score 0.": if_true,
        }
        right = np.nan_to_num(ratios, nan=1).mean()
        yield compare(answer(truth=truth, guess=guess, parts=parts), right, mistakes)


@exercise("9.2")
def best_allowed(answer: Answer, rng: Generator) -> Findings:
    """Use np.where to give every part that is not allowed a score of -np.inf. Then take each row's argmax."""
    by_hand = np.array([[9.0, 2, 1, 0], [0, 1, 7, 3], [-1, -3, -2, -4]]), np.array([False, True, False, True])
    drawn = decimals(rng, 8, 5) - 1, np.array([True, False, False, True, True])
    for scores, allowed in (by_hand, drawn):
        among_allowed = scores[:, allowed].argmax(axis=1)
        with_zeros = (scores * allowed).argmax(axis=1)
        mistakes = {
            "Those numbers count only the allowed parts. Number them among all the parts.": among_allowed,
            "You give the other parts a score of 0, which beats a negative score. Give them -np.inf.": with_zeros,
            "Those are the best of all the parts, whether they are allowed or not.": scores.argmax(axis=1),
        }
        yield compare(answer(scores=scores, allowed=allowed), np.flatnonzero(allowed)[among_allowed], mistakes)


@exercise("10.1")
def trimmed_mean(answer: Answer, rng: Generator) -> Findings:
    """Sort along axis 0, and cut `count` rows from each end. Take the mean of the rows that are left."""
    by_hand = np.array([[2.0, 10], [90, 0], [1, 40], [7, 10], [3, 70]])
    drawn = rng.gamma(1, size=(10, 3)).round(2)
    for cloud, count in ((by_hand, 1), (drawn, 2), (drawn, 4)):
        ordered = np.sort(cloud, axis=0)
        middle = slice(count, -count)
        sorted_in_rows = np.sort(cloud, axis=1)[middle].mean(axis=0)
        mistakes = {
            "You drop the first and the last points. Sort each channel before you cut.": cloud[middle].mean(axis=0),
            "You have sorted each point's channels. Give np.sort the argument axis=0.": sorted_in_rows,
            "You drop only the lowest values. Drop the highest too.": ordered[count:].mean(axis=0),
        }
        yield compare(answer(cloud=cloud, count=count), ordered[middle].mean(axis=0), mistakes)


def _spreads(cloud: Array) -> Array:
    """Give the root mean square along each principal axis about the origin, with the largest first."""
    return np.asarray(np.linalg.svd(cloud, compute_uv=False) / np.sqrt(len(cloud)))


@exercise("10.2", is_optional=True)
def principal_spreads(answer: Answer, rng: Generator) -> Findings:
    """Centre the cloud to get c. The eigenvalues of c.T @ c / n, which np.linalg.eigvalsh finds, are the variances."""
    by_hand = np.array([[6.0, 8, 7], [6, 2, 3], [4, 8, 3], [4, 2, 7]])  # Its principal axes are x, y and z.
    drawn = decimals(rng, 40, 3) * [1, 3, 2] + 5
    turn, _ = np.linalg.qr(rng.normal(size=(3, 3)))
    for cloud in (by_hand, drawn, drawn @ turn):
        n = len(cloud)
        right = _spreads(cloud - cloud.mean(axis=0))
        along_xyz = np.sort(cloud.std(axis=0))[::-1]
        mistakes = {
            "You have the smallest first. Reverse them.": right[::-1],
            "Those are the variances. Take their roots.": right**2,
            "Those are the spreads along x, y and z, which change when the cloud is turned.": along_xyz,
            "You divide by n - 1, as np.cov does unless it is given bias=True.": right * np.sqrt(n / (n - 1)),
            "You have not centred the cloud. Subtract its mean first.": _spreads(cloud),
        }
        yield compare(answer(cloud=cloud), right, mistakes)


def _fitted_slope(x: Array, y: Array) -> float:
    return float(np.polyfit(x, y, 1)[0])


@exercise("11.1", is_optional=True)
def slope(answer: Answer, rng: Generator) -> Findings:
    """Take the logarithm of both the sizes and the errors. np.polyfit(x, y, 1) gives a line's slope, and then its b."""
    powers_of_ten = np.array([10, 100, 1000, 10_000])
    examples = [
        (np.array([1, 4, 16]), np.array([8.0, 4, 2])),
        (powers_of_ten, 3 / np.sqrt(powers_of_ten)),
        (powers_of_ten, np.array([1, 1, 0.1, 0.1])),
    ]
    for sizes, errors in examples:
        x, y = np.log(sizes), np.log(errors)
        between_ends = (y[-1] - y[0]) / (x[-1] - x[0])
        mistakes = {
            "You fit the numbers themselves. Take the logarithm of both first.": _fitted_slope(sizes, errors),
            "You have swapped the axes. The sizes are x, and the errors are y.": _fitted_slope(y, x),
            "Your line goes through the first and the last point. Fit it to all of them.": between_ends,
        }
        yield compare(answer(sizes=sizes, errors=errors), _fitted_slope(x, y), mistakes)


@exercise("11.2", is_optional=True)
def mode_counterexample(answer: Answer, rng: Generator) -> Findings:
    """When several values are equally common, max returns the one that it meets first."""
    result = answer()
    values = result.numbers("n", 1)[:, 0].tolist()
    forward = max(values, key=values.count)
    backward = max(reversed(values), key=values.count)
    commonest = {value for value in values if values.count(value) == values.count(forward)}
    has_tie = len(commonest) > 1
    proves = {
        "Your set has one commonest value, which wins in any order. What if there were two?": not has_tie,
        "Your set has a tie, but the same value comes first from both ends. Rearrange it.": has_tie,
    }
    compared = {"commonest": forward, "commonest when reversed": backward}
    yield require(result, forward != backward, "reversing the points does not change the answer", compared, proves)


def _sides_of_gap(samples: Array, q: float) -> tuple[bool, float]:
    """Say whether the samples' quantile q jumps across a gap, and give the share of the samples that stay below it."""
    below, quantiles, above = np.quantile(samples, [q - 0.03, q, q + 0.03], axis=1)
    jumps = np.diff(np.sort(quantiles))
    # With no gap, the quantile moves much less than the quantiles on either side of it lie apart.
    has_gap = jumps.max() > 0.1 * np.mean(above - below)
    return bool(has_gap), float(jumps.argmax() + 1) / len(samples)


@exercise("11.3", is_optional=True)
def unsettled_sample(answer: Answer, rng: Generator) -> Findings:
    """Draw each point from one of two lumps with a gap between them. Choose the lower lump with probability 0.25."""
    for n in (100, 10_000):
        results = [answer(rng=rng, n=n) for _ in range(200)]
        samples = np.array([result.numbers(n) for result in results])
        farthest = abs(samples).max(axis=1).argmax()
        ends = {"lowest": samples[farthest].min(), "highest": samples[farthest].max()}
        yield require(results[farthest], abs(samples).max() <= 1, "the numbers should lie between -1 and 1", ends)

    result = results[0]
    means = samples.mean(axis=1)
    problem = "the mean does not settle either, so the points are not independent draws from one distribution"
    yield require(result, means.std() < 0.03, problem, {"means of five samples": means[:5]})

    quartiles = np.quantile(samples, 0.25, axis=1)
    compared = {"quantile 0.25 of five samples": quartiles[:5]}
    has_gap, share_below = _sides_of_gap(samples, 0.25)
    has_gap_in_middle, _ = _sides_of_gap(samples, 0.5)
    has_fixed_counts = len(np.unique(samples[0])) > 1 and is_close(np.sort(samples[0]), np.sort(samples[1]))
    proves = {
        "It is your median that does not settle. Leave a quarter of the probability below the gap.": has_gap_in_middle,
        "Every sample of yours holds the same numbers. Let `rng` choose each point on its own.": has_fixed_counts,
    }
    yield require(result, has_gap, "quantile 0.25 settles", compared, proves)

    problem = "quantile 0.25 should land on each side of the gap about as often"
    share = {f"share of {len(samples)} samples in which it is below": share_below}
    hint = "The probability below your gap is near a quarter. It must be exactly a quarter."
    yield require(result, 0.2 < share_below < 0.8, problem, share, {hint: has_gap})
