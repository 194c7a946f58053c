"""Give a tree's branches new figures, from any source of rows.

A new row may fit no branch of a split, as with a level that the fit never saw. It then stops at an
inner node. So each node is summed in three *parts*: all its rows, those that stop at it, and those
that go on to a branch. The parts make a tree of their own, which the target estimates as it would
any other:

    all the node's rows
        those that stop
        those that go on
            all the first child's rows
            all the second child's rows

Part k of node i has the number `3 i + k`. The nodes' figures are then read off their parts.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from frametree.engines.block import BlockRows
from frametree.engines.compiled.rows import CompiledRows
from frametree.engines.groupby import GroupbyRows
from frametree.engines.lines import merge_lines
from frametree.engines.rows import merge_tallies
from frametree.errors import DataError
from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.grow.completing import grouped_figures
from frametree.grow.unit_figures import count_units, splits_of_units, unit_count
from frametree.nodes.model import Model
from frametree.nodes.routing import route, used_columns
from frametree.nodes.tree import NONE, Tree
from frametree.prepare.chunk import read_chunk
from frametree.prepare.plan import Plan, make_block
from frametree.prepare.roles import Roles
from frametree.prepare.target import plan_target
from frametree.runtime.jit import machine_code
from frametree.runtime.primitives import Array
from frametree.runtime.stretches import offsets
from frametree.runtime.workers import SERIAL
from frametree.targets.cells import N, NodeSums
from frametree.targets.figures import Figures
from frametree.targets.group_by import Lines, LinesOf

_PARTS_A_NODE = 3
_ALL, _STOPPING, _GOING_ON = range(_PARTS_A_NODE)

_SAME_GAIN = 1e-7  # relative
_ROUNDING = 1e-9  # of a node's impurity: a smaller disagreement reverses nothing
_GROUPBY_SECONDS_A_SUM = 2e-8


def branches_only(tree: Tree) -> Tree:
    """The tree without the figures whose shape depends on its classes or regressors."""
    return replace(tree, rates=np.empty((len(tree), 0)), kind_figures={})


def recount(
    source: Source, tree: Tree, roles: Roles, regressors: Sequence[str], compare: bool = False
) -> Tree:
    """The tree with every figure taken from these rows. A node with none copies its parent.

    With `compare`, a split that these rows reverse is marked, and its p-value is 1.
    """
    roles = replace(roles, regressors=[source.find(name, "regressor") for name in regressors])
    plan, _ = plan_target(source, roles)
    plan.warn(source)
    target = plan.target.for_refit_of(tree.target)
    plan = replace(plan, model=Model(target, ()))

    parts = _measured_parts(source, tree, roles, plan)
    counted = _with_figures(replace(tree, model=replace(tree.model, target=target)), parts)
    if compare:
        covariances = target.scores.covariances(parts.node_sums)[parts.position[:, _ALL]]
        counted.reversed = _reversed(tree, counted, covariances)
    counted.p_value[counted.reversed] = 1

    # A correction for the search holds only for the rows that were searched.
    has_same_gain = np.isclose(counted.gain, tree.gain, rtol=_SAME_GAIN, atol=0)
    was_searched = (counted.n == tree.n) & has_same_gain
    counted.p_adjusted = np.where(was_searched & ~counted.reversed, tree.p_adjusted, np.nan)

    are_other_rows = compare and not tree.has_figures_of(counted)
    model = replace(
        counted.model,
        rows=_whose_rows(tree, counted) if compare else "training",
        nearest_miss=None if are_other_rows else tree.model.nearest_miss,
        unit_count=parts.unit_count,
    )
    return replace(counted, model=model)


class _Parts(NamedTuple):
    """The figures of those parts of a tree's nodes that have rows.

    Attributes:
        has_rows: Of shape (nodes, 3).
        position: Where a part that has rows stands in the arrays below. Of shape (nodes, 3).
        figures: As `Plan.estimate` gives them.
        unit_count: As in a `Model`.
    """

    has_rows: Array
    position: Array
    figures: dict[str, Any]
    node_sums: NodeSums
    unit_count: int | None


def _measured_parts(source: Source, tree: Tree, roles: Roles, plan: Plan) -> _Parts:
    """Sum the rows of every part, and estimate the figures of those that have any."""
    scores = plan.target.scores
    over_rows = _pass_over_parts(source, branches_only(tree), roles, plan)

    def summarise(parts: Array, centres: Array) -> NodeSums:
        node_sums: NodeSums = over_rows(
            lambda rows: rows.summarise(parts, centres), NodeSums.merged
        )
        return node_sums

    def tally_lines(parts: Array, lines_of: LinesOf) -> Lines:
        lines: Lines = over_rows(lambda rows: rows.tally_lines(parts, lines_of), merge_lines)
        return lines

    part_count = _PARTS_A_NODE * len(tree)
    centres = scores.blank_centres(part_count)
    node_sums = summarise(np.arange(part_count), centres)
    if node_sums.cells[0, N] != plan.n:
        raise DataError(
            "The data changed between passes, or can be read only once. Save it to Parquet first."
        )

    has_rows = node_sums.cells[:, N] > 0
    filled = np.flatnonzero(has_rows)
    position = has_rows.cumsum() - 1
    parent = np.r_[NONE, position[_parents_of_parts(tree)[filled[1:]]]]
    centres, node_sums = scores.settle(summarise, filled, centres[filled], node_sums.take(filled))
    scores.inherit(parent, centres, node_sums)
    figures = plan.estimate(parent, centres, node_sums)
    p_value = figures.pop("p_value")

    units = None
    if plan.has_units:
        tallies = over_rows(lambda rows: rows.tally_units(filled, centres), merge_tallies)
        names_units = splits_of_units(tree)[filled // _PARTS_A_NODE]
        figures["effective"], p_value = count_units(
            plan.target, Figures(parent=parent, **figures), tallies, names_units
        )
        units = unit_count(tallies)
    grouped = grouped_figures(plan, Figures(parent=parent, **figures), p_value, filled, tally_lines)
    figures = figures | {"p_value": p_value} | grouped
    by_node = (len(tree), _PARTS_A_NODE)
    return _Parts(has_rows.reshape(by_node), position.reshape(by_node), figures, node_sums, units)


def _parents_of_parts(tree: Tree) -> Array:
    """The number of each part's parent, in the tree of parts that the module's docstring draws."""
    nodes = np.arange(len(tree))
    parents = np.empty((len(tree), _PARTS_A_NODE), np.int64)
    parents[:, _ALL] = _PARTS_A_NODE * tree.parent + _GOING_ON
    parents[:, _STOPPING] = parents[:, _GOING_ON] = _PARTS_A_NODE * nodes + _ALL
    return parents.ravel()


def _with_figures(tree: Tree, parts: _Parts) -> Tree:
    """The tree with each node's figures from its parts, or from above it if it has no rows."""
    is_empty = ~parts.has_rows[:, _ALL]
    taken_from = parts.position[_nearest_with_rows(tree, is_empty), _ALL]
    figures = dict(parts.figures)
    kind_figures = {key: values[taken_from] for key, values in figures.pop("kind_figures").items()}
    figures = {key: values[taken_from] for key, values in figures.items()}
    figures["gain"], figures["p_value"] = _gains_and_p_values(parts)

    counted = replace(tree, kind_figures=kind_figures, **figures)
    for amounts in (counted.n, counted.weight, counted.effective, counted.gain):
        amounts[is_empty] = 0
    counted.target.summary.clear_empty(counted, is_empty)
    counted.gain[tree.is_leaf] = np.nan
    counted.p_value[tree.is_leaf] = np.nan
    return counted


def _nearest_with_rows(tree: Tree, is_empty: Array) -> Array:
    """Each node itself if it has rows, or else the nearest node above it that has."""
    nearest = np.where(is_empty, tree.parent, np.arange(len(tree)))
    while is_empty[nearest].any():
        nearest = nearest[nearest]
    return nearest


def _gains_and_p_values(parts: _Parts) -> tuple[Array, Array]:
    """The gain and the p-value of each node's split. Both have shape (nodes,).

    A split is tested on the rows that take its branches. Its gain, per row of the node, has two
    terms: that of setting apart the rows that stop, and that of dividing those that go on.
    """
    whole = parts.position[:, _ALL]
    going_on = parts.position[:, _GOING_ON]
    has_test = parts.has_rows[:, _GOING_ON]
    weight = parts.figures["weight"]
    share_going_on = np.where(has_test, weight[going_on] / weight[whole], 0)
    part_gains = np.nan_to_num(parts.figures["gain"])
    gain = part_gains[whole] + share_going_on * part_gains[going_on]
    p_value = np.where(has_test, parts.figures["p_value"][going_on], 1.0)
    return gain, p_value


def _whose_rows(old: Tree, new: Tree) -> str:
    """The new `Model.rows`. Rows count as held out, unless they might include the training set."""
    if old.has_figures_of(new):
        return old.model.rows
    lacks_training_rows = old.model.rows == "training" and (new.n < old.n).any()
    return "held-out" if lacks_training_rows else "refitted"


def _reversed(old: Tree, new: Tree, covariances: Array) -> Array:
    """Mark the splits whose branches differ against the way that they did in the first fit.

    `covariances` are those of the regressors, of shape (nodes, regressors, regressors).
    """
    agreement = old.target.summary.agreement(old, new, covariances)
    opposes_old = agreement < -_ROUNDING * np.nan_to_num(old.impurity)
    # `old` may be a refit that reversed a split. To oppose that is to agree with the first fit
    # only where there are just two ways to differ.
    has_two_ways = (old.branches == 2) & old.target.summary.differs_two_ways
    is_restored = opposes_old & has_two_ways
    is_reversed: Array = np.where(old.reversed, ~is_restored, opposes_old)
    # The first split of an interacting pair need not differ at all.
    return is_reversed & (old.interaction == NONE)


def _pass_over_parts(source: Source, tree: Tree, roles: Roles, plan: Plan) -> Callable[..., Any]:
    """Make a function `(tally, merge)`, which tallies `Rows` whose nodes are the parts.

    Rows in memory are routed once. Any other source is read, and routed, at each call.
    """
    if source.kind == "memory":
        rows = _rows_in_parts(source.empty, tree, roles, plan)
        return lambda tally, merge: tally(rows)
    columns = [*roles.needed, *used_columns(tree)]
    return lambda tally, merge: source.reduce(
        columns, lambda frame: tally(_rows_in_parts(frame, tree, roles, plan)), merge
    )


def _rows_in_parts(frame: Frame, tree: Tree, roles: Roles, plan: Plan) -> BlockRows:
    """A frame's rows, sorted by the node that they end at, with a span for each part.

    Nodes are numbered depth first. So a node's rows are one span: those that stop at it, and then
    those that go on. A leaf's rows are in its first part alone.
    """
    block = make_block(read_chunk(frame, roles, SERIAL), plan)
    ends_at = route(frame, tree)[block.order]
    narrow_ends = ends_at.astype(np.min_scalar_type(len(tree)))  # which sort faster
    block.order = block.order[np.argsort(narrow_ends, kind="stable")]
    starts = offsets(np.bincount(ends_at, minlength=len(tree)))

    nodes = np.arange(len(tree))
    spans = np.empty((len(tree), _PARTS_A_NODE, 2), starts.dtype)
    spans[:, _ALL] = np.c_[starts[nodes], starts[tree.end]]
    spans[:, _STOPPING] = np.c_[starts[nodes], starts[np.where(tree.is_leaf, nodes, nodes + 1)]]
    spans[:, _GOING_ON] = np.c_[starts[nodes + 1], starts[tree.end]]

    sums = np.diff(spans).sum() * plan.layout.width
    engine = CompiledRows if machine_code.expect(sums * _GROUPBY_SECONDS_A_SUM) else GroupbyRows
    rows = engine(block, plan.target.scores, SERIAL)
    rows.spans = spans.reshape(-1, 2)
    return rows
