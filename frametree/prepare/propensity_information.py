"""The information matrix of the regression in propensity.py, which is most of its work.

With design X, weights w and chances p, the block for arms a and b is X' w p_a (1 - p_a) X if they
are the same, and else -X' w p_a p_b X. The first arm has no coefficients, and so no blocks.
"""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from frametree.runtime.primitives import Array

# These set only the speed and the memory, and were found by timing.
_LEAST_DENSITY = 0.15  # a design with a greater share of entries is multiplied faster as an array
_ROWS_AT_ONCE = 4096


def information(design: Any, weights: Array, chances: Array) -> Any:
    """Give it as a sparse matrix, with a row and a column for each arm's coefficient of each term.

    `design` is sparse, of shape (rows, terms), and `chances` has shape (arms, rows).
    """
    from scipy import sparse

    modelled = range(1, len(chances))
    pairs = list(combinations_with_replacement(modelled, 2))

    def covariances(a: int, b: int, rows: slice = slice(None)) -> Array:
        return np.asarray(weights[rows] * chances[a, rows] * ((a == b) - chances[b, rows]))

    row_count, term_count = design.shape
    if design.nnz <= _LEAST_DENSITY * row_count * term_count:
        blocks = {pair: design.T @ design.multiply(covariances(*pair)[:, None]) for pair in pairs}
    else:
        blocks = {pair: np.zeros((term_count, term_count)) for pair in pairs}
        for start in range(0, row_count, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            terms = design[rows].T.toarray(order="C")
            for pair in pairs:
                blocks[pair] += (terms * covariances(*pair, rows)) @ terms.T
    return sparse.bmat(
        [[sparse.coo_matrix(blocks[min(a, b), max(a, b)]) for b in modelled] for a in modelled]
    )
