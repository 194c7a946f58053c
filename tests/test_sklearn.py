import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import frametree as ft
from frametree.options import NAMES
from frametree.sklearn import TreeClassifier, TreeRegressor


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(0)
    size, region = rng.uniform(0, 10, 240), rng.choice(["north", "south", "east"], 240)
    sales = 5 * (size > 4) + 3 * (region == "east") + rng.normal(size=240) / 3
    columns = {"size": size, "region": region, "noise": rng.normal(size=240), "sales": sales}
    data = pl.DataFrame(columns | {"grade": np.where(sales > 4, "good", "poor")})
    return data.with_columns(pl.when(pl.int_range(240) % 40 > 0).then(pl.col("size")))


FEATURES = ["size", "region", "noise"]


def repeats_are_not_importance(estimator):
    by_importance = estimator.weighting == "weights"
    return {"check_sample_weight_equivalence_on_dense_data": "not repeats"} if by_importance else {}


@parametrize_with_checks(
    [make(weighting=w) for make in (TreeClassifier, TreeRegressor) for w in ("weights", "counts")],
    expected_failed_checks=repeats_are_not_importance,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_every_option_that_shapes_a_tree_is_a_parameter():
    taken = {*TreeClassifier().get_params(), *TreeRegressor().get_params()}
    beside = {"exposure", "trials", "treatment", "control"}  # scikit-learn scores y itself
    beside |= {"better", "duration", "horizon"}
    assert set(NAMES) - taken == {"task", "weights", "counts", "memory_limit", "balance", *beside}


@pytest.mark.parametrize(("make", "target"), [(TreeClassifier, "grade"), (TreeRegressor, "sales")])
def test_a_raw_frame_gives_fit_trees_table(frame, shops, make, target):
    data = frame(shops)
    estimator = pickle.loads(pickle.dumps(make().fit(data[FEATURES], data[target])))
    tree = ft.fit_tree(data, target, features=FEATURES)
    assert type(estimator.tree_) is type(data)
    assert_frame_equal(pl.DataFrame(estimator.tree_), pl.DataFrame(tree))
    assert estimator.predict(data[FEATURES]).tolist() == ft.predict(data, tree).to_list()
    assert estimator.apply(data[FEATURES]).tolist() == ft.augment(data, tree)["node"].to_list()
    assert estimator.feature_importances_.argmax() == 0
    assert estimator.feature_importances_.sum() == pytest.approx(1)


def test_arrow_tables_and_mixed_arrays(shops):
    expected = TreeRegressor().fit(shops[FEATURES], shops["sales"]).predict(shops[FEATURES])
    for X in (pa.table(shops[FEATURES].to_arrow()), shops[FEATURES].to_numpy()):
        assert TreeRegressor().fit(X, shops["sales"]).predict(X) == pytest.approx(expected)


def test_pipeline_and_grid_search(frame, shops):
    data = frame(shops)
    scale = make_column_transformer((StandardScaler(), ["size"]), remainder="passthrough")
    scale.set_output(transform="pandas" if isinstance(data, pd.DataFrame) else "polars")
    for tree, target in ((TreeRegressor(), "sales"), (TreeClassifier(), "grade")):
        pipeline = Pipeline([("scale", scale), ("tree", tree)])
        search = GridSearchCV(pipeline, {"tree__max_depth": [0, 3]}, cv=3, error_score="raise")
        search.fit(data[FEATURES], data[target])
        assert search.best_params_ == {"tree__max_depth": 3}
        assert search.best_score_ > 0.8


def test_a_class_without_weight_keeps_its_column():
    X, y = [[1], [2], [3]], ["a", "b", "c"]
    estimator = TreeClassifier(min_leaf=1, max_p=None).fit(X, y, sample_weight=[0, 1, 1])
    assert estimator.predict_proba(X).tolist() == [[0, 1, 0], [0, 1, 0], [0, 0, 1]]
    assert estimator.predict(X).tolist() == ["b", "b", "c"]


@pytest.mark.parametrize(("options", "n"), [({}, 4), ({"weighting": "counts"}, 12)])
def test_what_sample_weight_means(options, n):
    estimator = TreeRegressor(**options).fit(np.eye(4), [1, 2, 3, 4], [3] * 4)
    assert estimator.tree_["n"][0] == n


def test_whole_class_weights_do_not_make_noise_significant():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 4)), rng.random(1000) < 0.05
    assert len(TreeClassifier().fit(X, y, sample_weight=np.where(y, 18, 1)).tree_) == 1


def test_importances_of_an_interaction_are_shared():
    a, b = np.tile([0, 0, 1, 1], 50), np.tile([0, 1, 0, 1], 50)
    estimator = TreeClassifier().fit(pd.DataFrame({"a": a, "same": 1, "b": b}), a ^ b)
    assert estimator.feature_importances_ == pytest.approx([0.5, 0, 0.5])
    assert ft.importance(estimator.tree_)["importance"].tolist()[:2] == pytest.approx([0.5, 0.5])


def test_a_pruned_table_can_be_put_back(shops):
    estimator = TreeRegressor().fit(shops[FEATURES], shops["sales"])
    estimator.tree_ = ft.prune(estimator.tree_, max_depth=0)
    assert estimator.predict(shops[FEATURES]) == pytest.approx(shops["sales"].mean())
