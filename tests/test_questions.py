"""Rates, totals, effects, monotone rules and costs, against brute force."""

import itertools
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from questions import FEATURES, KINDS, fitted, rows
from scipy import special, stats
from sources import assert_same_tree

import frametree as ft
from frametree.frames.frame import Frame
from frametree.nodes.reading import read_tree
from frametree.targets import kernels
from frametree.targets.cells import Response, make_work
from frametree.testing import check_tree

SEEDS = st.integers(0, 10**6)


def leaves(tree):
    return int(tree["is_leaf"].sum())


def deviance(k, e, w, bounded):
    expected = e * (w @ k) / (w @ e)
    failures = special.kl_div(e - k, e - expected) if bounded else 0
    return 2 * w @ (special.kl_div(k, expected) + failures)


def squared_error(y, w, *terms):
    design = np.column_stack(terms) * np.sqrt(w)[:, None]
    return ((design @ np.linalg.lstsq(design, y * np.sqrt(w))[0] - y * np.sqrt(w)) ** 2).sum()


def brute_gain(data, kind, low, w):
    """A split's gain per unit of weight, or None if it may not be made."""
    if min(low.sum(), (~low).sum()) < 3:
        return None
    if kind in ("exposure", "trials"):
        k, e = (data[name].to_numpy() for name in (KINDS[kind][0], *KINDS[kind][1].values()))
        whole, *sides = (deviance(k[s], e[s], w[s], kind == "trials") for s in (w > 0, low, ~low))
        return (whole - sum(sides)) / (w @ e)
    t, y = (data["arm"] == "new").to_numpy(), data["spend"].to_numpy()
    if min((side & arm).sum() for side in (low, ~low) for arm in (t, ~t)) < 3:
        return None
    y = (data["bought"] == "yes").to_numpy() if kind == "class effect" else y
    additive = np.ones(len(y)), low, t
    return (squared_error(y, w, *additive) - squared_error(y, w, *additive, low & t)) / w.sum()


def every_split(data):
    for name in ("x", "z", "small"):
        x = data[name].to_numpy()
        for cut in np.unique(x[~np.isnan(x)]):
            yield from ((name, x <= cut), (name, ~(x > cut)))
    for size in (1, 2):
        for levels in itertools.combinations("abcde", size):
            yield "group", data["group"].is_in(levels).to_numpy()


STUMP = {"max_depth": 1, "min_leaf": 3, "features": FEATURES}


@pytest.mark.parametrize("kind", ["exposure", "trials", "effect", "class effect"])
@given(seed=SEEDS, weighted=st.booleans(), engine=st.sampled_from(["groupby", "compiled"]))
def test_the_split_is_the_best_of_all(kind, seed, weighted, engine):
    data, (target, options) = rows(60, seed), KINDS[kind]
    w = data["w"].to_numpy() if weighted else np.ones(60)
    tree = ft.fit_cart(
        data, target, weights="w" if weighted else None, engine=engine, **options, **STUMP
    )
    gains = [brute_gain(data, kind, low, w) for _, low in every_split(data)]
    assert tree["gain"][0] == pytest.approx(max(g for g in gains if g is not None), rel=1e-7)
    check_tree(tree, data)


@given(seed=SEEDS, way=st.sampled_from([-1, 1]), engine=st.sampled_from(["groupby", "compiled"]))
def test_a_monotone_split_is_the_best_that_goes_the_right_way(seed, way, engine):
    data = rows(60, seed)
    y, gains = data["spend"].to_numpy(), [0]
    for name, low in every_split(data):
        if name == "z" and 3 <= low.sum() <= 57 and way * (y[~low].mean() - y[low].mean()) > 0:
            gains.append(low.mean() * (~low).mean() * (y[~low].mean() - y[low].mean()) ** 2)
    options = STUMP | {"features": ["z"], "monotone": {"z": way}, "engine": engine}
    assert (ft.fit_cart(data, "spend", **options)["gain"][0] or 0) == pytest.approx(max(gains))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "more",
    [
        {},
        {"weights": "w", "categorical": "multiway", "max_p": None, "max_depth": 4},
        {
            "counts": "times",
            "select": "gain",
            "categorical": "binary",
            "max_p": None,
            "max_depth": 5,
        },
        {"groups": "shop", "categorical": "one_vs_rest"},
    ],
    ids=["default", "weights", "counts", "units"],
)
def test_engines_and_sources_agree(kind, more):
    data = rows()
    tree = fitted(data, kind, engine="groupby", **more)
    assert leaves(tree) > 1
    check_tree(tree, data)
    assert_same_tree(fitted(data.reverse(), kind, engine="compiled", **more), tree)
    assert_same_tree(fitted(data.lazy(), kind, memory_limit=60_000, **more), tree)


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize("kind", KINDS)
def test_bounds_and_subtraction_lose_no_cut_in_a_large_frame(kind):
    data, options = rows(40_000), {"max_p": None, "max_depth": 4}
    assert_same_tree(*(fitted(data, kind, engine=e, **options) for e in ("compiled", "groupby")))


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize("arms", [2, 3, 10])
def test_arms_without_weights_are_tallied_alike_by_both_engines(arms):
    """Only such rows add to their own arm alone, and have their bins subtracted."""
    data = rows(20_000).with_columns(arm=pl.col("shop") % arms)
    data = data.with_columns(pl.col("spend") + pl.col("arm") * pl.col("z").sin())
    options = {"control": 0, "balance": None, "groups": None, "max_p": None, "max_depth": 4}
    trees = (fitted(data, "effect", engine=e, **options) for e in ("compiled", "groupby"))
    assert_same_tree(*trees)


@pytest.mark.parametrize("kind", KINDS)
def test_counts_are_repeated_rows(kind):
    data = rows(1500)
    repeated = data[np.arange(1500).repeat(data["times"])].drop("times")  # or it may be balanced on
    counted, plain = (
        fitted(data, kind, counts="times", groups=None),
        fitted(repeated, kind, groups=None),
    )
    assert_same_tree(counted.with_columns(model=plain["model"]), plain)


# Rates and totals


@pytest.mark.parametrize("kind", ["exposure", "trials", "effect"])
@given(seed=SEEDS, start=st.integers(0, 190), weighted=st.booleans())
def test_no_order_of_a_bins_rows_gains_more_than_its_bound(kind, seed, start, weighted):
    data, (name, options) = rows(200, seed), KINDS[kind]
    target = read_tree(fitted(data, kind, max_depth=0, weights="w" if weighted else None)).target
    y, auxiliary = target.with_auxiliary(
        data[name].to_numpy() * 1.0, Frame(data).column([*options.values()][0])
    )
    weights = data["w"].to_numpy()[: 200 * weighted]
    response = Response(y, weights, np.empty(0), np.empty((200, 0)), auxiliary=auxiliary)
    layout, sums = (
        target.scores.layout,
        np.array([*target.scores.row_sums(response, np.zeros((1, 1))).values()]).T,
    )
    cells, work = np.pad(sums, ((0, 0), (0, layout.width - sums.shape[1]))), make_work(layout)
    node = kernels.node_stats(layout, cells.sum(axis=0), np.zeros(8), work)
    before, inside = cells[:start].sum(axis=0), cells[start : start + 6]
    best = max(
        kernels.split_gain(layout, node, before + np.array(taken) @ inside, work)
        for taken in itertools.product([0, 1], repeat=6)
    )
    assert best - 1e-7 <= kernels.bound(layout, node, before, before + inside.sum(axis=0), work)


def test_a_leaf_gives_its_events_over_its_exposure(frame):
    data = rows()
    tree = fitted(frame(data), "exposure")
    at = pl.DataFrame(ft.augment(frame(data), tree))
    sums = at.group_by("node").agg(pl.sum("claims", "years")).sort("node")
    rules = pl.DataFrame(ft.rules(tree)).sort("node")
    assert rules["events"].to_list() == sums["claims"].to_list()
    assert rules["prediction"].to_numpy() == pytest.approx(sums["claims"] / sums["years"])
    found = pl.DataFrame(ft.evaluate(frame(data), tree))
    total = (
        2
        * special.kl_div(at["claims"].to_numpy(), (at["prediction"] * at["years"]).to_numpy()).sum()
    )
    assert found["deviance"][0] == pytest.approx(total / data["years"].sum())
    assert found["expected"][0] == pytest.approx(data["claims"].sum())


def test_steady_totals_get_wilsons_interval():
    data = pl.DataFrame({"x": range(8), "orders": [20] * 8, "visits": [100] * 8})
    (line,) = ft.rules(ft.fit_tree(data, "orders", trials="visits")).iter_rows(named=True)
    expected = stats.binomtest(160, 800).proportion_ci(method="wilson")
    assert (line["ci_low"], line["ci_high"]) == pytest.approx(expected)


def test_the_unit_of_exposure_changes_no_split():
    data = rows()
    years, seconds = (fitted(data.with_columns(pl.col("years") * k), "exposure") for k in (1, 3e7))
    assert years["condition"].equals(seconds["condition"])
    assert ft.rules(seconds)["ci_high"].to_numpy() * 3e7 == pytest.approx(
        ft.rules(years)["ci_high"]
    )


@pytest.mark.parametrize("role", ["exposure", "trials"])
@pytest.mark.parametrize("n", [64, 1000])
def test_overdispersed_noise_is_one_leaf_with_an_honest_interval(role, n):
    single = covered = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        size = np.ceil(rng.lognormal(4, 1, n))
        data = {"a": rng.random(n), "b": rng.choice([*"pqrs"], n), "size": size}
        data["k"] = rng.binomial(size.astype(int), rng.beta(1, 4, n))
        tree = ft.fit_tree(pl.DataFrame(data), "k", **{role: "size"})
        root = ft.rules(ft.prune(tree, max_depth=0))
        single += leaves(tree) == 1
        covered += root["ci_low"][0] < 0.2 < root["ci_high"][0]
    assert single >= 36 and covered >= 35


@pytest.mark.parametrize("engine", ["groupby", "compiled"])
def test_a_rate_of_zero_needs_overwhelming_evidence(engine):
    for each, expected in ((30, [0.05]), (60, [0, 0.2])):
        events = [0] * 300 + [1] * each + [0] * (300 - each)
        data = pl.DataFrame({"side": ["a"] * 300 + ["b"] * 300, "k": events, "e": 1.0})
        tree = ft.fit_tree(data, "k", exposure="e", engine=engine, groups=None)
        assert tree.filter("is_leaf")["prediction"].to_list() == pytest.approx(expected)


def test_rows_with_no_exposure_take_no_part():
    data = rows()
    idle = data.head(50).with_columns(years=pl.lit(0.0), claims=pl.lit(0, pl.Int64))
    assert_same_tree(fitted(pl.concat([data, idle]), "exposure"), fitted(data, "exposure"))


# Effects


def test_a_leaf_gives_both_arms_and_welchs_error(frame):
    data = rows()
    tree = fitted(frame(data), "effect", balance=None)
    at = pl.DataFrame(ft.augment(frame(data), tree))
    errors = pl.DataFrame(ft.coefficients(tree))["std_error"]
    for line, error in zip(pl.DataFrame(ft.rules(tree)).iter_rows(named=True), errors, strict=True):
        old, new = (at.filter(node=line["node"], arm=arm)["spend"] for arm in ("old", "new"))
        assert (line["n_control"], line["n_treated"]) == (len(old), len(new))
        assert (line["control"], line["treated"]) == pytest.approx((old.mean(), new.mean()))
        test = stats.ttest_ind(new, old, equal_var=False)
        assert line["prediction"] / error == pytest.approx(test.statistic)
        assert (line["ci_low"], line["ci_high"]) == pytest.approx(
            test.confidence_interval(), abs=0.02
        )


def test_a_baseline_is_never_split_on_even_where_arms_are_uneven():
    single = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        region, x = rng.integers(0, 2, 2000), rng.random(2000)
        late = rng.random(2000) < 0.15 + 0.5 * region
        y = 8 * region + 0.5 * late + rng.normal(size=2000) * (1 + 2 * late)
        data = pl.DataFrame(
            {"region": region, "y": y, "late": late, "side": np.where(region, "n", "s")}
        )
        single += leaves(ft.fit_tree(data.with_columns(x=x), "y", treatment="late")) == 1
    assert single >= 17


def test_effects_that_follow_units_are_not_split_on():
    single, by_rows = 0, 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        shop, t = rng.integers(0, 60, 3000), rng.random(3000) < 0.5
        y = t * rng.normal(size=60)[shop] + rng.normal(size=3000)
        data = pl.DataFrame({"shop": shop, "size": rng.random(60)[shop], "t": t, "y": y})
        options = {"treatment": "t", "features": ["size"]}
        single += leaves(ft.fit_tree(data, "y", groups="shop", **options)) == 1
        by_rows += leaves(ft.fit_tree(data, "y", groups=None, **options)) == 1
    assert single >= 8 and by_rows <= 2


def test_a_faint_cut_is_placed_where_the_effect_shows():
    rng = np.random.default_rng(0)
    misses = []
    for _ in range(50):
        (a, b), t = rng.random((2, 4000)), rng.random(4000) < 0.5
        y = t * (a > 0.5) * (b > 0.5) * 0.7 + rng.normal(size=4000)
        data = pl.DataFrame({"a": a, "b": b, "t": t, "y": y})
        trees = (ft.fit_tree(data, "y", treatment="t", max_depth=d, groups=None) for d in (1, 2))
        roots = [tree.row(min(len(tree) - 1, 1), named=True) for tree in trees]
        if roots[0]["feature"] == roots[1]["feature"] is not None:
            misses.append([abs(root["threshold"] - 0.5) for root in roots])
    alone, in_a_pair = np.mean(misses, axis=0)
    assert in_a_pair < 0.8 * alone


def test_the_effect_on_a_flag_is_on_true_however_common():
    data = pl.DataFrame({"x": 0, "t": [0] * 10 + [1] * 10, "y": [0] * 4 + [1] * 15 + [0]})
    assert ft.fit_tree(data, "y", treatment="t")["prediction"][0] == pytest.approx(0.3)
    assert ft.fit_tree(data, "y", treatment="t", control=1)["prediction"][0] == pytest.approx(-0.3)


def test_a_refitted_leaf_with_one_arm_predicts_as_its_parent():
    data = rows()
    tree = fitted(data, "effect", max_depth=1, balance=None)
    lopsided = data.filter((ft.augment(data, tree)["node"] == 1) | (pl.col("arm") == "old"))
    again = ft.refit(lopsided, tree)
    assert again["prediction"][2] == again["prediction"][0] and again["p_value"][0] == 1
    assert ft.rules(again)["effect"].is_null().to_list() == [False, True]


def test_the_e_mail_test_splits_first_on_womens(reference):
    data = pl.read_parquet(reference / "questions" / "email_test.parquet")
    data = data.filter(pl.col("segment") != "Mens E-Mail").drop("conversion", "spend")
    tree = ft.fit_tree(data, "visit", treatment="segment", control="No E-Mail")
    assert tree["split_feature"][0] == "womens"


# Monotone rules


def assert_monotone(tree, data, name, way):
    values = data[name].drop_nulls().unique().sort()
    swept = (
        data.head(40).drop(name).join(values.to_frame(), how="cross", maintain_order="left_right")
    )
    said = ft.augment(swept, tree)
    said = said["prob_yes" if "prob_yes" in said.columns else "prediction"].to_numpy()
    assert (way * np.diff(said.reshape(40, -1)) >= 0).all()


@given(
    seed=SEEDS,
    kind=st.sampled_from([kind for kind in KINDS if "monotone" in kind]),
    categorical=st.sampled_from(["grouped", "multiway", "binary", "one_vs_rest"]),
    ways=st.tuples(*[st.sampled_from([-1, 1])] * 3),
    engine=st.sampled_from(["groupby", "compiled"]),
)
def test_sweeping_a_column_never_moves_the_prediction_back(seed, kind, categorical, ways, engine):
    data = rows(300, seed).with_columns(
        z=(pl.col("z") * 30 + 19_000).cast(pl.Int32).cast(pl.Date),
        small=pl.col("small").cast(pl.String).cast(pl.Enum([*"31402"])),
    )
    monotone = dict(zip(("x", "z", "small"), ways, strict=True))
    tree = fitted(
        data,
        kind,
        monotone=monotone,
        categorical=categorical,
        engine=engine,
        max_p=None,
        min_leaf=2,
    )
    node = int(np.random.default_rng(seed).integers(len(tree)))
    for own in (tree, ft.prune(tree, max_leaves=6), ft.regrow(data, tree, node=node, min_leaf=1)):
        for name, way in monotone.items():
            assert_monotone(own, data, name, way)


def test_a_rule_that_the_rows_keep_changes_nothing():
    data = pl.DataFrame({"x": range(200)}).with_columns(y=pl.col("x") // 50 * 1.0)
    free, held = (ft.fit_tree(data, "y", monotone=rule) for rule in (None, {"x": 1}))
    assert held["condition"].equals(free["condition"]) and leaves(held) == 4
    assert leaves(ft.fit_tree(data, "y", monotone={"x": -1})) == 1


def test_regrow_and_refit_say_when_they_cannot_keep_a_rule():
    data = rows()
    tree = fitted(data, "monotone")
    with pytest.raises(ft.OptionError, match="not be monotone in 'z'"):
        ft.regrow(data.with_columns(z=-pl.col("z")), tree, feature="z", at=0)
    assert json.loads(ft.refit(data, tree)["model"][0])["options"]["monotone"] == {"x": 1, "z": -1}
    with pytest.warns(ft.DataWarning, match="no longer sure to be monotone"):
        again = ft.refit(data.with_columns(spend=-pl.col("spend")), tree)
    assert json.loads(again["model"][0])["options"]["monotone"] is None


def test_a_rule_about_a_class_outlives_regrowing():
    data = rows()
    tree = fitted(data, "monotone classes", positive="no", monotone={"x": -1})
    assert_same_tree(ft.regrow(data, tree), tree)
    assert "x" in tree["split_feature"]


# Costs


@given(seed=SEEDS, costs=st.dictionaries(st.sampled_from([*"abcde"]), st.floats(0.1, 9)))
def test_each_node_predicts_the_class_that_costs_least(seed, costs):
    data, options = rows(200, seed), {"features": ["spend", "z"], "max_p": None, "max_depth": 3}
    tree, free = (ft.fit_tree(data, "group", costs=own, **options) for own in (costs, None))
    assert tree.drop("prediction", "model").equals(free.drop("prediction", "model"))
    check_tree(tree, data)
    total = 0
    for _, leaf in ft.augment(data, tree).group_by("node"):
        paid = {k: sum(costs.get(y, 1) for y in leaf["group"] if y != k) for k in "abcde"}
        assert paid[leaf["prediction"][0]] == pytest.approx(min(paid.values()))
        total += min(paid.values())
    assert not costs or ft.evaluate(data, tree)["cost"][0] == pytest.approx(total / 200)


def test_holdout_pruning_follows_costs(frame):
    data = frame({"x": [0] * 100 + [1] * 100, "y": [1] * 2 + [0] * 98 + [1] * 40 + [0] * 60})
    plain, costly = (ft.fit_tree(data, "y", costs=costs) for costs in (None, {1: 3}))
    assert list(costly["prediction"]) == [0, 0, 1]
    assert [len(ft.prune(tree, holdout=data)) for tree in (plain, costly)] == [1, 3]
    assert list(ft.refit(data, costly)["prediction"]) == [0, 0, 1]


# Bad input


def first_is(name, value):
    return pl.when(pl.int_range(pl.len()) == 0).then(pl.lit(value)).otherwise(name).alias(name)


@pytest.mark.parametrize(
    ("kind", "change", "options", "message"),
    [
        ("exposure", [first_is("years", -1)], {}, "-1 in the exposure column 'years'.*negative"),
        ("exposure", [first_is("claims", -1)], {}, "-1 in 'claims'.*negative"),
        ("exposure", [first_is("years", None)], {}, "may not be missing"),
        ("exposure", [first_is("years", np.inf)], {}, "Change its unit"),
        ("exposure", [first_is("years", 0), first_is("claims", 1)], {}, "need some exposure"),
        ("exposure", [], {"exposure": "group"}, "'group' must be an amount"),
        ("exposure", [], {"exposure": "claims"}, "is the target"),
        ("exposure", [], {"trials": "visits"}, "both `exposure` and `trials`"),
        ("exposure", [], {"leaves": "linear"}, "both `exposure` and leaves"),
        ("exposure", [], {"task": "classification"}, "needs a numeric target"),
        ("exposure", [], {"control": 0}, "Name that column too"),
        ("trials", [first_is("orders", 99)], {}, "more successes than trials"),
        ("effect", [pl.col("shop").alias("arm")], {}, "limit is 10 arms"),
        ("effect", [pl.lit("old").alias("arm")], {}, "two arms.*Include both"),
        ("effect", [first_is("arm", None)], {}, "missing values"),
        ("effect", [], {"control": None}, "which arm"),
        ("effect", [], {"control": "older"}, "not an arm"),
        ("class effect", [first_is("bought", "maybe")], {"positive": None}, "two classes"),
        ("monotone", [], {"monotone": {"group": 1}}, "no order"),
        ("monotone", [], {"monotone": {"x": 2}}, "Give a dict"),
        ("monotone", [], {"monotone": ["x"]}, "Give a dict"),
        ("monotone", [], {"monotone": {"xx": 1}}, "'xx'"),
        ("monotone", [], {"leaves": "linear"}, "both `monotone` and leaves"),
        ("monotone", [], {"costs": {1: 2}}, "predicts a number"),
        ("costs", [], {"costs": {"yse": 2}}, "not a class"),
        ("costs", [], {"costs": {"yes": 0}}, "above 0"),
    ],
)
def test_bad_input_gets_the_cause(frame, kind, change, options, message):
    with pytest.raises((ft.DataError, ft.OptionError), match=message):
        fitted(frame(rows(100).with_columns(change)), kind, **options)


@pytest.mark.parametrize("function", [ft.evaluate, ft.refit])
def test_new_rows_may_not_bring_another_arm(function):
    data = rows(500)
    with pytest.raises(ft.DataError, match="compares the arms"):
        function(data.with_columns(pl.col("arm").replace("new", "newer")), fitted(data, "effect"))
