"""Any claim about sets, as a predicate or an inequality."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np
from hypothesis import strategies as st

from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.testing.evidence import Evidence
from minstats.testing.foreign import as_array
from minstats.testing.rounding import TRIALS_FOR_NAN, Mismatch, agree, flat, largest, moved
from minstats.testing.search import CheckOptions, check_options, search, set_options
from minstats.testing.strategies import dtypes, sets


def check_claim(
    claim: Callable[..., Any],
    given: Mapping[str, st.SearchStrategy[Any]] | None = None,
    **options: Unpack[CheckOptions],
) -> Evidence:
    """claim(x, ...) holds, with a set for each of its parameters but those that `given` has a strategy for.

    It returns booleans that must all be true, or asserts, or returns a pair (a, b), which claims that a <= b.
    """
    check_options(options)
    given = dict(given or {})
    names = [n for n, p in inspect.signature(claim).parameters.items() if p.default is p.empty and n not in given]
    if not names:
        raise MinstatsError("a claim takes at least one set, as in lambda x: x.min() <= x.max()")

    def test(**example: Any) -> str:
        def outcome(clouds: list[Array]) -> Any:
            try:
                return claim(**example | {name: x.copy() for name, x in zip(names, clouds, strict=True)})
            except AssertionError:
                return False

        clouds = [example[name] for name in names]
        result = outcome(clouds)
        if isinstance(result, tuple) and len(result) == 2 and as_array(result[0]).dtype != bool:

            def side(i: int) -> Callable[[list[Array]], Array]:
                return lambda c: np.broadcast_arrays(*map(as_array, outcome(c)))[i]

            return agree("the left side and the right", side(0), side(1), clouds, at_most=True)
        return is_true(outcome, clouds)

    def with_dtype(dtype: Any) -> st.SearchStrategy[dict[str, Any]]:
        each = sets(options.get("channels", 3), **set_options(options) | {"dtype": dtype})
        return st.fixed_dictionaries(dict.fromkeys(names, each) | given)

    strategy = dtypes(options.get("dtype")).flatmap(with_dtype)
    return search("the claim", "check_claim", strategy, test, options, large=names, **{"given": given} if given else {})


def is_true(outcome: Callable[[list[Array]], Any], clouds: list[Array]) -> str:
    """An entry that is false is excused if rounding the input another way makes it true. Zeros and ties stay."""

    def truth(clouds: list[Array]) -> Array:
        result = outcome(clouds)
        parts = [as_array(part) for part in (result if isinstance(result, tuple) else [result is None or result])]
        if any(part.dtype != bool for part in parts):
            raise TypeError("a claim returns booleans, or a pair (a, b) for a <= b")
        return flat(parts).astype(bool)

    true = truth(clouds)
    if true.all():
        return "true" if true.size else "undefined"
    rng, eps = np.random.default_rng(0), float(np.finfo(clouds[0].dtype).eps)
    for _ in range(TRIALS_FOR_NAN):
        nearby = moved(clouds, 4 * eps * largest(flat(clouds)), rng)
        again = truth([np.where(x == 0, x, near).astype(np.float64) for x, near in zip(clouds, nearby, strict=True)])
        if again.shape == true.shape and (true := true | again).all():
            return "within rounding"
    raise Mismatch("it is false" + f" in entry {true.argmin()}" * (true.size > 1))
