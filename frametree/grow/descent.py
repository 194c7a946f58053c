"""Send opened training rows down a fitted tree, so that its nodes can be searched again.

`Rows` numbers its nodes in the order that it divides them, and a `Tree` numbers them depth first.
Here a *node* is the tree's, and its *number* is the one that it has among the rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from frametree.engines.opening import open_rows
from frametree.engines.rows import Division, Rows
from frametree.errors import DataError
from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.grow.assemble import assemble
from frametree.grow.completing import completed
from frametree.grow.corrections import NO_LOOK_AHEAD, LookAhead, least_rows, significance_level
from frametree.grow.loop import Start, grow
from frametree.grow.monotone import limits_of, with_limits
from frametree.nodes.branches import Branch, branch_into
from frametree.nodes.encoding import Branches, split_table
from frametree.nodes.model import Feature
from frametree.nodes.partition import SplitTable
from frametree.nodes.routing import route, used_columns
from frametree.nodes.tree import Tree
from frametree.options import Options, make_options
from frametree.prepare.plan import Plan
from frametree.prepare.roles import Roles, resolve_roles
from frametree.runtime.primitives import Array
from frametree.search.splits import Frontier, Splits
from frametree.targets.cells import N, NodeSums


def options_of(tree: Tree, changes: Mapping[str, Any]) -> Options:
    """The options that the tree was fitted with, but for these changes."""
    # Other rows may lack the `positive` class.
    options = tree.model.fit_options | {"first": None, "positive": None}
    options |= tree.target.fit_options
    if changes.get("leaves") == "constant":
        options["regressors"] = None
    return replace(make_options(options | dict(changes)), readings=tree.model.options.readings)


def branches_of(tree: Tree, node: int) -> list[Branch]:
    return [branch_into(tree, child) for child in tree.children(node)]


def as_tests(plan: Plan, splits: Sequence[Sequence[Branch]]) -> SplitTable:
    """Write splits, each given by its branches, as tests on the plan's codes."""
    position = {feature.name: j for j, feature in enumerate(plan.model.features)}
    tested = [branches[0].feature for branches in splits]
    for fitted in tested:
        planned = plan.model.features[position[fitted.name]]
        if (planned.split == "threshold") != (fitted.split == "threshold"):
            raise DataError(
                f"Column {fitted.name!r} no longer has the type that the tree was fitted on, so "
                "it cannot be split in the same way. Convert it back to that type."
            )
    slots = np.array([position[feature.name] for feature in tested])
    return split_table(Branches.of(splits), slots, plan.blank_columns)


def divide(rows: Rows, numbers: Array, tests: SplitTable) -> Division:
    """Divide the nodes with these numbers, each by its test."""
    return rows.divide(numbers, tests, rows.scores.blank_centres(len(numbers)))


@contextmanager
def rows_at(data: Any, tree: Tree, node: int, options: Options) -> Iterator[tuple[Rows, Plan, int]]:
    """Open the rows, and give their plan and the number that this node has among them.

    Where it can, this opens all the rows and divides them down to the node. That gives the very
    p-values of the fit, which depend on the root. But the options may drop a column on the way, or
    read it otherwise. Then only the rows that reach the node are opened, and it is their root.
    """
    source = Source.of(data)
    target = tree.target.name
    roles = resolve_roles(source, target, options, screen=False)
    tested = [tree.model.features[tree.feature[step]] for step in tree.path(node)]
    if all(_is_read_as_before(feature, roles) for feature in tested):
        with open_rows(source, target, options, screen=False) as (rows, plan):
            plan.warn(source)
            yield rows, plan, _divide_down_to(node, rows, plan, tree)
        return

    def reaches_node(frame: Frame) -> Array:
        ends_at = route(frame, tree)
        return (ends_at >= node) & (ends_at < tree.end[node])

    rows_of_node = source.filtered(reaches_node, used_columns(tree))
    with open_rows(rows_of_node, target, options, screen=False) as (rows, plan):
        plan.warn(source)
        yield rows, replace(plan, n=max(plan.n, int(tree.n[0]))), 0


def _is_read_as_before(feature: Feature, roles: Roles) -> bool:
    """Whether these roles have the feature, and split it by level just where the fit did."""
    if feature.name not in roles.features:
        return False
    is_nominal_as_before = (feature.name in roles.nominal) == (feature.split == "level")
    return is_nominal_as_before or feature.name in roles.options.readings


def _divide_down_to(node: int, rows: Rows, plan: Plan, tree: Tree) -> int:
    """Divide the rows by each split on the way from the root to a node, and give its number."""
    number = 0
    for step in tree.path(node):
        parent = int(tree.parent[step])
        tests = as_tests(plan, [branches_of(tree, parent)])
        division = divide(rows, np.array([number]), tests)
        branch = tree.children(parent).index(step)
        if not division.node_sums.cells[branch, N]:
            raise DataError(f"No row of the data reaches node {node}. Pass the tree's own rows.")
        number = int(division.children[branch])
    return number


def each_level(rows: Rows, plan: Plan, tree: Tree) -> Iterator[tuple[Array, Frontier, SplitTable]]:
    """Walk down the tree's inner nodes, a level at a time, dividing the rows as the tree does.

    For each level this yields the nodes that these rows could split, the frontier on which to
    search them, and the tests by which the tree splits them.
    """
    nodes = np.flatnonzero(~tree.is_leaf[:1])  # the root, if it is split
    numbers = nodes
    limits = limits_of(tree)
    node_sums = None
    while len(nodes):
        tests = as_tests(plan, [branches_of(tree, node) for node in nodes.tolist()])
        can_split, frontier = frontier_of(rows, plan, numbers, limits[nodes], node_sums)
        if can_split.any():
            yield nodes[can_split], frontier, tests._replace(tests=tests.tests[can_split])
        division = divide(rows, numbers, tests)
        children = np.concatenate([tree.children(node) for node in nodes.tolist()])
        has_rows = division.node_sums.cells[:, N] > 0
        is_next = has_rows & ~tree.is_leaf[children]
        nodes = children[is_next]
        numbers = division.children[is_next]
        node_sums = division.node_sums.take(is_next)


def frontier_of(
    rows: Rows, plan: Plan, numbers: Array, limits: Array, node_sums: NodeSums | None = None
) -> tuple[Array, Frontier]:
    """Mark the nodes that are large and mixed enough to split, and make a frontier of those."""
    centres, node_sums = rows.settled(numbers, node_sums)
    has_rows_for_two = node_sums.cells[:, N] >= 2 * least_rows(plan)
    can_split = has_rows_for_two & ~rows.scores.is_pure(centres, node_sums)
    frontier = Frontier.of(rows, numbers[can_split], centres[can_split], node_sums.take(can_split))
    frontier = with_limits(plan.target, frontier, limits[can_split], node_sums.take(can_split))
    return can_split, frontier


def look_ahead_at(tree: Tree, node: int) -> LookAhead:
    """The `LookAhead` that growth had at a node, from the insignificant splits above it."""
    look_ahead = NO_LOOK_AHEAD
    for step in tree.path(node):
        parent = tree.parent[[step]]
        p_adjusted = tree.p_adjusted[parent]
        is_doubted = (p_adjusted > significance_level(tree.model.options)) & ~tree.forced[parent]
        look_ahead = look_ahead.beneath(is_doubted, tree.split_feature[parent], p_adjusted)
    return look_ahead


def stump(rows: Rows, plan: Plan, number: int, splits: Splits, slot: int) -> Tree:
    """The tree of one split: that at position `slot` of `splits`, at the node with this number."""
    options = replace(plan.model.options, max_depth=1, max_p=None, min_improvement=0)
    plan = replace(plan, model=plan.model.with_target(options=options))
    split = splits.take(np.array([slot]))
    start = Start(first=int(split.column[0]), node=number, split=split)
    grown = grow(rows, plan, start)
    return completed(assemble(grown, plan, forced=True), rows, plan, grown)
