"""What is known of each column's codes, once every row has been given its own.

Encoding notes each code's *extremes*: the lowest and the highest key that has it. Where they are
equal the code holds one value, and where they cross it holds none. The search needs no second look
at the rows of such a code.
"""

from typing import NamedTuple

import numpy as np

from frametree.engines.rows import CONTINUOUS, MANY_VALUES
from frametree.frames.keys import HIGHEST, MISSING
from frametree.runtime.jit import machine_code
from frametree.runtime.primitives import Array, unsigned

CACHED_ROWS = 1024  # so many rows' codes stay in the cache, while one column after another is read


class Encoded(NamedTuple):
    """What encoding some rows showed.

    Attributes:
        extremes: Shape (columns, codes, 2). Each code's lowest and highest key.
        distinct: Each ordered column's distinct keys, or None if it has over `MANY_VALUES`.
    """

    extremes: Array
    distinct: list[Array | None]

    def merged(self, other: "Encoded") -> "Encoded":
        distinct = [
            None if ours is None or theirs is None else few_keys(np.append(ours, theirs))
            for ours, theirs in zip(self.distinct, other.distinct, strict=True)
        ]
        return Encoded(merge_extremes(self.extremes, other.extremes), distinct)


class Codes(NamedTuple):
    """What the search knows about the codes, with a row for each column.

    Attributes:
        bits: An ordered column's values have codes under `2**bits`, which is missing values' code.
        levels, cuts: As in `Rows`.
        values_before: Shape (columns, codes + 1). How many distinct values have a lower code,
            counting at most two a code. That tells whether a bin holds none, one or several.
        highest: Shape (columns, codes). The highest key that has this code or a lower one.
    """

    bits: Array
    levels: Array
    cuts: Array
    values_before: Array
    highest: Array


def make_codes(levels: Array, encoded: Encoded, bits: Array | None = None) -> Codes:
    """`bits` comes from `pack_codes`. Without it, every column has the full range of codes."""
    low, high = encoded.extremes[..., 0], encoded.extremes[..., 1]
    code_count = low.shape[1]
    if bits is None:
        bits = np.full(len(levels), code_count.bit_length() - 1)
    values_a_code = np.add(low <= high, low < high, dtype=np.int32)
    values_before = np.zeros((len(levels), code_count + 1), np.int32)
    values_a_code.cumsum(axis=1, out=values_before[:, 1:])
    cuts = [CONTINUOUS if keys is None else len(keys) - 1 for keys in encoded.distinct]
    highest = np.maximum.accumulate(high, axis=1)
    return Codes(bits, levels, np.array(cuts, np.int64), values_before, highest)


def merge_extremes(one: Array, other: Array) -> Array:
    """The extremes of the rows of both."""
    low = np.minimum(one[..., 0], other[..., 0])
    high = np.maximum(one[..., 1], other[..., 1])
    return np.stack([low, high], axis=-1)


def few_keys(keys: Array) -> Array | None:
    """The distinct keys that are not missing, or None if there are over `MANY_VALUES`."""
    keys = np.sort(keys[keys != MISSING])
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    distinct = keys[is_first]
    return distinct if len(distinct) <= MANY_VALUES else None


def pack_codes(extremes: Array) -> tuple[Array, Array]:
    """Drop the unused codes of each column that then needs fewer bits, so that it has fewer bins.

    `extremes` is renumbered in place. The rows' own codes are left to `recode`.

    Returns:
        Each column's bits, and the new number of each code, of shape (columns, codes + 1). The
        last code is that of missing values.
    """
    columns, code_count, _ = extremes.shape
    is_used = extremes[..., 0] <= extremes[..., 1]
    bits = np.ceil(np.log2(is_used.sum(axis=1).clip(1))).astype(np.int64)
    new_code_counts = 1 << bits
    new_codes = np.empty((columns, code_count + 1), np.uint16)
    new_codes[:, :code_count] = is_used.cumsum(axis=1, dtype=np.uint16) - is_used
    new_codes[:, code_count] = new_code_counts
    for j in np.flatnonzero(new_code_counts < code_count).tolist():
        used = extremes[j, is_used[j]]
        extremes[j, : len(used)] = used
        extremes[j, len(used) :] = HIGHEST, MISSING
    return bits, new_codes


@machine_code.kernel
def recode(columns: Array, new_codes: Array, rows: Array, binned: Array) -> None:
    """In these rows and columns of `binned`, replace each code by its new number."""
    for start in range(0, len(rows), CACHED_ROWS):
        chunk = rows[start : start + CACHED_ROWS]
        for j in columns:
            codes = binned[:, j]
            new_code_of = new_codes[j]
            for i in range(len(chunk)):
                row = unsigned(chunk[unsigned(i)])
                codes[row] = new_code_of[codes[row]]
