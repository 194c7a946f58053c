"""Classes along a scale: how they are recognised, tested, kept in order and shown."""

import json
import re
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.colors import to_hex
from scipy import stats
from sources import assert_same_tree

import frametree as ft
from frametree.sklearn import TreeClassifier
from frametree.targets.cells import ENTROPY, Layout
from frametree.targets.ordered import kernels
from frametree.testing import check_tree

POINTS = ["strongly disagree", "disagree", "neutral", "agree", "strongly agree"]
SHIFTED = [[30, 45, 60, 40, 25], [17, 35, 58, 52, 38]]
POLARISED = [[15, 45, 80, 45, 15], [40, 40, 40, 40, 40]]


def table(counts, labels=POINTS):
    """Rows with these counts of each label, for each level of `side`."""
    sides = [f"side {side}" for side, row in enumerate(counts) for _ in range(sum(row))]
    return {"side": sides, "y": np.concatenate([np.repeat(labels, row) for row in counts])}


def survey(n=900, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n).round(2)
    group = rng.choice([*"abcd"], n)
    latent = 1.5 * (x > 0.5) + 0.8 * (group == "b") + rng.logistic(size=n)
    y = np.array(POINTS)[np.searchsorted([-1, 0, 1, 2.5], latent)]
    y = np.where(rng.random(n) < 0.05, "don't know", y)
    return pl.DataFrame({"x": x, "group": group, "y": y, "w": rng.uniform(0.5, 2, n)})


def fit(data, **options):
    return ft.fit_tree(data, "y", **{"groups": None} | options)


def order_of(tree):
    return json.loads(tree["model"][0])["options"]["order"]


def listed(tree):
    return [name.removeprefix("prob_") for name in tree.columns if name.startswith("prob_")]


def one_of_each(labels):
    return {"x": range(len(labels)), "y": labels}


@pytest.mark.parametrize(
    "points",
    [
        POINTS,
        ["Disagree", "Agree", "Strongly Agree"],
        ["STRONGLY_DISAGREE", "somewhat-disagree", "NeitherAgreeNorDisagree", " agree  strongly"],
        ["Disagree", "Slightly disagree", "Undecided", "Slightly agree", "Agree", "Totally agree"],
        ["5 - Very dissatisfied", "4 - Unsatisfied", "3 - Neutral", "1 - Very satisfied"],
        ["Not at all satisfied", "Not very satisfied", "Fairly satisfied", "Extremely satisfied"],
        ["not too happy", "pretty happy", "very happy"],
        ["Poor", "Fair", "Good", "Very good", "Excellent"],
        ["Poor", "Fair", "Average", "Good"],
        ["Never", "Rarely", "Sometimes", "Often", "Frequently", "Always"],
        ["Low", "Medium", "High"],
        ["under 18", "18-24", "25-34", "100+"],
    ],
)
def test_a_scale_is_recognised_and_what_is_no_answer_comes_last(frame, points):
    tree = fit(frame(one_of_each(["Don’t know", *points[::-1], "Prefer not to say"])))
    assert order_of(tree) == points
    assert listed(tree) == [*points, "Don’t know", "Prefer not to say"]
    assert ft.rules(tree)["positive"][0] == points[-1]


@pytest.mark.parametrize(
    "labels",
    [
        ["agree", "disagree", "don't know"],
        ["agree", "disagree", "neutral", "cat"],
        ["agree", "neutral", "satisfied"],
        ["negative", "neutral", "other"],
        ["1-10", "5-20", "15-30"],
    ],
)
def test_other_classes_have_no_order(labels):
    assert order_of(fit(pl.DataFrame(one_of_each(labels)))) is None


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        (["S", "M", "N/A", "L"], ["S", "M", "L"]),
        (POINTS[::-1], POINTS[::-1]),
        (sorted(POINTS), POINTS),
        (["A", "B", "C"], ["A", "B", "C"]),
    ],
)
def test_a_declared_order_holds_unless_it_is_the_alphabet_on_a_scale(frame, declared, expected):
    y = pl.Series(declared, dtype=pl.Enum(declared))
    assert order_of(fit(frame(one_of_each(y)))) == expected


def test_bins_from_pandas_and_listed_numbers_are_ordered():
    data = pd.DataFrame({"x": range(30), "y": pd.cut(np.arange(30), [-1, 5, 10, 30])})
    assert listed(fit(data)) == ["(-1, 5]", "(5, 10]", "(10, 30]"]
    stars = pl.DataFrame(one_of_each([1, 2, 3, 9]))
    tree = fit(stars, order=np.array([4, 3, 2, 1, np.nan]))
    assert listed(tree) == ["3", "2", "1", "9"]
    assert "in order: 3, 2, 1. Off that scale: 9." in ft.to_text(tree)


def test_listed_numbers_name_the_texts_that_spell_them(frame):
    tree = fit(frame(one_of_each(["10", "Don't know", "2", "1"])), order=[1, 2.0, 3, 10])
    assert order_of(tree) == ["1", "2", "3", "10"]
    assert listed(tree) == ["1", "2", "10", "Don't know"]


def test_ways_to_have_no_order():
    data = pl.DataFrame(table(SHIFTED))
    pearson = stats.chi2_contingency(SHIFTED).pvalue
    trees = [
        fit(data, order=None, max_p=None),
        fit(data, nominal="y", max_p=None),
        ft.fit_id3(data, "y"),
        ft.fit_cart(data, "y"),
    ]
    for tree in trees:
        assert listed(tree) == sorted(POINTS)
        assert tree["p_value"][0] == pytest.approx(pearson)


def test_a_tree_saved_without_an_order_is_given_none():
    data = survey()
    tree = fit(data, order=None, max_depth=1)
    model = json.loads(tree["model"][0])
    del model["options"]["order"]
    old = tree.with_columns(model=pl.when(node=0).then(pl.lit(json.dumps(model))))
    for changed in (ft.refit(data, old), ft.regrow(data, old, node=0)):
        assert listed(changed) == listed(tree)
        assert order_of(changed) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": "agree"}, "is not allowed"),
        ({"order": ["agree", "agree"]}, "each once"),
        ({"order": set(POINTS)}, "lowest first"),
        ({"order": ["low", "high"]}, "lists no class of 'y'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ft.OptionError, match=message):
        fit(survey(50), **options)


def test_a_number_has_no_order():
    with pytest.raises(ft.OptionError, match="predicts a number for 'y'"):
        fit(pl.DataFrame(one_of_each([1, 2, 3])), order=[1, 2, 3], task="regression")


def kruskal_wallis(counts):
    """SciPy's statistic, with n for its n - 1."""
    n = np.sum(counts)
    samples = [np.repeat(range(len(row)), row) for row in counts]
    return stats.kruskal(*samples).statistic * n / (n - 1)


@pytest.mark.parametrize("counts", [SHIFTED, POLARISED, [*SHIFTED, [10, 30, 50, 60, 50]]])
def test_the_p_value_is_the_better_of_pearsons_and_the_rank_tests(frame, counts):
    tree = fit(frame(table(counts)), categorical="multiway", max_p=None)
    by_ranks = stats.chi2.sf(kruskal_wallis(counts), len(counts) - 1)
    expected = min(1.5 * stats.chi2_contingency(counts).pvalue, 3 * by_ranks)
    assert tree["p_value"][0] == pytest.approx(expected)


def test_the_search_tests_a_shift_by_ranks_and_charges_little_for_polarising():
    def p_adjusted(counts, **options):
        return fit(pl.DataFrame(table(counts)), max_p=None, **options)["p_adjusted"][0]

    # Both searches make the same corrections, so their ratio is that of the tests themselves.
    by_ranks = stats.chi2.sf(kruskal_wallis(SHIFTED), 1)
    by_g = stats.chi2_contingency(SHIFTED, lambda_="log-likelihood").pvalue
    ratio = p_adjusted(SHIFTED) / p_adjusted(SHIFTED, order=None)
    assert ratio == pytest.approx(2.6 * by_ranks / by_g, rel=0.1)  # 3, by a chi-square's slope
    ratio = p_adjusted(POLARISED) / p_adjusted(POLARISED, order=None)
    assert ratio == pytest.approx(1.46, rel=0.02)
    assert p_adjusted(SHIFTED) < 0.05 < p_adjusted(SHIFTED, order=None)


@pytest.mark.parametrize("dof", [2, 4, 9])
def test_a_bound_on_the_gain_bounds_the_test_and_can_be_inverted(dof):
    node = SimpleNamespace(dof=dof)
    for general in (0.5, 4, 12, 40, 400):
        plain = kernels.plain_statistic(node, general)
        assert kernels.general_of(node, plain) == pytest.approx(general)
    for p in (0.05, 1e-3, 1e-5):
        converted = kernels.equally_rare(stats.chi2.isf(p, 1), 1, dof)
        assert converted == pytest.approx(stats.chi2.isf(p, dof), rel=0.05)


def test_uneven_branches_count_for_their_rows_and_a_trend_for_no_more_than_the_whole():
    counts = np.array([[30, 40, 10], [10, 40, 30]])
    weights = counts * [[1], [3]]
    squares = counts * [[1], [9]]
    sums = [counts.sum(axis=1), weights.sum(axis=1), weights, squares, squares.sum(axis=1)]
    groups = np.column_stack(sums).astype(float)
    layout = Layout(ENTROPY, outcomes=3, terms=0, weighted=True, width=9, w2=8, points=3)
    node = SimpleNamespace(total=groups.sum(axis=0), dof=2)

    rows = weights * weights.sum(axis=0) / squares.sum(axis=0)  # each class sums to its Kish size
    in_class = rows.sum(axis=0)
    ranks = in_class.cumsum() - in_class / 2 - in_class.sum() / 2
    mean_ranks = rows @ ranks / rows.sum(axis=1)
    sizes = rows.sum(axis=1) ** 2 / (rows**2 / counts).sum(axis=1)
    trend = sizes @ mean_ranks**2 / np.average(ranks**2, weights=in_class)
    expected = kernels.plain_statistic(node, trend)
    assert kernels.robust_statistic(layout, node, groups, trend + 1) == pytest.approx(expected)
    assert kernels.robust_statistic(layout, node, groups, 8) == kernels.plain_statistic(node, 8)


def test_other_searches_keep_the_trees_order():
    data = pl.DataFrame(table(SHIFTED, [*"CAEBD"]))
    tree = fit(data, order=[*"CAEBD"])
    assert ft.rank_splits(data, tree)["p_adjusted"][0] == pytest.approx(tree["p_adjusted"][0])
    assert len(ft.regrow(data, tree, node=0)) == 3
    assert len(ft.regrow(data, tree, node=0, order=None)) == 1


def test_answers_off_the_scale_are_no_trend_but_may_still_split():
    labels = [*POINTS, "don't know"]
    counts = [[20, 40, 60, 40, 20, 5], [20, 40, 60, 40, 20, 45]]
    data = pl.DataFrame(table(counts, labels))
    tree = fit(data)
    assert tree["p_value"][0] == pytest.approx(1.5 * stats.chi2_contingency(counts).pvalue)
    assert tree["p_adjusted"][0] > fit(data, order=None)["p_adjusted"][0]


def test_counts_are_rows_and_weights_that_follow_the_class_add_no_evidence():
    data = pl.DataFrame(table(SHIFTED))
    expected = fit(data)["p_adjusted"][0]
    counted = data.group_by("side", "y").len()
    assert fit(counted, counts="len")["p_adjusted"][0] == pytest.approx(expected)
    weighted = data.with_columns(w=1.0 + (pl.col("y") == "strongly agree"))
    assert fit(weighted, weights="w")["p_adjusted"][0] == pytest.approx(expected, rel=0.05)


def test_units_count_as_they_do_for_the_ranks_themselves():
    rng = np.random.default_rng(0)
    person = np.arange(60).repeat(12)
    latent = rng.normal(size=60)[person] + rng.logistic(size=len(person))
    codes = np.searchsorted([-2, -0.6, 0.6, 2], latent)
    data = pl.DataFrame({"x": person % 2, "person": person, "y": np.array(POINTS)[codes]})
    ranks = data.with_columns(y=stats.rankdata(codes))

    def design_effect(rows, **options):
        tree = fit(rows, groups="person", max_depth=0, **options)
        return len(rows) / tree["effective_n"][0]

    assert design_effect(data) == pytest.approx(design_effect(ranks))
    assert design_effect(data) > 1.5 * design_effect(data, order=None)


@pytest.mark.parametrize("options", [{"exclude": "w"}, {"weights": "w"}])
def test_engines_and_disk_give_one_tree(options):
    y = pl.col("y").cast(pl.Enum([*POINTS, "don't know"]))
    data = survey().with_columns(y).sort("y", descending=True)  # each shard lacks some classes
    tree = fit(data, engine="groupby", **options)
    assert len(tree) > 3
    assert listed(tree)[:5] == POINTS
    check_tree(tree, data)
    assert_same_tree(fit(data, engine="compiled", **options), tree)
    batches = pl.concat([part.lazy() for part in data.iter_slices(200)])
    assert_same_tree(fit(batches, memory_limit=10_000, **options), tree)


def test_the_order_survives_files_and_changes_to_the_tree(tmp_path):
    data = survey().drop("w")
    fewer = data.filter(pl.col("y") != "disagree")
    fit(fewer, max_depth=1).write_csv(tmp_path / "tree.csv")
    tree = pl.read_csv(tmp_path / "tree.csv")
    assert "disagree" not in order_of(ft.prune(tree, max_depth=0))
    for changed in (ft.refit(data, tree), ft.regrow(data, tree, node=1, max_depth=2)):
        assert listed(changed) == [*POINTS, "don't know"]
        assert changed["prob_disagree"][0] == pytest.approx((data["y"] == "disagree").mean())
        assert changed["p_value"][0] == pytest.approx(fit(data, max_depth=1)["p_value"][0])
    without_middle = [point for point in POINTS if point != "neutral"]
    assert order_of(ft.refit(data, fit(data, order=without_middle))) == without_middle


def test_the_estimator_orders_its_tree_and_sorts_its_classes():
    data = pd.DataFrame(table(SHIFTED, [*"EDCBA"]))
    y = data["y"].astype(pd.CategoricalDtype([*"EDCBA"], ordered=True))
    model = TreeClassifier().fit(data[["side"]], y)
    assert listed(model.tree_) == [*"EDCBA"]
    assert model.predict_proba(data[["side"]])[0] == pytest.approx(np.array(SHIFTED[0][::-1]) / 200)
    words = pd.DataFrame(table(SHIFTED))
    assert order_of(TreeClassifier().fit(words[["side"]], words["y"].tolist()).tree_) == POINTS
    assert order_of(TreeClassifier(order=None).fit(words[["side"]], words["y"]).tree_) is None


def test_text_lists_every_class_in_order():
    text = ft.to_text(fit(pl.DataFrame(table(POLARISED))))
    assert "strongly disagree [7.5%  22%  40%  22% 7.5%] strongly agree" in text
    assert f"The classes are in order: {', '.join(POINTS)}." in text
    short = ft.to_text(fit(pl.DataFrame(table([[10, 0, 30], [5, 30, 5]], POINTS[1:4]))))
    assert "disagree 25%, neutral 0%, agree 75%" in short


def test_every_view_has_one_diverging_scale_in_order():
    data = survey().drop("w")
    tree = fit(data, max_depth=1)
    names = [*POINTS, "don't know"]
    colors = ["#005a94", "#74b6e2", "#d3d5d6", "#f2a564", "#b84a00", "#4d545c"]
    for figure in (ft.plot_tree(tree), ft.plot_segments(tree)):
        (ax,) = figure.axes
        assert [to_hex(patch.get_facecolor()) for patch in ax.patches][-6:] == colors
        assert [text.get_text() for text in ax.texts if text.get_text() in names][-6:] == names
    assert [text.get_text() for text in ax.texts if text.get_text().startswith("x ")][0][2] == ">"
    strips = ft.plot_split(data, tree).axes[0].get_yticklabels()
    assert [label.get_text() for label in strips] == names
    plt.close("all")

    stretches = re.findall(r"(#\w{6}) ([\d.]+)% ([\d.]+)%", ft.to_html(tree))[:6]
    assert [color for color, _, _ in stretches] == colors
    widths = [(float(stop) - float(start)) / 100 for _, start, stop in stretches]
    assert widths == pytest.approx([(data["y"] == name).mean() for name in names], abs=0.001)

    page = str(ft.report(data, tree))
    assert re.findall(r"\.hue\d { --tone: (#\w+)", page) == colors
    top = re.search(r'<li class="top">(.*?)</li>', page)[1]
    assert "toward strongly agree" in top
    assert "is over" in top


def test_a_long_scale_keeps_its_order_and_a_short_key():
    rng = np.random.default_rng(0)
    x = rng.random(600)
    data = pl.DataFrame({"x": x, "y": (20 * (x > 0.5) + rng.integers(0, 20, 600))})
    tree = fit(data, order=range(40), max_depth=1)
    assert "in order: 0, ..., 39." in ft.to_text(tree)
    key = re.search('<span class="key">(.*)</span>', ft.to_html(tree))[1]
    assert re.findall(r"</i>(\d+)", key) == ["0", "8", "16", "23", "31", "39"]


def test_the_report_gives_the_share_at_the_end_that_a_segment_leans_toward():
    low = ["poor"] * 110 + ["fair"] * 130 + ["good"] * 60
    high = ["poor"] * 10 + ["fair"] * 70 + ["good"] * 220
    data = pl.DataFrame({"x": [0] * 300 + [1] * 300, "y": low + high})
    page = str(ft.report(data, "y", resamples=2))
    assert "Also, 37% of its rows are poor, against 20% overall." in page
    assert page.count("Also, ") == 1
