"""`pool` for many sets at a time, without writing shared channels out."""

from minstats.core.backend import Array
from minstats.core.pooling import pool
from minstats.core.replacements import plain, replaces
from minstats.core.sets import Sets, concatenate
from minstats.core.statistic import BUILT_IN, Statistic
from minstats.fast.blocks import stacked_runs
from minstats.fast.one_pass import built_in


@replaces(pool)
def batched_pool(x: Sets, chosen: tuple[Statistic, ...]) -> Array:
    if not isinstance(x, Sets):
        return plain(pool)(x, chosen)
    if any(s.constant is None for s in chosen):
        x = x.broadcast()

    ours = tuple(s for s in chosen if isinstance(s, BUILT_IN))
    table: Array = built_in(x.points, x.shared, layout=x.layout, chosen=ours) if ours else None
    if ours == chosen:
        return table
    return concatenate(*(table[:, ours.index(s), None] if s in ours else own_statistic(s, x) for s in chosen), axis=1)


def own_statistic(statistic: Statistic, x: Sets) -> Array:
    """A user's statistic of every set, as (sets, 1, channels)."""
    parts = []
    for _, stack in stacked_runs(x.points, x.layout):
        channels, sets, n = stack.shape
        # Channels do not mix, so sets of one size can pass as one set with more channels.
        parts.append(statistic(stack.reshape(channels * sets, n).T).reshape(channels, sets).T)
    result = concatenate(*parts)
    if x.shared is not None:
        result = concatenate(result, x.shared * statistic.constant, axis=1)
    result = result[:, None, :]
    return result if result.dtype == x.dtype else result.astype(x.dtype)
