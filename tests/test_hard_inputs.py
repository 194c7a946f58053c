"""Inputs that break tree libraries, and the right answer for each."""

import datetime as dt
import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import frametree as ft
from frametree.testing import check_tree


@pytest.fixture(params=["groupby", "compiled"])
def fit(request, frame):
    """Fits columns to `y`, checks the table against them, and gives it in Polars."""

    def run(columns, how=ft.fit_cart, **options):
        data = frame(columns)
        tree = how(data, "y", engine=request.param, **options)
        check_tree(tree, data)
        return pl.DataFrame(tree)

    return run


def leaves(tree, column="prediction"):
    return tree.filter("is_leaf")[column].to_list()


@pytest.mark.parametrize("threshold", ["round", "midpoint", "observed"])
@pytest.mark.parametrize(
    "x",
    [
        [0, 0, 1e-9, 1e-9],
        [1e308, 1e308, 1.6e308, 1.6e308],
        [1, 1, math.nextafter(1, 2), math.nextafter(1, 2)],
        [0, 0, 5e-324, 5e-324],
        pl.Series([2**24 - 1, 2**24, 2**24 + 2, 2**24 + 4], dtype=pl.Float32),
        [1_700_000_000 + i for i in range(4)],
        [2**53 + i for i in range(4)],
        [-(2**63) + i for i in range(4)],
        pl.Series([1_700_000_000 * 10**9 + i for i in range(4)]).cast(pl.Datetime("ns")),
    ],
)
def test_the_closest_values_are_separated(fit, x, threshold):
    x = pl.Series(x, strict=False)
    tree = fit({"x": x, "y": list("AABB")}, threshold=threshold)
    assert (leaves(tree), leaves(tree, "n")) == (["A", "B"], [2, 2])
    assert tree["threshold"].is_finite().all()


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e9, 1), (0, 1e-9)])
def test_the_targets_offset_and_scale_change_nothing(fit, shift, scale):
    y = shift + scale * np.array([0.0, 0, 1, 1])
    tree = fit({"x": [1, 2, 3, 4], "y": y}, task="regression")
    assert tree["threshold"].to_list() == [None, 2, 2]
    assert tree["impurity"][0] == pytest.approx(0.25 * scale**2, rel=1e-9, abs=0)


def test_small_steps_beside_a_huge_one(fit):
    y = [0, 0, 1, 1, 1e9, 1e9, 1e9 + 1, 1e9 + 1]
    assert leaves(fit({"x": range(1, 9), "y": np.array(y)})) == y[::2]


def test_the_strongest_column_wins_when_p_values_underflow(fit):
    rng = np.random.default_rng(0)
    y = rng.random(50_000) < 0.5
    flips = {"a": 0.3, "b": 0.2, "c": 0.1}
    columns = {name: y ^ (rng.random(len(y)) < rate) for name, rate in flips.items()}
    tree = fit(columns | {"y": y}, ft.fit_tree, max_depth=1)
    assert tree["split_feature"][0] == "c"
    assert tree["p_value"][0] < 1e-308


@pytest.mark.parametrize(
    "columns",
    [{"x": range(10), "y": [0.1] * 10}, {"x": [7, 7], "y": [1.0, 2.0]}, {"x": [1], "y": [0.1]}],
)
def test_nothing_to_split_gives_one_row_with_the_usual_columns(fit, frame, columns):
    tree = fit(columns)
    assert tree.schema == fit({"x": [1, 2], "y": [3.0, 4.0]}).schema
    assert len(tree) == len(ft.prune(tree, max_leaves=3, max_p=0.1, cp=0.1)) == 1
    assert ft.predict(frame({"z": [0, 0]}), tree).to_list() == [tree["prediction"][0]] * 2
    assert ft.to_text(tree)


def test_missing_joins_the_better_side(fit):
    tree = fit({"x": [1, 2, None, 8, 9], "y": [1, 3, 2, 10, 12]}, max_depth=1)
    assert leaves(tree, "condition") == ["x <= 2 or missing", "x > 2"]
    assert leaves(tree, "impurity") == pytest.approx([2 / 3, 1])


def test_missing_is_split_off_alone(fit):
    tree = fit({"x": [1, 2, None, None], "y": list("AABB")})
    assert leaves(tree, "condition") == ["x is not missing", "x is missing"]


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["v", "u"])])
def test_levels_are_the_same_in_every_type(fit, dtype):
    x, y = pl.Series(["u", "v", None]), list("ABC")
    tree = fit({"x": x, "y": y}, ft.fit_id3)
    assert leaves(tree, "condition") == ["x = u", "x = v", "x is missing"]
    assert_frame_equal(fit({"x": x.cast(dtype), "y": y}, ft.fit_id3, nominal="x"), tree)


def test_null_and_nan_are_the_same(fit):
    both, nulls = [1.0, 2.0, None, np.nan], [1.0, 2.0, None, None]
    assert_frame_equal(fit({"x": both, "y": list("ABCC")}), fit({"x": nulls, "y": list("ABCC")}))


def test_a_row_that_fits_no_branch_gets_its_nodes_value(fit, frame):
    tree = fit({"x": ["red", "blue"], "y": [2.0, 4.0]})
    augmented = ft.augment(frame({"x": ["red", "green", None]}), tree)
    assert augmented["prediction"].to_list() == [2, 3, 3]
    assert augmented["node"].to_list() == [2, 0, 0]


def test_levels_are_matched_by_label(fit, frame):
    tree = fit({"x": pl.Series(list("abc"), dtype=pl.Categorical), "y": [1.0, 2.0, 3.0]})
    assert ft.predict(frame({"x": pl.Series(["c"], dtype=pl.Enum(["c"]))}), tree).to_list() == [3]


def test_levels_that_look_like_lists_or_missing(fit):
    tree = fit({"x": ["x,y", "x", "", "null"], "y": list("ABCD")}, ft.fit_id3)
    assert leaves(tree, "condition") == ['x = ""', "x = null", "x = x", 'x = "x,y"']
    assert not tree["missing"].any()


def test_300_levels_stay_distinct(fit):
    columns = {"x": [f"v{i}" for i in range(300)], "y": ["AB"[i % 2] for i in range(300)]}
    assert len(leaves(fit(columns, ft.fit_id3))) == 300
    assert leaves(fit(columns), "n") == [150, 150]


def test_the_earlier_column_wins_a_tie_in_any_row_order(fit):
    xor = np.array([[0, 0, 0.1], [0, 1, 0.7], [1, 0, 0.7], [1, 1, 0.1]])
    for order in list(itertools.permutations(range(4)))[::5]:
        a, b, y = xor[list(order)].T
        tree = fit({"b": b, "a": a, "y": y})
        assert (tree["split_feature"][0], len(leaves(tree))) == ("b", 4)
        assert fit({"q": a, "p": a, "y": a + 3})["split_feature"][0] == "q"


def test_the_lower_of_two_mirrored_cuts_wins_whatever_the_rounding(fit):
    for half in np.random.default_rng(0).normal(size=(12, 15)):
        tree = fit({"x": np.arange(30), "y": np.r_[half, half[::-1]]}, max_depth=1)
        assert tree["n"][1] < 15


def test_a_split_stays_though_both_leaves_predict_alike(fit):
    tree = fit({"x": ["a"] * 100 + ["b"] * 100, "y": np.arange(200) >= 160}, ft.fit_tree)
    assert (leaves(tree), leaves(tree, "prob_True")) == ([False, False], [0, 0.4])


def test_a_row_of_zero_weight_takes_no_part(fit):
    tree = fit({"x": [1, 2, 9], "y": [0, 5, 10], "w": [1, 0, 1]}, weights="w", threshold="midpoint")
    outer = fit({"x": [1, 9], "y": [0, 10], "w": [1, 1]}, weights="w", threshold="midpoint")
    assert_frame_equal(tree, outer)


def test_an_identifier_is_left_out(fit):
    y = np.arange(200) % 2 == 0
    columns = {"id": [f"u{i}" for i in range(200)], "flag": y ^ (np.arange(200) < 20), "y": y}
    with pytest.warns(ft.DataWarning, match="Left out 'id'"):
        assert fit(columns, ft.fit_tree)["split_feature"][0] == "flag"
    assert '"id"' in fit(columns, ft.fit_tree, features=["id", "flag"])["model"][0]


def test_a_tree_3000_deep(frame, deep):
    data, tree = frame(deep[0]), frame(deep[1])
    assert tree["depth"].max() == 2999
    check_tree(tree, data)
    assert ft.predict(data, tree).to_list() == data["y"].to_list()
    assert ft.prune(tree, max_depth=2000)["depth"].max() == 2000
    assert ft.prune(tree, max_leaves=3)["is_leaf"].sum() <= 3
    assert len(ft.prune(tree, max_p=0.01)) == 1
    assert ft.to_text(tree)


def test_slopes_of_very_different_scales(fit):
    rng = np.random.default_rng(0)
    a, b = 1 + rng.normal(size=50) / 10, 1e7 + rng.normal(size=50) * 1e6
    tree = fit({"a": a, "b": b, "y": 3 * a + 2e-7 * b}, leaves="linear", min_leaf=10)
    assert tree.select("coef_a", "coef_b").row(0) == pytest.approx((3, 2e-7), rel=1e-6)


@pytest.mark.parametrize("name", ["node", "n", "value", "prediction", "*", "^x$", "", "a\n'\"汉"])
@pytest.mark.parametrize("x", [[1, 2], ["a", "b"], [True, False], [dt.date.min, dt.date.max]])
def test_any_name_works(frame, name, x):
    data = frame({name: x, "x": [0, 0], "y": ["A", "B"]})
    tree = ft.fit_cart(data, "y")
    assert ft.augment(data, tree, prefix="t_")["t_prediction"].to_list() == ["A", "B"]
    as_target = ft.fit_id3(data, name)
    assert len(set(ft.predict(data, as_target).to_list())) == 2


def test_pandas_columns_named_by_number():
    data = pd.DataFrame([[5, 1, 2.0], [5, 2, 4.0]])
    tree = ft.fit_cart(data, 2, features=[0, 1])
    assert tree["condition"][1] == "1 <= 1"
    assert ft.augment(data, tree).columns.tolist() == [0, 1, 2, "node", "prediction"]


def test_augment_never_overwrites(frame):
    data = frame({"node": [1, 2], "y": ["A", "B"]})
    with pytest.raises(ft.DataError, match="already has 'node'.*prefix"):
        ft.augment(data, ft.fit_cart(data, "y"))


def test_levels_that_differ_in_case_or_spaces_are_kept_apart_by_id3(fit):
    tree = fit({"x": ["red", "Red", "red ", "blue"], "y": list("ABCD")}, ft.fit_id3)
    assert len(leaves(tree)) == 4


def test_a_feature_that_changes_type(fit, frame):
    tree = fit({"x": [1, 2], "y": ["A", "B"]})
    assert ft.predict(frame({"x": [1.0, 1.01]}), tree).to_list() == ["A", "B"]
    with pytest.raises(ft.DataError, match="'x' held number .* text"):
        ft.predict(frame({"x": ["1"]}), tree)


@pytest.mark.parametrize("nominal", [None, "x"])
def test_another_time_unit_or_zone_just_works(fit, frame, nominal):
    x = pl.Series([0, 1]).cast(pl.Datetime("ms", "Europe/Paris"))
    tree = fit({"x": x, "y": ["A", "B"]}, nominal=nominal)
    moved = x.dt.cast_time_unit("ns").dt.convert_time_zone("Asia/Tokyo")
    assert ft.predict(frame({"x": moved}), tree).to_list() == ["A", "B"]
    with pytest.raises(ft.DataError, match="time zone"):
        ft.predict(frame({"x": x.dt.replace_time_zone(None)}), tree)


GOOD = {"weight": [1.0, 2.0], "y": [2.0, 3.0]}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (GOOD, {"features": ["wieght"]}, "Did you mean 'weight'"),
        (GOOD, {"min_leafs": 1}, "Did you mean 'min_leaf'"),
        (GOOD, {"min_samples_leaf": 1}, "Did you mean 'min_leaf'"),
        (GOOD, {"criterion": "gain"}, "'entropy', 'gini'"),
        (GOOD, {"max_p": 5}, "from 0 to 1"),
        (GOOD, {"weights": [1, 2]}, "name of a column"),
        (GOOD, {"exclude": "weight"}, "no features"),
        ({"weight": [1], "Y": [1]}, {}, "Did you mean 'Y'"),
        (pl.DataFrame(GOOD).clear(), {}, "no rows"),
        (GOOD | {"y": [1.0, np.inf]}, {}, "'y' holds infinite"),
        (GOOD | {"y": [dt.date.min, dt.date.max]}, {}, "cannot be averaged"),
        (GOOD | {"w": [1, -1]}, {"weights": "w"}, "'w' holds a negative"),
        (GOOD | {"w": [1, None]}, {"weights": "w"}, "'w' holds a missing"),
        (GOOD | {"w": [1.0, 1.5]}, {"counts": "w"}, "fraction"),
        ({"x": range(3000), "y": [f"c{i}" for i in range(3000)]}, {}, "3,000 classes"),
    ],
)
def test_bad_input_is_refused_with_the_cause(frame, columns, options, message):
    with pytest.raises(ft.FrametreeError, match=message):
        ft.fit_tree(frame(columns), "y", **options)


def test_swapped_arguments_duplicate_names_and_other_objects(frame):
    data = frame(GOOD)
    with pytest.raises(ft.TreeError, match="swapped"):
        ft.predict(ft.fit_cart(data, "y"), data)
    with pytest.raises(ft.DataError, match="needs 'weight'"):
        ft.predict(data[["y"]], ft.fit_cart(data, "y"))
    with pytest.raises(ft.DataError, match="duplicate column names: 'x'"):
        ft.fit_tree(pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), "y")
    with pytest.raises(ft.DataError, match="Expected a dataframe, not a dict"):
        ft.fit_tree(GOOD, "y")
