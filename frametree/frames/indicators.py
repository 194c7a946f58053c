"""Tell an indicator: a column of numbers whose only values are 0 and 1."""

import numpy as np

from frametree.frames.column import Column
from frametree.runtime.primitives import Array

_FIRST_ROWS = 64  # these rule out most columns, which are then not read in full


def is_indicator(column: Column, rows: Array) -> bool:
    """Whether each of these rows, given by distinct positions, holds 0 or 1, or is missing."""
    is_plain_number = column.type.name == "integer" or column.type.is_float
    if not is_plain_number or column.labels is not None or column.wide is not None:
        return False

    def are_0_or_1(values: Array, positions: Array | slice) -> bool:
        values = values[positions]
        passes = (values == 0) | (values == 1)
        if column.type.is_float:
            passes |= np.isnan(values)
        if column.missing is not None:
            passes |= column.missing[positions]
        return bool(passes.all())

    first_part, first_rows = column.parts[0], rows[:_FIRST_ROWS]
    if not are_0_or_1(first_part, first_rows[first_rows < len(first_part)]):
        return False
    return are_0_or_1(column.values, slice(None) if len(rows) == len(column) else rows)
