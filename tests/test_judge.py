import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics
from tables import FEATURES, assert_same, polars, row, rows_under, sample

import frametree as ft


def weighted(seed):
    return sample(seed=seed).with_columns(w=pl.int_range(300) % 4 * 0.7)


@pytest.mark.parametrize("leaves", ["constant", "linear"])
def test_regression_errors_equal_scikit_learn(frame, leaves):
    tree = ft.fit_tree(weighted(0), "y", features=FEATURES, weights="w", leaves=leaves)
    test = weighted(1)
    y, fitted, w = test["y"].to_numpy(), ft.predict(test, tree).to_numpy(), test["w"].to_numpy()
    expected = {
        "n": 225,
        "rmse": metrics.root_mean_squared_error(y, fitted, sample_weight=w),
        "mse": metrics.mean_squared_error(y, fitted, sample_weight=w),
        "mae": metrics.mean_absolute_error(y, fitted, sample_weight=w),
        "bias": np.average(fitted - y, weights=w),
        "r2": metrics.r2_score(y, fitted, sample_weight=w),
    }
    assert row(ft.evaluate(frame(test), tree)) == approx(expected)
    by_node = polars(ft.evaluate(frame(test), tree, by_node=True, weights=None)).filter(
        pl.col("n") > 0
    )
    means = ft.augment(test, tree).group_by("node").agg(pl.len(), pl.col("y").mean()).sort("node")
    assert by_node.sort("node")["node", "n", "observed"].to_numpy() == approx(means.to_numpy())


@pytest.mark.parametrize("target", ["k", "g"])
def test_class_errors_equal_scikit_learn(frame, target):
    train, test = (sample(seed=seed).drop_nulls("g") for seed in (0, 1))
    tree = ft.fit_cart(train, target, max_depth=2, exclude="y")
    y, scored = test[target].to_numpy(), ft.augment(test, tree)
    rates, label = scored.select("^prob_.*$").to_numpy(), scored["prediction"].to_numpy()
    expected = {
        "n": len(y),
        "accuracy": metrics.accuracy_score(y, label),
        "brier": ((rates - (y[:, None] == np.unique(y))) ** 2).sum()
        / len(y)
        / (1 + (target == "k")),
        "log_loss": metrics.log_loss(y, rates),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, label),
        "auc": metrics.roc_auc_score(y, rates[:, 1] if target == "k" else rates, multi_class="ovr"),
    }
    positive = ft.rules(tree)["positive"][0]
    score = scored[f"prob_{positive}"].to_numpy()
    expected["ks"] = stats.ks_2samp(score[y == positive], score[y != positive]).statistic
    assert row(ft.evaluate(frame(test), tree)) == approx(expected)


def test_new_levels_and_classes_are_counted(frame):
    tree = ft.fit_id3(frame({"g": ["a", "a", "b"], "k": ["p", "p", "q"]}), "k")
    test = frame({"g": ["a", "a", "c", "a"], "k": ["p", "new", "q", None]})
    with pytest.warns(ft.DataWarning, match="1 row with no 'k'"):
        found = polars(ft.evaluate(test, tree, by_node=True))
    assert found["node", "n", "accuracy"].rows() == [(1, 2, 0.5), (2, 0, None), (0, 1, 0)]
    assert found["rule"][2].startswith("other")
    with pytest.raises(ft.TreeError, match="swapped"):
        ft.evaluate(tree, test)
    with pytest.raises(ft.DataError, match="'k' held text"):
        ft.evaluate(frame({"g": ["a"], "k": [1]}), tree)


def test_leave_one_out_equals_a_loop(frame):
    data = sample(12).drop("k")
    found = ft.cross_validate(frame(data), "y", folds=12, fit=ft.fit_cart, max_depth=1)
    trees = [ft.fit_cart(data.filter(np.arange(12) != i), "y", max_depth=1) for i in range(12)]
    errors = [(ft.predict(data[i], tree)[0] - data["y"][i]) ** 2 for i, tree in enumerate(trees)]
    assert sorted(found["test_error"]) == approx(sorted(errors))


def test_folds_are_shuffled_stratified_and_seeded():
    data = pl.DataFrame({"x": np.arange(50), "k": ["rare"] * 5 + ["common"] * 45})
    assert ft.cross_validate(data, "k", max_depth=0)["test_error"].to_list() == approx([0.1] * 5)
    runs = [ft.cross_validate(data, "x", seed=seed, max_depth=0) for seed in (1, 1, 2)]
    assert runs[0].equals(runs[1]) and not runs[0].equals(runs[2])
    assert runs[0]["test_bias"].abs().max() < 15  # consecutive folds would be off by 25


def test_folds_by_group_and_in_time_order(frame):
    t = np.random.default_rng(0).permutation(60) // 10
    data = frame({"t": t, "x": t * 0, "y": t * 10.0})
    by_group = polars(ft.cross_validate(data, "y", folds=6, groups="t"))
    assert sorted(by_group["test_bias"]) == approx([-30, -18, -6, 6, 18, 30])
    in_order = polars(ft.cross_validate(data, "y", time="t", max_depth=0))
    assert in_order["n_train"].to_list() == [10, 20, 30, 40, 50]
    assert in_order["test_bias"].to_list() == approx([-10, -15, -20, -25, -30])
    with pytest.raises(ft.DataError, match="fewer folds"):
        ft.cross_validate(data, "y", folds=7, groups="t")


def test_counted_rows_fall_into_folds_separately(frame):
    data = frame({"g": list("aabb"), "k": list("pqpq"), "count": [900, 100, 100, 900]})
    found = polars(ft.cross_validate(data, "k", counts="count"))
    assert found["n_test"].to_list() == [400] * 5
    assert found["test_error"].mean() == approx(0.1)


@pytest.mark.parametrize("options", [{}, {"leaves": "linear"}, {"select": "gain_ratio"}])
def test_the_best_ranked_split_is_the_trees_own(frame, options):
    data = frame(sample())
    tree = ft.fit_tree(data, "y", features=FEATURES, max_depth=2, **options)
    for own in polars(tree).filter(~pl.col("is_leaf")).rows(named=True):
        best = row(ft.rank_splits(data, tree, node=own["node"]))
        assert best["chosen"] and best["feature"] == own["split_feature"]
        for name in ("gain", "p_value", "p_adjusted"):
            assert best[name] == approx(own[name], rel=1e-6, abs=0)


@pytest.mark.parametrize("options", [{}, {"features": ["z", "g"]}])
def test_each_ranked_split_is_that_columns_stump(options):
    data = sample()
    tree = ft.fit_cart(data, "y", features=FEATURES, max_depth=1)
    inside = data.filter(rows_under(data, tree, 2))
    found = ft.rank_splits(data, tree, node=2, **options)
    assert found["gain"].is_sorted(descending=True) and len(found) == 3 - len(options)
    for name, split, gain in found["feature", "split", "gain"].rows():
        stump = ft.fit_cart(inside, "y", features=name, max_depth=1)
        assert (split, gain) == (" | ".join(stump["condition"][1:]), approx(stump["gain"][0]))


def test_near_ties_are_marked():
    data = sample().select("x", "g", "y", twin=-pl.col("x"))
    found = ft.rank_splits(data, ft.fit_tree(data, "y"))
    assert found["feature", "near_tie"].rows() == [("x", True), ("twin", True), ("g", False)]


def test_stability_equals_stumps_on_the_same_resamples(frame):
    data = sample(60).drop("k").with_columns(pl.col("y") - 2 * (pl.col("x") > 9))
    tree = ft.fit_cart(data, "y", max_depth=2)
    found = ft.stability(frame(data), tree, resamples=21, seed=3)
    draws = [data[rng.integers(60, size=60)] for rng in np.random.default_rng(3).spawn(21)]
    assert len(found) == 3
    for own in polars(found).rows(named=True):
        parts = [d.filter(rows_under(d, tree, own["node"])) for d in draws]
        stumps = [ft.fit_cart(part, "y", max_depth=1) for part in parts if len(part)]
        cuts = [s["threshold"][1] for s in stumps if s["split_feature"][0] == own["feature"]]
        assert own["frequency"] == approx(len(cuts) / 21)
        if cuts := [cut for cut in cuts if cut is not None]:
            assert own["cut_median"] == np.quantile(cuts, 0.5, method="nearest")


@pytest.mark.parametrize("missing_y", [-0.5, 0.9, 9.0])
def test_the_same_split_sends_every_drawn_row_the_same_way(missing_y):
    rng = np.random.default_rng(1)
    x = np.where(np.arange(60) < 12, np.nan, rng.integers(8, size=60))
    y = np.where(np.isnan(x), missing_y, x / 4) + 0.7 * rng.normal(size=60)
    data = pl.DataFrame({"x": x, "y": y})
    tree = ft.fit_cart(data, "y", max_depth=1)
    draws = [data[rng.integers(60, size=60)] for rng in np.random.default_rng(0).spawn(40)]
    same = [
        (rows_under(d, tree, 1) == rows_under(d, ft.fit_cart(d, "y", max_depth=1), 1)).all()
        for d in draws
    ]
    found = ft.stability(data, tree, resamples=40, seed=0)
    assert found["same_split"][0] == approx(np.mean(same))


def test_a_clean_step_is_stable():
    data = pl.DataFrame({"x": np.arange(200) % 4, "g": ["a"] * 100 + ["b"] * 100})
    data = data.with_columns(y=(pl.col("x") > 1) * 10.0 + (pl.col("g") == "a"))
    expected = {"feature": ["x", "g", "g"], "same_split": [1.0] * 3, "cut_range": ["1", None, None]}
    found = ft.stability(data, ft.fit_cart(data, "y"), resamples=5)
    assert_same(found.select(*expected), expected)


@pytest.mark.parametrize("max_leaves", [8, "auto"])
def test_three_clear_levels_are_stable_however_they_were_divided(frame, max_leaves):
    level = np.arange(300) % 3
    y = 5.0 * level + np.random.default_rng(0).normal(size=300)
    data = frame({"g": np.array(list("abc"))[level], "y": y})
    tree = ft.fit_tree(data, "y", max_leaves=max_leaves)
    assert polars(tree)["parent"].to_list() == [None, 0, 0, 0]
    assert row(ft.stability(data, tree, resamples=10))["same_split"] == 1


@pytest.mark.parametrize(
    "kind", [{"treatment": "arm"}, {"treatment": "arm", "better": "lower"}, {"duration": "days"}]
)
def test_a_tree_that_predicts_no_class_of_a_boolean_has_no_misclassification(frame, kind):
    i = np.arange(60)
    data = frame({"x": i % 5, "arm": i % 2, "days": 1 + i % 7, "left": i % 3 == 0})
    with pytest.raises(ft.OptionError, match="predicts no class of 'left'"):
        ft.pruning_path(data, "left", features="x", error="misclassification", **kind)


def test_a_fold_of_classes_that_the_earlier_folds_lack_is_all_wrong(frame):
    day = np.arange(600)
    x = np.sin(day * 7.0)
    data = frame({"x": x, "day": day, "y": np.select([day >= 450, x > 0], ["c", "a"], "b")})
    folds = ft.cross_validate(data, "y", time="day", folds=3, features="x")
    assert folds["test_error"].to_list() == approx([0, 0, 1], abs=0.02)
