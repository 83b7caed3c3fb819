"""The options that the checks share."""

from collections.abc import Iterable
from typing import Any, TypedDict

from minstats.errors import MinstatsError
from minstats.testing.replay import Example
from minstats.testing.subject import Subject

EXAMPLES = 60  # How many examples a check draws by default.
DRAWN_SIZES = 200  # Without max_points, sets are drawn at so many sizes, from min_points up.
SET_OPTIONS = ("dtype", "min_points", "max_points")


class CheckOptions(TypedDict, total=False):
    """The keywords of every check that searches. One that could have no effect raises an error.

    Parameters
    ----------
    channels : int
        The number of channels in a set. By default it is what a layer or a model takes, and otherwise 3.
    dtype : {"float32", "float64"}
        The precision of the sets. By default both are tried.
    min_points, max_points : int
        The fewest and the most points in a set.
    training : bool
        The mode that a layer is called in. By default, a symmetry is tried in both.
    examples : int
        How many examples to draw. The rest of the search grows with this number too.
    seed : int
        The same seed gives the same examples.
    example : dict
        Try this example alone, as a counterexample's code does. Any part that it lacks is drawn.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.check_shift("max", slope=1, channels=2, max_points=10, examples=5).verdict
    'holds'
    """

    channels: int
    dtype: Any
    min_points: int
    max_points: int
    training: bool
    examples: int
    seed: int
    example: Example


def refuse(options: CheckOptions, names: Iterable[str], reason: str) -> None:
    """Raise an error if any of these options was given, and say why it would have no effect."""
    if given := options.keys() & names:
        raise MinstatsError(f"the option {min(given)} would have no effect: {reason}")


def subject_of(f: Any, options: CheckOptions) -> Subject:
    """Wrap f for checking, with the channels and the mode that the options ask for."""
    subject = Subject(f, options.get("channels"), options.get("training", False))
    if not subject.has_modes:
        refuse(options, ["training"], "only a layer or a net has a training mode")
    return subject


def strategy_options(options: CheckOptions, fewest: int = 1) -> dict[str, Any]:
    """Pick the options that are for the strategies. `fewest` is the default of min_points, if max_points allows it."""
    chosen = {name: value for name, value in options.items() if name in SET_OPTIONS}
    most = options.get("max_points", options.get("min_points", 1) + DRAWN_SIZES - 1)
    return {"min_points": min(fewest, most), "max_points": most, **chosen}
