"""The one group-by. It is Arrow's, which unlike that of Polars also runs in a forked process."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from frametree.runtime.primitives import Array


def sum_by(keys: Sequence[Array], sums: Mapping[str, Array]) -> tuple[list[Array], Array]:
    """`GROUP BY keys`, summed and sorted, with a missing key last.

    Args:
        keys: Columns of 64-bit keys, each of shape (rows,).
        sums: The columns to add up, each of shape (rows,).

    Returns:
        The key columns of the groups that occur, and their totals, of shape (sums, groups).
    """
    key_names = [f"key {i}" for i in range(len(keys))]
    table = pa.table([*map(_folded, keys), *sums.values()], [*key_names, *sums])
    grouped = table.group_by(key_names, use_threads=False)
    groups = grouped.aggregate([(name, "sum") for name in sums])
    group_keys = [_folded(groups[name].to_numpy()) for name in key_names]
    totals = np.array([groups[f"{name}_sum"].to_numpy() for name in sums], float)
    order = np.lexsort([with_missing_last(key) for key in reversed(group_keys)])
    return [key[order] for key in group_keys], totals[:, order]


def _folded(keys: Array) -> Array:
    """The keys, with their high half XORed into their low half. Folding twice undoes it.

    The keys of round floats differ only in their high bits, which Arrow hashes poorly.
    """
    bits = keys.astype(np.int64, copy=False).view(np.uint64)
    high_half = bits >> np.uint64(32)
    return (bits ^ high_half).view(np.int64)


def with_missing_last(keys: Array) -> Array:
    """Values that sort as the keys do, but that `MISSING`, the lowest, wraps round to the top."""
    return keys - 1
