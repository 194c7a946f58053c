"""Trees that choose among the arms of a treatment, and the Qini curve of two."""

import datetime as dt
import itertools
import re

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from engines import assert_sql_predicts, in_duckdb
from scipy import special, stats

import frametree as ft
from frametree.nodes.reading import read_tree
from frametree.targets import kernels
from frametree.targets.cells import SHAPE_SLOTS, Response, make_work
from frametree.testing import check_tree

ARMS = ["none", "call", "mail"]
COSTS = {"call": 0.3, "mail": 0.1}
OPTIONS = {"treatment": "arm", "control": "none", "features": ["x", "group"]}


def planted_best(data):
    return np.where(data["x"] < 0.4, "call", np.where(data["group"] == "a", "none", "mail"))


def rows(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    data = pl.DataFrame(
        {
            "x": rng.random(n).round(2),
            "group": rng.choice([*"abc"], n),
            "arm": rng.choice(ARMS, n, p=[0.5, 0.2, 0.3]),
            "w": rng.uniform(0.5, 2, n),
            "times": rng.integers(1, 4, n),
        }
    )
    noise = rng.normal(size=n) * np.where(data["arm"] == "call", 1.5, 1)
    y = 2 * data["x"].to_numpy() + 1.5 * (data["arm"].to_numpy() == planted_best(data)) + noise
    return data.with_columns(y=y, bought=y > 2)


def fitted(data, target="y", **options):
    return ft.fit_tree(data, target, **OPTIONS | {"balance": None} | options)


def by_leaf(data, tree, target="y"):
    """For each leaf, each arm's values."""
    parts = ft.augment(data, tree).partition_by("node", as_dict=True)
    return {
        node: {arm: part.filter(arm=arm)[target].to_numpy() * 1.0 for arm in ARMS}
        for (node,), part in sorted(parts.items())
    }


def interaction_squares(y, arm, branch, weights):
    """What the interaction saves of the weighted squared error of an additive fit."""

    def error(*factors):
        design = np.column_stack([factor[:, None] == np.unique(factor) for factor in factors])
        design = design * np.sqrt(weights)[:, None]
        scaled = y * np.sqrt(weights)
        return np.sum((scaled - design @ np.linalg.lstsq(design, scaled)[0]) ** 2)

    return error(arm, branch) - error(arm * 100 + branch)


def codes(column):
    return np.unique(column.to_numpy(), return_inverse=True)[1]


# The search


@pytest.mark.parametrize("target", ["y", "bought"])
def test_rows_get_their_planted_best_arm(frame, target):
    tree = fitted(frame(rows(3000)), target, balance="auto")
    new = rows(seed=1)
    assert np.mean(ft.predict(new, tree).to_numpy() == planted_best(new)) > 0.95
    check_tree(tree, rows(3000))


def test_a_column_that_moves_every_arm_alike_does_not_split():
    data = rows().with_columns(y=10 * pl.col("x") + (pl.col("arm") == "call") + pl.col("w"))
    assert len(fitted(data)) == 1


def test_the_cut_is_that_of_the_greatest_interaction():
    data = rows(300)
    tree = fitted(data, features=["x"], weights="w", max_depth=1, max_p=None, min_leaf=40)
    x, y, w = (data[name].to_numpy() for name in ("x", "y", "w"))
    cuts = [cut for cut in np.unique(x) if 40 <= (x <= cut).sum() <= 260]
    gains = [interaction_squares(y, codes(data["arm"]), 1 * (x <= cut), w) for cut in cuts]
    assert tree["n"][1] == (x <= cuts[np.argmax(gains)]).sum()
    assert tree["gain"][0] == pytest.approx(max(gains) / w.sum())


def test_a_multiway_split_has_walds_test():
    data = rows(300)
    tree = fitted(data, features=["group"], categorical="multiway", max_p=None, max_depth=1)
    y, arm, branch = data["y"].to_numpy(), codes(data["arm"]), codes(data["group"])
    assert tree["gain"][0] * 300 == pytest.approx(interaction_squares(y, arm, branch, np.ones(300)))
    variances = data.select(pl.col("y").var().over("arm", "group")).to_series().to_numpy()
    wald = interaction_squares(y, arm, branch, 1 / variances)
    assert tree["p_value"][0] == pytest.approx(stats.chi2.sf(wald, 4))


def test_the_kernels_gain_bound_and_test_agree_with_least_squares():
    data = rows(4000)
    scores = read_tree(fitted(data, weights="w", max_depth=0)).target.scores
    layout = scores.layout
    y, w, branch = data["y"].to_numpy(), data["w"].to_numpy(), codes(data["times"])
    arm = np.array([ARMS.index(name) for name in data["arm"]])
    response = Response(y, w, np.empty(0), np.empty((len(y), 0)), auxiliary=np.c_[arm * 1.0])
    sums = np.array([*scores.row_sums(response, np.zeros((1, 1))).values()]).T
    cells = np.pad(sums, ((0, 0), (0, layout.width - sums.shape[1])))
    work = make_work(layout)
    node = kernels.node_stats(layout, cells.sum(axis=0), np.zeros(SHAPE_SLOTS), work)
    groups = np.eye(3)[branch].T @ cells
    gain = kernels.groups_gain(layout, node, groups, work)
    assert gain == pytest.approx(interaction_squares(y, arm, branch, w))

    precisions = np.empty(len(y))
    for cell in np.unique(arm * 3 + branch):
        inside = arm * 3 + branch == cell
        share = w[inside] / w[inside].sum()
        precisions[inside] = share / (np.cov(y[inside], aweights=w[inside]) * (share @ share))
    assert node.dof == 2
    statistic = kernels.robust_statistic(layout, node, groups, gain, work)
    assert statistic == pytest.approx(interaction_squares(y, arm, branch, precisions), rel=0.05)

    for start in (40, 900, 3950):
        before, inside = cells[:start].sum(axis=0), cells[start : start + 6]
        lows = before + np.array([*itertools.product([0, 1], repeat=6)]) @ inside
        best = max(kernels.split_gain(layout, node, low, work) for low in lows)
        assert best <= kernels.bound(layout, node, before, lows[-1], work) < best + 30


def test_many_levels_are_grouped_on_whichever_arm_differs():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 16, 2000)
    data = rows(2000).with_columns(group=pl.Series(level).cast(str))
    is_lifted = (data["arm"] == "mail").to_numpy() & (level % 2 == 0)
    data = data.with_columns(y=3 * is_lifted + level / 2 + rng.normal(size=2000))
    tree = fitted(data, features=["group"], nominal=["group"], max_depth=1)
    assert sorted(tree["n"][1:]) == sorted(np.bincount(level % 2))


@pytest.mark.parametrize(
    "how", [{"engine": "compiled"}, {"memory_limit": 20_000}], ids=["compiled", "disk"]
)
def test_every_engine_gives_the_same_tree(how):
    data = rows(600)
    expected = fitted(data, weights="w", max_depth=2, engine="groupby")
    found = fitted(data.reverse().lazy(), weights="w", max_depth=2, **how)
    assert len(found) > 1 and ft.to_text(found) == ft.to_text(expected)


def test_counts_stand_for_rows():
    data = rows(500)
    repeated = data[np.arange(500).repeat(data["times"].to_numpy())]
    counted, plain = fitted(data, counts="times", groups=None), fitted(repeated, groups=None)
    assert ft.to_text(counted) == ft.to_text(plain)
    assert ft.evaluate(data, counted).row(0) == pytest.approx(ft.evaluate(repeated, plain).row(0))


def test_units_whose_effects_vary_at_random_give_no_split_and_a_wider_gap():
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 30, 3000)
    data = rows(3000).with_columns(shop=shop, x=rng.random(30)[shop])
    data = data.with_columns(y=rng.normal(size=(30, 3))[shop, codes(data["arm"])] + data["w"])
    assert len(fitted(data, groups=None)) > 1
    assert len(fitted(data, groups="shop")) == 1
    forced = {"first": "x", "max_depth": 1}
    by_rows, by_units = (fitted(data, groups=groups, **forced) for groups in (None, "shop"))
    assert ft.evaluate(data, by_units)["gap_se"][0] > 2 * ft.evaluate(data, by_rows)["gap_se"][0]


def test_the_p_value_by_units_is_near_that_of_the_units_own_means():
    rng = np.random.default_rng(1)
    shop = np.arange(2400) // 30
    arm = np.arange(2400) % 3
    means = rng.normal(size=(80, 3))
    means[:40, 1] += 0.8
    data = pl.DataFrame({"shop": shop, "x": 1 * (shop < 40), "arm": np.array(ARMS)[arm]})
    data = data.with_columns(y=means[shop, arm] + rng.normal(size=2400) / 100)
    tree = fitted(data, features=["x"], groups="shop", first="x", max_depth=1)
    variance = means.reshape(2, 40, 3).var(axis=1, ddof=1).mean()
    halves = np.arange(240) // 120
    wald = interaction_squares(means.ravel(), arm[:240], halves, np.full(240, 1 / variance))
    assert stats.chi2.isf(tree["p_value"][0], 2) == pytest.approx(wald, rel=0.15)


# Figures


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_a_leaf_gives_each_effect_its_interval_and_the_best_arm(frame, better):
    data = rows()
    tree = fitted(frame(data), costs=COSTS, better=better)
    rules = pl.DataFrame(ft.rules(tree, confidence=0.9))
    nodes = pl.DataFrame(tree.drop(columns="parent") if hasattr(tree, "iloc") else tree)
    sign = 1 if better == "higher" else -1
    for node, arms in by_leaf(data, tree).items():
        line = rules.filter(node=node).row(0, named=True)

        def margin(first, second, arms=arms):
            error = np.hypot(stats.sem(arms[first]), stats.sem(arms[second]))
            return error * stats.t.ppf(0.95, min(len(arms[first]), len(arms[second])) - 1)

        worth = {arm: sign * y.mean() - COSTS.get(arm, 0) for arm, y in arms.items()}
        best = max(worth, key=worth.get)
        leads = [worth[best] - worth[arm] > margin(best, arm) for arm in ARMS if arm != best]
        assert (line["prediction"], line["is_clear"]) == (best, all(leads))
        assert line["benefit"] == pytest.approx(worth[best] - worth["none"])
        assert line["ci_high"] - line["benefit"] == pytest.approx(
            margin(best, "none") * (best != "none")
        )
        for arm in ARMS[1:]:
            effect = arms[arm].mean() - arms["none"].mean()
            assert line[f"n_{arm}"] == nodes[f"n_{arm}"][node] == len(arms[arm])
            assert [line[f"effect_{arm}"], nodes[f"effect_{arm}"][node]] == pytest.approx(
                [effect] * 2
            )
            assert line[f"ci_low_{arm}"] == pytest.approx(effect - margin(arm, "none"))


def test_views_name_the_arms_that_cannot_be_ruled_out():
    noise = np.tile([-1.0, 1.0], 150)
    means = np.repeat([0, 1, 0.9], 100)
    data = pl.DataFrame({"x": 0, "group": "a", "arm": np.repeat(ARMS, 100), "y": means + noise})
    tree = fitted(data)
    assert "best: call (or mail)  none: 0  call: +1 ± 0.28  mail: +0.9 ± 0.28" in ft.to_text(tree)
    assert "though mail cannot be ruled out" in ft.report(data, tree, resamples=0)
    assert "best: mail  none" in ft.to_text(fitted(data, costs={"call": 0.5, "none": 0}))
    assert "lowest mean y" in ft.to_text(fitted(data, better="lower"))


def test_arms_that_tie_go_to_the_control():
    data = pl.DataFrame({"x": 0, "group": "a", "arm": ARMS * 30, "y": np.repeat([0.1, 0.7], 45)})
    assert ft.rules(fitted(data)).select("prediction", "is_clear").row(0) == ("none", False)


def test_the_best_arm_is_the_same_in_any_unit():
    data = rows(300)
    tiny = data.with_columns(pl.col("y") * 1e-12)
    assert fitted(tiny)["prediction"].equals(fitted(data)["prediction"])


def test_the_r_loss_of_one_leaf_is_the_variance_within_the_arms():
    data = rows(300)
    residuals = data.select(pl.col("y") - pl.col("y").mean().over("arm"))["y"]
    r_loss = ft.evaluate(data, fitted(data, max_depth=0))["r_loss"][0]
    assert r_loss == pytest.approx((residuals**2).mean())


def test_costs_turn_two_arms_into_a_choice_and_keep_their_splits():
    data = rows().filter(pl.col("arm") != "mail")
    effects, choices = fitted(data), fitted(data, costs={"call": 0.5})
    assert choices["condition"].equals(effects["condition"])
    assert choices["effect_call"].to_list() == pytest.approx(effects["prediction"].to_list())
    assert (choices["prediction"] == "call").equals(effects["prediction"] > 0.5, check_names=False)


@pytest.mark.parametrize(
    "labels", [[0, 1, 2], ["00", "01", "true"], [dt.date(2020, 1, day) for day in (1, 2, 3)]]
)
def test_arms_keep_their_type_in_exports_and_files(labels, tmp_path):
    data = rows(600).with_columns(pl.col("arm").replace_strict(ARMS, labels))
    tree = fitted(data, control=labels[0], costs={labels[1]: 0.1})
    predicted = ft.predict(data, tree)
    assert predicted.dtype == data["arm"].dtype and predicted.n_unique() > 1
    assert_sql_predicts(in_duckdb, "duckdb", data.select("x", "group"), tree)
    tree.write_csv(tmp_path / "tree.csv")
    assert ft.predict(data, pl.read_csv(tmp_path / "tree.csv")).equals(predicted)


def test_a_node_that_new_rows_leave_without_an_arm_predicts_as_its_parent():
    data = rows()
    new = data.filter((pl.col("x") > 0.5) | (pl.col("arm") != "mail"))
    tree = fitted(data, features=["x"], max_depth=1)
    again = ft.refit(new, tree)
    assert again["prediction"][1] == again["prediction"][0]
    assert ft.rules(again).select("is_clear", "effect_call").row(0) == (False, None)
    assert not re.search(r"\bnan\b", ft.to_text(again) + ft.report(new, tree, resamples=0))


# Judging


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_new_rows_judge_the_arms_that_the_tree_chose(frame, better):
    tree = fitted(rows(), costs=COSTS, better=better)
    new = rows(seed=1)
    new = new.with_columns(y=pl.col("y") + 2 * (pl.col("arm") == "mail"))  # which moves the best
    sign = 1 if better == "higher" else -1
    single_arm = tree["prediction"][0]
    shares, followed, single, benefits, variances = [], [], [], [], []
    for node, arms in by_leaf(new, tree).items():
        net = {arm: y.mean() - sign * COSTS.get(arm, 0) for arm, y in arms.items()}
        chosen = tree["prediction"][node]
        shares.append(sum(map(len, arms.values())) / len(new))
        followed.append(net[chosen])
        single.append(net[single_arm])
        benefits.append(sign * (net[chosen] - net["none"]))
        variance = stats.sem(arms[chosen]) ** 2 + stats.sem(arms[single_arm]) ** 2
        variances.append(variance * (chosen != single_arm))
    gaps = sign * np.subtract(followed, single)
    variance = np.square(shares) @ variances + np.cov(gaps, aweights=shares, ddof=0) / len(new)
    found = pl.DataFrame(ft.evaluate(frame(new), tree)).row(0, named=True)
    assert found["value"] == pytest.approx(np.dot(shares, followed))
    assert found["single_arm_value"] == pytest.approx(np.dot(shares, single))
    assert found["gap"] == pytest.approx(np.dot(shares, gaps))
    assert found["gap_se"] == pytest.approx(np.sqrt(variance), rel=0.01)
    for table, column in (
        (ft.compare(new, tree), "value_after"),
        (ft.gains(new, tree), "rate"),
        (ft.evaluate(new, tree, by_node=True), "observed"),
    ):
        assert table.sort("node")[column].to_list() == pytest.approx(benefits)


def test_the_report_sets_the_tree_beside_the_best_single_arm():
    tree = fitted(rows(), "bought")
    new = rows(seed=1)
    found = ft.evaluate(new, tree).row(0, named=True)
    page = ft.report(new, tree, resamples=0)
    assert f"to {found['value']:.2%}, against {found['single_arm_value']:.2%}" in page
    margin = f"{196 * found['gap_se']:.2f} points, more than chance"
    assert f"better by {100 * found['gap']:.2f} points &#177; {margin}" in page
    shuffled = new.with_columns(pl.col("bought").shuffle(0))
    assert "which chance could explain" in ft.report(shuffled, tree, resamples=0)


def test_the_cross_validated_gap_has_the_error_of_all_the_folds():
    data = rows(900)
    page = ft.report(data, "y", **OPTIONS, balance=None, holdout=None, resamples=0, max_depth=1)
    margin = float(re.search(r"better by [\d.]+ &#177; ([\d.]+)", page)[1])
    assert margin == pytest.approx(1.96 * ft.evaluate(data, page.tree)["gap_se"][0], rel=0.25)


def test_qini_is_radcliffes_curve_and_the_area_over_its_chord(frame):
    tree = fitted(rows().filter(pl.col("arm") != "mail"), weights="w")
    new = rows(seed=1).filter(pl.col("arm") != "mail")
    effect = ft.predict(new, tree).to_numpy()
    y, w, is_treated = new["y"].to_numpy(), new["w"].to_numpy(), (new["arm"] == "call").to_numpy()
    shares, heights = [0], [0]
    for least in np.unique(effect)[::-1]:
        treated, control = w * is_treated * (effect >= least), w * ~is_treated * (effect >= least)
        shares.append(w[effect >= least].sum() / w.sum())
        heights.append(treated @ y - control @ y * treated.sum() / control.sum())
    assert len(heights) > 3
    assert list(ft.gains(frame(new), tree)["qini"]) == pytest.approx(heights[1:])
    area = np.diff(shares) @ np.add(heights[1:], heights[:-1]) / 2 - heights[-1] / 2
    assert ft.evaluate(frame(new), tree)["qini"][0] == pytest.approx(area / (w @ is_treated))
    figure = ft.plot_gains(new, tree)
    chance, curve = figure.axes[0].lines
    plt.close(figure)
    assert list(curve.get_ydata()) == pytest.approx(heights)
    assert list(chance.get_ydata()) == pytest.approx([0, heights[-1]])


# Uneven arms


def uneven(n=3000):
    """The arms do nothing, and those who score higher get calls more often."""
    rng = np.random.default_rng(1)
    data = rows(n)
    x, is_a = data["x"].to_numpy(), (data["group"] == "a").to_numpy()
    chances = special.softmax([0 * x, 3 * x - 1.5, 1.5 * is_a - 0.5], axis=0)
    arm = np.array(ARMS)[(rng.random(n) > chances.cumsum(axis=0)).sum(axis=0)]
    return data.with_columns(arm=arm, y=3 * x + is_a + rng.normal(size=n) / 2)


def test_uneven_arms_are_balanced_by_default(frame):
    plain, balanced = (fitted(frame(uneven()), balance=how) for how in (None, "auto"))
    assert min(plain["effect_call"][0], plain["effect_mail"][0]) > 0.25
    assert len(balanced) == 1
    assert max(abs(balanced["effect_call"][0]), abs(balanced["effect_mail"][0])) < 0.08


def test_the_weights_are_li_and_lis_overlap_weights():
    data = uneven().with_columns(x=(pl.col("x") > 0.5) * 1)
    data = data.with_columns(group=(pl.col("group") == "a").cast(str))
    tree = fitted(data, balance=["group"], features=["x"], max_depth=0)
    arm = np.array([ARMS.index(name) for name in data["arm"]])
    design = sm.add_constant(1.0 * codes(data["group"]))
    chances = sm.MNLogit(arm, design).fit(disp=0).predict()
    weights = 1 / chances[np.arange(len(arm)), arm] / (1 / chances).sum(axis=1)
    for position, name in enumerate(ARMS):
        mean = np.average(data["y"], weights=weights * (arm == position))
        assert tree[f"mean_{name}"][0] == pytest.approx(mean, rel=1e-5)


def test_rows_with_no_chance_of_one_arm_are_left_out():
    data = rows().filter((pl.col("group") != "b") | (pl.col("arm") != "call"))
    tree = fitted(data, balance="auto", max_depth=0)
    assert tree["n"][0] == len(data.filter(pl.col("group") != "b"))
    assert "none alike in one of the other arms" in ft.to_text(tree)


# Limits


def test_a_stray_arm_is_refused():
    arms = rows()["arm"].scatter(range(4), "cal")
    with pytest.raises(ft.DataError, match="under 5 rows of 'cal'"):
        fitted(rows().with_columns(arms))
    assert fitted(rows().with_columns(arms.scatter(4, "cal")))["n_cal"][0] == 5


def test_ten_arms_are_drawn_and_eleven_refused():
    data = rows(600).with_columns(arm=np.arange(600) % 10)
    tree = fitted(data, control=None, first="x", max_depth=1)
    for node in (0, 1):
        plt.close(ft.plot_split(data, tree, node=node))
    with pytest.raises(ft.DataError, match="limit is 10 arms"):
        fitted(data.with_columns(arm=np.arange(600) % 11), control=None, balance="auto")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": None}, "Say which arm"),
        ({"costs": {"visit": 1}}, "'visit', which is not an arm"),
        ({"costs": {"call": -1}}, "0 or more"),
        ({"better": "less"}, "'lower'"),
        ({"monotone": {"x": 1}}, "predicts the best arm"),
        ({"treatment": None, "control": None, "better": "lower"}, "Name that column"),
    ],
)
def test_unfit_options_are_refused(options, message):
    with pytest.raises(ft.OptionError, match=message):
        fitted(rows(100), **options)


def test_a_cost_that_no_rate_could_repay_is_refused():
    with pytest.raises(ft.OptionError, match="Divide each cost by what one event is worth"):
        fitted(rows(100), "bought", costs={"call": 1})
    tree = fitted(rows(100), "bought", costs={"call": np.float32(0.07), "mail": 0.01})
    assert "a cost of 7 points for call and 1 point for mail" in ft.to_text(tree)


def test_a_report_ranks_no_segments_if_all_keep_the_control():
    page = ft.report(rows(), "y", **OPTIONS, costs={"call": 9, "mail": 9}, resamples=0)
    assert len(page.tree) > 1 and "joint" not in page


def test_rows_that_all_followed_the_tree_cannot_judge_it():
    tree = fitted(rows())
    new = rows(seed=1)
    followed = new.filter(ft.predict(new, tree) == new["arm"])
    assert ft.evaluate(followed, tree)["value", "gap"].row(0) == (None, None)


def test_an_arm_with_a_quote_survives_csv_and_the_report_lists_its_cost():
    arms = ["none", '9" pizza', '12" pizza']
    data = pl.DataFrame({"x": 0, "arm": arms * 20, "y": np.arange(60) % 3 + np.arange(60) / 60})
    tree = ft.fit_tree(data, "y", treatment="arm", control="none", costs={arms[2]: 0.5})
    reopened = pl.read_csv(tree.write_csv().encode())
    assert ft.to_text(reopened) == ft.to_text(tree)
    assert " pizza: 0.5</dd>" in ft.report(data, tree, resamples=0)


def test_two_spellings_of_an_arm_are_refused_but_short_codes_are_not():
    data = pl.DataFrame({"x": 0, "arm": ["Control", "control ", "mail"] * 9, "y": np.arange(27.0)})
    with pytest.raises(ft.DataError, match="'arm' holds 'Control' and 'control '"):
        ft.fit_tree(data, "y", treatment="arm", control="Control")
    codes = data.with_columns(arm=pl.Series(["AA", "Aa", "aa"] * 9))
    assert "n_Aa" in ft.fit_tree(codes, "y", treatment="arm", control="AA").columns


def test_an_arm_that_is_too_small_only_in_a_fold_is_refused_as_such():
    data = pl.DataFrame({"x": 0, "arm": [0, 1, 2] * 6, "y": np.arange(18.0)})
    with pytest.raises(ft.DataError, match=r"With some rows held out.*under 5 rows"):
        ft.cross_validate(data, "y", treatment="arm", folds=2)


def test_a_report_keeps_all_rows_if_an_arm_can_spare_none():
    data = pl.DataFrame({"x": 0, "arm": [0, 1] * 1000 + [2] * 5, "y": np.arange(2005.0) % 7})
    pages = (ft.report(data, "y", treatment="arm", resamples=0, seed=seed) for seed in range(3))
    assert max(page.tree["n"][0] for page in pages) == 2005


def test_a_segment_that_keeps_the_control_gets_no_verdict_on_its_benefit():
    rng = np.random.default_rng(0)
    x, arm = rng.integers(0, 2, 2400), rng.choice(["none", "a", "b"], 2400)
    y = rng.normal(size=2400) + (arm == "a") * np.where(x, 1, -1) - (arm == "b")
    data = pl.DataFrame({"x": x, "arm": arm, "y": y})
    page = ft.report(data, "y", treatment="arm", control="none", resamples=0, max_depth=1)
    assert "still above the rest" in page and "still below the rest" not in page
