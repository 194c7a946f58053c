"""Tables of how well a tree predicts: node by node, and fold by fold.

scoring.py tallies the rows, and the target's `Measures` turn a tally into errors.
"""

from collections.abc import Iterable

import numpy as np

from frametree.analysis.folds import Fold
from frametree.analysis.rules import listed_nodes, segment_rules
from frametree.analysis.scoring import tally_of_fold
from frametree.analysis.tables import Columns
from frametree.grow.balancing import balanced_roles
from frametree.nodes.tree import Tree
from frametree.targets.figures import Tally


def errors_at_nodes(tree: Tree, totals: Tally) -> Columns:
    """The table that `evaluate` returns with `by_node`, from the tally of some rows."""
    nodes = listed_nodes(tree, totals.n)
    weight_or_nan = np.where(totals.weight > 0, totals.weight, np.nan)
    errors = tree.target.measures.error_columns(tree, totals, weight_or_nan)
    return {
        "node": nodes,
        "rule": segment_rules(tree, nodes),
        "n": totals.n[nodes].astype(np.int64),
        "share": totals.weight[nodes] / totals.weight.sum(),
        **{name: column[nodes] for name, column in errors.items()},
    }


def errors_of_folds(folds: Iterable[Fold]) -> Columns:
    """The table that `cross_validate` returns."""
    lines = [{"fold": number, **_errors_of_fold(fold)} for number, fold in enumerate(folds)]
    return {name: np.array([line[name] for line in lines]) for name in lines[0]}


def _errors_of_fold(fold: Fold) -> dict[str, float]:
    tree = fold.tree
    measures = tree.target.measures
    train = tally_of_fold(fold.train, tree, balanced_roles(fold.train, tree, {}))
    test = tally_of_fold(fold.test, tree, balanced_roles(fold.test, tree, {}))
    train_measures = measures.overall(tree, train)
    test_measures = measures.overall(tree, test)
    line = {
        "leaves": int(tree.is_leaf.sum()),
        "n_train": int(train.n.sum()),
        "n_test": int(test.n.sum()),
        "train_error": measures.mean_error(train_measures),
        "test_error": measures.mean_error(test_measures),
    }
    for name in test_measures:
        line[f"train_{name}"] = train_measures[name]
        line[f"test_{name}"] = test_measures[name]
    return line
