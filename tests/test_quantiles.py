"""Every node's quantiles are NumPy's, and are predicted, exported and measured on request."""

import html
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import d2_pinball_score, mean_pinball_loss

import frametree as ft
from frametree.errors import OptionError, TreeError
from frametree.sklearn import TreeRegressor
from frametree.testing import check_tree

LEVELS = {"q0": 0, "q2.5": 0.025, "q7": 0.07, "q50": 0.5, "q99.9": 0.999, "q100": 1}
FIVE = [0.1, 0.25, 0.5, 0.75, 0.9]
SMALL = {"features": ["x", "group"], "max_depth": 2, "groups": None}
SHAPES = {
    "about zero": lambda y: y,
    "far from zero": lambda y: 1e9 + y,
    "wild": lambda y: np.where(np.arange(len(y)) % 300 == 0, 1e6 * y, np.exp(y)),
    "tied": lambda y: y.round().clip(0) / 10,
    "whole": lambda y: (3 * y).astype(int),
}


def rows(n=600, seed=0, shape="about zero"):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    group = rng.choice([*"abc"], n)
    y = 2 * (x > 0.5) + 1.5 * (group == "a") + rng.normal(size=n) - 1
    amounts = {"w": rng.lognormal(3, 1, n), "times": rng.integers(0, 4, n)}
    return pl.DataFrame({"x": x, "group": group, "y": SHAPES[shape](y), **amounts})


def assert_numpys(data, tree, weights=None, counts=None):
    """Each node that has rows has their quantiles, to the last bit."""
    if counts:
        data = data[np.arange(len(data)).repeat(data[counts])]
    ends = ft.augment(data, tree)["node"].to_numpy()
    tree = pl.DataFrame(tree)
    beneath = {node: [node] for node in tree["node"]}
    for node, parent in tree.select("node", "parent").rows()[:0:-1]:
        beneath[parent] += beneath[node]
    for node, found in enumerate(tree.select(*LEVELS).rows()):
        if len(part := data.filter(np.isin(ends, beneath[node]))):
            amounts = part[weights].to_numpy() if weights else None
            y = part["y"].to_numpy()
            expected = np.quantile(y, [*LEVELS.values()], weights=amounts, method="inverted_cdf")
            assert list(found) == expected.tolist()


def texts_of(figure):
    plt.close(figure)
    return " ".join(text.get_text() for text in figure.axes[0].texts)


@pytest.fixture(scope="module")
def tree():
    return ft.fit_tree(rows(), "y", quantiles=[0.5, 0.9], **SMALL)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("counts", [None, "times"])
def test_every_node_has_numpys_quantiles(shape, weights, counts):
    data = rows(shape=shape)
    amounts = {"weights": weights, "counts": counts}
    fitted = ft.fit_tree(data, "y", quantiles=LEVELS.values(), max_p=None, **amounts, **SMALL)
    assert len(fitted) > 3
    assert_numpys(data, fitted, **amounts)
    check_tree(fitted, data)


@pytest.mark.parametrize("shape", ["about zero", "far from zero", "tied"])
def test_little_memory_takes_more_passes_to_the_same_quantiles(shape):
    data = rows(6000, shape=shape)
    options = {"weights": "w", "memory_limit": 1, **SMALL}
    fitted = ft.fit_tree(data.to_pandas(), "y", quantiles=np.array([*LEVELS.values()]), **options)
    assert_numpys(data, fitted, "w")


def test_rows_on_disk_give_the_same_quantiles():
    data = rows(1500, shape="far from zero")
    fitted = ft.fit_tree(data.lazy(), "y", quantiles=LEVELS.values(), memory_limit=20_000, **SMALL)
    assert_numpys(data, fitted)


def test_no_pass_holds_a_line_for_every_value(monkeypatch):
    from frametree.engines.block import BlockRows

    tally_lines = BlockRows.tally_lines
    sizes = []

    def counting(*arguments):
        lines = tally_lines(*arguments)
        sizes.append(len(lines.node))
        return lines

    monkeypatch.setattr(BlockRows, "tally_lines", counting)
    data = rows(30_000, shape="far from zero")
    ft.fit_tree(data, "y", quantiles=FIVE, memory_limit=1, max_depth=0, groups=None)
    assert 0 < max(sizes) < 1100


@pytest.mark.parametrize("weight", [0.1, 1 / 3, 1e-200])
def test_a_level_that_the_weight_just_reaches_does_not_depend_on_rounding(weight):
    data = pl.DataFrame({"y": np.arange(1.0, 101), "x": 0, "w": weight})
    levels = np.arange(1, 100) / 100
    fitted = ft.fit_tree(data.reverse(), "y", quantiles=levels, weights="w")
    assert fitted.select(pl.col(r"^q\d+$")).row(0) == tuple(range(1, 100))


def test_the_splits_and_means_are_those_of_a_plain_tree(tree):
    plain = ft.fit_tree(rows(), "y", **SMALL)
    assert tree.drop("q50", "q90", "model").equals(plain.drop("model"))
    assert ft.predict(rows(), tree).equals(ft.predict(rows(), plain))


@pytest.mark.parametrize(
    ("given", "names"),
    [(0.9, ["q90"]), ((0.9, 0.3, 0.1 + 0.2), ["q30", "q90"]), (pl.Series([0.001]), ["q0.1"])],
)
def test_levels_come_in_any_form_and_name_their_columns(given, names):
    fitted = ft.fit_tree(rows(50), "y", quantiles=given, max_depth=0)
    assert [name for name in fitted.columns if name.startswith("q")] == names


def test_reshaped_trees_keep_exact_quantiles():
    data = rows()
    fitted = ft.fit_tree(data, "y", quantiles=LEVELS.values(), first="group", **SMALL)
    assert_numpys(data, ft.prune(fitted, max_leaves=3))
    assert_numpys(data, ft.regrow(data, fitted, node=1, feature="x", at=0.2))

    new = rows(seed=1).with_columns(pl.col("group").replace("a", "new"))
    refitted = ft.refit(new.lazy(), fitted, weights="w")
    assert_numpys(new, refitted, "w")
    check_tree(refitted, new)
    assert refitted["n"][1] == 0
    assert refitted["q50"][1] == refitted["q50"][0]
    stray = new.filter(group="new")
    assert set(ft.predict(stray, refitted, quantile=0.5)) == {refitted["q50"][0]}
    (other,) = [line for line in ft.to_text(refitted).splitlines() if "other" in line]
    assert "q50" not in other
    assert ft.to_html(refitted).count('class="box"') == (refitted["n"] > 0).sum()


def test_a_quantile_is_predicted_and_exported_on_request(tree, tmp_path):
    import duckdb

    new = rows(seed=1)
    expected = tree["q90"].gather(ft.augment(new, tree)["node"]).to_list()
    tree.write_csv(tmp_path / "tree.csv")
    sql = ft.to_sql(tree, quantile=0.9)
    for found in (
        ft.predict(new, pl.read_csv(tmp_path / "tree.csv"), quantile=0.9),
        ft.predict(new.to_pandas(), tree, quantile=0.3 * 3),
        ft.predict(new.lazy(), tree, quantile=0.9).collect()["prediction"],
        ft.augment(duckdb.from_arrow(new.to_arrow()), tree, quantile=0.9).pl()["prediction"],
        new.select(ft.to_expr(tree, quantile=0.9))["prediction"],
        duckdb.sql(f"SELECT {sql} AS q FROM new").pl()["q"],
    ):
        assert found.to_list() == expected
    assert ft.rules(tree)["q90"].equals(tree.filter("is_leaf")["q90"])


def test_the_estimator_predicts_a_quantile(tree):
    x = rows().select("x", "group")
    estimator = TreeRegressor(quantiles=0.9, max_depth=2, groups=None).fit(x, rows()["y"])
    assert list(estimator.predict(x, quantile=0.9)) == list(ft.predict(x, tree, quantile=0.9))


def test_a_quantile_is_measured_as_scikit_learn_does(tree):
    new = pl.concat([rows(seed=1), rows()])  # some rows equal their prediction
    y, weight = new["y"].to_numpy(), new["w"].to_numpy()
    predicted = ft.predict(new, tree, quantile=0.9).to_numpy()
    coverage = np.average(y <= predicted, weights=weight)
    found = ft.evaluate(new, tree, quantile=0.9, weights="w").row(0, named=True)
    loss = mean_pinball_loss(y, predicted, alpha=0.9, sample_weight=weight)
    assert found["pinball_loss"] == pytest.approx(loss)
    assert found["coverage"] == pytest.approx(coverage)
    assert found["mae"] == pytest.approx(np.average(abs(y - predicted), weights=weight))
    assert ft.evaluate(new, tree, weights="w")["coverage_q90"][0] == pytest.approx(coverage)

    by_node = ft.evaluate(new, tree, quantile=0.9, weights="w", by_node=True)
    assert by_node["share"].dot(by_node["pinball_loss"]) == pytest.approx(loss)
    assert by_node["prediction"].to_list() == tree.filter("is_leaf")["q90"].to_list()
    own = d2_pinball_score(rows()["y"], ft.predict(rows(), tree, quantile=0.9), alpha=0.9)
    assert ft.evaluate(rows(), tree, quantile=0.9)["pinball_loss_saved"][0] == pytest.approx(own)


def test_cross_validation_takes_the_pinball_loss(tree):
    folds = ft.cross_validate(rows(), "y", quantile=0.9, folds=3, **SMALL)
    assert folds["test_error"].to_list() == folds["test_pinball_loss"].to_list()
    assert 0.85 < folds["test_coverage"].mean() < 0.9 <= folds["train_coverage"].min()
    path = ft.pruning_path(rows(), "y", quantile=0.9, folds=3, **SMALL)
    loss = ft.evaluate(rows(), tree, quantile=0.9)["pinball_loss"][0]
    assert path["train_error"][-1] == pytest.approx(loss)
    assert path["cv_error"][-1] == pytest.approx(folds["test_error"].mean())


@pytest.mark.parametrize(
    ("levels", "key"),
    [
        (0.5, "A line marks the median (q50). A dot"),
        ([0.5, 0.9], "A box runs from the median (q50) to the 90th percentile (q90). A dot"),
        (
            np.arange(1, 100) / 100,
            "A box runs from the 25th percentile (q25) to the 75th percentile (q75). Whiskers "
            "reach the 1st percentile (q1) and the 99th percentile (q99). A line marks the median",
        ),
    ],
)
def test_every_view_says_what_its_boxes_show(levels, key):
    fitted = ft.fit_tree(rows(), "y", quantiles=levels, **SMALL)
    assert key in texts_of(ft.plot_tree(fitted))
    assert key in texts_of(ft.plot_segments(fitted))
    assert key in ft.to_html(fitted)
    assert key in ft.report(rows(seed=1), fitted, resamples=0)
    medians = [float(text) for text in re.findall(r"q50=([-\d.]+)", ft.to_text(fitted))]
    assert medians == pytest.approx(fitted["q50"].to_list(), abs=1e-3)


def test_boxes_are_drawn_between_the_quartiles():
    fitted = ft.fit_tree(rows(), "y", quantiles=FIVE, **SMALL)
    leaves = fitted.filter("is_leaf")
    figure = ft.plot_tree(fitted)
    plt.close(figure)
    boxes = [patch for patch in figure.axes[0].patches if type(patch) is plt.Rectangle]
    drawn = [box.get_y() + end * box.get_height() for end in (0, 1) for box in boxes]
    assert np.corrcoef(drawn, [*leaves["q25"], *leaves["q75"]])[0, 1] == pytest.approx(-1)

    marks = re.findall(r'"box" style="left:([\d.]+)%;width:([\d.]+)%', ft.to_html(fitted))
    left, width = np.array(marks, float).T * (fitted["q90"].max() - fitted["q10"].min()) / 100
    assert left + fitted["q10"].min() == pytest.approx(fitted["q25"].to_numpy(), abs=0.01)
    assert width == pytest.approx((fitted["q75"] - fitted["q25"]).to_numpy(), abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantiles": [50, 90]}, "from 0 to 1"),
        ({"quantiles": []}, "from 0 to 1"),
        ({"quantiles": True}, "from 0 to 1"),
        ({"quantiles": "median"}, "from 0 to 1"),
        ({"quantiles": [float("nan")]}, "from 0 to 1"),
        ({"quantiles": np.linspace(0, 1, 102)}, "limit is 101"),
        ({"leaves": "linear"}, "both `quantiles` and leaves"),
        ({"exposure": "w"}, "both `exposure` and `quantiles`"),
        ({"monotone": {"x": 1}}, "both `monotone` and `quantiles`"),
        ({"task": "classification"}, "`quantiles` needs a numeric target"),
    ],
)
def test_what_makes_no_sense_is_refused(options, message):
    with pytest.raises(OptionError, match=message):
        ft.fit_tree(rows(50, shape="whole"), "y", **{"quantiles": 0.5} | options)


def test_a_quantile_that_the_tree_lacks_is_refused(tree):
    with pytest.raises(OptionError, match=r"not among the tree's quantiles=\[0.5, 0.9\]"):
        ft.predict(rows(), tree, quantile=0.8)
    with pytest.raises(OptionError, match="one number from 0 to 1"):
        ft.to_sql(tree, quantile=[0.5, 0.9])
    with pytest.raises(OptionError, match="holds no quantiles"):
        ft.evaluate(rows(), ft.fit_tree(rows(), "y", max_depth=0), quantile=0.5)


def test_damaged_quantiles_are_noticed(tree):
    with pytest.raises(TreeError, match="`q90` of node 0 is empty"):
        ft.to_text(tree.with_columns(q90=None))
    with pytest.raises(AssertionError, match="out of order"):
        check_tree(tree.with_columns(q90=-9.0))
    for shift in (-0.2, 0.2):
        with pytest.raises(AssertionError, match="another quantile"):
            check_tree(tree.with_columns(pl.col("q90") + shift), rows())


def test_numbers_as_text_keep_their_unit():
    data = pd.DataFrame({"price": [f"${dollars:,}" for dollars in range(1001, 1101)], "x": 0})
    with pytest.warns(ft.DataWarning, match="Read as numbers"):
        fitted = ft.fit_tree(data, "price", quantiles=0.9)
    assert "q90=$1,090" in ft.to_text(fitted)


def test_a_report_says_what_a_quantile_is():
    for level, words in ((0, "q0 is a group's minimum y."), (0.9, "the least y that 90% of")):
        page = ft.report(rows(19), "y", quantiles=level, max_depth=0)
        assert words in html.unescape(page)


def test_a_report_has_the_sql_of_each_quantile():
    data = pl.DataFrame({"x": np.arange(60) // 30, "y": np.arange(60) ** 2.0})
    page = ft.report(data, "y", quantiles=[0.5, 0.9], resamples=0)
    for level in (None, 0.5, 0.9):
        assert ft.to_sql(page.tree, quantile=level) in html.unescape(page)
