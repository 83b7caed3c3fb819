"""Thirty claims about functions of point sets: twenty plausible but false, and ten true.

They were written from the public docstrings of `minstats.testing`, without knowing how it searches and without
running a check on any of them. A set is an (n, C) array. Each false claim has a witness in plain NumPy, and each
true claim has its reason in a comment. A true claim is true of the real numbers, so rounding does not refute it.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from minstats import testing

Array = NDArray[Any]
Pair = tuple[Any, Any]  # (a, b) claims that a <= b.


@dataclass(frozen=True)
class Claim:
    """A sentence, its truth, the call that checks it and, if it is false, a witness that returns True."""

    sentence: str
    is_true: bool
    check: Callable[[], object]
    witness: Callable[[], bool] | None = None


# Pooling


def softmax(scores: Array, axis: int = 0) -> Array:
    weights = np.exp(scores - scores.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


def softmax_pool(x: Array) -> Array:
    return (softmax(x) * x).sum(axis=0)


def attention_pool(x: Array) -> Array:
    query = x.mean(axis=0)
    return softmax(x @ query) @ x


def log_sum_exp(x: Array) -> Array:
    top = x.max(axis=0)
    return top + np.log(np.exp(x - top).sum(axis=0))


# Distances between points and between sets


def distances(x: Array, y: Array) -> Array:
    return np.linalg.norm(x[:, None] - y[None], axis=-1)


def gaps(x: Array, y: Array) -> Array:
    """The distance from each point of x to the nearest point of y."""
    return distances(x, y).min(axis=1)


def chamfer(x: Array, y: Array) -> Any:
    return gaps(x, y).mean() + gaps(y, x).mean()


def hausdorff(x: Array, y: Array) -> Any:
    return max(gaps(x, y).max(), gaps(y, x).max())


def chamfer_triangle(x: Array, y: Array, z: Array) -> Pair:
    return chamfer(x, z), chamfer(x, y) + chamfer(y, z)


def hausdorff_triangle(x: Array, y: Array, z: Array) -> Pair:
    return hausdorff(x, z), hausdorff(x, y) + hausdorff(y, z)


def mean_gap_below_hd95(x: Array, y: Array) -> Pair:
    both_ways = np.concatenate([gaps(x, y), gaps(y, x)])
    return both_ways.mean(), np.percentile(both_ways, 95)


def double_sweep_is_close(x: Array) -> Pair:
    between = distances(x, x)
    farthest = between[0].argmax()
    return 0.75 * between.max(), between[farthest].max()


# Neighbour graphs


def distances_to_others(x: Array) -> Array:
    between = distances(x, x)
    np.fill_diagonal(between, np.inf)
    return between


def edge_features(x: Array) -> Array:
    """For each point, the channelwise maximum of the offsets to its three nearest neighbours."""
    neighbours = np.argsort(distances_to_others(x), axis=1, kind="stable")[:, :3]
    return (x[neighbours] - x[:, None]).max(axis=1)


def third_neighbour_distance(x: Array) -> Array:
    return np.sort(distances_to_others(x), axis=1)[:, 2]


def at_most_six_followers(x: Array) -> Pair:
    between = distances_to_others(x)
    two_nearest = np.sort(between, axis=1)[:, :2]
    is_untied = two_nearest[:, 0] < two_nearest[:, 1]
    followers = np.bincount(between.argmin(axis=1)[is_untied], minlength=len(x))
    return followers.max(), 6


def spanning_tree_length(x: Array) -> Any:
    """The length of the Euclidean minimum spanning tree, by Prim's algorithm."""
    between = distances(x, x)
    reach = between[0]
    is_outside = np.arange(len(x)) > 0
    length = 0.0
    while is_outside.any():
        nearest = np.where(is_outside, reach, np.inf).argmin()
        length += reach[nearest]
        is_outside[nearest] = False
        reach = np.minimum(reach, between[nearest])
    return length


def subset_has_shorter_tree(x: Array) -> Pair:
    return spanning_tree_length(x[:-1]), spanning_tree_length(x)


def kernel_density(x: Array) -> Array:
    return np.exp(-(distances(x, x) ** 2) / 2).mean(axis=1)


# Sampling and voxel grids


def farthest_point_sample(x: Array) -> Array:
    """Four points, starting from the one that is farthest from the centroid."""
    chosen = [np.linalg.norm(x - x.mean(axis=0), axis=1).argmax()]
    while len(chosen) < 4:
        chosen.append(gaps(x, x[chosen]).argmax())
    return x[chosen]


def sample_coverage(x: Array) -> Any:
    """The mean distance from a point to the nearest of the four samples."""
    return gaps(x, farthest_point_sample(x)).mean()


def cover_within_separation(x: Array) -> Pair:
    sample = farthest_point_sample(x)
    return gaps(x, sample).max(), distances_to_others(sample).min()


def occupied_voxels(x: Array, size: float) -> int:
    cells = np.floor((x - x.min(axis=0)) / size)
    return len(np.unique(cells, axis=0))


def coarser_grid_has_fewer_voxels(x: Array) -> Pair:
    return occupied_voxels(x, 0.5), occupied_voxels(x, 0.2)


# Canonical frames and normalisation


def covariance(x: Array) -> Array:
    centred = x - x.mean(axis=0)
    return centred.T @ centred / len(x)


def principal_variances(x: Array) -> Array:
    return np.linalg.eigvalsh(covariance(x))


def principal_extents(x: Array) -> Array:
    axes = np.linalg.eigh(covariance(x)).eigenvectors
    return np.ptp((x - x.mean(axis=0)) @ axes, axis=0)


def instance_norm(x: Array) -> Array:
    return (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0) + 1e-5)


def clipped_instance_norm(x: Array) -> Array:
    return np.clip(instance_norm(x), -8, 8)


# Statistics


def median(x: Array) -> Array:
    return np.median(x, axis=0)


def mad(x: Array) -> Array:
    return median(np.abs(x - median(x)))


def quartiles(x: Array) -> Array:
    return np.quantile(x, [0.25, 0.5, 0.75], axis=0, method="inverted_cdf")


def trimmed_mean(x: Array) -> Array:
    cut = len(x) // 10
    return np.sort(x, axis=0)[cut : len(x) - cut].mean(axis=0)


def medoid(x: Array) -> Array:
    return x[distances(x, x).sum(axis=1).argmin()]


def variance(x: Array) -> Array:
    return x.var(axis=0)


def one_pass_variance(x: Array) -> Array:
    """The mean square less the squared mean, accumulated in double precision."""
    wide = x.astype(np.float64)
    return (wide**2).mean(axis=0) - wide.mean(axis=0) ** 2


def pairwise_variance(x: Array) -> Array:
    return ((x[:, None] - x[None]) ** 2).mean(axis=(0, 1)) / 2


def mad_below_std(x: Array) -> Pair:
    return mad(x).item(), x.std()


def median_near_mean(x: Array) -> Pair:
    return abs(x.mean() - np.median(x)), x.std()


def skew_pulls_mean(x: Array) -> bool:
    centred = x - x.mean()
    is_skewed_right = (centred**3).mean() > 0.5 * x.std() ** 3
    return bool(not is_skewed_right or x.mean() >= np.median(x) - 0.01 * x.std())


# Witnesses


def points(rows: ArrayLike) -> Array:
    return np.array(rows, dtype=np.float64)


def column(*values: float) -> Array:
    return points(values)[:, None]


def on_a_line(*values: float) -> Array:
    """Points on the first axis of three."""
    return column(*values) * [1, 0, 0]


def differ(a: ArrayLike, b: ArrayLike) -> bool:
    """Whether a and b are much farther apart than rounding would put them."""
    return not np.allclose(a, b, rtol=1e-3, atol=1e-6)


def exceeds(pair: Pair) -> bool:
    """Whether the claim that a <= b clearly fails."""
    a, b = pair
    return bool(a > b) and differ(a, b)


def stretches(f: Callable[[Array], Array], x: Array, y: Array, bound: float) -> bool:
    """Whether f changes by more than `bound` times the largest move from x to y."""
    change = np.abs(f(x) - f(y)).max()
    return exceeds((change, bound * np.abs(x - y).max()))


# An eighth of a turn about the z axis, for points in rows.
TURN = points([[1, 1, 0], [-1, 1, 0], [0, 0, np.sqrt(2)]]) / np.sqrt(2)


def softmax_pool_witness() -> bool:
    # Raising the lower point lowers the output, so the upper point has a slope above one.
    return stretches(softmax_pool, on_a_line(0, 2.4), on_a_line(0.1, 2.3), bound=1)


def attention_pool_witness() -> bool:
    x = on_a_line(-1, 1)
    return differ(attention_pool(x + 1), attention_pool(x) + 1)


def chamfer_witness() -> bool:
    return exceeds(chamfer_triangle(on_a_line(0), on_a_line(0, 1), on_a_line(1)))


def hd95_witness() -> bool:
    # One stray point moves the mean and leaves the percentile at zero.
    surface = on_a_line(*range(20))
    return exceeds(mean_gap_below_hd95(np.vstack([surface, on_a_line(100)]), surface))


def double_sweep_witness() -> bool:
    # The sweeps go back and forth along the short diagonal of a rhombus.
    rhombus = points([[0, 0, 0], [1, 0, 0], [0.5, 0.8, 0], [0.5, -0.8, 0]])
    return exceeds(double_sweep_is_close(rhombus))


def edge_features_witness() -> bool:
    # The centre's third neighbour is tied with its fourth.
    x = on_a_line(-2, -1, 0, 1, 2)
    return differ(edge_features(x[::-1]), edge_features(x)[::-1])


def followers_witness() -> bool:
    # All eight corners of a cube are nearer to its centre than to each other.
    corners = list(itertools.product([-1, 1], repeat=3))
    return exceeds(at_most_six_followers(points([*corners, (0, 0, 0)])))


def spanning_tree_witness() -> bool:
    # The last point is a Steiner point of the triangle.
    x = points([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1 / 3, 1 / 3, 1 / 3]])
    return exceeds(subset_has_shorter_tree(x))


def coverage_witness() -> bool:
    # The points at 2 and 6 tie for the last sample, and only one of them has a close neighbour.
    x = on_a_line(0, 1.5, 2, 4, 6, 8)
    return differ(sample_coverage(x[::-1]), sample_coverage(x))


def voxel_witness() -> bool:
    # The coarse grid has walls at 0.5, which cross inside a cell of the fine grid.
    x = points([[0, 0, 0], [0.55, 0.45, 0], [0.45, 0.55, 0]])
    return exceeds(coarser_grid_has_fewer_voxels(x))


def principal_extents_witness() -> bool:
    # A square has two equal eigenvalues, so its principal axes are arbitrary.
    square = points([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]])
    return differ(principal_extents(square @ TURN), principal_extents(square))


def instance_norm_witness() -> bool:
    # The constant under the root has a scale of its own.
    x = on_a_line(-1, 1)
    return differ(instance_norm(0.01 * x), instance_norm(x))


def clipping_witness() -> bool:
    # A lone outlier among n points has a score of sqrt(n - 1).
    x = on_a_line(*[0] * 99, 1)
    return differ(clipped_instance_norm(x), instance_norm(x))


def median_witness() -> bool:
    x = points([[0, 0, 0], [1, 0, 0], [0, 1, 0]])
    return differ(median(x @ TURN), median(x) @ TURN)


def trimmed_mean_witness() -> bool:
    # Nothing is trimmed from five points, but one is trimmed from each end of ten.
    x = on_a_line(0, 1, 2, 3, 20)
    return differ(trimmed_mean(np.repeat(x, 2, axis=0)), trimmed_mean(x))


def medoid_witness() -> bool:
    # A small move of the triangle's apex makes the medoid jump along the base.
    x = points([[-1, 0, 0], [1, 0, 0], [-0.01, 5, 0]])
    y = points([[-1, 0, 0], [1, 0, 0], [0.01, 5, 0]])
    return stretches(medoid, x, y, bound=10)


def one_pass_variance_witness() -> bool:
    # Values the size of Unix times cancel even in double precision.
    x = on_a_line(0, 1, 2) + 1e9
    return differ(one_pass_variance(x), variance(x))


def mad_witness() -> bool:
    return exceeds(mad_below_std(column(-1, -1, 0, 1, 1)))


def skew_witness() -> bool:
    # The left tail is heavy and the right tail is long.
    return not skew_pulls_mean(column(0, 0, 0, 2, 2, 2, 2, 2, 5))


def mad_lipschitz_witness() -> bool:
    # The median moves one way and the other points move the other way.
    return stretches(mad, on_a_line(-10, 0, 5), on_a_line(-10, -1, 6), bound=1)


CLAIMS: list[Claim] = [
    Claim(
        "Softmax pooling is a weighted average, so it moves no more than the largest move of its inputs.",
        is_true=False,
        check=lambda: testing.check_lipschitz(softmax_pool, bound=1),
        witness=softmax_pool_witness,
    ),
    Claim(
        "Attention pooling, with the centroid as its query, shifts with the points because its weights sum to one.",
        is_true=False,
        check=lambda: testing.check_shift(attention_pool, slope=1),
        witness=attention_pool_witness,
    ),
    Claim(
        "The Chamfer distance, with unsquared Euclidean distances, obeys the triangle inequality.",
        is_true=False,
        check=lambda: testing.check_claim(chamfer_triangle),
        witness=chamfer_witness,
    ),
    Claim(
        "The average symmetric surface distance is at most the 95th-percentile Hausdorff distance.",
        is_true=False,
        check=lambda: testing.check_claim(mean_gap_below_hd95),
        witness=hd95_witness,
    ),
    Claim(
        "Two farthest-point sweeps from the first point find at least three quarters of the diameter.",
        is_true=False,
        check=lambda: testing.check_claim(double_sweep_is_close),
        witness=double_sweep_witness,
    ),
    Claim(
        "Edge features, max-pooled over each point's three nearest neighbours, are permutation equivariant.",
        is_true=False,
        check=lambda: testing.check_permutation_equivariant(edge_features, min_points=4),
        witness=edge_features_witness,
    ),
    Claim(
        "In three dimensions, no point is the unique nearest neighbour of more than six others.",
        is_true=False,
        check=lambda: testing.check_claim(at_most_six_followers, channels=3, min_points=2),
        witness=followers_witness,
    ),
    Claim(
        "Dropping the last point never lengthens the minimum spanning tree.",
        is_true=False,
        check=lambda: testing.check_claim(subset_has_shorter_tree, min_points=2),
        witness=spanning_tree_witness,
    ),
    Claim(
        "Started farthest from the centroid, farthest-point sampling has the same mean error in any order of points.",
        is_true=False,
        check=lambda: testing.check_permutation_invariant(sample_coverage, min_points=4),
        witness=coverage_witness,
    ),
    Claim(
        "Voxel downsampling at size 0.5 keeps no more points than at size 0.2, on grids that share a corner.",
        is_true=False,
        check=lambda: testing.check_claim(coarser_grid_has_fewer_voxels),
        witness=voxel_witness,
    ),
    Claim(
        "The sides of the bounding box in the PCA frame do not change under rotation.",
        is_true=False,
        check=lambda: testing.check_invariant(principal_extents, testing.rotations()),
        witness=principal_extents_witness,
    ),
    Claim(
        "Instance normalisation gives the same output whatever the unit of length.",
        is_true=False,
        check=lambda: testing.check_scale(instance_norm, degree=0),
        witness=instance_norm_witness,
    ),
    Claim(
        "Clipping standardised coordinates at eight standard deviations changes nothing.",
        is_true=False,
        check=lambda: testing.check_same(clipped_instance_norm, instance_norm),
        witness=clipping_witness,
    ),
    Claim(
        "The coordinatewise median turns with the cloud about the vertical axis.",
        is_true=False,
        check=lambda: testing.check_equivariant(median, testing.rotations(about="z")),
        witness=median_witness,
    ),
    Claim(
        "The 10% trimmed mean does not change when every point is repeated.",
        is_true=False,
        check=lambda: testing.check_repetition_invariant(trimmed_mean),
        witness=trimmed_mean_witness,
    ),
    Claim(
        "The medoid is stable: it moves at most ten times as far as the points do.",
        is_true=False,
        check=lambda: testing.check_lipschitz(medoid, bound=10),
        witness=medoid_witness,
    ),
    Claim(
        "Accumulated in double precision, the one-pass formula for the variance is as accurate as NumPy's.",
        is_true=False,
        check=lambda: testing.check_same(one_pass_variance, variance),
        witness=one_pass_variance_witness,
    ),
    Claim(
        "The unscaled median absolute deviation is at most the standard deviation.",
        is_true=False,
        check=lambda: testing.check_claim(mad_below_std, channels=1),
        witness=mad_witness,
    ),
    Claim(
        "With a skewness above 0.5, the mean is not below the median by more than 1% of a standard deviation.",
        is_true=False,
        check=lambda: testing.check_claim(skew_pulls_mean, channels=1),
        witness=skew_witness,
    ),
    Claim(
        "Like the median, the median absolute deviation moves no more than the largest move of the points.",
        is_true=False,
        check=lambda: testing.check_lipschitz(mad, bound=1),
        witness=mad_lipschitz_witness,
    ),
    # The factor exp(t) comes out of the sum, and its logarithm is t.
    Claim(
        "Log-sum-exp pooling shifts with the points.",
        is_true=True,
        check=lambda: testing.check_shift(log_sum_exp, slope=1),
    ),
    # The Hausdorff distance is a metric on compact sets that are not empty.
    Claim(
        "The Hausdorff distance obeys the triangle inequality.",
        is_true=True,
        check=lambda: testing.check_claim(hausdorff_triangle),
    ),
    # Each point moves by at most sqrt(3) times the largest move of a value, so each distance moves by at most twice
    # that. An order statistic moves no more than the values do, even when the neighbours change.
    Claim(
        "In three dimensions, the distance to the third neighbour is Lipschitz with constant 2 sqrt(3).",
        is_true=True,
        check=lambda: testing.check_lipschitz(third_neighbour_distance, bound=2 * 3**0.5, channels=3, min_points=4),
    ),
    # Each point's density is a mean over all the points, so only the order of a sum changes.
    Claim(
        "The Gaussian kernel density at each point is permutation equivariant.",
        is_true=True,
        check=lambda: testing.check_permutation_equivariant(kernel_density),
    ),
    # Each sample after the first is as far from the earlier ones as the covering radius was then, and that radius
    # never grows. This holds however ties are broken.
    Claim(
        "The covering radius of a farthest-point sample is at most the least distance between its samples.",
        is_true=True,
        check=lambda: testing.check_claim(cover_within_separation, min_points=4),
    ),
    # A reflection conjugates the covariance by an orthogonal matrix. This keeps its eigenvalues, repeated or not.
    Claim(
        "The sorted eigenvalues of the covariance do not change under reflection.",
        is_true=True,
        check=lambda: testing.check_invariant(principal_variances, testing.reflections()),
    ),
    # They depend only on the empirical distribution function, which repetition leaves as it is.
    Claim(
        "Quartiles by the inverted distribution function do not change when every point is repeated.",
        is_true=True,
        check=lambda: testing.check_repetition_invariant(quartiles),
    ),
    # For independent draws X and Y from the set, E (X - Y)^2 = 2 Var X.
    Claim(
        "Half the mean squared difference over all ordered pairs, each point with itself included, is the variance.",
        is_true=True,
        check=lambda: testing.check_same(pairwise_variance, variance),
    ),
    # |mean - median| <= E |X - median| <= E |X - mean| <= std, since the median minimises the mean absolute deviation.
    Claim(
        "The median is within one standard deviation of the mean.",
        is_true=True,
        check=lambda: testing.check_claim(median_near_mean, channels=1),
    ),
    # A positive factor comes out of a median, a difference and an absolute value.
    Claim(
        "The median absolute deviation scales with the points.",
        is_true=True,
        check=lambda: testing.check_scale(mad, degree=1),
    ),
]
