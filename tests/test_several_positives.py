"""`positive` may list classes. Every figure is then that of a target that merges them."""

import numpy as np
import polars as pl
import pytest
from engines import in_duckdb
from polars.testing import assert_frame_equal

import frametree as ft
from frametree.testing import check_tree

WARM = ["red", "yellow"]


def rows(n=900, seed=0):
    """The warm colours rise with x overall, though red falls and there is a dip."""
    rng = np.random.default_rng(seed)
    x = rng.random(n).round(2)
    is_warm = rng.random(n) < 0.15 + 0.7 * (x > 0.3) - 0.5 * ((x > 0.6) & (x < 0.8))
    warm = np.where(rng.random(n) < 1 - x, "red", "yellow")
    y = np.where(is_warm, warm, rng.choice(["blue", "silver", "teal"], n))
    return pl.DataFrame({"x": x, "half": rng.integers(0, 2, n), "y": y})


def fit(data, **options):
    return ft.fit_tree(data, "y", **{"features": "x", "groups": None, "max_depth": 2} | options)


def test_tables_are_those_of_the_merged_class(frame):
    data = rows()
    merged = data.with_columns(
        y=pl.col("y").is_in(WARM).replace_strict({True: "red", False: "blue"})
    )
    named = fit(frame(data), positive=("Yellow", "red"))
    plain = fit(frame(data))
    twin = ft.refit(frame(merged), plain)
    calls = {
        lambda _, tree, **how: ft.rules(tree, **how): ["events", "rate", "ci_low", "lift"],
        ft.gains: None,
        ft.explain: None,
        lambda *given, **how: ft.evaluate(*given, **how)[["ks"]]: None,
        lambda *given, **how: ft.compare(*given, by="half", **how): None,
    }
    for call, columns in calls.items():
        expected = pl.DataFrame(call(frame(merged), twin, positive="red"))
        for table in (call(frame(data), named), call(frame(data), plain, positive=WARM)):
            names = columns or [name for name in expected.columns if name != "positive"]
            assert_frame_equal(pl.DataFrame(table)[names], expected[names])
    assert set(ft.rules(named)["positive"]) == {"red or yellow"}


def test_a_saved_tree_gives_their_rate_everywhere(tmp_path):
    data = rows()
    fit(data, positive=WARM).write_csv(tmp_path / "tree.csv")
    tree = pl.read_csv(tmp_path / "tree.csv")
    scored = ft.augment(data, tree)
    expected = scored.select(pl.col("y").is_in(WARM).mean().over("node")).to_series().to_list()
    assert scored["positive_rate"].to_list() == pytest.approx(expected)
    expression = ft.to_expr(tree, output="positive_rate")
    assert data.select(expression).to_series().to_list() == pytest.approx(expected)
    sql = ft.to_sql(tree, output="positive_rate")
    assert in_duckdb(data, [sql])[0] == pytest.approx(expected)

    assert f"red or yellow {data['y'].is_in(WARM).mean():.0%}" in ft.to_text(tree)
    page = str(ft.report(data, tree))
    assert "rate of y = red or yellow" in page
    assert f"{expected[0]:.10f}"[:-1] in page
    for changed in (ft.refit(rows(seed=1), tree), ft.regrow(data, tree, node=1)):
        assert set(ft.rules(changed)["positive"]) == {"red or yellow"}


@pytest.mark.parametrize("engine", ["groupby", "compiled"])
def test_a_monotone_rule_is_about_their_sum(engine):
    data = rows()
    grid = pl.DataFrame({"x": np.linspace(0, 1, 50)})

    def steps(**options):
        tree = fit(data, positive=WARM, max_depth=3, engine=engine, **options)
        check_tree(tree, data)
        return ft.augment(grid, tree)[["positive_rate", "prob_red"]].select(pl.all().diff())

    assert steps()["positive_rate"].min() < -0.1
    ruled = steps(monotone={"x": 1})
    assert ruled["positive_rate"].min() == 0
    assert ruled["positive_rate"].max() > 0.4
    assert ruled["prob_red"].min() < -0.1


def test_a_point_of_the_scale_that_no_row_has_may_be_listed():
    sizes = pl.Series(["S", "M", "L", "L"], dtype=pl.Enum(["S", "M", "L", "XL"]))
    data = pl.DataFrame({"x": range(4), "y": sizes})
    assert ft.augment(data, fit(data, positive=["L", "XL"]))["positive_rate"][0] == 0.5


@pytest.mark.parametrize(
    ("positive", "message"),
    [
        ([], "lists no class"),
        (["red", "green"], "'green' is not a class"),
        ([*WARM, "blue", "silver", "teal"], "lists every class"),
    ],
)
def test_refusals(positive, message):
    with pytest.raises(ft.OptionError, match=message):
        fit(rows(100), positive=positive)


def test_a_monotone_rule_refuses_classes_that_lie_far_apart():
    data = pl.DataFrame({"x": range(70), "y": range(70)})
    options = {"task": "classification", "monotone": {"x": 1}, "max_depth": 1}
    assert len(fit(data, positive=[0, 62], **options)) == 1
    with pytest.raises(ft.OptionError, match="within 62 places"):
        fit(data, positive=[0, 63], **options)


def test_an_effect_is_on_their_sum():
    data = rows()
    merged = data.with_columns(y=pl.col("y").is_in(WARM))
    tree = fit(data, treatment="half", positive=WARM, max_p=None)
    twin = fit(merged, treatment="half", max_p=None)
    assert_frame_equal(tree[["condition", "prediction"]], twin[["condition", "prediction"]])
    assert "the rate of y = red or yellow" in ft.to_text(tree)
    others = rows(seed=1).filter(pl.col("y") != "red")
    expected = ft.refit(others.with_columns(y=pl.col("y") == "yellow"), twin)["prediction"]
    assert ft.refit(others, tree)["prediction"].to_list() == pytest.approx(expected.to_list())
    with pytest.raises(ft.OptionError, match="fit again"):
        ft.rules(tree, positive="red")
    with pytest.raises(ft.DataError, match="as `positive`"):
        fit(data, treatment="half")


@pytest.mark.parametrize("positive", [WARM, "teal"])
def test_cross_validation_reports_on_the_classes_named(positive):
    data = rows()
    folds = ft.cross_validate(data, "y", folds=2, positive=positive, features="x", max_depth=2)
    of_all_rows = ft.evaluate(data, fit(data, positive=positive))["ks"][0]
    assert folds["train_ks"].mean() == pytest.approx(of_all_rows, abs=0.04)
