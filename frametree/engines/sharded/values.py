"""Add up the shards' tallies by exact value.

Bins are the same in every shard, so their cells simply add. Values are not: each shard has lines
only for those that it holds. So the lines of each segment are sorted by key, and equal keys summed.
"""

import numpy as np

from frametree.engines.compiled.bins import Values
from frametree.runtime.jit import machine_code
from frametree.runtime.primitives import Array, add_scaled, unsigned
from frametree.runtime.sorting import SortSpace, make_sort_space, sort_by_key
from frametree.runtime.stretches import offsets, stretches


def packed(values: Values) -> Values:
    """The tally without the unused space between its segments."""
    lines = values.used_lines()
    cells = values.cells.take(lines, axis=0)
    return Values(offsets(values.sizes), values.sizes, values.keys[lines], cells)


def merged(parts: list[Values]) -> Values:
    """One tally from the `packed` tallies of all shards. It empties `parts`, to free them early."""
    sizes = np.array([part.sizes for part in parts])  # (shards, segments)
    keys = np.concatenate([part.keys for part in parts])
    cells = np.concatenate([part.cells for part in parts])
    parts.clear()
    # The lines lie shard by shard. List them segment by segment.
    starts = offsets(sizes)[:-1].reshape(sizes.shape)
    lines = stretches(starts.T.ravel(), sizes.T.ravel()).astype(np.int32)
    segment_lines = sizes.sum(axis=0)
    out = Values(
        starts=offsets(segment_lines),
        sizes=np.empty_like(segment_lines),
        keys=np.empty_like(keys),
        cells=np.zeros(cells.shape),
    )
    _sum_by_key(keys[lines], lines, cells, make_sort_space(segment_lines.max()), out)
    return out


@machine_code.kernel
def _sum_by_key(keys: Array, lines: Array, cells: Array, space: SortSpace, out: Values) -> None:
    """Within each of `out`'s segments, add up the `cells[lines]` that have equal `keys`."""
    for segment in range(len(out.sizes)):
        start, end = out.starts[segment], out.starts[segment + 1]
        sort_by_key(keys[start:end], lines[start:end], space)
        distinct = 0
        for at in range(start, end):
            is_new = at == start or keys[unsigned(at)] != keys[unsigned(at - 1)]
            distinct += is_new
            line = unsigned(start + distinct - 1)
            out.keys[line] = keys[unsigned(at)]
            total = out.cells[line]
            add_scaled(total, total, 1.0, cells[unsigned(lines[unsigned(at)])])
        out.sizes[segment] = distinct
