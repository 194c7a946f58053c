"""Each public function takes each kind of tree, in that kind's own terms."""

import inspect
import io

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from engines import assert_sql_predicts, in_duckdb
from questions import FEATURES, KINDS, fitted, rows
from scipy import stats

import frametree as ft
from frametree.testing import check_tree

TREELESS = {"chi_square", "contingency", "entropy", "information_gain", "scan_thresholds"}
TREELESS |= {"explain_change", "plot_change"}
FUNCTIONS = {n for n in ft.__all__ if inspect.isfunction(getattr(ft, n))} - TREELESS
QUICK = {
    "cross_validate": {"folds": 2},
    "pruning_path": {"folds": 2},
    "stability": {"resamples": 2},
    "report": {"resamples": 2},
    "fit_cart": {"max_depth": 2},
    "fit_id3": {"max_depth": 2},
}
SHOWN = ["exposure", "trials", "survival", "effect", "class effect", "monotone classes", "costs"]
SHOWN += ["best arm", "quantiles", "ordered"]
WORDS = {"exposure": "claims per years", "trials": "orders per visits", "effect": "effect"}
WORDS["class effect"] = "effect"
WORDS["survival"] = "risk"
WORDS["best arm"] = "best"
WORDS["quantiles"] = "q90"


def draw(figure):
    figure.savefig(io.BytesIO(), format="svg")
    plt.close(figure)


def value_of(data, kind):
    """What a tree of one leaf predicts, or its rate of "yes"."""
    target, options = KINDS[kind]
    y = (pl.col(target) == "yes" if target in ("bought", "rating") else pl.col(target)).cast(float)
    if per := options.get("exposure", options.get("trials")):
        return data[target].sum() / data[per].sum()
    if "duration" in options:
        times = stats.CensoredData.right_censored(data["years"], ~data[target].to_numpy())
        return float(stats.ecdf(times).cdf.evaluate(options["horizon"]))
    if "treatment" in options:
        return data.select(y.filter(arm="new").mean() - y.filter(arm="old").mean()).item()
    return data.select(y.mean()).item()


@pytest.fixture(scope="module", params=SHOWN)
def case(request):
    data = rows(2000)
    return (
        request.param,
        data,
        fitted(data, request.param, max_depth=2, positive=_yes(request.param)),
    )


@pytest.fixture(scope="module")
def plain_case(case):
    """With the arms as they are, so that every value is a plain mean or a difference of two."""
    kind, data, _ = case
    return kind, data, fitted(data, kind, max_depth=2, positive=_yes(kind), balance=None)


def _yes(kind):
    return "yes" if KINDS[kind][0] == "bought" else None


@pytest.mark.parametrize("name", sorted(FUNCTIONS))
def test_a_function_answers_or_gives_the_reason(case, name):
    (kind, data, tree), function = case, getattr(ft, name)
    target, options = KINDS[kind]
    given = {"data": data, "tree": tree, "target": target, "tree_or_target": target}
    taken = [given[p] for p in inspect.signature(function).parameters if p in given]
    more = dict(QUICK.get(name, {}))
    if any(argument is target for argument in taken):
        more |= {"features": FEATURES, **options}
    is_classes = kind in ("monotone classes", "costs", "ordered")
    if name == "coefficients" and is_classes:
        refusal = "no coefficients"
    elif name in ("coefficients", "bins") and kind == "best arm":
        refusal = "Use rules"
    elif name in ("survival", "plot_survival") and kind != "survival":
        refusal = "no survival curves"
    elif name == "fit_id3" and kind in ("exposure", "trials", "survival", "effect", "quantiles"):
        refusal = "needs a numeric target|two classes"
    else:
        found = function(*taken, **more)
        if name.startswith("plot_"):
            draw(found)
        elif name in ("to_text", "to_html", "to_dot", "report"):
            assert WORDS.get(kind, "yes") in found or (name == "to_dot" and "rate " in found)
            assert " nan" not in found
        elif name.startswith("fit_") or name in ("prune", "refit", "regrow"):
            check_tree(found, data)
        else:
            assert name == "to_expr" or len(found)
        return
    with pytest.raises(ValueError, match=refusal):
        function(*taken, **more)


def test_tables_give_each_leaf_the_value_of_new_rows(plain_case):
    (kind, _, tree), new = plain_case, rows(1500, seed=1)
    if kind == "best arm":
        pytest.skip("a segment's value depends on the arm that it was given: see test_arms.py")
    parts = ft.augment(new, tree).partition_by("node", as_dict=True)
    expected = [value_of(part, kind) for _, part in sorted(parts.items())]
    for table, column in (
        (ft.compare(new, tree), "value_after"),
        (ft.gains(new, tree), "rate"),
        (ft.evaluate(new, tree, by_node=True), pl.selectors.starts_with("observed")),
    ):
        assert table.sort("node").select(column).to_series().to_list() == pytest.approx(expected)
    moved = ft.explain(new, tree).filter(row=0)["contribution"].sum()
    own = ft.compare(new, tree).filter(node=ft.augment(new, tree)["node"][0])["value_before"][0]
    assert value_of(rows(2000), kind) + moved == pytest.approx(own)


def test_bins_give_each_level_its_value(case):
    kind, data, _ = case
    if kind == "best arm":
        pytest.skip("it has no bins")
    target, options = KINDS[kind]
    found = ft.bins(
        data, target, features=["x"], **options | {"positive": _yes(kind)}, balance=None
    )
    assert found["value"][-1] == pytest.approx(value_of(data.filter(pl.col("x").is_null()), kind))


def test_exports_and_files_predict_alike(case, tmp_path):
    _, data, tree = case
    assert_sql_predicts(in_duckdb, "duckdb", data.select(FEATURES), tree)
    assert data.select(ft.to_expr(tree)).to_series().equals(ft.predict(data, tree))
    tree.write_csv(tmp_path / "tree.csv")
    assert ft.to_text(pl.read_csv(tmp_path / "tree.csv")) == ft.to_text(tree)


@pytest.mark.parametrize("kind", SHOWN)
def test_rows_that_fit_no_branch_and_empty_leaves_are_shown(kind):
    data = rows(2000)
    tree = fitted(data, kind, first="group", max_depth=2)
    new = data.with_columns(pl.col("group").replace({"b": "f", "d": "f"}))
    again = ft.refit(new, tree)
    check_tree(again, new)
    assert ft.rules(again)["n"].sum() == 2000
    assert "other" in ft.to_text(again) and " nan" not in ft.to_text(again) + ft.to_html(again)
    assert "fits no branch" in ft.report(new, tree, resamples=0)
    for figure in (ft.plot_tree(again), ft.plot_segments(again), ft.plot_split(new, tree)):
        draw(figure)


def test_a_picture_shows_both_arms_and_reaches_below_zero():
    data = rows()
    tree = fitted(data, "class effect", control="new", max_depth=1)
    figure, line = ft.plot_tree(tree), ft.rules(tree).row(0, named=True)
    texts = [text.get_text() for text in figure.axes[0].texts]
    plt.close(figure)
    assert f"{line['control']:.1%} → {line['treated']:.1%}" in texts
    assert "-60.0 points" in texts and any(text.startswith("±") for text in texts)


def test_shares_are_of_exposure_before_the_events_are_known():
    data = rows()
    found = ft.compare(data.drop("claims"), fitted(data, "exposure"))
    assert np.allclose(found["share_after"], found["share_before"])
