"""How much evidence a split needs. docs/statistics.md gives the reasons for these numbers."""

import math

import numpy as np

from frametree.options import Options
from frametree.runtime.primitives import Array
from frametree.splits.context import CATEGORICAL, SELECT, Rule
from frametree.tally.plan import Plan

LOOKAHEAD = 1  # insignificant splits in a row that are grown, in case one beneath is significant
UNDER_A_MISS = 4.0  # each multiplies the p-values beneath it by this
FREE_SHARE = 0.06  # a node with a smaller share of the rows needs more evidence, as its square


def least_rows(plan: Plan) -> int:
    """The fewest rows in a branch. A stabilized linear leaf needs two for each coefficient."""
    options, terms = plan.model.options, plan.layout.terms
    return min(max(options.min_leaf, 2 * (terms + 1) if terms and options.stabilize else 1), plan.n)


def make_rule(plan: Plan) -> Rule:
    options = plan.model.options
    return Rule(
        plan.layout,
        least_rows(plan),
        SELECT.index(options.select),
        CATEGORICAL.index(options.categorical),
        options.adjust,
    )


def usual_p(options: Options) -> float:
    """The p above which a split is a miss, also when nothing is pruned."""
    return 0.05 if options.max_p is None else options.max_p


def corrected(plan: Plan, evidence: Array, tests: float, n: Array, depth: int, misses: Array | int) -> Array:
    """p-values corrected for the other tests at each node, and for the other nodes."""
    # Each split above earns one allowance for error, and d splits leave d + 1 nodes to share them.
    sharing = (depth + 1) / max(depth, 1)
    smallness = np.maximum(FREE_SHARE * plan.n / n, 1)
    count = np.log(tests * sharing * smallness**2) + misses * math.log(UNDER_A_MISS)
    p_values: Array = np.exp(np.minimum(count - evidence, 0))
    return p_values
