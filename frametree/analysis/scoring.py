"""Send rows whose target is known down a tree, and sum their errors by node.

Judging a tree and pruning it on a holdout both start here. `score` reads one frame's rows, and
`sum_scored` sums any function of them over all the frames of a source.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from frametree.errors import DataError
from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.nodes.model import Feature
from frametree.nodes.predictions import regressor_values
from frametree.nodes.routing import conform, route, used_columns
from frametree.nodes.tree import Tree
from frametree.notes import notes_on_rows_left_out
from frametree.prepare.chunk import read_amounts, read_chunk
from frametree.prepare.roles import Roles
from frametree.runtime.primitives import Array
from frametree.runtime.workers import SERIAL
from frametree.targets.balance import balance_of
from frametree.targets.figures import Scored, Tally
from frametree.targets.kinds import outcome_columns


class _Subtotal(NamedTuple):
    """The sums of some frames, how many rows went into them, and how many had no target."""

    sums: Any
    rows: int
    untargeted: int


def score(frame: Frame, tree: Tree, roles: Roles) -> Scored:
    """The frame's rows that have a target and a weight, each with the node at which it ends."""
    target = tree.target
    chunk = read_chunk(frame, roles, SERIAL)
    target_column = conform(chunk.target, Feature(target.name, target.type, target.read_as))
    y = target.observed(target_column, chunk.order)
    auxiliary_column = None if chunk.auxiliary is None else chunk.auxiliary.take(chunk.order)
    y, auxiliary = target.with_auxiliary(y, auxiliary_column)
    x = [chunk.of_used_rows(values) for values in regressor_values(frame, tree)]
    nodes = chunk.of_used_rows(route(frame, tree))
    rows = Scored(nodes, y, chunk.n, chunk.weight, x, chunk.untargeted, auxiliary)

    is_balanced = balance_of(roles.options).weigh is not None
    if is_balanced:
        user_weights = read_amounts(frame, roles.options.weights, "weights")
        unbalanced = chunk.n * chunk.of_used_rows(user_weights) if len(user_weights) else chunk.n
        rows = rows._replace(unbalanced=unbalanced)
    return target.scored(rows)


def sum_scored(
    source: Source, tree: Tree, roles: Roles, tally: Callable[[Scored], Any], merge: Any = np.add
) -> Any:
    """Tally the scored rows of each frame, and merge the tallies two at a time."""

    def subtotal_of(frame: Frame) -> _Subtotal:
        rows = score(frame, tree, roles)
        return _Subtotal(tally(rows), len(rows.y), rows.untargeted)

    def merged(a: _Subtotal, b: _Subtotal) -> _Subtotal:
        return _Subtotal(merge(a.sums, b.sums), a.rows + b.rows, a.untargeted + b.untargeted)

    total = source.reduce([*roles.needed, *used_columns(tree)], subtotal_of, merged)
    outcomes = outcome_columns(roles.target, roles.options)
    if not total.rows:
        raise DataError(
            f"The data has no rows with a value for {' and '.join(map(repr, outcomes))} and a "
            "weight above zero. Check the filters that made it."
        )
    source.warn(*notes_on_rows_left_out(total.untargeted, *outcomes))
    return total.sums


def tally(source: Source, tree: Tree, roles: Roles) -> Tally:
    """The sums by node that the measures of error come from."""
    total = tally_of_fold(source, tree, roles)
    tree.target.measures.check(total)
    return total


def tally_of_fold(source: Source, tree: Tree, roles: Roles) -> Tally:
    """Those sums, unchecked: a fold may hold only classes that the other folds lack."""

    def tally_of(rows: Scored) -> Tally:
        row_weights = rows.unbalanced if len(rows.unbalanced) else rows.weight
        n = _sums_by_node(tree, rows, rows.n)
        weight = _sums_by_node(tree, rows, row_weights)
        sums, spread = tree.target.measures.tally(tree, rows)
        return Tally(n, weight, sums, spread, tree.target.measures.table(rows))

    total: Tally = sum_scored(source, tree, roles, tally_of, Tally.merged)
    return total


def errors_by_node(tree: Tree, rows: Scored, amounts: Callable[[Scored], list[Array]]) -> Array:
    """Sum amounts, such as errors, that depend on which node predicts a row.

    Returns:
        Shape (2, amounts, nodes). First, each node's sums over all the rows that reach it, as if
        it were a leaf. Second, its sums over only the rows that end at it.
    """
    stopped = np.array([_sums_by_node(tree, rows, amount) for amount in amounts(rows)])
    as_leaf = stopped.copy()
    # Every row climbs to the root, a step at a time, and is predicted by each node on the way.
    while rows.nodes.any():
        rows = rows.take(np.flatnonzero(rows.nodes != 0))
        rows = rows._replace(nodes=tree.parent[rows.nodes])
        for sums, amount in zip(as_leaf, amounts(rows), strict=True):
            np.add.at(sums, rows.nodes, amount)
    return np.array([as_leaf, stopped])


def _sums_by_node(tree: Tree, rows: Scored, amount: Array) -> Array:
    """Shape (nodes,). They are floats even if there are no rows, when `bincount` gives integers."""
    return np.bincount(rows.nodes, amount, len(tree)).astype(float)
