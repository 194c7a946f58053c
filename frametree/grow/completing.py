"""The figures that take further passes over the rows, once a tree has its shape.

Units are counted first (see `unit_figures`). The target's summary may then take its own group-by.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from frametree.engines.rows import Rows
from frametree.grow.grown import Grown
from frametree.grow.unit_figures import with_units_counted
from frametree.nodes.tree import Tree
from frametree.prepare.plan import Plan
from frametree.runtime.primitives import Array
from frametree.targets.cells import Response
from frametree.targets.figures import Figures
from frametree.targets.group_by import Lines, LinesOf


def completed(tree: Tree, rows: Rows, plan: Plan, grown: Grown) -> Tree:
    """The tree with all its figures. It was assembled from `grown`, and may be pruned."""
    tree = with_units_counted(tree, rows, grown)
    numbers = grown.numbers[tree.origin]
    return replace(tree, **grouped_figures(plan, tree, tree.p_value, numbers, rows.tally_lines))


def grouped_figures(
    plan: Plan,
    nodes: Figures,
    p_value: Array,
    numbers: Array,
    tally_lines: Callable[[Array, LinesOf], Lines],
) -> dict[str, Any]:
    """`Summary.grouped_figures` of some nodes, which have these `numbers` for `tally_lines`."""
    leaves = np.flatnonzero(nodes.is_leaf)

    def group_by(lines_of: LinesOf) -> Lines:
        in_tree = partial(_lines_in_tree, lines_of, leaves, plan.weight_unit)
        return tally_lines(numbers[leaves], in_tree)

    return plan.target.summary.grouped_figures(nodes, p_value, group_by)


def _lines_in_tree(
    lines_of: LinesOf, leaves: Array, weight_unit: float, rows: Response, leaf: Array
) -> Lines:
    """The lines of an engine's rows, with the tree's positions and the user's weights."""
    return lines_of(rows._replace(weights=rows.weights * weight_unit), leaves[leaf])
