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


@parametrize_with_checks([TreeClassifier(), TreeRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_every_option_that_shapes_a_tree_is_a_parameter():
    taken = {*TreeClassifier().get_params(), *TreeRegressor().get_params()}
    assert set(NAMES) - taken == {"task", "weights", "counts", "memory_limit"}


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


@pytest.mark.parametrize(
    ("weighting", "weight", "n"), [("auto", 3, 12), ("auto", 2.5, 4), ("weights", 3, 4)]
)
def test_what_sample_weight_means(weighting, weight, n):
    estimator = TreeRegressor(weighting=weighting).fit(np.eye(4), [1, 2, 3, 4], [weight] * 4)
    assert estimator.tree_["n"][0] == n


def test_a_pruned_table_can_be_put_back(shops):
    estimator = TreeRegressor().fit(shops[FEATURES], shops["sales"])
    estimator.tree_ = ft.prune(estimator.tree_, max_depth=0)
    assert estimator.predict(shops[FEATURES]) == pytest.approx(shops["sales"].mean())
