"""The search finds what goes wrong at ties, on symmetric sets and on large ones, and says what it tried."""

from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import minstats as ms
from minstats import testing
from minstats.testing.families import FAMILIES, member, regular_shapes

FEW = {"examples": 10}


def centred(x):
    return x - x.mean(axis=0)


def outermost(x):
    return x[np.linalg.norm(centred(x), axis=1).argmax()]


def nearest_other(x):
    return x[(cdist(x, x) + np.diag(np.full(len(x), np.inf))).argmin(axis=1)]


def along_the_main_axis(x):
    return np.ptp(x @ np.linalg.svd(centred(x), full_matrices=False).Vh[0])


def counterexample(check, f, **options):
    """The example of the failure, once its code has shown it again."""
    with pytest.raises(testing.ClaimError) as caught:
        check(f, **options)
    scope = {"f": f, **options}
    with pytest.raises(testing.ClaimError):
        exec(caught.value.counterexample, scope)
    return scope["example"]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("scale", [1, 0.1, 1000])
def test_a_tie_that_position_breaks_is_not_taken_for_rounding(scale, dtype):
    example = {"x": (scale * np.array([[0, 0, 0], [1, 2, 0]])).astype(dtype), "order": np.array([1, 0])}
    counterexample(testing.check_permutation_invariant, outermost, example=example)


def test_a_jump_under_a_rotation_is_a_finding():
    turns = {"transforms": testing.rotations(), "min_points": 2}
    assert len(counterexample(testing.check_equivariant, nearest_other, **turns)["x"]) == 3
    counterexample(testing.check_invariant, along_the_main_axis, **turns)


def test_a_jump_that_only_rounding_causes_is_reported_with_its_set():
    evidence = testing.check_permutation_invariant(lambda x: (x > x.mean(axis=0)).mean(axis=0))
    assert "BUT rounding decides the result at x=np.array(" in evidence.detail


@pytest.mark.parametrize(
    "check",
    [
        partial(testing.check_scale, lambda x: np.linalg.det(np.cov(x.T, bias=True)), 6),
        partial(testing.check_shift, lambda x: centred(x).sum(axis=0)),
        partial(testing.check_shift, lambda x: centred(x) / x.std(axis=0)),
        partial(testing.check_shift, lambda x: ms.root((centred(x) ** 5).mean(axis=0), 5)),
        partial(
            testing.check_invariant,
            lambda x: np.linalg.eigvalsh(centred(x).T @ centred(x)).clip(0) ** 0.5,
            testing.rotations(),
        ),
        partial(testing.check_claim, lambda x: abs(centred(x)).max() <= (len(x) - 1) ** 0.5 * x.std(), channels=1),
    ],
    ids=["flat volume", "always zero", "zero over zero", "fifth root", "root of zero", "tight predicate"],
)
def test_rounding_on_symmetric_sets_is_no_alarm(check):
    assert check().verdict == "holds"


def test_the_evidence_counts_the_small_sets_that_were_tried():
    seen = set()

    def largest(x):
        if len(x) <= 4 and np.isin(x, (-1, 0, 1)).all():
            seen.add(tuple(sorted(map(tuple, x))))
        return x.max(axis=0)

    evidence = testing.check_same(largest, "max", channels=2)
    assert len(seen) == 714
    assert "true of all 714 sets of 1 to 4 points on a 3 by 3 grid" in evidence.detail
    assert "no counterexample" in str(evidence) and "holds" not in str(evidence)


def test_a_set_on_which_a_claim_is_undefined_is_not_counted_as_true():
    detail = testing.check_shift(lambda x: centred(x) / x.std(), channels=1, **FEW).detail
    assert "true of all" not in detail and " of the 125 sets of 1 to 4 points" in detail


def test_the_regular_shapes_are_regular():
    shapes, with_centres = regular_shapes(3)[:11], regular_shapes(3)[11:]
    assert [len(x) for x in shapes[-5:]] == [4, 6, 8, 12, 20]
    for x, centred_too in zip(shapes, with_centres, strict=True):
        np.testing.assert_allclose(centred_too, [*x, x.mean(axis=0)], atol=1e-12)
        assert np.ptp(np.sort(cdist(x, x), axis=1), axis=0).max() < 1e-12  # Every corner sees the same distances.
        assert pdist(x).min() > 0.5


def test_a_claim_that_only_a_regular_solid_breaks():
    def is_no_icosahedron(x):
        return len(x) != 12 or len(np.unique(pdist(x).round(6))) != 3 or pdist(x).min() == 0

    counterexample(testing.check_claim, is_no_icosahedron, **FEW)


@pytest.mark.parametrize("n", [33, 256, 4097])
def test_every_family_is_tried_at_every_size(n):
    seen = set()
    testing.check_claim(lambda x: seen.add(x.tobytes()) or True, channels=1, examples=30)
    assert {member(family, (n, 1)).tobytes() for family in FAMILIES} <= seen


@pytest.mark.parametrize("sign", [1, -1])
def test_an_outlier_among_thousands_is_found_at_the_smallest_size(sign):
    # One point lies up to sqrt(n - 1) deviations from the mean.
    example = counterexample(testing.check_claim, lambda x: (sign * centred(x)).max() <= 40.005 * x.std(), channels=1)
    assert len(example["x"]) == 1602


def test_the_climb_works_on_large_sets():
    def pooled(x):  # Its slope reaches log(n - 1) / 2, where one point has half of the weight.
        return np.average(x, axis=0, weights=np.exp(x - x.max()))

    example = counterexample(testing.check_lipschitz, pooled, bound=2.9, channels=1)
    assert len(example["x"]) > 300


class OnOneArray(ms.Module):
    def __init__(self, pool):
        self.centres, self.pool = np.random.default_rng(0).normal(size=(6, 2)), pool

    def forward(self, x, training, rng):
        return self.pool(((x[:, :, None] - self.centres) ** 2).sum(axis=-1))


def test_a_net_that_takes_one_array_of_sets():
    verdicts = testing.check_layer(OnOneArray(lambda h: h.mean(axis=1)), examples=4).verdicts()
    assert {verdicts[claim] for claim in ("permutation invariance", "batch independence", "gradient")} == {"holds"}
    assert verdicts["shared channels"] == "skipped"
    counterexample(testing.check_permutation_invariant, OnOneArray(lambda h: h[:, 0]))
    counterexample(testing.check_batch_independent, OnOneArray(lambda h: h.mean(axis=1) - h.mean()))


def test_a_net_that_takes_neither_form_is_told_both_errors():
    with pytest.raises(testing.CallError, match="as an array AxisError"):
        testing.check_layer(OnOneArray(lambda h: h.mean(axis=7)), channels=2)
