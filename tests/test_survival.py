"""Survival trees against scipy's curves and log-rank test, and against counts of pairs."""

import datetime as dt
import json
import os
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sources import assert_same_tree

import frametree as ft
from frametree.targets.survival import lifetimes, log_rank
from frametree.testing import check_tree

pytestmark = pytest.mark.filterwarnings("ignore:The confidence interval is undefined")


def customers(n=1500, seed=0, ratio=3.0, shape=1.5, whole_months=True):
    """They join over three years, so `joined` sets the follow-up. Only plan and calls matter."""
    rng = np.random.default_rng(seed)
    plan = rng.choice(["monthly", "yearly"], n)
    calls = rng.poisson(1.5, n)
    hazard = np.where(plan == "yearly", 1, np.where(calls > 2, ratio**2, ratio))
    stay = 30 * (rng.exponential(size=n) / hazard) ** (1 / shape)
    watched = rng.uniform(0, 36, n)
    months = np.minimum(stay, watched)
    columns = {
        "plan": plan,
        "calls": calls,
        "joined": np.datetime64("2025-01-01") - (watched * 30).astype(int),
        "months": months.round() if whole_months else months,
        "left": stay < watched,
    }
    return pl.DataFrame(columns)


def fit(data, **options):
    return ft.fit_tree(data, "left", **{"duration": "months", "horizon": 12} | options)


def model_of(tree):
    return json.loads(tree["model"][0])


def censored(rows):
    return stats.CensoredData.right_censored(rows["months"], ~rows["left"].to_numpy())


def curve(rows):
    return stats.ecdf(censored(rows)).sf


def rows_by_node(data, tree):
    ends = ft.augment(data, tree).partition_by("node", as_dict=True)
    rows = {node: part for (node,), part in ends.items()}
    for node, parent in tree.select("node", "parent").reverse().head(-1).rows():
        rows[parent] = pl.concat([rows[parent], rows[node]]) if parent in rows else rows[node]
    return rows


def nelson_aalen(data):
    """Each row's cumulative hazard, by its definition."""
    months = data["months"].to_numpy()
    event_times = months[data["left"].to_numpy()]
    at_risk = (months >= event_times[:, None]).sum(axis=1)
    return lambda rows: (rows["months"].to_numpy()[:, None] >= event_times) @ (1 / at_risk)


@pytest.fixture(scope="module", params=[True, False], ids=["ties", "continuous"])
def case(request):
    data = customers(whole_months=request.param)
    return data, fit(data)


def test_nodes_have_the_figures_of_their_rows(case):
    data, tree = case
    check_tree(tree, data)
    assert set(tree["split_feature"].drop_nulls()) == {"plan", "calls"}
    rows = rows_by_node(data, tree)
    hazard_of = nelson_aalen(data)
    for line in tree.iter_rows(named=True):
        part = rows[line["node"]]
        survival = curve(part)
        halved = survival.quantiles[survival.probabilities <= 0.5]
        assert line["prediction"] == pytest.approx(1 - survival.evaluate(12))
        assert line["median_duration"] == (halved[0] if len(halved) else None)
        assert line["events"] == part["left"].sum()
        assert line["hazard_ratio"] == pytest.approx(part["left"].sum() / hazard_of(part).sum())
        assert line["at_risk"] == (part["months"] >= 12).sum()
        assert line["follow_up"] == part["months"].max()
        if not line["is_leaf"]:
            branches = [censored(rows[node]) for node in tree.filter(parent=line["node"])["node"]]
            assert line["p_value"] == pytest.approx(
                stats.logrank(*branches).pvalue, rel=1e-9, abs=0
            )
    assert fit(data.filter(pl.col("joined") > dt.date(2023, 12, 1)))["median_duration"].null_count()


@pytest.mark.parametrize("library", [pl.DataFrame, pl.DataFrame.to_pandas])
def test_curves_are_scipys(case, library):
    _, tree = case
    new = customers(600, seed=1)
    curves = pl.DataFrame(ft.survival(library(new), tree, confidence=0.9))
    rows = rows_by_node(new, tree)
    assert curves["node"].unique(maintain_order=True).equals(ft.rules(tree)["node"])
    for (node,), lines in curves.group_by("node"):
        part = rows[node]
        counts = part.filter("left").group_by("months").len().sort("months")
        assert lines.select("time", "events").rows() == counts.rows()
        assert lines["at_risk"].to_list() == [(part["months"] >= t).sum() for t in lines["time"]]
        assert np.allclose(lines["survival"], curve(part).evaluate(lines["time"]))
        inner = lines.filter(pl.col("survival") > 0)
        interval = curve(part).confidence_interval(0.9, method="log-log")
        assert np.allclose(inner["ci_low"], interval.low.evaluate(inner["time"]))
        assert np.allclose(inner["ci_high"], interval.high.evaluate(inner["time"]))


def test_rules_give_the_curves_interval_at_the_horizon_widened_for_rows_lost_since():
    data = pl.DataFrame({"x": 0, "months": [1] * 4 + [2] * 12 + [20] * 4})
    data = data.with_columns(left=pl.col("months") == 1)
    at_event, later = (ft.rules(fit(data, horizon=h)).row(0, named=True) for h in (1, 12))
    interval = curve(data).confidence_interval(method="log-log")
    assert at_event["ci_high"] == pytest.approx(1 - interval.low.evaluate(1))
    assert at_event["ci_low"] == pytest.approx(1 - interval.high.evaluate(1))
    # A quarter of the 16 survivors are left, so the 20 rows are worth 5.
    error = np.sqrt(0.2 / 0.8 / 5) / -np.log(0.8)
    assert later["risk"] == pytest.approx(0.2)
    assert later["ci_high"] == pytest.approx(1 - 0.8 ** np.exp(stats.norm.ppf(0.975) * error))
    assert fit(data)["sd"][0] == pytest.approx(np.sqrt(0.2 * 0.8 * 4))


@pytest.mark.parametrize("left", [False, True])
def test_a_risk_of_none_or_all_has_an_exact_interval(left):
    months = [*range(1, 11), *[12] * 20]
    line = ft.rules(fit(pl.DataFrame({"x": 0, "months": months, "left": left})))
    exact = stats.binomtest(30, 30) if left else stats.binomtest(0, 20)
    assert line.select("ci_low", "ci_high").row(0) == pytest.approx(exact.proportion_ci())


def test_a_curve_that_falls_to_zero_on_its_last_row_is_not_sure_of_it():
    data = pl.DataFrame({"x": 0, "months": [1, 1, *[2] * 7, 12], "left": [1, 1, *[0] * 7, 1]})
    assert ft.rules(fit(data))["ci_low"][0] == pytest.approx(0.025**0.8)


def test_a_split_of_many_branches_has_the_log_rank_test_of_them_all(monkeypatch):
    from statsmodels.duration.survfunc import survdiff

    data = customers(400, ratio=1.3).with_columns(pl.col("calls").clip(0, 3))
    options = {"first": "calls", "nominal": "calls", "categorical": "multiway", "max_depth": 1}
    tree = fit(data, **options)
    _, p_value = survdiff(*(data[name].to_numpy() for name in ("months", "left", "calls")))
    assert len(tree) == 5 and tree["p_value"][0] == pytest.approx(p_value)
    monkeypatch.setattr(log_rank, "_MOST_GROUPS", 3)
    cautious = stats.chisquare(tree["events"][1:], tree["expected"][1:]).pvalue
    assert fit(data, **options)["p_value"][0] == pytest.approx(cautious)


def test_the_cut_is_the_best_by_the_weighted_log_rank_scores_of_its_node():
    data = customers(300, whole_months=False).with_columns(x=np.random.default_rng(1).random(300))
    tree = ft.fit_cart(
        data, "left", duration="months", features=["plan", "x"], first="plan", max_depth=2
    )
    for node, plan in ((1, "monthly"), (4, "yearly")):
        part = data.filter(plan=plan).sort("months")
        left = part["left"].to_numpy()
        weight = np.sqrt(np.append(1, curve(part).probabilities[:-1]))
        scores = weight * left - (weight * left / np.arange(len(part), 0, -1)).cumsum()
        sums = scores[part["x"].arg_sort()].cumsum()[:-1]
        sizes = np.arange(1, len(part))
        gains = sums**2 / (sizes * (len(part) - sizes))
        assert tree["threshold"][node + 1] == part["x"].sort()[int(gains.argmax())]


@pytest.mark.parametrize("shape", [0.5, 3])
def test_the_date_of_joining_is_no_effect_even_beside_a_strong_one(shape):
    tree = fit(customers(20_000, ratio=3, shape=shape, whole_months=False))
    assert tree["split_feature"].drop_nulls().to_list() == ["plan", "calls"]
    assert model_of(tree)["options"]["time"] is None


@pytest.mark.parametrize("groups", ["auto", None])
def test_a_total_that_grows_with_the_duration_is_left_out_but_a_strong_cause_is_not(groups):
    rng = np.random.default_rng(0)
    strength = rng.uniform(1, 30, 600)
    life, watched = strength * rng.lognormal(0, 0.1, 600), rng.uniform(0, 36, 600)
    months = np.minimum(life, watched)
    data = pl.DataFrame({"strength": strength, "watched": watched, "months": months})
    data = data.with_columns(left=life < watched, billed=months * rng.uniform(40, 90, 600))
    with pytest.warns(ft.DataWarning, match=r"Left out 'billed' \(grows with 'months'"):
        tree = fit(data, groups=groups, max_depth=1)
    assert [feature["name"] for feature in model_of(tree)["features"]] == ["strength", "watched"]
    assert fit(data, features=["billed"], max_depth=1)["split_feature"][0] == "billed"


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        ((pl.col("calls") + 1) * pl.col("months"), "grows with 'months'"),
        (pl.col("left") + 1, "gives 'left' away"),
        (pl.when("left").then("plan").otherwise(pl.lit("n")), "gives 'left' away"),
        (pl.col("left") * pl.int_range(1, 1501).sqrt(), "gives 'left' away"),
        (pl.when(~pl.col("left")).then("calls"), "is filled in or not according to 'left'"),
        (pl.when(pl.col("left") == 1).then("joined"), "is filled in or not according to 'left'"),
        (pl.when(pl.col("left") == 1, pl.col("calls") > 0).then("plan"), "is filled in or not"),
    ],
)
def test_what_was_recorded_on_leaving_changes_nothing(column, reason):
    data = customers(1500)
    with pytest.warns(ft.DataWarning, match=rf"Left out 'end' \({reason}[^;]*\)\."):
        tree = fit(data.with_columns(end=column), groups="auto")
    assert_frame_equal(tree.drop("model"), fit(data, groups="auto").drop("model"))


def features_kept(life, watched, **columns):
    data = pl.DataFrame({**columns, "months": np.minimum(life, watched), "left": life <= watched})
    tree = fit(data, horizon=None, max_depth=0, groups=None)
    return [feature["name"] for feature in model_of(tree)["features"]]


@pytest.mark.filterwarnings("ignore::frametree.DataWarning")
def test_of_two_columns_that_differ_by_the_duration_the_one_that_ends_the_watch_is_left_out():
    rng = np.random.default_rng(0)
    life = rng.exponential(8, 500).round()
    ago = rng.integers(1, 12, 500) - 0.0
    months = np.minimum(life, ago)
    assert features_kept(life, ago, seen_ago=ago - months, joined_ago=ago) == ["joined_ago"]
    age = rng.uniform(20, 30, 500)
    age[::4] = np.nan
    at_exit = np.where(months > 1, age + months / 12, np.nan)
    assert features_kept(life, ago, age_at_exit=at_exit, age=age) == ["age"]
    roughly = at_exit + rng.normal(0, 0.05, 500)  # a correlation near 0.97
    assert features_kept(life, ago, roughly=roughly, age=age) == ["roughly", "age"]


def test_no_cause_or_date_of_joining_is_left_out_however_well_it_parts_the_outcomes():
    rng = np.random.default_rng(0)
    watched = rng.uniform(0, 36, 600)
    is_weak = rng.random(600) < 0.5
    life = rng.exponential(size=600)
    cases = {
        "weak": (np.where(is_weak, life / 2, 99), is_weak),
        "safe": (np.where(is_weak, 10 * life, 99), np.where(is_weak, np.nan, 1)),
        "joined_ago": (18 + life / 10, watched),
        "version": (life * np.where(watched > 18, 200, 5), watched // 18),
    }
    for name, (lives, values) in cases.items():
        assert features_kept(lives, watched, **{name: values}) == [name]
    copied = (np.tile(each, 3) for each in (20 * life, watched, rng.random(600)))
    assert features_kept(next(copied), next(copied), noise=next(copied)) == ["noise"]


@pytest.mark.filterwarnings("ignore::frametree.DataWarning")
def test_with_no_censoring_only_a_copy_of_the_duration_is_left_out():
    rng = np.random.default_rng(0)
    life = rng.exponential(20, 300)
    strength = life * rng.lognormal(0, 0.1, 300)
    assert features_kept(life, np.inf, log_days=np.log(30 * life), x=strength) == ["x"]


def test_a_horizon_that_one_row_reaches_serves_every_part_of_the_table(frame):
    data = customers(400).with_columns(first_is(60))
    data[0, "plan"] = None
    options = {"duration": "months", "horizon": 50, "max_depth": 1}
    folds = ft.cross_validate(frame(data), "left", folds=2, **options)
    assert min(folds["test_concordance"]) > 0.55
    assert len(ft.pruning_path(frame(data), "left", folds=2, **options)) == 2
    assert "ross-validat" in ft.report(frame(data), "left", resamples=0, **options)
    assert len(pl.DataFrame(ft.bins(frame(data), "left", **options)).filter(feature="plan")) == 3
    assert len(ft.regrow(frame(data[1:]), fit(data, **options))) == 3
    for refusing in (ft.cross_validate, ft.report, ft.bins):
        with pytest.raises(ft.DataError, match="^horizon=50 is past the longest"):
            refusing(frame(data[1:]), "left", **options)


def test_a_duration_in_another_unit_is_not_read_as_missing():
    data = customers(300)
    texts = ["3 years", *map("{} months".format, data["months"][1:])]
    with pytest.raises(ft.DataError, match="'months' holds '3 years'"):
        fit(data.with_columns(months=pl.Series(texts)))


def test_a_projected_risk_is_not_put_down_to_chance():
    page = ft.report(
        customers(2000), "left", duration="months", horizon=24, time="joined", resamples=0
    )
    assert "risk is projected" in page
    assert "chance could explain" not in page


def test_concordance_counts_the_pairs(case):
    _, tree = case
    new = customers(500, seed=2).with_columns(w=np.random.default_rng(0).uniform(0.5, 2, 500))
    months, left, w = (new[name].to_numpy() for name in ("months", "left", "w"))
    risk = ft.predict(new, tree).to_numpy()
    is_first = (months[:, None] < months) | ((months[:, None] == months) & ~left)
    is_pair = left[:, None] & is_first
    credit = (np.sign(risk[:, None] - risk) + 1) / 2
    for weights, pairs in ((None, is_pair), ("w", is_pair * np.outer(w, w))):
        measured = ft.evaluate(new.to_pandas(), tree, weights=weights)["concordance"][0]
        assert measured == pytest.approx(np.average(credit, weights=pairs))
    folds = ft.cross_validate(new, "left", duration="months", folds=2)
    assert folds["test_concordance"].min() > 0.6


def test_deviance_is_poissons_about_the_expected_events():
    data = customers().filter(pl.col("months").is_between(1, 20))  # every time is in the baseline
    tree = fit(data)
    ratio = tree["hazard_ratio"].to_numpy()[ft.augment(data, tree)["node"]]
    expected = nelson_aalen(data)(data) * ratio
    left = data["left"].to_numpy()
    deviance = 2 * (stats.poisson.logpmf(left, left) - stats.poisson.logpmf(left, expected))
    measures = ft.evaluate(data, tree)
    assert measures["deviance"][0] == pytest.approx(deviance.mean(), rel=1e-5)
    assert measures["expected"][0] == pytest.approx(left.sum(), rel=1e-5)
    unsplit = ft.evaluate(data, fit(data, max_depth=0))["deviance"][0]
    assert measures["relative_deviance"][0] == pytest.approx(deviance.mean() / unsplit, rel=1e-5)


def test_a_leaf_that_saw_no_event_is_judged_as_if_it_had_seen_half_of_one():
    data = pl.DataFrame({"x": [0] * 20 + [1] * 20, "months": 12})
    tree = fit(data.with_columns(left=pl.col("x") == 1), groups=None)
    unexpected = data.head(20).with_columns(left=True)
    assert ft.evaluate(unexpected, tree)["expected"][0] == pytest.approx(0.5)


def test_weights_count_in_curves_and_their_scale_does_not():
    data = customers(600).with_columns(k=np.random.default_rng(0).integers(1, 4, 600))
    tree = fit(data, weights="k", max_depth=1)
    repeated = data[np.arange(600).repeat(data["k"])]
    counted = ft.refit(data, tree, weights=None, counts="k")
    assert tree["prediction"][0] == pytest.approx(1 - curve(repeated).evaluate(12))
    assert tree["events"][0] == pytest.approx(repeated["left"].sum())
    scaled = fit(data.with_columns(pl.col("k") * 1e200), weights="k", max_depth=1)
    assert scaled["p_value"][0] == pytest.approx(tree["p_value"][0], rel=1e-9, abs=0)
    kish_share = data["k"].sum() / (data["k"] ** 2).sum()
    chi_squares = stats.chi2.isf([tree["p_value"][0], counted["p_value"][0]], 1)
    assert chi_squares[0] == pytest.approx(chi_squares[1] * kish_share, rel=0.01)


def test_units_widen_the_intervals_and_weaken_the_test():
    once = customers(400).with_row_index("id")
    thrice = pl.concat([once] * 3)
    tree = fit(thrice, groups="id", max_depth=1)
    by_rows = fit(once.drop("id"), max_depth=1)
    curves = [ft.survival(rows, fitted) for rows, fitted in ((thrice, tree), (once, by_rows))]
    assert np.allclose(curves[0]["ci_low"], curves[1]["ci_low"], atol=0.01)
    assert np.log(tree["p_value"][0]) == pytest.approx(np.log(by_rows["p_value"][0]), rel=0.3)


def test_a_leaf_that_was_not_watched_until_the_horizon_says_so():
    data = customers()
    tree = ft.regrow(data, fit(data), feature="joined", at=dt.date(2024, 10, 1), max_depth=1)
    assert tree["p_adjusted"][0] == pytest.approx(tree["p_value"][0])
    recent = tree.row(2, named=True)
    assert (recent["follow_up"], recent["at_risk"], recent["information"]) == (3, 0, 0)
    hazard_to_come = np.diff(nelson_aalen(data)(pl.DataFrame({"months": [3, 12]})))[0]
    ratio = (recent["events"] + 1) / (recent["expected"] + 1)
    survival = curve(rows_by_node(data, tree)[2]).evaluate(3) * np.exp(-ratio * hazard_to_come)
    assert recent["prediction"] == pytest.approx(1 - survival, rel=1e-4)
    assert ft.rules(tree).select("ci_low", "ci_high").row(1) == (0, 1)
    assert ft.evaluate(data, tree, by_node=True)["observed"].is_null().to_list() == [False, True]
    assert ft.to_text(tree).count("projected: watched only to 3 months") == 1

    one_longer = pl.concat([data, data.sort("joined").tail(1).with_columns(months=12.0)])
    assert ft.to_text(ft.refit(one_longer, tree)).count("few rows were watched so long") == 1


def test_rows_that_are_all_too_recent_can_still_be_compared(case):
    data, tree = case
    recent = data.filter(pl.col("joined") > dt.date(2024, 7, 1))
    refitted = ft.refit(recent, tree)
    check_tree(refitted, recent)
    assert refitted["prediction"][0] == pytest.approx(tree["prediction"][0], abs=0.1)
    assert ft.compare(recent, tree)["p_value"].is_null().all()
    one_plan = ft.rules(ft.refit(recent.filter(plan="yearly"), tree))
    assert one_plan["hazard_ratio"].to_list() == [None, None, pytest.approx(1)]


def test_rows_that_fit_no_branch_get_the_risk_of_their_hazard(case):
    data, tree = case
    new = data.with_columns(plan=pl.Series(["trial"] * 30 + data["plan"][30:].to_list()))
    refitted = ft.refit(new, tree)
    ratio = new["left"][:30].sum() / nelson_aalen(new)(new[:30]).sum()
    risk = 1 - (1 - refitted["prediction"][0]) ** ratio
    assert ft.rules(refitted).filter(node=0)["risk"][0] == pytest.approx(risk)
    assert re.search(rf"other.* risk about {risk:.0%}", ft.to_text(refitted))


def test_many_durations_are_rounded_alike_however_the_rows_come(monkeypatch):
    monkeypatch.setattr(lifetimes, "_MOST_EXACT", 600)
    monkeypatch.setattr(lifetimes, "_MOST_ROUNDED", 500)
    data = customers(whole_months=False)
    data = data.with_columns(pl.col("months").clip(upper_bound=12.01))  # a spike at the horizon
    data = data.with_columns(
        left=pl.col("left") | (pl.col("months") == 12.01) & (pl.col("calls") < 1)
    )
    tree = fit(data, horizon=12.01, max_depth=2)
    assert tree["prediction"][0] == pytest.approx(1 - curve(data).evaluate(12.01), abs=0.005)
    assert_same_tree(
        fit(data.reverse().lazy(), horizon=12.01, max_depth=2, memory_limit=9000), tree
    )
    curves = ft.survival(data, tree)
    assert 100 < curves["time"].n_unique() <= 500
    assert curves.equals(ft.survival(data.to_arrow().to_reader(200), tree))
    assert len(tree["model"][0]) < 3000


@pytest.mark.parametrize(
    "left",
    [
        pl.col("left").cast(pl.Int8),
        pl.col("left").cast(pl.Float32),
        pl.col("left").cast(pl.String),
        pl.col("left").replace_strict({True: "Yes", False: "no"}),
        pl.col("left").replace_strict({True: "Y", False: "N"}).cast(pl.Categorical),
    ],
)
@pytest.mark.filterwarnings("ignore::frametree.DataWarning")
def test_events_are_read_as_they_are_saved(left):
    data = customers(300)
    saved = data.with_columns(left).to_pandas()
    tree = fit(saved)
    assert tree["prediction"].tolist() == fit(data)["prediction"].to_list()
    assert ft.evaluate(saved, tree)["events"][0] == data["left"].sum()


def test_timedeltas_are_days(tmp_path):
    data = customers(300)
    timed = data.with_columns(months=pl.duration(hours=pl.col("months").cast(int) * 24))
    expected = fit(data)["prediction"].to_list()
    for horizon in (12, dt.timedelta(12), pd.Timedelta("12D"), np.timedelta64(288, "h")):
        tree = fit(timed.to_pandas(), horizon=horizon)
        assert tree["prediction"].tolist() == expected
    tree.to_csv(tmp_path / "tree.csv", index=False)
    assert "within 12 days" in ft.to_text(pd.read_csv(tmp_path / "tree.csv"))
    with pytest.raises(ft.DataError, match="holds timedeltas"):
        ft.evaluate(timed, fit(data))


@pytest.mark.parametrize(
    ("name", "longest", "first_event", "horizon"),
    [
        ("tenure_months", 22, 0, 12),
        ("daysActive", 800, 0, 365),
        ("time", 800, 0, 300),
        ("time", 0.5, 0, 0.2),
        ("time", 100, 80, 100),
        ("time", 97, 80, 84.39),
        ("time", 86, 0, 50),
        ("weeks", 56, 0, 26),
    ],
)
def test_the_default_horizon_is_round_and_near_the_median(name, longest, first_event, horizon):
    times = np.linspace(0, longest, 101)
    data = pl.DataFrame({"x": 0, name: times, "left": times >= first_event})
    tree = ft.fit_tree(data, "left", duration=name)
    assert model_of(tree)["options"]["horizon"] == pytest.approx(horizon)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("tenure_month", "within 12 months"),
        ("first_year_days", "within 12 days"),
        ("time_to_second_order", "by time_to_second_order = 12"),
        ("days_or_weeks", "by days_or_weeks = 12"),
    ],
)
def test_a_unit_is_read_only_from_a_name_that_is_clear(name, words):
    assert words in ft.to_text(fit(customers(50).rename({"months": name}), duration=name))


@pytest.mark.parametrize(("unit", "horizon"), [("hours", 8), ("minutes", 10), ("seconds", 10)])
def test_short_timedeltas_are_written_in_a_unit_that_suits_them(frame, unit, horizon):
    data = customers(300)
    expected = fit(data, horizon=horizon, max_depth=0).row(0, named=True)
    timed = data.with_columns(months=pl.duration(**{unit: pl.col("months").cast(int)}))
    tree = fit(frame(timed), horizon=None, max_depth=0)
    assert tree["prediction"][0] == pytest.approx(expected["prediction"])
    assert f"within {horizon} {unit}." in ft.to_text(tree)
    assert f"median {expected['median_duration']:g} {unit}" in ft.to_text(tree)
    one = fit(frame(timed), horizon=dt.timedelta(**{unit: 1}), max_depth=0)
    assert f"within 1 {unit[:-1]}." in ft.to_text(one)


@pytest.mark.parametrize("horizon", [7, 12])  # as float32, 0.7 is a little less and 1.2 more
def test_a_float32_duration_that_is_the_horizon_counts_as_such(frame, horizon):
    data = customers(300).with_columns(pl.col("months").clip(0, horizon))
    narrow = frame(data.with_columns((pl.col("months") / 10).cast(pl.Float32)))
    tree = fit(narrow, horizon=horizon / 10, max_depth=0)
    risk = 1 - curve(data).evaluate(horizon)
    assert tree["prediction"][0] == pytest.approx(risk)
    assert ft.evaluate(narrow, tree, by_node=True)["observed"][0] == pytest.approx(risk)


def test_a_curve_that_is_exactly_a_half_has_reached_its_median():
    for n in (2, 12, 28):
        data = pl.DataFrame({"x": 0, "months": range(1, n + 1), "left": True})
        assert fit(data, horizon=1)["median_duration"][0] == n / 2


def test_a_split_with_just_two_events_has_the_log_rank_test():
    data = pl.DataFrame({"x": [0] * 10 + [1] * 10, "months": range(1, 21)})
    data = data.with_columns(left=pl.col("months") < 3)
    expected = stats.logrank(censored(data[:10]), censored(data[10:])).pvalue
    assert fit(data, first="x", max_depth=1)["p_value"][0] == pytest.approx(expected)


def test_with_no_censoring_risks_are_compared_as_shares_are():
    before, after = (customers(200, seed).with_columns(left=True) for seed in (0, 1))
    after = after.with_columns(pl.col("months") + 2)
    by_horizon = [(rows["months"] <= 12).value_counts().sort("months") for rows in (before, after)]
    test = stats.chi2_contingency([each["count"] for each in by_horizon], correction=False)
    change = ft.compare(after, fit(before, max_depth=0, groups=None, time=None))
    assert change["p_value"][0] == pytest.approx(test.pvalue)


def test_folds_share_out_the_events():
    data = customers(400).with_columns(left=pl.int_range(400) % 20 == 0)
    folds = ft.cross_validate(data, "left", duration="months", max_depth=0, time=None)
    assert folds["test_events"].to_list() == [4] * 5


@pytest.mark.parametrize(("rows", "untimed"), [(8, 4), (20, 5)])
def test_four_rows_or_a_quarter_of_one_outcome_may_lack_a_duration(rows, untimed):
    months = [None] * untimed + [12] * (2 * rows - untimed)
    data = pl.DataFrame({"x": 0, "months": months, "left": [False] * rows + [True] * rows})
    with pytest.warns(ft.DataWarning, match=f"Left out {untimed} rows"):
        fit(data)
    with pytest.raises(ft.DataError, match=f"missing in {untimed + 1} of the {rows} rows"):
        fit(data.with_columns(pl.col("months").shift()))


def test_durations_are_exact_up_to_their_limit_and_then_few():
    months = np.random.default_rng(0).uniform(1, 30, 2**16 + 1)
    data = pl.DataFrame({"x": 0, "months": months, "left": True})
    tree = fit(data[:20], max_depth=0)
    assert 2048 < len(ft.survival(data, tree)) <= 4096
    twice = pl.concat([data[1:]] * 2)
    assert ft.survival(twice, tree)["time"].to_list() == sorted(months[1:])


def first_is(value):
    return pl.when(pl.int_range(pl.len()) == 0).then(value).otherwise("months").alias("months")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (pl.col("left") + 1, {}, "R's coding of 1 and 2, replace it with left == 2"),
        (pl.col("left") * pl.col("calls"), {}, "must say whether the event happened"),
        (pl.col("plan").alias("left"), {}, "'left'.*'monthly'"),
        (pl.col("plan").cast(pl.Categorical).alias("left"), {}, "'left'.*'monthly'"),
        (pl.when(pl.col("left") == 1).then("months"), {}, "'months' is missing in .* no event"),
        (pl.when(pl.col("left") == 0).then("months"), {}, "would understate the risk"),
        (pl.when(pl.col("left") == 1).then("left"), {}, "'left' says yes or is missing"),
        (pl.col("plan").alias("months"), {}, "'months' holds text values"),
        (first_is(-1), {}, "'months' holds -1"),
        (first_is(np.inf), {}, "'months' holds inf"),
        (pl.col("joined").alias("months"), {}, "Subtract the start from the end"),
        (pl.col("months") * 0, {"horizon": None}, "Every duration in 'months' is 0"),
        ("left", {"horizon": 40}, "past the longest of 'months', 3"),
        ("left", {"horizon": 0}, "above 0"),
        ("left", {"horizon": dt.timedelta(3)}, "holds plain numbers"),
        ("left", {"duration": None}, "Name that column too"),
        ("left", {"monotone": {"calls": 1}}, "both `duration` and `monotone`"),
        ("left", {"exposure": "calls"}, "both `exposure` and `duration`"),
        ("left", {"positive": False}, "Leave `positive` out"),
    ],
)
def test_refusals_name_the_cause(change, options, message):
    with pytest.raises(ft.FrametreeError, match=message):
        fit(customers(200).with_columns(change), **options)


@pytest.mark.parametrize("form", ["{}", "{} months"])
@pytest.mark.parametrize("library", ["pandas", "polars", "lazy"])
def test_durations_may_be_text_or_missing(form, library):
    clean = customers(300)
    texts = [None, "n/a", *map(form.format, clean["months"][2:])]
    data = clean.with_columns(months=pl.Series(texts))
    data = {"pandas": data.to_pandas(), "polars": data, "lazy": data.lazy()}[library]
    left_out = "Left out 2 rows with no 'left' or no 'months'"
    with pytest.warns(ft.DataWarning, match=left_out):
        tree = fit(data, **({"memory_limit": 3000} if library == "lazy" else {}))
    expected = fit(clean[2:])
    assert list(tree["prediction"]) == pytest.approx(list(expected["prediction"]))
    with pytest.warns(ft.DataWarning, match=left_out):
        curves = ft.survival(data, tree)
    assert list(curves["survival"]) == pytest.approx(list(ft.survival(clean[2:], tree)["survival"]))


def test_weighted_curves_can_be_read_from_a_stream():
    data = customers(300).with_columns(w=pl.col("calls") + 1.0)
    tree = fit(data, weights="w")
    streamed = ft.survival(data.to_arrow().to_reader(100), tree)
    assert list(streamed["ci_low"]) == pytest.approx(list(ft.survival(data, tree)["ci_low"]))


def test_quantiles_are_refused():
    with pytest.raises(ft.OptionError, match="quantiles"):
        fit(customers(200), quantiles=[0.5])


def test_a_damaged_baseline_is_refused(case):
    _, tree = case
    damaged = pl.col("model").str.replace(r'"hazards": \[[^,]*', '"hazards": [9.0')
    with pytest.raises(ft.TreeError, match="baseline"):
        ft.rules(tree.with_columns(damaged))


def test_the_picture_draws_each_curve_to_the_end_of_its_follow_up(case):
    data, tree = case
    figure = ft.plot_survival(data, tree, max_leaves=2, labels={"months": "$Tenure$"})
    ax = figure.axes[0]
    plt.close(figure)
    leaves = tree.filter("is_leaf").sort("prediction")[[0, -1]]
    for line, leaf in zip(ax.lines, leaves.iter_rows(named=True), strict=False):
        x, y = line.get_data()
        assert x[-1] == leaf["follow_up"]
        assert y[x <= 12][-1] == pytest.approx(1 - leaf["prediction"])
    assert ax.get_title("left") == "Survival in 2 of 3 segments"
    assert "Tenure" in ax.get_xlabel()
    assert "plan = yearly" in ax.get_legend().get_texts()[0].get_text()


def test_the_report_gives_risks_curves_and_concordance(case):
    _, tree = case
    new = customers(seed=3)
    page = re.sub("<[^>]*>", "", ft.report(new, tree, resamples=0))
    concordance = ft.evaluate(new, tree)["concordance"][0]
    assert f"has the event first {concordance:.0%} of the time, against 50%" in page
    assert f"{1 - curve(new).evaluate(12):.0%}risk of left within 12 months" in page
    assert "Survival by segment" in page


@pytest.mark.skipif("FRAMETREE_DATA" not in os.environ, reason="FRAMETREE_DATA is not set")
def test_the_veterans_split_on_their_karnofsky_score():
    data = pl.read_parquet(Path(os.environ["FRAMETREE_DATA"]) / "survival" / "veteran.parquet")
    tree = ft.fit_tree(data, "event", duration="duration", exclude="fold")
    assert tree["split_feature"][0] == "karno"
