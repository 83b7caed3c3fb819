"""Neighbourhoods from SciPy's k-d tree: many small clouds at a time, or a large one in blocks."""

import math
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.neighbourhood import around, neighbourhood_statistics
from minstats.core.replacements import plain, replaces
from minstats.core.searching import nearest
from minstats.fast.all_pairs import MOST_FOR_ALL_PAIRS, nearest_of_all
from minstats.fast.threads import for_each

PAIRS_IN_BLOCK = 1 << 17  # Pairs of a point and a neighbour.
FEWEST_PAIRS_IN_BLOCK = PAIRS_IN_BLOCK // 4  # Small clouds are cut finer, so that several threads have work.
TIE_RATIO = 1 + 1e-9  # Distances within this ratio may differ by rounding alone.


def tree_of(xyz: Array) -> Any:
    """Build a k-d tree with the settings that build it soonest, since each is searched only once."""
    from scipy.spatial import cKDTree

    return cKDTree(xyz, leafsize=24, balanced_tree=False, compact_nodes=False)


def nearest_by_tree(xyz: Array, queries: Array, k: int) -> Array:
    """Find the rows of each query's k nearest points.

    A tree breaks ties in a way of its own. Where there are any, the core ranks the points within reach.
    """
    tree = tree_of(xyz)
    distances, found = tree.query(queries, k + 1)
    has_ties = (distances[:, 1:] <= TIE_RATIO * distances[:, :-1]).any(axis=1)
    for i in np.flatnonzero(has_ties):
        reach = TIE_RATIO * distances[i, k - 1]
        near = np.array(tree.query_ball_point(queries[i], reach, return_sorted=True))
        ranks = plain(nearest)(xyz[near], queries[i : i + 1], k)
        found[i, :k] = near[ranks[0]]
    return found[:, :k]


@replaces(around)
def around_by_tree(clouds: list[Array], centres: list[Array], ks: list[int], d: int) -> Array:
    """Describe each centre's neighbourhoods without sorting all its distances. The coordinates are d channels."""
    most_points = max(map(len, clouds))
    most_centres = max(map(len, centres))
    count = min(max(ks) + 1, most_points)  # So many points are found for a centre: itself, and its neighbours.
    if most_centres * count > PAIRS_IN_BLOCK:
        tables = [in_blocks(cloud, own, ks, d) for cloud, own in zip(clouds, centres, strict=True)]
        if len(tables) == 1:  # A copy would double a large cloud's memory.
            return tables[0]
        return np.vstack(tables)
    starts = np.cumsum([0, *map(len, clouds)])

    def neighbours_in(i: int) -> Array:
        """Find the neighbours of cloud i's centres, as rows among the points of all the clouds."""
        xyz = clouds[i][:, :d]
        queries = centres[i][:, :d]
        available = min(len(xyz), count)
        if len(xyz) <= MOST_FOR_ALL_PAIRS and xyz.dtype == np.float32:
            rows = nearest_of_all(xyz, queries, available)
        else:
            rows = nearest_in(tree_of(xyz), queries, available)
        if available < count:  # In a cloud of too few points, the last neighbour is repeated. It weighs 0.
            rows = rows[:, np.arange(count).clip(max=available - 1)]
        return starts[i] + rows

    neighbours = np.concatenate(for_each(range(len(clouds)), neighbours_in))
    channels = np.ascontiguousarray(np.concatenate(clouds).T)
    all_centres = np.concatenate(centres)

    def describe_block(rows: Array) -> Array:
        return describe(all_centres[rows], channels.take(neighbours[rows].T, axis=1), ks, d)

    block_count = max(neighbours.size // FEWEST_PAIRS_IN_BLOCK, 1)
    blocks = np.array_split(np.arange(len(all_centres)), block_count)
    return np.vstack(for_each(blocks, describe_block))


def nearest_in(tree: Any, queries: Array, count: int) -> Array:
    """Find the rows of each query's nearest points as (queries, count), even if `count` is 1."""
    _, rows = tree.query(queries, count)
    return rows.reshape(-1, count)


def describe(centres: Array, neighbours: Array, ks: list[int], d: int) -> Array:
    """Compute a row of statistics for each centre, from its neighbours as (channels, rank, centres)."""
    own = np.ascontiguousarray(centres.T)
    neighbours = np.ascontiguousarray(neighbours)
    return np.vstack([neighbourhood_statistics(own, neighbours[:, : k + 1], d) for k in ks]).T


def in_blocks(cloud: Array, centres: Array, ks: list[int], d: int) -> Array:
    """Describe the neighbourhoods in one large cloud a block at a time, so that they are never all in memory."""
    count = min(max(ks) + 1, len(cloud))
    kept = without_repeats(cloud[:, :d], count)
    # In the order of a tree's leaves, a block's neighbours lie together in memory.
    order = tree_of(centres[:, :d]).indices
    tree = tree_of(cloud[kept, :d])

    def describe_block(rows: Array) -> Array:
        found = kept[nearest_in(tree, centres[rows, :d], count)]
        return describe(centres[rows], cloud[found].T, ks, d)

    width = describe_block(order[:1]).shape[1]  # One centre shows how many statistics there are.
    result = np.empty((len(centres), width), cloud.dtype)

    def fill(rows: Array) -> None:
        result[rows] = describe_block(rows)

    block_count = math.ceil(len(order) * count / PAIRS_IN_BLOCK)
    for_each(np.array_split(order, block_count), fill)
    return result


def without_repeats(xyz: Array, most: int) -> Array:
    """Choose the rows, with at most `most` at any one place. A tree cannot split those, and would search them all."""
    order = np.lexsort(xyz.T)
    ordered = xyz[order]
    # Equal points are now neighbours, so a point is one too many if it equals the one `most` places before it.
    differs = (ordered[most:] != ordered[:-most]).any(axis=1)
    return order[np.concatenate([np.ones(most, bool), differs])]
