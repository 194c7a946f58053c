"""The shortcuts of the group-by engine, brought within reach of small frames, change no tree."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.tree import DecisionTreeRegressor
from sources import FEATURES, mixed

import frametree as ft
from frametree.engines import groupby
from frametree.runtime import jit
from frametree.search import levelwise

DATA = mixed(2000).with_columns(
    high=pl.col("y") > 0,
    events=(pl.col("y").abs() * pl.col("w")).round(),
    trials=pl.col("times") + 4,
    successes=pl.col("y").abs().round().clip(0, 4),
    lift=pl.col("y") * pl.col("xor") + pl.col("w").log(),
    noise=pl.col("w").log(),
)
CASES = {
    "mean": ("y", {}),
    "weights and counts": ("y", {"weights": "w", "counts": "times"}),
    "noise": ("noise", {"max_p": None, "min_leaf": 1}),
    "two classes": ("high", {}),
    "three classes": ("kind", {"weights": "w"}),
    "gini": ("kind", {"criterion": "gini", "select": "gain"}),
    "gain ratio": ("kind", {"select": "gain_ratio"}),
    "rate": ("events", {"exposure": "w"}),
    "trials": ("successes", {"trials": "trials"}),
    "effect": ("lift", {"treatment": "xor"}),
    "linear": ("y", {"leaves": "linear", "regressors": ["x", "z"]}),
    "monotone": ("y", {"monotone": {"x": 1, "z": -1}}),
    "units": ("y", {"groups": "day"}),
}


def as_if_large(monkeypatch):
    """Every node is tallied by bins, in several batches, and its rows come in several blocks."""
    monkeypatch.setattr(levelwise, "_LINES_WORTH_BINS", 0)
    monkeypatch.setattr(levelwise, "_BINS_A_ROOT", 0.7)
    monkeypatch.setattr(levelwise, "_SUMS_AT_ONCE", 1000)
    monkeypatch.setattr(groupby, "_SUMS_A_BLOCK", 0)
    monkeypatch.setattr(groupby, "_FEWEST_BLOCK_ROWS", 701)
    monkeypatch.setattr(groupby, "_INDICATOR_ROWS", 301)
    monkeypatch.setattr(groupby, "_LONGEST_MARGIN", 0)


@pytest.mark.parametrize("case", CASES)
def test_bins_give_the_tree_that_every_value_does(monkeypatch, case):
    target, options = CASES[case]
    options = {"features": FEATURES, "max_depth": 3, "engine": "groupby", **options}
    monkeypatch.setattr(levelwise, "_LINES_WORTH_BINS", np.inf)
    by_value = ft.fit_tree(DATA, target, **options)
    assert len(by_value) > 3
    as_if_large(monkeypatch)
    assert_frame_equal(ft.fit_tree(DATA, target, **options), by_value)


@pytest.mark.parametrize("select", ["p_value", "gain"])
def test_a_column_that_trails_between_bins_still_wins_inside_one(monkeypatch, select):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=1500)
    near_copies = signal[:, None] + rng.normal(0, 0.05, (1500, 6))
    data = pl.DataFrame(near_copies).with_columns(y=signal + rng.normal(0, 0.5, 1500))
    options = {"select": select, "max_depth": 4, "groups": None, "engine": "groupby"}
    by_value = ft.fit_tree(data, "y", **options)
    as_if_large(monkeypatch)
    assert_frame_equal(ft.fit_tree(data, "y", **options), by_value)


def test_a_pair_is_found_at_the_same_quartiles(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 3))
    is_flipped = rng.random(900) < 0.3
    data = pl.DataFrame(x).with_columns(y=(x[:, 0] > 0) ^ (x[:, 2] > 0) ^ is_flipped)
    by_value = ft.fit_tree(data, "y", engine="groupby")
    assert by_value["interaction"][0] is not None
    as_if_large(monkeypatch)
    assert_frame_equal(ft.fit_tree(data, "y", engine="groupby"), by_value, abs_tol=0)


def test_a_large_frame_gets_the_tree_of_scikit_learn(frame):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 3)).astype("f4")
    y = np.sin(3 * x[:, 0]) + 0.1 * x[:, 1] + rng.normal(size=len(x))
    data = frame({"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": y})
    tree = ft.fit_cart(data, "y", max_depth=6, min_leaf=5, engine="groupby")
    peer = DecisionTreeRegressor(max_depth=6, min_samples_leaf=5, random_state=0).fit(x, y)
    assert np.asarray(ft.predict(data, tree)).ravel() == pytest.approx(peer.predict(x))


def test_the_best_of_thousands_of_levels_is_split_off(frame):
    rng = np.random.default_rng(0)
    level = rng.integers(3000, size=12_000)
    y = rng.normal(size=3000)[level]
    options = {"categorical": "one_vs_rest", "nominal": "x", "max_depth": 1, "engine": "groupby"}
    tree = ft.fit_cart(frame({"x": level, "y": y}), "y", min_leaf=1, **options)
    n = np.bincount(level).clip(1)
    gain = np.bincount(level, y - y.mean()) ** 2 / (n * (len(y) - n))
    assert tree["prediction"][1] == pytest.approx(y[level == gain.argmax()].mean())


def test_rows_are_routed_without_compiled_code_as_the_expression_routes_them(monkeypatch):
    monkeypatch.setattr(jit.machine_code, "expect", lambda seconds: False)
    tree = ft.fit_tree(DATA.head(1800), "y", features=FEATURES, engine="groupby")
    unseen = DATA.with_columns(pl.when(pl.col("times") > 0).then("x"))  # a new level, and new nulls
    expected = unseen.select(ft.to_expr(tree)).to_series()
    assert np.asarray(ft.predict(unseen, tree)).ravel() == pytest.approx(expected.to_numpy())
