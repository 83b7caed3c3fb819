"""Neighbourhoods from SciPy's k-d tree: many small clouds at a time, or a large one in blocks."""

from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.neighbourhood import around, neighbourhood_statistics
from minstats.core.replacements import plain, replaces
from minstats.core.searching import nearest
from minstats.fast.all_pairs import MOST_FOR_ALL_PAIRS, nearest_of_all
from minstats.fast.threads import for_each

PAIRS = 1 << 17  # Of a point and a neighbour, in one block.
SLACK = 1 + 1e-9  # Distances within this ratio may differ by rounding alone.


def tree_of(xyz: Array) -> Any:
    from scipy.spatial import cKDTree

    return cKDTree(xyz, leafsize=24, balanced_tree=False, compact_nodes=False)


def nearest_by_tree(xyz: Array, queries: Array, k: int) -> Array:
    """A tree breaks ties in a way of its own. Where there are any, the core ranks the points within reach."""
    tree = tree_of(xyz)
    distances, found = tree.query(queries, k + 1)
    has_ties = (distances[:, 1:] <= SLACK * distances[:, :-1]).any(axis=1)
    for i in np.flatnonzero(has_ties):
        reach = SLACK * distances[i, k - 1]
        near = np.array(tree.query_ball_point(queries[i], reach, return_sorted=True))
        ranks = plain(nearest)(xyz[near], queries[i : i + 1], k)
        found[i, :k] = near[ranks[0]]
    return found[:, :k]


@replaces(around)
def around_by_tree(clouds: list[Array], centres: list[Array], ks: list[int], d: int) -> Array:
    count = min(max(ks) + 1, max(map(len, clouds)))
    if max(map(len, centres)) * count > PAIRS:
        tables = [in_blocks(*each, ks, d) for each in zip(clouds, centres, strict=True)]
        return np.vstack(tables) if len(tables) > 1 else tables[0]  # A copy would double a large cloud's memory.
    starts = np.cumsum([0, *map(len, clouds)])

    def ranks_in(i: int) -> Array:
        xyz, own, found = clouds[i][:, :d], centres[i][:, :d], min(len(clouds[i]), count)
        if len(xyz) <= MOST_FOR_ALL_PAIRS and xyz.dtype == np.float32:
            ranks = nearest_of_all(xyz, own, found)
        else:
            ranks = tree_of(xyz).query(own, found)[1].reshape(-1, found)
        # In a cloud of too few points, the last neighbour is repeated. It weighs 0.
        return starts[i] + (ranks if found == count else ranks[:, np.arange(count).clip(max=found - 1)])

    ranks = np.concatenate(for_each(range(len(clouds)), ranks_in))
    channels, own = np.ascontiguousarray(np.concatenate(clouds).T), np.concatenate(centres)
    blocks = np.array_split(np.arange(len(own)), max(ranks.size // (PAIRS // 4), 1))
    return np.vstack(for_each(blocks, lambda rows: describe(own[rows], channels.take(ranks[rows].T, axis=1), ks, d)))


def describe(centres: Array, neighbours: Array, ks: list[int], d: int) -> Array:
    own, neighbours = np.ascontiguousarray(centres.T), np.ascontiguousarray(neighbours)
    return np.vstack([neighbourhood_statistics(own, neighbours[:, : k + 1], d) for k in ks]).T


def in_blocks(cloud: Array, centres: Array, ks: list[int], d: int) -> Array:
    count = min(max(ks) + 1, len(cloud))
    kept = without_piles(cloud[:, :d], count)
    # In the order of a tree's leaves, a block's neighbours lie together in memory.
    order, tree = tree_of(centres[:, :d]).indices, tree_of(cloud[kept, :d])

    def at(rows: Array) -> Array:
        found = kept[tree.query(centres[rows, :d], count)[1].reshape(-1, count)]
        return describe(centres[rows], cloud[found].T, ks, d)

    result = np.empty((len(centres), at(order[:1]).shape[1]), cloud.dtype)
    for_each(np.array_split(order, -(-len(order) * count // PAIRS)), lambda rows: result.__setitem__(rows, at(rows)))
    return result


def without_piles(xyz: Array, most: int) -> Array:
    """The rows, with at most `most` of any one place. A tree cannot split such a pile, and would search all of it."""
    order = np.lexsort(xyz.T)
    ordered = xyz[order]
    return order[np.concatenate([np.ones(most, bool), (ordered[most:] != ordered[:-most]).any(axis=1)])]
