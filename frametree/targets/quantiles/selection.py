"""Exact weighted quantiles of every node, in a few passes and in bounded memory.

This is radix selection. A *bin* is the keys that share their leading bits, and is named by the
least of them. The first pass makes a histogram of each leaf, and so of every node. Each later pass
divides only those of a leaf's bins in which a quantile falls: its own, or that of a node above it.
Once such bins hold few enough rows, they are divided into single values. Most trees take 2 passes.

A quantile is the least value at which the weight so far reaches its share of the whole: definition
1 of Hyndman and Fan (1996), and NumPy's `inverted_cdf`. The sizes of bins are this project's own.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from frametree.frames.keys import float_keys, key_floats
from frametree.runtime.primitives import Array
from frametree.targets.cells import Response
from frametree.targets.figures import Figures
from frametree.targets.group_by import GroupBy, Lines

_FRACTION_BITS = 52  # a key's last bits. Those before them are the float's sign and exponent
_FIRST_BITS = 6  # of the fraction, by which the first pass divides values that spread from zero
_FEWEST_MORE_BITS, _MOST_MORE_BITS = 4, 10  # that a later pass adds
_BYTES_A_LINE = 256  # with the copies that summing and merging make
_LEAST_ROOM, _MOST_ROOM = 2**10, 2**20  # lines from one pass: more are slower than another pass
_ROUNDING = 1e-12  # a share of the weight that is this near a level reaches it, in any row order


class _Histogram(NamedTuple):
    """A line for each leaf and each of its bins. Every array has shape (lines,).

    Attributes:
        edge: The bin's least key.
        above_edge: How many stored rows have a greater key. With none, the bin is one value.
    """

    leaf: Array
    edge: Array
    weight: Array
    above_edge: Array

    @staticmethod
    def of(lines: Lines) -> "_Histogram":
        return _Histogram(lines.node, lines.value, **lines.amounts)

    def take(self, lines: Array) -> "_Histogram":
        return _Histogram(*(field[lines] for field in self))

    def joined(self, other: "_Histogram") -> "_Histogram":
        return _Histogram(*map(np.append, self, other))


def node_quantiles(
    nodes: Figures, levels: Sequence[float], group_by: GroupBy, is_weighted: bool, memory_limit: int
) -> Array:
    """The quantiles of the unclipped target, of shape (nodes, levels)."""
    room = np.clip(memory_limit // _BYTES_A_LINE, _LEAST_ROOM, _MOST_ROOM)
    # A histogram by sign and exponent is small, however many rows there are.
    low_bits = _first_low_bits(nodes) if nodes.n[0] <= room else _FRACTION_BITS
    histogram = _Histogram.of(group_by(partial(_lines_by_bin, low_bits)))
    while True:
        edges, holds_quantile = _bins_of_quantiles(nodes, histogram, levels, is_weighted)
        is_open = holds_quantile & (histogram.above_edge > 0)
        if not is_open.any() or low_bits == 0:
            return key_floats(edges)
        open_bins = histogram.take(is_open)
        finer_bits = _next_low_bits(open_bins, low_bits, room)
        finer = group_by(partial(_lines_within, open_bins, low_bits, finer_bits))
        histogram = histogram.take(~is_open).joined(_Histogram.of(finer))
        low_bits = finer_bits


def _first_low_bits(nodes: Figures) -> int:
    """How many last bits the first bins ignore: fewer, where a leaf's values share their first."""
    varies = nodes.is_leaf & (nodes.sd > 0)
    if not varies.any():
        return 0
    sds_from_zero = np.abs(nodes.value[varies]) / nodes.sd[varies]
    shared_bits = np.average(np.log2(1 + sds_from_zero), weights=nodes.n[varies])
    return max(_FRACTION_BITS - _FIRST_BITS - int(shared_bits), 0)


def _next_low_bits(open_bins: _Histogram, low_bits: int, room: int) -> int:
    """How many last bits the next pass ignores, so that it gives at most about `room` lines."""
    if open_bins.above_edge.sum() <= room:
        return 0
    more_bits = np.clip(np.log2(room / len(open_bins.edge)), _FEWEST_MORE_BITS, _MOST_MORE_BITS)
    return max(low_bits - int(more_bits), 0)


# The passes over the rows


def _keys(rows: Response) -> Array:
    return float_keys(rows.unclipped_y if len(rows.unclipped_y) else rows.y)


def _edges(keys: Array, low_bits: int) -> Array:
    """The bin of each key, if bins ignore so many last bits."""
    return keys & -(1 << low_bits)


def _lines_by_bin(low_bits: int, rows: Response, leaf: Array) -> Lines:
    keys = _keys(rows)
    edges = _edges(keys, low_bits)
    return Lines(leaf, edges, {"weight": rows.weight, "above_edge": (keys > edges).astype(float)})


def _lines_within(
    bins: _Histogram, low_bits: int, finer_bits: int, rows: Response, leaf: Array
) -> Lines:
    """The lines, by finer bins, of just the rows that are in these bins."""
    import pandas as pd

    # A leaf and an edge are looked up as one number. Code 0 is for an edge that no bin has.
    bin_codes, prefixes = pd.factorize(bins.edge >> low_bits)
    row_codes = pd.Index(prefixes).get_indexer(_keys(rows) >> low_bits)
    code_count = len(prefixes) + 1
    is_within = np.isin(leaf * code_count + row_codes + 1, bins.leaf * code_count + bin_codes + 1)
    within = np.flatnonzero(is_within)
    return _lines_by_bin(finer_bits, rows.take(within), leaf[within])


# From the leaves' histograms to every node's quantiles


def _bins_of_quantiles(
    nodes: Figures, histogram: _Histogram, levels: Sequence[float], is_weighted: bool
) -> tuple[Array, Array]:
    """The bins in which the quantiles fall.

    Returns their edges, of shape (nodes, levels), and a mask of the histogram's lines in them.
    """
    edges = np.empty((len(nodes), len(levels)), np.int64)
    holds_quantile = np.zeros(len(histogram.edge), bool)
    for node, lines in _lines_by_depth(nodes.parent, histogram):
        edge = histogram.edge[lines]
        starts_node = np.diff(node, prepend=-1) != 0
        starts = np.flatnonzero(starts_node)
        reached = _lines_reaching(levels, histogram.weight[lines], starts, is_weighted)
        edges[node[starts]] = edge[reached]

        # Each leaf beneath a node may have a line in the same bin of that node.
        starts_bin = starts_node | np.append(True, edge[1:] != edge[:-1])
        bin_of_line = starts_bin.cumsum()
        holds_quantile[lines[np.isin(bin_of_line, bin_of_line[reached])]] = True
    return edges, holds_quantile


def _lines_by_depth(parent: Array, histogram: _Histogram) -> Iterator[tuple[Array, Array]]:
    """For each depth, the histogram's lines that lie beneath a node of that depth.

    Yields each line's node and its position in the histogram, sorted by node and then by edge.
    """
    depth = np.zeros(len(parent), np.int64)
    for child in range(1, len(parent)):
        depth[child] = depth[parent[child]] + 1
    by_edge = np.argsort(histogram.edge)
    ancestor = histogram.leaf[by_edge]
    for tier in range(depth.max(), -1, -1):
        in_tier = np.flatnonzero(depth[ancestor] == tier)
        node = ancestor[in_tier]
        narrow_node = node.astype(np.min_scalar_type(len(parent)))  # which sorts faster
        by_node = np.argsort(narrow_node, kind="stable")
        yield node[by_node], by_edge[in_tier[by_node]]
        ancestor[in_tier] = parent[node]


def _lines_reaching(
    levels: Sequence[float], weight: Array, starts: Array, is_weighted: bool
) -> Array:
    """The first line of each node at which its weight so far reaches each level: (nodes, levels).

    `weight` has the nodes' lines end to end, and `starts` says where each node's begin.
    """
    sizes = np.diff(starts, append=len(weight))
    totals = np.add.reduceat(weight, starts)
    if is_weighted:  # shares, so that a light node keeps its digits beside a heavy one
        weight = weight / totals.repeat(sizes)
        totals = np.add.reduceat(weight, starts)
    steps = weight.copy()
    steps[starts[1:]] -= totals[:-1]  # so that the running sum starts afresh at each node
    weight_so_far = steps.cumsum()

    # Counts are exact, and meet `rows x level` just as they do in NumPy.
    slack = _ROUNDING if is_weighted else 0
    lines_short = [
        np.add.reduceat(weight_so_far < (totals * level - slack).repeat(sizes), starts)
        for level in levels
    ]
    reached: Array = starts + np.minimum(lines_short, sizes - 1)
    return reached.T
