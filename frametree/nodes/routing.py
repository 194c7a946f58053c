"""Find the node that each row of a frame ends at.

The columns that the tree splits are read as the fit read them, and its branches are written as
tests on them. Each block of rows is then partitioned from the root down, by the same routine that
divides rows in a fit (partition.py).
"""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from frametree.errors import DataError, listing, warn
from frametree.frames.column import Column
from frametree.frames.frame import Frame
from frametree.frames.keys import Store, keys_of, make_store
from frametree.frames.sources import Source
from frametree.frames.text import read_as
from frametree.frames.types import FLOAT64, NULL, TEXT, ColumnType
from frametree.nodes import partition as p
from frametree.nodes.branches import branch_into
from frametree.nodes.encoding import Branches, split_table
from frametree.nodes.model import Feature
from frametree.nodes.partition import (
    Scratch,
    SplitTable,
    branches_taken,
    make_scratch,
    partition,
    sort_by_branch,
)
from frametree.nodes.tree import NONE, Tree
from frametree.nodes.unreadable import Unreadable, unreadable_in
from frametree.runtime.jit import machine_code
from frametree.runtime.primitives import Array, unsigned
from frametree.runtime.stretches import evenly
from frametree.runtime.workers import Workers

_BLOCK = 2**18  # rows routed together: enough for a deep node to have many
_ROWS_WORTH_THREADS = 2**16
_NUMPY_SECONDS_A_STEP = 1.5e-8  # to pass one row down one branch
_NODE, _START, _END = range(3)  # an entry of the stack: a node, and the span of its rows


def used_features(tree: Tree) -> list[int]:
    """Positions in `model.features` of the columns that the tree splits."""
    return np.flatnonzero(np.bincount(tree.feature[1:])).tolist()


def used_columns(tree: Tree) -> list[str]:
    """The names of the columns that predicting reads."""
    split = [tree.model.features[position].name for position in used_features(tree)]
    return list(dict.fromkeys([*split, *tree.target.summary.used_regressors(tree)]))


def require_columns(tree: Tree, names: list[str]) -> None:
    """Refuse data with these column names, if predicting needs any other."""
    absent = [name for name in used_columns(tree) if name not in names]
    if absent:
        raise DataError(
            f"The tree needs {listing(absent)}, which the data lacks. Add or rename "
            f"{'it' if len(absent) == 1 else 'them'}; the data has {listing(names, 12)}."
        )


def used_types(frame: Frame, tree: Tree) -> dict[str, ColumnType]:
    """The types in `frame` of the columns that predicting reads, checked without reading rows."""
    require_columns(tree, frame.names)
    fitted = {feature.name: feature.type for feature in tree.model.features}
    types = {name: frame.column(name).type for name in used_columns(tree)}
    for name, kind in types.items():
        fitted_type = fitted.get(name, FLOAT64)  # a regressor need not be a feature
        has_reading = kind == TEXT and name in tree.model.options.readings
        if not (kind == NULL or has_reading or _stands_in(kind, fitted_type)):
            raise _retyped(name, fitted_type, kind)
    return types


def _stands_in(now: ColumnType, was: ColumnType) -> bool:
    """Whether a column of the type that it has now can be tested as the fitted one was."""
    return now.family == was.family or {now.family, was.family} == {"boolean", "number"}


def _retyped(name: str, was: ColumnType, now: ColumnType) -> DataError:
    return DataError(
        f"Column {name!r} held {was.family} values when the tree was fitted, but holds "
        f"{now.family} values here. Convert it back to that type."
    )


def check_readable(source: Source, tree: Tree) -> None:
    """Warn of unreadable text as `route` does, but in every feature, as a search reads them all."""
    if isinstance(source.data, pa.RecordBatchReader):  # the search needs its only pass
        return
    readings = dict(tree.model.options.readings)
    readings.pop(tree.target.name, None)
    for name, unreadable in unreadable_in(source, readings).items():
        source.warn(*unreadable.notes(name, is_needed=name in used_columns(tree)))


def read_feature(frame: Frame, feature: Feature) -> Column:
    """A feature's column in this frame, as `conform` gives it."""
    return conform(frame.column(feature.name), feature, frame.is_silent)


def conform(column: Column, feature: Feature, is_silent: bool = False) -> Column:
    """The column in the form that the feature's branches compare, or an error if it has none.

    Unless `is_silent`, a warning names any text that the feature's reading makes missing.
    """
    read = read_as(column, feature.reading)
    if feature.reading is not None and column.type == TEXT:
        notes = Unreadable.of(column, read, feature.reading).notes(column.name, is_needed=True)
        if not is_silent:
            warn(*notes)
    column = read
    if not _stands_in(column.type, feature.type):
        if not column.is_missing().all():
            raise _retyped(feature.name, feature.type, column.type)
        # A column with no values has whatever type its reader guessed.
        codes = np.full(len(column), NONE, np.int32)
        column = Column(column.name, feature.type, [codes], labels=[])
    if feature.split == "threshold":
        return column.to_values()
    if column.type.name in ("date", "datetime") and column.type != feature.type:
        return column.to_levels().relabelled(feature.type)
    return column.to_levels()


def route(frame: Frame, tree: Tree) -> Array:
    """The leaf that each row reaches, or the inner node at which it fits no branch."""
    require_columns(tree, frame.names)
    nodes = np.zeros(frame.height, np.int64)
    if len(tree) == 1:
        return nodes
    used = used_features(tree)
    features = [tree.model.features[position] for position in used]
    steps = frame.height * float(tree.share[1:].sum())
    is_compiled = machine_code.expect(steps * _NUMPY_SECONDS_A_STEP)

    def read(feature: Feature) -> Column:
        column = read_feature(frame, feature)
        if column.labels is None:
            return column
        return replace(column, parts=[column.values.astype(np.int32, copy=False)])

    def route_block(block: slice) -> None:
        rows = np.arange(block.start, block.stop, dtype=np.int32)
        scratch = make_scratch(len(rows), int(tree.branches.max()))
        stack = np.empty((len(tree), 3), np.int64)
        _route(store, tests, tree.child_starts, tree.by_parent, rows, scratch, stack, nodes)

    with Workers(parallel=frame.height > _ROWS_WORTH_THREADS) as workers:
        columns = workers.map(read, features)
        tests = _tests(tree, used, columns)
        if not is_compiled:
            return _route_with_numpy(tree, tests, [keys_of(column) for column in columns])
        store = make_store(columns)
        blocks_a_thread = math.ceil(frame.height / (workers.count * _BLOCK))
        workers.map(route_block, evenly(frame.height, workers.count * blocks_a_thread))
    return nodes


def _tests(tree: Tree, used: list[int], columns: list[Column]) -> SplitTable:
    """A test for each node, in the keys of these columns."""
    children = tree.by_parent
    cells = (
        tree.operator[children],
        tree.threshold[children],
        tree.operand[children],
        tree.missing[children],
    )
    branches = Branches(tree.branches, *cells, lambda i: branch_into(tree, int(children[i])).cut)
    return split_table(branches, np.searchsorted(used, tree.split_feature), columns)


def _route_with_numpy(tree: Tree, splits: SplitTable, keys: list[Array]) -> Array:
    """What `_route` does, for all the rows and with no compiler. `keys` has each column's."""
    nodes = np.zeros(len(keys[0]), np.int64)
    stack = [(0, np.arange(len(nodes)))]
    while stack:
        node, rows = stack.pop()
        column, branches = splits.tests[node, [p.COLUMN, p.BRANCHES]].tolist()
        if branches and len(rows):
            branch = branches_taken(splits, node, keys[column].take(rows))
            *branch_rows, rows = np.split(rows, sort_by_branch(rows, branch, branches)[1:])
            first_child = tree.child_starts[node]
            stack += zip(
                tree.by_parent[first_child : first_child + branches], branch_rows, strict=True
            )
        nodes[rows] = node  # they fit no branch. In a leaf, that is all of them.
    return nodes


@machine_code.kernel
def _route(
    store: Store,
    splits: SplitTable,
    child_starts: Array,
    children: Array,
    rows: Array,
    scratch: Scratch,
    stack: Array,
    nodes: Array,
) -> None:
    """Write in `nodes` where each of these `rows` ends, going depth first.

    `stack` has shape (nodes, 3), and holds the nodes whose rows are yet to be partitioned.
    """
    stack[0, _NODE] = 0
    stack[0, _START] = 0
    stack[0, _END] = len(rows)
    height = 1
    while height:
        height -= 1
        node, start, end = stack[height, _NODE], stack[height, _START], stack[height, _END]
        branches = splits.tests[node, p.BRANCHES]
        if branches:
            partition(store, splits, node, rows[start:end], scratch)
        branch_start = start
        for branch in range(branches):
            branch_end = start + scratch.ends[branch]
            if branch_end > branch_start:
                stack[height, _NODE] = children[child_starts[node] + branch]
                stack[height, _START] = branch_start
                stack[height, _END] = branch_end
                height += 1
                branch_start = branch_end
        # The rows after the last branch fit none, and end here. In a leaf, that is all of them.
        for i in range(branch_start, end):
            nodes[unsigned(rows[unsigned(i)])] = node
