"""What the compiled engine does only for large frames, and its limits, brought within reach."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.tree import DecisionTreeRegressor
from sources import FEATURES, mixed

import frametree as ft
from frametree.engines.compiled import rows

TARGETS = {
    "mean": pl.col("y"),
    "far apart": pl.col("y") + 1e9 * (pl.col("x") > 0.3) + 1e4 * pl.col("a"),
    "a quiet corner": pl.when(pl.col("x") > 2.3).then(9 + 1e-9 * pl.col("w")).otherwise("y"),
    "noise": pl.col("w"),
    "two classes": pl.col("y") > 0,
    "many classes": (pl.col("y") * 4).round().cast(pl.String) + " points",
}


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize("fit", [ft.fit_tree, ft.fit_cart])
@pytest.mark.parametrize("target", TARGETS)
def test_both_engines_agree(fit, target):
    data = mixed(50_000).select(*FEATURES, y=TARGETS[target])
    options = {
        "max_depth": 4,
        "max_p": None,
        "task": "classification" if "class" in target else None,
    }
    compiled = fit(data, "y", engine="compiled", **options)
    assert_frame_equal(compiled, fit(data.reverse(), "y", engine="groupby", **options))


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize(
    "options", [{}, {"weights": "w"}, {"exposure": "w"}, {"categorical": "multiway"}]
)
@pytest.mark.parametrize("groups", ["small", "day", ["day", "small", "times"]])
def test_both_engines_count_units_alike(groups, options):
    data = mixed(20_000).with_columns(pl.col("y").abs())
    options = {"features": FEATURES, "groups": groups, "max_depth": 3, "max_p": 0.5, **options}
    compiled = ft.fit_tree(data, "y", engine="compiled", **options)
    assert len(compiled) > 5
    assert_frame_equal(compiled, ft.fit_tree(data, "y", engine="groupby", **options))
    assert_frame_equal(ft.refit(data, compiled)["n", "effective_n"], compiled["n", "effective_n"])


@pytest.mark.parametrize("limit", ["batch_bytes", "value_bytes"])
@pytest.mark.parametrize("size", [2_000, 20_000])
@pytest.mark.parametrize("target", ["mean", "noise", "two classes"])
def test_tallies_that_outgrow_their_room_lose_no_cut(monkeypatch, limit, size, target):
    monkeypatch.setattr(rows.CompiledRows, limit, size)
    data = mixed(8000).select(*FEATURES, y=TARGETS[target])
    options = {"max_depth": 4, "max_p": None}
    compiled = ft.fit_tree(data, "y", engine="compiled", **options)
    assert_frame_equal(compiled, ft.fit_tree(data, "y", engine="groupby", **options))


def test_the_loss_is_scikit_learns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60_000, 6)).astype("f4")
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + rng.normal(size=len(x))
    data = pl.DataFrame(x).with_columns(y=y)
    peer = DecisionTreeRegressor(max_depth=6, min_samples_leaf=20).fit(x, y)
    tree = ft.fit_cart(data, "y", max_depth=6, min_leaf=20)
    assert ft.predict(data, tree).to_numpy() == pytest.approx(peer.predict(x))


@pytest.mark.parametrize("slope", [0, 0.05, 2])
def test_bounds_on_linear_splits_lose_no_cut(slope):
    y = pl.col("x") * 3 + slope * pl.col("x").abs() + pl.col("w").log()
    data = mixed(8000).select("x", "z", "small", twice=pl.col("x") * 2, y=y)
    options = {"leaves": "linear", "max_depth": 3, "min_leaf": 30}
    compiled = ft.fit_cart(data, "y", engine="compiled", **options)
    assert_frame_equal(compiled, ft.fit_cart(data, "y", engine="groupby", **options))


def test_bins_closed_on_too_high_a_forecast_are_opened_again():
    """With heavy tails, a column's best cut can have far less evidence than a bin's edge."""
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(300, 3))
        data = pl.DataFrame(x).with_columns(y=rng.standard_t(1.5, 300) * np.exp(x[:, 0]) + x[:, 1])
        compiled, groupby = (
            ft.fit_tree(data, "y", max_depth=3, max_p=None, engine=engine).drop("model")
            for engine in ("compiled", "groupby")
        )
        assert_frame_equal(compiled, groupby)


def test_every_block_of_rows_is_routed(frame):
    x = np.random.default_rng(0).integers(8, size=600_001)
    tree = ft.fit_cart(pl.DataFrame({"x": range(8), "y": range(1, 9)}), "y", task="regression")
    assert np.array_equal(ft.predict(frame({"x": x}), tree), x + 1)
