"""How a grader judges a result, and recognises a mistake by its numbers.

A grader yields one finding for each comparison, starting with an example that can be worked by hand. With each, it
lists what the likely mistakes would give there. A wrong answer can meet a mistake's numbers by chance on one example,
so it gets that mistake's hint only if it meets them on every example for which the mistake is listed.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .calling import Result
from .findings import Array, Finding, Proofs, as_numbers

Findings = Iterator[Finding]
Mistakes = Mapping[str, Any]  # By its hint, the result that each mistake gives.

NO_UPSTREAM = "Your gradient is not multiplied by the upstream gradient g."


def compare(result: Result, right: ArrayLike, mistakes: Mistakes | None = None) -> Finding:
    """Compare a result with the right one, and with what each mistake gives."""
    right = np.asarray(right)
    yours = as_numbers(result.value)
    if yours is None:
        form = "a number" if right.ndim == 0 else f"an array of numbers shaped {right.shape}"
        return result.finding(False, f"{result.name} should be {form}", {"right": right}, {})

    if yours.shape == right.shape:
        problem = f"{result.name} is not right"
    elif right.ndim == 0:
        problem = f"{result.name} is shaped {yours.shape}, and should be a single number"
    else:
        problem = f"{result.name} is shaped {yours.shape}, and should be {right.shape}"
    fits = {hint: is_close(yours, mistaken) for hint, mistaken in (mistakes or {}).items()}
    finding = result.finding(is_close(yours, right), problem, {"yours": yours, "right": right}, {})
    return replace(finding, fits=fits)


def require(
    result: Result, holds: bool | np.bool_, problem: str, compared: Mapping[str, object], proves: Proofs | None = None
) -> Finding:
    """Judge a result by a property, where many results are right. `proves` says what a failure shows for certain."""
    return result.finding(bool(holds), problem, compared, proves or {})


def hint_for(failure: Finding, findings: list[Finding]) -> str | None:
    """Give the hint of the mistake that the failure proves, or that fits all the findings, if there is just one."""
    proved = [hint for hint, is_proved in failure.proves.items() if is_proved]
    fitting = [hint for hint in failure.fits if all(each.fits.get(hint, True) for each in findings)]
    hints = proved + fitting
    return hints[0] if len(hints) == 1 else None


def is_close(first: ArrayLike, second: ArrayLike) -> bool:
    first, second = np.asarray(first, float), np.asarray(second, float)
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-5, atol=1e-7, equal_nan=True)


def decimals(rng: np.random.Generator, *shape: int) -> Array:
    """Draw numbers with no pattern that could hide a mistake, and with few enough digits to be read."""
    return rng.normal(size=shape).round(2)


def differences(f: Callable[[Array], ArrayLike], x: Array, g: Array | float, h: float = 1e-6) -> Array:
    """Estimate the gradient of sum(g * f(x)) at x, by central differences."""
    gradient = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[index] = h
        change = np.subtract(f(x + nudge), f(x - nudge))
        gradient[index] = np.sum(g * change) / (2 * h)
    return gradient.round(8) + 0.0  # Otherwise a slope of 0 may be shown as -0.


def moment(x: Array, k: int) -> Array:
    centred = x - x.mean(axis=0)
    return np.asarray(np.mean(centred**k, axis=0))
