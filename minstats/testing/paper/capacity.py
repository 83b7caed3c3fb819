"""What statistics can tell apart, and what outliers do to them."""

from collections.abc import Callable

import numpy as np

from minstats.core.backend import Array
from minstats.core.layers import Linear, ReLU, Sequential
from minstats.core.module import Module
from minstats.core.sets import Sets
from minstats.core.statistic import NINE
from minstats.core.statsconv import Pool
from minstats.testing.claims import check_claim, check_lipschitz
from minstats.testing.collisions import find_collision
from minstats.testing.evidence import Evidence, concluding
from minstats.testing.robustness import breakdown_point, influence_curve
from minstats.testing.subject import Subject


def per_point_layer(channels: int, width: int) -> Sequential:
    """Build a seeded ReLU layer whose biases spread its kinks over the points."""
    layer = Linear(channels, width, rng=np.random.default_rng(0))
    layer.bias = np.linspace(-1, 1, width, dtype=np.float32)
    return Sequential(layer, ReLU())


def one_statistic_collides(name: str) -> Evidence:
    """One number cannot describe two points, so two different sets share it."""
    pair = find_collision(name, points=2, channels=1)
    detail = " and ".join(str(x.ravel().tolist()) for x in pair or ())
    return concluding("collision", pair is not None, f"{detail} have one {name}")


def moments_determine_a_set() -> Evidence:
    """n moments give the power sums, and Newton's identities give from those the polynomial whose roots are the set."""
    sizes = [2, 3, 4, 5]
    collide_under_n = [n for n in sizes if find_collision(NINE[:n], points=n, channels=1, tries=8)]
    collide_under_fewer = [n for n in sizes if find_collision(NINE[: n - 1], points=n, channels=1, tries=8)]
    detail = (
        f"of the sizes 2 to 5, {len(collide_under_n)} have a collision under n moments, "
        f"and {len(collide_under_fewer)} under n - 1"
    )
    return concluding("moments", (collide_under_n, collide_under_fewer) == ([], sizes), detail)


def channels_need_mixing() -> Evidence:
    """The two diagonals of a square have the same values in each channel."""
    rising = np.array([[0.0, 0], [1, 1]])
    falling = np.array([[0.0, 1], [1, 0]])

    def difference_under(net: Module) -> float:
        f = Subject(net, channels=2)
        return float(abs(f(rising) - f(falling)).max())

    plain = difference_under(Pool())
    mixed = difference_under(Sequential(per_point_layer(2, 8), Pool()))
    detail = (
        f"a square's diagonals differ by {plain:g} in the nine statistics, and by {mixed:.2f} after a per-point layer"
    )
    return concluding("mixing", plain == 0 and mixed > 0.01, detail)


def pointnet_has_a_critical_set() -> Evidence:
    """Each of the K maxima is reached at some point, so those K points or fewer give the output alone."""
    features = per_point_layer(3, 8).astype("float64")

    def claim(x: Array) -> tuple[Array, float]:
        (every,) = features(Sets.of([x])).clouds()
        critical_points = x[np.unique(every.argmax(axis=0))]
        (critical,) = features(Sets.of([critical_points])).clouds()
        gap = abs(every.max(axis=0) - critical.max(axis=0))
        return gap, 0  # This claims that gap <= 0, to within rounding.

    tried = check_claim(claim, examples=40).detail
    return Evidence("critical set", "holds", f"8 points or fewer give the max of 8 features; {tried}")


def breakdown_points() -> Evidence:
    """One point can carry a moment or an extreme away, while a quantile withstands the share beyond it."""
    expected = {"mean": 0, "max": 0, "moment2": 0, "quantile0.25": 0.25, "median": 0.5}
    found = {name: breakdown_point(name, channels=1) for name in expected}
    return concluding("breakdown", found == expected, ", ".join(f"{name} {share:g}" for name, share in found.items()))


def one_outlier_moves_a_net() -> Evidence:
    """A ReLU layer passes a far point on, so the net is as robust as the least robust of its statistics."""
    nets = {name: Sequential(per_point_layer(3, 8), Pool(name)) for name in ("median", "mean", "max", "moment6")}
    # An influence curve is the move times the number of points, which is 202 with the outlier.
    moves = {name: abs(influence_curve(net, [10, 100])).max(axis=1) / 202 for name, net in nets.items()}
    median, mean, maximum, moment6 = (far / near for near, far in moves.values())  # How each move grows.
    detail = "a point at 10 and at 100 among 201 moves a layer's " + ", ".join(
        f"{name} by {near:.2g} and {far:.2g}" for name, (near, far) in moves.items()
    )
    as_expected = median < 2 < min(mean, maximum) and moment6 > 1e5
    return concluding("influence", as_expected, detail)


CAPACITY: dict[str, Callable[[], Evidence]] = {
    "max alone collides": lambda: one_statistic_collides("max"),
    "the mean alone collides": lambda: one_statistic_collides("mean"),
    "n moments determine n numbers": moments_determine_a_set,
    "channels must be mixed first": channels_need_mixing,
    "PointNet has a critical set": pointnet_has_a_critical_set,
    "breakdown points": breakdown_points,
    "one outlier moves a net": one_outlier_moves_a_net,
    "mean, max and median are 1-Lipschitz": lambda: check_lipschitz("mean,max,median", examples=40),
}
