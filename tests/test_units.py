"""Rows that repeat a customer, a day or each other count as one unit."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import signal
from tables import assert_same, polars

import frametree as ft
from frametree.testing import check_tree


def panel(seed, step=0.0, customers=300, rows=10):
    rng, who = np.random.default_rng(seed), np.arange(customers).repeat(rows)
    own = {
        "income": rng.lognormal(size=customers),
        "age": rng.integers(20, 70, customers),
        "region": rng.choice(list("abcdefgh"), customers),
        "plan": rng.choice(list("xyz"), customers),
    }
    y = (rng.normal(size=customers)[who] + rng.normal(size=len(who))) / 2**0.5
    data = pl.DataFrame(own)[who].with_columns(customer_id=who, amount=rng.normal(size=len(who)))
    return data.with_columns(y=y + step * (own["income"][who] > 1))


def drifting(seed, n=800):
    noise = np.random.default_rng(seed).normal(size=(4, n))
    data = pl.DataFrame(signal.lfilter([1], [1, -0.9], noise).T, ["y", "a", "b", "c"])
    return data.with_columns(date=pl.Series(np.arange(n)).cast(pl.Date))


def duplicated(seed):
    rng = np.random.default_rng(seed)
    data = pl.DataFrame(rng.normal(size=(300, 4)), ["y", "a", "b", "c"])
    return data[rng.permutation(np.arange(300).repeat(rng.integers(2, 5, 300)))]


def units(tree):
    options = json.loads(polars(tree)["model"][0])["options"]
    return options["groups"], options["time"]


def with_text_id(seed):
    return panel(seed).with_columns(who=pl.format("c{}", "customer_id")).drop("customer_id")


SIGNS = {
    "an id": (panel, ["customer_id"], None),
    "text": (with_text_id, ["who"], None),
    "a number that fixes others": (lambda s: panel(s).drop("customer_id"), ["income"], None),
    "few such numbers": (lambda s: panel(s, customers=30).drop("customer_id"), ["income"], None),
    "no column of the row's own": (
        lambda s: panel(s).drop("customer_id", "amount"),
        ["income"],
        None,
    ),
    "one rough column": (lambda s: panel(s).select("income", "amount", "y"), ["income"], None),
    "duplicates": (duplicated, ["a", "b", "c", "y"], None),
    "drift": (drifting, None, "date"),
}


@pytest.mark.parametrize("sign", SIGNS)
def test_units_are_found_and_noise_gives_one_leaf(frame, sign):
    make, groups, time = SIGNS[sign]
    tree = ft.fit_tree(frame(make(0)), "y")
    assert units(tree) == (groups, time)
    assert "; tests count " in ft.to_text(tree).splitlines()[0]
    assert sum(len(ft.fit_tree(make(seed), "y")) == 1 for seed in range(12)) >= 10
    assert len(ft.fit_tree(make(0), "y", groups=None)) > 9


def test_an_excluded_identifier_or_date_still_shows_the_units():
    assert units(ft.fit_tree(panel(0), "y", features="amount")) == (["customer_id"], None)
    assert units(ft.fit_tree(drifting(0), "y", exclude="date")) == (None, "date")


@pytest.mark.parametrize("sign", SIGNS)
def test_the_units_do_not_depend_on_the_features(frame, sign):
    make, groups, time = SIGNS[sign]
    data = make(0)
    feature = next(name for name in ("plan", "amount", "a") if name in data.columns)
    assert units(ft.fit_tree(frame(data), "y", features=feature)) == (groups, time)


@pytest.mark.parametrize("sign", SIGNS)
def test_most_of_the_rows_show_the_same_units(sign):
    make, groups, time = SIGNS[sign]
    for seed, share in enumerate((0.8, 0.9, 0.95)):
        some = make(0).sample(fraction=share, seed=seed)
        assert units(ft.fit_tree(some, "y", max_depth=0)) == (groups, time)


def test_a_number_in_text_that_is_no_feature_is_still_a_number():
    rng = np.random.default_rng(0)
    price = rng.integers(1000, 1200, 3000)
    data = pl.DataFrame({"price": [f"${p:,}" for p in price], "x": rng.normal(size=3000)})
    tree = ft.fit_tree(data.with_columns(y=rng.normal(price / 20)), "y", features="x")
    assert units(tree) == (None, None)
    assert "price" not in tree["model"][0]


@pytest.mark.parametrize(
    ("month", "day"), [("month", "day"), ("Month", "DayofMonth"), ("sale_month", "sale_day")]
)
def test_a_day_is_found_from_its_parts(month, day):
    rng, date = np.random.default_rng(0), np.arange(336).repeat(8)
    data = {month: date // 28, day: date % 28, "x": rng.normal(size=len(date))}
    data = pl.DataFrame(data).with_columns(y=rng.normal(rng.normal(size=336)[date]))
    for options in ({}, {"features": "x"}, {"exclude": day}):
        tree = ft.fit_tree(data, "y", **options)
        assert (
            units(tree) == units(ft.fit_tree(data.lazy(), "y", **options)) == ([month, day], None)
        )
        assert "tests count 336 days" in ft.to_text(tree)


@pytest.mark.parametrize("n", [600, 60_000])
def test_rows_that_match_by_chance_or_by_a_smooth_effect_are_no_units(n):
    rng = np.random.default_rng(0)
    mood = rng.normal(size=n)
    answers = {f"q{i}": np.digitize(rng.normal(mood), [-1, 0, 1]) for i in range(5)}
    survey = pl.DataFrame(answers).with_columns(y=rng.normal(mood) > 0)
    minutes = rng.integers(200, size=n)
    calls = pl.DataFrame(
        {"minutes": minutes, "charge": minutes * 0.17, "y": rng.normal(minutes / 20)}
    )
    exact = pl.DataFrame({"a": minutes % 10, "b": minutes // 10, "y": minutes * 1.0})
    dated = calls.with_columns(date=pl.Series(rng.integers(900, size=n)).cast(pl.Date))
    a, b = rng.integers(30, size=n), rng.integers(300, size=n)
    grid = pl.DataFrame({"a": a, "b": b, "y": rng.normal(a / 4)})
    for data in (survey, calls, exact, dated, grid):
        assert units(ft.fit_tree(data, "y", max_depth=0)) == (None, None)


def test_an_amount_that_is_often_zero_is_no_unit(frame):
    rng = np.random.default_rng(0)
    balance = rng.normal(800, 600, 4000).clip(0)
    data = frame({"balance": balance, "y": rng.random(4000) < balance / 5000})
    assert units(ft.fit_tree(data, "y")) == (None, None)


def test_units_are_found_in_a_sample_of_many_rows():
    data = panel(0, customers=40_000, rows=5).drop("customer_id")
    assert "income" in units(ft.fit_tree(data, "y", max_depth=0))[0]
    assert units(ft.fit_tree(drifting(0, 300_000), "y", max_depth=0)) == (None, "date")


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (panel(1, 1.5), {}),
        (
            panel(1, 1.5),
            {"groups": ["region", "age"], "weights": "income", "max_p": 0.5, "first": "amount"},
        ),
        (
            panel(1, 1.5).with_columns(pl.col("y") > 1),
            {"groups": "customer_id", "max_p": None, "max_depth": 2},
        ),
        (panel(1, 1.5), {"leaves": "linear", "regressors": "amount"}),
        (drifting(1).with_columns(pl.col("y") + 6 * (pl.col("a") > 0)), {}),
    ],
)
def test_engine_source_library_and_order_change_nothing(data, options):
    tree = ft.fit_tree(data, "y", engine="groupby", **options)
    assert len(tree) > 1 and tree["effective_n"][0] < len(data) / 2
    check_tree(tree, data)
    assert_same(ft.fit_tree(data.reverse(), "y", engine="compiled", **options), tree)
    assert_same(ft.fit_tree(data.lazy(), "y", memory_limit=20_000, **options), tree)
    assert_same(ft.fit_tree(data.to_pandas(use_pyarrow_extension_array=True), "y", **options), tree)
    assert_same(ft.refit(data.lazy(), tree)["effective_n", "n"], tree["effective_n", "n"])


def test_a_real_column_beats_one_that_only_marks_customers():
    found = 0
    for seed in range(10):
        data = panel(seed, rows=30, customers=60).with_columns(
            pl.col("y") + 0.25 * (pl.col("amount") > 0)
        )
        tree = ft.fit_tree(data, "y")
        found += tree["split_feature"][0] == ft.rank_splits(data, tree)["feature"][0] == "amount"
    assert found >= 9


def test_rows_four_times_over_are_tested_as_the_rows_once():
    rng = np.random.default_rng(0)
    x = rng.random(500) < 0.5
    once = pl.DataFrame({"x": x, "y": rng.random(500) < 0.3 + 0.2 * x, "row": range(500)})
    expected = ft.fit_tree(once, "y", features="x")["p_adjusted"][0]
    found = ft.fit_tree(pl.concat([once] * 4), "y", groups="row")["p_adjusted"][0]
    assert np.log(found) == approx(np.log(expected), rel=0.05)


def test_a_short_period_is_found_unless_time_drifts():
    rng, day = np.random.default_rng(0), np.arange(1000)
    data = pl.DataFrame({"date": pl.Series(day).cast(pl.Date), "y": rng.normal(7 * (day >= 980))})
    assert ft.fit_tree(data, "y", time="date")["n"].to_list() == [1000, 980, 20]


def test_rows_with_no_id_are_units_by_themselves(frame):
    data = panel(0).with_columns(pl.when(pl.col("customer_id") < 150).then("customer_id"))
    alone = data.with_columns(pl.col("customer_id").fill_null(-1 - pl.int_range(len(data))))
    sizes = [
        ft.fit_tree(frame(d), "y", groups="customer_id")["effective_n"][0] for d in (data, alone)
    ]
    assert sizes[0] == approx(sizes[1])


def test_long_identifiers_stay_apart():
    data = panel(0)
    sizes = [
        ft.fit_tree(data.with_columns(pl.col("customer_id") + at), "y", groups="customer_id")[
            "effective_n"
        ][0]
        for at in (0, 2**62)
    ]
    assert sizes[0] == approx(sizes[1])


def test_intervals_after_refit_cover_the_truth():
    tree = ft.regrow(
        panel(0, 1), ft.fit_tree(panel(0, 1), "y"), feature="income", at=1, max_depth=1
    )
    found = pl.concat(ft.rules(ft.refit(panel(seed, 1), tree)) for seed in range(1, 61))
    truth = pl.col("node") - 1
    assert 0.9 <= found.select(truth.is_between("ci_low", "ci_high").mean()).item() < 1
    with pytest.warns(ft.DataWarning, match="lacks 'customer_id', which named the tree's units"):
        assert "effective_n" not in ft.refit(panel(1).drop("customer_id"), tree).columns


@pytest.mark.parametrize("make", [panel, duplicated, drifting])
def test_folds_keep_units_whole(frame, make):
    data, grown = frame(make(0)), {"max_p": None, "min_leaf": 1, "max_depth": 9}
    assert ft.cross_validate(data, "y", **grown)["test_r2"].mean() < 0
    assert ft.cross_validate(data, "y", groups=None, **grown)["test_r2"].mean() > 0.05
    assert polars(ft.pruning_path(data, "y", folds=5, **grown)).filter("one_se")["leaves"][0] < 4


def test_stability_resamples_units():
    data = panel(3, 0.8)
    tree = ft.fit_tree(data, "y", max_depth=1)
    by_unit, by_row = (ft.stability(data, tree, resamples=30, **o) for o in ({}, {"groups": None}))
    assert by_unit["same_split"][0] < by_row["same_split"][0] - 0.2


def test_bad_units_are_explained(frame):
    data = frame(panel(0))
    with pytest.raises(ft.DataError, match="`groups` column 'customer' .* 'customer_id'"):
        ft.fit_tree(data, "y", groups="customer")
    with pytest.raises(ft.DataError, match="'region' has no order"):
        ft.fit_tree(data, "y", time="region")


@pytest.mark.parametrize("dtype", [pl.Int16, pl.Float64, pl.Decimal(9, 2)])
def test_a_unit_is_the_same_in_every_shard_and_type(dtype):
    """Short ranges of whole numbers are hashed by table, and a shard's range is its own."""
    data = panel(1, 1.5, customers=900).with_columns(pl.col("customer_id") - 400)
    tree = ft.fit_tree(data, "y", groups="customer_id")
    blank = pl.when(pl.int_range(pl.len()) < len(data)).then("customer_id")
    retyped = pl.concat([data, data[:1].with_columns(y=None)]).with_columns(blank.cast(dtype))
    with pytest.warns(ft.DataWarning, match="Left out 1 row"):
        found = ft.fit_tree(retyped.lazy(), "y", groups="customer_id", memory_limit=150_000)
    assert_same(found, tree)


def test_tests_beneath_a_pair_count_the_units_of_its_own_branches():
    data = panel(2, customers=600)
    is_odd = (pl.col("income") > 1) ^ (pl.col("age") > 44)
    data = data.with_columns(pl.col("y") + 2 * is_odd)
    tree = ft.fit_tree(data, "y", groups="customer_id")
    assert tree["interaction"][0] is not None
    assert_same(ft.refit(data, tree)["effective_n", "p_value"], tree["effective_n", "p_value"])


def test_a_function_of_the_target_is_not_taken_for_the_units(frame):
    rng = np.random.default_rng(0)
    day = rng.integers(0, 120, 6000)
    error = (rng.normal(size=120)[day] + rng.normal(size=6000)).round(3) + 0.0004
    columns = {"x": rng.normal(size=6000), "miss": np.abs(error), "day_id": day, "error": error}
    tree = ft.fit_tree(frame(columns), "error", features=["x"])
    assert json.loads(tree["model"][0])["options"]["groups"] == ["day_id"]
