"""Collect the values of numeric columns that are named like identifiers, such as `machine_id`.

If repeats.py finds that such a column names a few large units, it is split by level, and its values
become the levels. They are gathered a chunk at a time. None stands for too many to be a category.
"""

import pyarrow as pa

from frametree.frames.column import Column
from frametree.frames.types import Label
from frametree.prepare.chunk import Chunk
from frametree.prepare.repeats import MOST_CATEGORIES
from frametree.prepare.roles import IDENTIFIER, Roles


def identifier_values(chunk: Chunk, roles: Roles) -> dict[str, set[Label] | None]:
    """Give the values of each numeric feature that is named like an identifier."""
    if roles.options.groups != "auto":
        return {}
    values: dict[str, set[Label] | None] = {}
    for name in roles.features:
        if name in chunk.columns and IDENTIFIER.search(name):
            column = chunk.feature(name)
            if column.labels is None and column.type.is_number:
                values[name] = _labels_if_few(
                    column if chunk.is_plain else column.take(chunk.order)
                )
    return values


def merged_values(first: set[Label] | None, second: set[Label] | None) -> set[Label] | None:
    """Join one column's values from two chunks."""
    if first is None or second is None:
        return None
    union = first | second
    return union if len(union) <= MOST_CATEGORIES else None


def _labels_if_few(column: Column) -> set[Label] | None:
    first_rows = slice(2 * MOST_CATEGORIES)  # they rule out most columns, and cheaply
    for rows in (first_rows, slice(None)):
        present = column.values[rows][~column.is_missing()[rows]]
        if len(pa.array(present).unique()) > MOST_CATEGORIES:
            return None
    return set(column.to_levels().labels or ())
