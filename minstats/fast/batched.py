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
    """Pool with one op for all the built-in statistics, and one call of any other for each run of equal sizes."""
    if not isinstance(x, Sets):
        return plain(pool)(x, chosen)
    if any(statistic.constant is None for statistic in chosen):  # Its value on a shared channel must be computed.
        x = x.broadcast()

    built_ins = tuple(statistic for statistic in chosen if isinstance(statistic, BUILT_IN))
    if built_ins:
        table = built_in(x.points, x.shared, layout=x.layout, chosen=built_ins)
        if built_ins == chosen:
            return table

    columns = []
    for statistic in chosen:
        if statistic in built_ins:
            columns.append(table[:, built_ins.index(statistic), None])
        else:
            columns.append(user_statistic(statistic, x))
    return concatenate(*columns, axis=1)


def user_statistic(statistic: Statistic, x: Sets) -> Array:
    """Compute a user's statistic of every set, as (sets, 1, channels)."""
    parts = []
    for _, stack in stacked_runs(x.points, x.layout):
        channels, sets, n = stack.shape
        # Channels do not mix, so sets of one size can pass as one set with more channels.
        as_one_set = stack.reshape(channels * sets, n).T
        parts.append(statistic(as_one_set).reshape(channels, sets).T)
    result = concatenate(*parts)
    if x.shared is not None:
        result = concatenate(result, x.shared * statistic.constant, axis=1)
    result = result[:, None, :]
    return result if result.dtype == x.dtype else result.astype(x.dtype)
