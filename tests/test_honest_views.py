"""What a view shows must be what the tree does: after a refit, with weights, and to the digit."""

import html
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from scipy import stats

import frametree as ft

LINES = {"leaves": "linear", "regressors": "x"}


def words(figure):
    pyplot.close(figure)
    return " ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))


def in_every_view(tree):
    return {
        "text": ft.to_text(tree),
        "html": html.unescape(ft.to_html(tree)),
        "dot": ft.to_dot(tree),
        "tree": words(ft.plot_tree(tree)),
        "segments": words(ft.plot_segments(tree)),
    }


def rates(by_level, rows=1000):
    """Exactly these percentages of True."""
    y = [i % 100 < rate for rate in by_level.values() for i in range(rows)]
    return pl.DataFrame({"g": np.repeat(list(by_level), rows), "y": y})


def means(by_level):
    y = np.add.outer(list(by_level.values()), np.linspace(-1, 1, 200)).ravel()
    return pl.DataFrame({"g": np.repeat(list(by_level), 200), "y": y})


def classes(by_level):
    y = [label for labels in by_level.values() for label in labels * 100]
    return pl.DataFrame({"g": np.repeat(list(by_level), len(y) // len(by_level)), "y": y})


def slopes(by_level):
    x = np.linspace(-1, 1, 200)
    y = np.outer(list(by_level.values()), x).ravel() + np.sin(np.arange(400) * 7.0) / 10
    return pl.DataFrame({"g": np.repeat(list(by_level), 200), "x": np.tile(x, 2), "y": y})


@pytest.mark.parametrize(
    ("low", "width", "slope"),
    [
        (40.7, 0.1, 1234.4),
        (1.7e9, 1e4, 0.0123456789),
        (-2020, 3, -98765.4321),
        (5, 1e-3, 1.23456e-6),
    ],
)
def test_a_printed_equation_gives_the_predictions(frame, low, width, slope):
    x = np.linspace(low, low + width, 201)
    data = frame({"x": x, "y": slope * (x - low)})
    tree = ft.fit_tree(data, "y", leaves="linear", max_depth=0)
    views, predicted = in_every_view(tree), ft.predict(data, tree).to_numpy()
    del views["segments"]
    for view in views.values():
        assert "held within" in view.replace("\\n", " ")
        flat = view.replace("\\n", " ").replace(",", "")
        start, sign, coef = re.search(r"(-?[\d.e-]+) ([+-]) ([\d.e-]+) \* x", flat).groups()
        printed = float(start) + float(sign + coef) * x
        assert printed == pytest.approx(predicted, abs=abs(predicted.mean()) * 5e-5)


@pytest.mark.parametrize(
    ("make", "fitted", "alike", "opposed"),
    [
        (rates, (10, 30), (12, 27), (29, 11)),
        (rates, (10, 30, 60), (15, 25, 70), (55, 35, 10)),
        (means, (1, 2), (101, 101.5), (102, 101)),
        (means, (1, 2, 4), (-5, -4, -1), (4, 1, 2)),
        (classes, ("ppqr", "pqrr"), ("pppr", "qsrr"), ("pqrr", "ppqr")),
        (slopes, (1, 3), (11, 12), (3, 1)),
    ],
)
def test_a_reversed_split_does_not_hold_up(frame, tmp_path, make, fitted, alike, opposed):
    first, alike, opposed = (
        frame(make(dict(zip("abc", values, strict=False)))) for values in (fitted, alike, opposed)
    )
    tree = ft.fit_tree(first, "y", features="g", **LINES if make is slopes else {})
    assert len(tree) == len(fitted) + 1
    assert len(ft.prune(ft.refit(alike, tree), max_p=0.05)) == len(tree)
    pl.DataFrame(ft.refit(opposed, tree)).write_csv(tmp_path / "tree.csv")
    once = pl.read_csv(tmp_path / "tree.csv")
    for refitted in (once, ft.refit(opposed, once)):
        assert "(reversed)" in ft.to_text(refitted)
        assert len(ft.prune(refitted, max_p=0.05)) == 1


def test_a_split_in_two_holds_again_on_rows_that_agree_with_the_fit():
    first = rates({"a": 10, "b": 30})
    reversed_ = ft.refit(rates({"a": 29, "b": 11}), ft.fit_tree(first, "y"))
    assert len(ft.prune(ft.refit(first, reversed_), max_p=0.05)) == 3


@pytest.mark.parametrize("stray", ["new", None])
def test_rows_that_fit_no_branch_are_shown_and_not_tested(frame, stray):
    tree = ft.fit_tree(frame(rates({"a": 10, "b": 30})), "y")
    later = pl.concat([rates({"a": 20, "b": 22}), rates({"c": 90}, 500)])
    later = frame(later.with_columns(pl.col("g").replace("c", stray)))
    refitted = ft.refit(later, tree)
    expected = stats.chi2_contingency([[200, 800], [220, 780]], correction=False).pvalue
    assert refitted["p_value"][0] == pytest.approx(expected)
    for name, view in in_every_view(refitted).items():
        assert re.search(r"(?<![,\d])500\b", view) and "90%" in view, name
    assert re.findall(r"n=([\d,]+)", ft.to_text(refitted)) == ["2,500", "1,000", "1,000", "500"]
    assert "fits no branch (n=500)" in words(ft.plot_split(later, refitted))
    assert ft.to_dict(refitted)["g"]["other: g not in {a, b} or missing"] is False
    assert ft.rules(refitted)["n"].to_list() == [1000, 1000, 500]


def test_missing_numbers_that_fit_no_branch_show_their_own_mean():
    def numbered(by_level):
        return means(by_level).with_columns(pl.col("g").cast(pl.Float64).fill_nan(None))

    later = numbered({0.0: 1, 1.0: 1.1, np.nan: 77})
    refitted = ft.refit(later, ft.fit_tree(numbered({0.0: 1, 1.0: 3}), "y"))
    assert refitted["p_value"][0] == pytest.approx(
        stats.f_oneway(later["y"][:200], later["y"][200:400]).pvalue
    )
    assert refitted["gain"][0] == pytest.approx(np.var([1, 1.1, 77]))
    assert all(re.search(r"(mean| \d+) 77\b|77 n=200", v) for v in in_every_view(refitted).values())


def trial(by_level):
    """For each level, each arm's exact mean and its rows."""
    parts = [
        pl.DataFrame({"y": mean + np.resize([-0.5, 0.5], n)}).with_columns(
            g=pl.lit(level), arm=pl.lit(arm)
        )
        for level, arms in by_level.items()
        for arm, (mean, n) in zip("ctu", arms, strict=False)
    ]
    return pl.concat(parts)


def refitted_trial(frame, arm_count, **changes):
    first = {"a": [(10, 500), (11, 500), (9, 500)], "b": [(20, 500), (29, 500), (21, 500)]}
    uneven = {"a": [(10, 560), (11, 440), (9, 300)], "b": [(20, 420), (29, 580), (21, 700)]}
    later = uneven | {"new": [(41, 10), (78, 14), (44, 6)]} | changes
    first, later = (
        frame(trial({level: arms[:arm_count] for level, arms in levels.items()}))
        for levels in (first, later)
    )
    return ft.refit(later, ft.fit_tree(first, "y", treatment="arm", control="c", balance=None))


@pytest.mark.parametrize(("arm_count", "line"), [(2, "effect +37  41 → 78"), (3, "t: +37  u: +3")])
def test_rows_that_fit_no_branch_show_their_own_arms(frame, arm_count, line):
    refitted = refitted_trial(frame, arm_count)
    (other,) = (text for text in ft.to_text(refitted).splitlines() if "other:" in text)
    assert other.endswith(line)
    for name, view in in_every_view(refitted).items():
        assert re.search(r"(?<![#\w.,])37(\.0+)?(?![\w.%])", view), name


@pytest.mark.parametrize(("arm_count", "control"), [(2, "control"), (3, "mean_c")])
def test_a_branch_that_lacks_an_arm_gives_no_segment_a_false_mean(frame, arm_count, control):
    refitted = refitted_trial(frame, arm_count, a=[(10, 560), (11, 0), (9, 300)])
    assert pl.DataFrame(ft.rules(refitted))[control].to_list() == [None, pytest.approx(20), None]
    root, *_, other = (line for line in ft.to_text(refitted).splitlines() if "n=" in line)
    assert re.split(r"n=\d+ +", other)[1] in root


@pytest.mark.parametrize(("arm_count", "control"), [(2, "control"), (3, "mean_c")])
def test_an_empty_branch_leaves_the_other_segments_their_means(frame, arm_count, control):
    refitted = refitted_trial(frame, arm_count, a=[(0, 0)] * 3)
    means = pl.DataFrame(ft.rules(refitted))[control].to_list()
    assert means == [None, pytest.approx(20), pytest.approx(41)]


def test_weights_do_not_change_the_class_on_show_and_are_named(frame):
    data = frame(rates({"a": 16, "b": 40}).with_columns(w=1 + 4 * pl.col("y")))
    tree = ft.fit_tree(data, "y", weights="w")
    assert tree["prob_True"][0] > 0.5
    for kept in (tree, ft.prune(tree, max_depth=0), ft.refit(data, tree), ft.regrow(data, tree)):
        for table in (ft.rules(kept), ft.evaluate(data, kept, by_node=True)):
            assert (set(table["positive"]), set(table["weighted_by"])) == ({True}, {"w"})
    views = in_every_view(tree) | {"split": words(ft.plot_split(data, tree))}
    assert all("weighted" in view for view in views.values())
    assert all("rate of y = True" in views[name] for name in ("html", "tree", "segments", "split"))
    assert "weighted_by" not in ft.evaluate(data, tree, weights=None).columns
    assert not any("weighted" in v for v in in_every_view(ft.fit_tree(data, "y")).values())


def test_the_rarest_class_is_counted_in_rows_and_outlasts_a_refit(frame):
    data = frame({"x": [1, 2, 3], "y": ["a", "a", "b"], "k": [1, 1, 9]})
    tree = ft.fit_tree(data, "y", counts="k")
    assert ft.rules(ft.refit(data, tree, counts=None))["positive"].to_list() == ["a"]


def test_a_named_class_is_stored_and_can_be_overridden(frame):
    data = classes({"a": "ppqr", "b": "qrrr"})
    tree = ft.fit_tree(frame(data), "y", positive="p")
    without_it = ft.refit(frame(data.filter(g="b")), tree)
    for kept in (tree, without_it, ft.regrow(frame(data), tree, node=2)):
        assert set(ft.rules(kept)["positive"]) == {"p"}
        assert "rate of y = p" in ft.to_html(kept)
    assert set(ft.rules(tree, positive="r")["positive"]) == {"r"}
    with pytest.raises(ft.OptionError, match="not a class"):
        ft.fit_tree(frame(data), "y", positive="z")


def test_a_format_1_table_reports_on_its_lowest_rate():
    tree = pl.read_parquet(Path(__file__).parent / "saved/format-1/weighted-classes.tree.parquet")
    root = tree.select("^prob_.*$").row(0, named=True)
    assert f"prob_{ft.rules(tree)['positive'][0]}" == min(root, key=root.get)


def test_a_leaf_that_no_row_reaches_shows_no_hazard(frame):
    i = np.arange(300)
    data = pl.DataFrame({"g": i % 3, "days": (1 + i % 7) * 4 ** (i % 3), "left": i % 5 > 0})
    tree = ft.fit_tree(frame(data), "left", duration="days", groups=None)
    refitted = ft.refit(frame(data.filter(pl.col("g") > 0)), tree)
    assert len(re.findall(r"hazard [\d.]+x", words(ft.plot_tree(tree)))) == 3
    assert len(re.findall(r"hazard [\d.]+x", words(ft.plot_tree(refitted)))) == 2
