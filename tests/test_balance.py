"""Effects compare like rows with like, against strata that are weighed by hand."""

import json

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from scipy import special
from sources import assert_same_tree

import frametree as ft
from frametree.testing import check_tree

MAILED = {"treatment": "mailed"}
BUYS = {"basic": 0.1, "silver": 0.25, "gold": 0.4}


def campaign(n=4000, seed=0, chances=(0.2, 0.5, 0.8), lift=0.0):
    """Better tiers buy more, and are mailed more. Mail adds `lift` among the young."""
    rng = np.random.default_rng(seed)
    tier, age = rng.integers(3, size=n), rng.integers(18, 80, n)
    mailed = rng.random(n) < np.array(chances)[tier]
    chance = np.array([*BUYS.values()])[tier] + lift * mailed * (age < 45)
    columns = {
        "tier": np.array([*BUYS])[tier],
        "age": age,
        "w": rng.uniform(0.5, 2, n),
        "mailed": mailed,
        "bought": rng.random(n) < chance,
    }
    return pl.DataFrame(columns)


def with_overlap(data, strata=("tier",), weight=None):
    """Each row weighted by the other arm's share of its stratum."""
    weight = pl.lit(1.0) if weight is None else pl.col(weight)
    data = data.with_columns(given=weight)
    share = ((pl.col("given") * pl.col("mailed")).sum() / pl.col("given").sum()).over(strata)
    return data.with_columns(overlap=pl.col("given") * (pl.col("mailed") - share).abs())


def difference(weighted, within=1e-6):
    control, treated = (weighted.filter(mailed=arm) for arm in (False, True))
    means = [np.average(arm["bought"], weights=arm["overlap"]) for arm in (control, treated)]
    return pytest.approx(means[1] - means[0], abs=within)


def covers_zero(tree):
    overall = ft.rules(ft.prune(tree, max_depth=0))
    return overall["ci_low"][0] <= 0 <= overall["ci_high"][0]


def balanced_on(tree):
    return json.loads(tree["model"][0])["balance"]["columns"]


def test_mail_that_does_nothing_has_no_effect(frame):
    data = campaign()
    tree = ft.fit_tree(frame(data), "bought", **MAILED)
    assert len(tree) == 1 and covers_zero(tree)
    assert tree["prediction"][0] == difference(with_overlap(data))
    assert tree["n"][0] == len(data)
    assert tree["treated_share"][0] == pytest.approx(data["mailed"].mean())
    assert "The arms are balanced on tier" in ft.to_text(tree)
    check_tree(tree, frame(data))


def test_an_even_experiment_is_left_as_it_is(frame):
    data = frame(campaign(chances=(0.3, 0.3, 0.3), lift=0.2))
    tree, plain = (ft.fit_tree(data, "bought", **MAILED, balance=way) for way in ("auto", None))
    assert ft.to_text(tree) == ft.to_text(plain) and len(tree) == 3
    assert list(tree.columns) == list(plain.columns)


def test_the_arms_can_be_compared_as_they_are():
    data = campaign()
    plain = difference(data.with_columns(overlap=1))
    tree = ft.fit_tree(data, "bought", **MAILED, balance=None)
    assert tree["prediction"][0] == plain and ft.evaluate(data, tree)["effect"][0] == plain
    assert ft.fit_cart(data, "bought", **MAILED, max_depth=0)["prediction"][0] == plain


def test_named_strata_are_balanced_however_little_they_differ():
    data = campaign(chances=(0.5, 0.5, 0.5)).select("age", "mailed", "tier", "bought")
    tree = ft.fit_tree(data, "bought", **MAILED, features=["age"], balance="tier")
    assert tree["prediction"][0] == difference(with_overlap(data))


def test_intervals_cover_zero_across_many_strata():
    covered = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        chances, shop = rng.uniform(0.15, 0.85, 12), rng.integers(12, size=1500)
        data = {
            "shop": np.char.add("s", shop.astype(str)),
            "mailed": rng.random(1500) < chances[shop],
            "spend": 4 * chances[shop] + rng.normal(size=1500),
        }
        covered += covers_zero(ft.fit_tree(pl.DataFrame(data), "spend", **MAILED))
    assert covered >= 27


def test_an_arm_that_follows_numbers_smoothly(frame):
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 10_000))
    mailed = rng.random(10_000) < special.expit((a + b + c) / 2)
    spend = a + b + c + rng.normal(size=10_000)
    data = {"a": a, "b": np.exp(b), "c": c, "mailed": mailed, "spend": spend}
    tree = ft.fit_tree(frame(data), "spend", **MAILED)
    assert len(tree) == 1 and covers_zero(tree)
    assert sorted(balanced_on(tree)) == ["a", "b", "c"]


def test_a_period_that_is_likelier_among_the_young_is_one_leaf(reference, frame):
    adult = pl.read_parquet(reference / "real" / "adult.parquet")
    chance = np.where(adult["age"] < 30, 0.7, 0.3)
    data = adult.with_columns(after=np.random.default_rng(0).random(len(adult)) < chance)
    tree = ft.fit_tree(frame(data), "income", treatment="after")
    assert len(tree) == 1 and covers_zero(tree)


def test_a_rollout_by_date_and_missing_values_are_strata():
    rng = np.random.default_rng(0)
    day, is_blank = rng.integers(0, 200, 6000), rng.random(6000) < 0.2
    data = pl.DataFrame(
        {
            "day": pl.Series(day + 19_000, dtype=pl.Int32).cast(pl.Date).cast(pl.String),
            "score": pl.Series(np.where(is_blank, np.nan, rng.random(6000)), nan_to_null=True),
            "mailed": rng.random(6000) < 0.1 + 0.4 * (day > 120) + 0.3 * is_blank,
            "spend": (day > 120) + is_blank + rng.normal(size=6000),
        }
    )
    with pytest.warns(ft.DataWarning, match="Read as dates"):
        tree = ft.fit_tree(data, "spend", **MAILED)
    assert covers_zero(tree) and balanced_on(tree)[:2] == ["day", "score"]


@pytest.mark.filterwarnings("ignore:.*Read as")
@pytest.mark.parametrize("written", [float, "${:.2f}".format])
def test_a_number_in_a_column_of_python_objects_is_balanced_on(written):
    data = campaign().to_pandas()
    data["price"] = data.pop("tier").map(BUYS) * 100 + data["w"]
    as_objects = data.assign(price=data["price"].round(2).map(written).astype(object))
    as_floats = data.assign(price=data["price"].round(2))
    tree = ft.fit_tree(as_objects, "bought", **MAILED)
    assert balanced_on(tree) == ["price"] and covers_zero(tree)
    assert tree["prediction"][0] == ft.fit_tree(as_floats, "bought", **MAILED)["prediction"][0]


def test_a_stratum_with_one_arm_is_left_out_and_counted(frame):
    data = campaign(chances=(0, 0.5, 1))
    silver = data.filter(tier="silver")
    tree = ft.fit_tree(frame(data), "bought", **MAILED)
    assert tree["n"][0] == len(silver)
    assert tree["prediction"][0] == difference(with_overlap(silver))
    left_out = f"Left out {len(data) - len(silver):,} rows"
    assert left_out in ft.to_text(tree) and left_out in ft.report(frame(data), tree)
    for function in (ft.evaluate, ft.gains, ft.compare):
        with pytest.warns(ft.DataWarning, match=left_out):
            function(frame(data), tree)


def test_a_column_that_restates_the_arm_is_named_and_set_aside():
    data = campaign().with_columns(wave=pl.when("mailed").then(pl.lit("b")).otherwise(pl.lit("a")))
    tree = ft.fit_tree(data, "bought", **MAILED)
    assert tree["prediction"][0] == difference(with_overlap(data))
    assert "The arms do not overlap in wave" in ft.to_text(tree)


def test_two_periods_are_balanced_on_their_mix_and_not_on_the_calendar():
    data = campaign().sort("mailed").with_columns(day=(pl.int_range(4000) // 20).cast(pl.Date))
    data = data.with_columns(month=pl.col("day").dt.month())
    tree = ft.fit_tree(data, "bought", **MAILED)
    assert tree["prediction"][0] == difference(with_overlap(data))
    assert "do not overlap in day and month" in ft.to_text(tree)


def test_a_stratum_that_features_omits_is_balanced_on(frame):
    data = campaign()
    tree = ft.fit_tree(frame(data), "bought", **MAILED, features=["age"])
    assert tree["prediction"][0] == difference(with_overlap(data))
    new = campaign(seed=1)
    assert ft.refit(frame(new), tree)["prediction"][0] == difference(with_overlap(new))
    with pytest.warns(ft.DataWarning, match="lacks 'tier'"):
        ft.evaluate(frame(new.drop("tier")), tree)


def test_another_outcome_is_not_balanced_on():
    rng = np.random.default_rng(0)
    mailed = rng.random(4000) < 0.5
    visited = rng.random(4000) < 0.2 + 0.4 * mailed
    bought = visited & (rng.random(4000) < 0.5)
    data = pl.DataFrame({"x": rng.random(4000), "mailed": mailed})
    data = data.with_columns(visited=visited, bought=bought)
    plain = difference(data.with_columns(overlap=1))
    omitted = ft.fit_tree(data, "bought", **MAILED, features=["x"])
    assert omitted["prediction"][0] == plain
    assert "not balanced on 'visited'" in ft.to_text(omitted)
    excluded = ft.fit_tree(data.select(data.columns[::-1]), "bought", **MAILED, exclude="visited")
    assert excluded["prediction"][0] == plain and "visited" not in ft.to_text(excluded)
    assert ft.refit(data, excluded)["prediction"][0] == plain
    assert "takes 'visited' to be known before" in ft.to_text(ft.fit_tree(data, "bought", **MAILED))


def test_weights_and_counts(frame):
    data = campaign()
    tree = ft.fit_tree(frame(data), "bought", **MAILED, weights="w")
    assert tree["prediction"][0] == difference(with_overlap(data, weight="w"))
    totals = data.group_by("tier", "mailed", "bought").len("rows")
    tree = ft.fit_tree(frame(totals), "bought", **MAILED, counts="rows")
    assert tree["prediction"][0] == difference(with_overlap(data))


def test_rows_with_no_target_do_not_count_towards_the_balance():
    data = campaign()
    is_lost = pl.col("mailed") & (pl.col("tier") == "gold") & (pl.int_range(len(data)) % 2 == 0)
    data = data.with_columns(bought=pl.when(~is_lost).then("bought"))
    with pytest.warns(ft.DataWarning, match="Left out"):
        tree = ft.fit_tree(data, "bought", **MAILED)
    assert tree["prediction"][0] == difference(with_overlap(data.drop_nulls()))


@pytest.mark.parametrize("groups", ["auto", "customer"])
def test_customers_who_were_mailed_whole_count_once(groups):
    def visits(**more):
        customers = campaign(600, **more).with_row_index("customer")
        rows = customers.join(pl.DataFrame({"visit": range(8)}), how="cross")
        noise = np.random.default_rng(0).normal(size=len(rows))
        return rows.with_columns(spend=pl.col("bought") + noise / 4).drop("bought")

    even = ft.fit_tree(visits(chances=(0.5, 0.5, 0.5)), "spend", **MAILED, groups=groups)
    uneven = ft.fit_tree(visits(), "spend", **MAILED, groups=groups)
    assert balanced_on(even) == [] and balanced_on(uneven)[0] == "tier"
    assert covers_zero(uneven) and uneven["effective_n"][0] < 1000


@pytest.mark.parametrize("balance", ["auto", "shop_id"])
def test_the_name_of_a_unit_that_was_mailed_whole_is_no_stratum(balance):
    shop = pl.int_range(2000) // 50
    data = campaign(2000).select("age", "bought", mailed=shop % 2 == 0, shop_id=shop)
    tree = ft.fit_tree(data, "bought", **MAILED, groups="shop_id", balance=balance)
    assert tree["prediction"][0] == difference(data.with_columns(overlap=1))
    assert "balanced" not in ft.to_text(tree)


def test_a_few_stray_rows_are_no_overlap():
    data = campaign(20_000).with_columns(sent=pl.col("mailed") ^ (pl.int_range(20_000) < 8))
    tree = ft.fit_tree(data, "bought", **MAILED, features=["tier", "sent"])
    assert tree["n"][0] == len(data) and "do not overlap in sent" in ft.to_text(tree)


def test_units_that_hold_both_arms_are_strata():
    rng = np.random.default_rng(0)
    chances, shop = rng.uniform(0.1, 0.9, 30), rng.integers(30, size=4000)
    mailed = rng.random(4000) < chances[shop]
    data = pl.DataFrame({"x": rng.random(4000), "mailed": mailed, "shop": shop})
    data = data.with_columns(bought=rng.random(4000) < chances[shop])
    tree = ft.fit_tree(data, "bought", **MAILED, groups="shop")
    assert tree["prediction"][0] == difference(with_overlap(data, ["shop"]), within=1e-3)


@pytest.fixture(scope="module")
def fitted():
    data = campaign(lift=0.25).drop("w")
    tree = ft.fit_tree(data, "bought", **MAILED)
    assert tree["split_feature"].to_list() == ["age", None, None]
    return data, tree


def test_lazy_sources_give_the_same_tree(fitted):
    data, tree = fitted
    arrow = data.to_arrow()

    def stream():
        return pa.RecordBatchReader.from_batches(arrow.schema, arrow.to_batches(500))

    for source in (data.lazy(), duckdb.from_arrow(arrow), stream()):
        assert_same_tree(ft.fit_tree(source, "bought", **MAILED, memory_limit=20_000), tree)
    assert ft.evaluate(stream(), tree)["effect"][0] == difference(with_overlap(data))


def test_spark_gives_the_same_tree(fitted, spark):
    data, tree = fitted
    rows = spark.createDataFrame(data.to_arrow()).repartition(2)
    assert_same_tree(ft.fit_tree(rows, "bought", **MAILED), tree)
    assert ft.evaluate(rows, tree)["effect"][0] == difference(with_overlap(data))


def test_the_same_rows_give_a_reloaded_tree_its_own_figures(fitted, tmp_path):
    data, tree = fitted
    tree.write_csv(tmp_path / "tree.csv")
    reloaded = pl.read_csv(tmp_path / "tree.csv")
    assert ft.to_text(reloaded) == ft.to_text(tree) and "balanced on tier" in ft.to_text(tree)
    assert_same_tree(ft.refit(data, reloaded), tree)
    assert_same_tree(ft.regrow(data, reloaded), tree)
    chosen = ft.rank_splits(data, reloaded).filter("chosen")
    assert chosen["gain"][0] == pytest.approx(tree["gain"][0])
    assert ft.stability(data, reloaded, resamples=5)["frequency"][0] == 1


@pytest.mark.parametrize("chances", [(0.2, 0.5, 0.8), (0.7, 0.4, 0.2), (0.5, 0.5, 0.5)])
def test_new_rows_are_balanced_by_their_own_rates(fitted, frame, chances):
    _, tree = fitted
    new = campaign(seed=1, chances=chances, lift=0.25)
    leaves = ft.augment(with_overlap(new), tree).partition_by("node", as_dict=True)
    expected = [difference(rows) for _, rows in sorted(leaves.items())]
    shares = [len(rows) / len(new) for _, rows in sorted(leaves.items())]
    refitted = ft.rules(ft.refit(frame(new), tree))
    compared = ft.compare(frame(new), tree)
    by_node = ft.evaluate(frame(new), tree, by_node=True)
    for effects in (refitted["effect"], compared["value_after"], by_node["observed"]):
        assert list(effects) == expected
    for sizes in (refitted["share"], compared["share_after"], by_node["share"]):
        assert list(sizes) == pytest.approx(shares)
    assert list(ft.gains(frame(new), tree)["rate"]) == expected
    assert ft.evaluate(frame(new), tree)["effect"][0] == difference(with_overlap(new))


def test_a_tree_of_an_even_experiment_balances_uneven_new_rows():
    tree = ft.fit_tree(campaign(chances=(0.5, 0.5, 0.5)), "bought", **MAILED)
    new = campaign(seed=1)
    assert ft.refit(new, tree)["prediction"][0] == difference(with_overlap(new))


def test_each_period_is_balanced_by_itself(fitted):
    _, tree = fitted
    months = [campaign(seed=1), campaign(seed=2, chances=(0.8, 0.5, 0.2))]
    both = pl.concat(rows.with_columns(month=k) for k, rows in enumerate(months))
    found = ft.compare(both, ft.prune(tree, max_depth=0), by="month")
    for side, rows in zip(("value_before", "value_after"), months, strict=True):
        assert found[side][0] == difference(with_overlap(rows), within=0.003)


def test_folds_bins_and_the_report_find_no_effect_either(frame):
    data = campaign().drop("w")
    folds = ft.cross_validate(frame(data), "bought", **MAILED, folds=3)
    assert folds["test_effect"].mean() == difference(with_overlap(data), within=0.005)
    bins = ft.bins(frame(data), "bought", **MAILED)
    assert list(bins["value"]) == [difference(with_overlap(data))] * 2
    page = ft.report(frame(data), "bought", **MAILED, labels={"tier": "Loyalty tier"}, holdout=None)
    assert "balanced on Loyalty tier" in page and covers_zero(page.tree)


def test_an_older_effect_tree_is_balanced_when_it_is_refitted():
    data = campaign()
    tree = ft.fit_tree(data, "bought", **MAILED, balance=None)
    model = json.loads(tree["model"][0])
    del model["balance"]
    older = tree.with_columns(model=pl.lit(json.dumps(model)))
    assert "balanced" not in ft.to_text(older)
    assert ft.refit(data, older)["prediction"][0] == difference(with_overlap(data))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"balance": ["tier"]}, "Name that column too"),
        ({**MAILED, "balance": ["tear"]}, "Did you mean 'tier'"),
        ({**MAILED, "balance": ["bought"]}, "another role"),
        ({**MAILED, "balance": False}, 'Give "auto", None'),
    ],
)
def test_a_wrong_balance_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ft.fit_tree(campaign(100), "bought", **options)
