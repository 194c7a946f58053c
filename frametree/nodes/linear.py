"""The linear fits of a model tree, which every node has.

A node predicts `value + sum(coef * (x - mean))`. A missing or infinite x counts as `mean`. With
`stabilize`, x is first held between `min` and `max`, and the result between `prediction_min` and
`prediction_max`.
"""

import numpy as np

from frametree.nodes.model import Model
from frametree.nodes.tree import Tree
from frametree.runtime.primitives import Array

PER_TERM = ("coef", "se", "mean", "min", "max")
PER_NODE = ("intercept_se", "prediction_min", "prediction_max")


def column_names(model: Model) -> dict[str, list[str]]:
    """The node table's columns for each array of `Tree.linear`."""
    if model.options.leaves != "linear":
        return {}
    per_term = {key: [f"{key}_{term}" for term in model.regressors] for key in PER_TERM}
    return per_term | {key: [key] for key in PER_NODE}


def intercept(tree: Tree, node: int) -> float:
    return float(tree.value[node] - tree.linear["coef"][node] @ tree.linear["mean"][node])


def linear_predictions(tree: Tree, nodes: Array, regressors: list[Array]) -> Array:
    """The prediction for each row, given its node and its value of each regressor."""
    fits, clamp = tree.linear, tree.model.options.stabilize
    total: Array = tree.value[nodes]
    for term, x in enumerate(regressors):
        mean = fits["mean"][nodes, term]
        held = np.clip(x, fits["min"][nodes, term], fits["max"][nodes, term]) if clamp else x
        total += fits["coef"][nodes, term] * (np.where(np.isfinite(x), held, mean) - mean)
    if clamp:
        return np.clip(total, fits["prediction_min"][nodes, 0], fits["prediction_max"][nodes, 0])
    return total
