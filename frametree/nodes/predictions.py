"""What a tree says about rows, once they are routed."""

import numpy as np
import polars as pl

from frametree.frames.frame import Frame
from frametree.frames.types import FLOAT64
from frametree.nodes.model import Feature
from frametree.nodes.routing import read_feature
from frametree.nodes.tree import Tree
from frametree.runtime.primitives import Array


def regressor_values(frame: Frame, tree: Tree) -> list[Array]:
    """Each regressor's values. One with no slope in any node is not read, and gives zeros."""
    used = tree.target.summary.used_regressors(tree)
    readings = tree.model.options.readings

    def values(name: str) -> Array:
        if name not in used:
            return np.zeros(frame.height)
        as_feature = Feature(name, FLOAT64, "threshold", reading=readings.get(name))
        return read_feature(frame, as_feature).to_floats()

    return [values(name) for name in tree.target.regressors]


def predicted_values(frame: Frame, tree: Tree, nodes: Array) -> Array:
    """For each row the predicted number, or the predicted class's position."""
    return tree.target.summary.predict(tree, nodes, regressor_values(frame, tree))


def augmented_columns(frame: Frame, tree: Tree, nodes: Array) -> list[pl.Series]:
    """The columns `node` and `prediction`, and a rate for each class, for rows at these nodes."""
    summary = tree.target.summary
    prediction = summary.prediction_column(predicted_values(frame, tree, nodes))
    rates = [pl.Series(name, rate[nodes]) for name, rate in summary.rate_outputs(tree).items()]
    return [pl.Series("node", nodes), prediction, *rates]
