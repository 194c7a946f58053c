import re

import polars as pl
import pytest
from views_cases import CASES, WEATHER, case, deep

import frametree as ft


def node_lines(text):
    return [line for line in text.splitlines() if " n=" in line]


def test_a_small_tree_in_full(frame, monkeypatch):
    monkeypatch.setattr("locale.getpreferredencoding", lambda do_setlocale: "utf-8")
    tree = ft.fit_id3(frame(WEATHER), "play", first="outlook")
    assert ft.to_text(tree).splitlines() == [
        "play: classification tree, 5 leaves",
        "[0] all rows              n=9  no 33%, yes 67%  (p=0.47, forced)",
        "├─ [1] outlook = cloud    n=2  no 0%, yes 100%",
        "├─ [2] outlook = rain     n=3  no 33%, yes 67%  (p=0.083)",
        "│  ├─ [3] windy = False   n=2  no 0%, yes 100%",
        "│  └─ [4] windy = True    n=1  no 100%, yes 0%",
        "└─ [5] outlook = sun      n=4  no 50%, yes 50%  (p=0.046)",
        "   ├─ [6] humidity <= 75  n=2  no 0%, yes 100%",
        "   └─ [7] humidity > 75   n=2  no 100%, yes 0%",
    ]


@pytest.mark.parametrize("name", CASES)
def test_unfolded_text_agrees_with_the_table(name):
    tree = case(name)[1]
    lines = node_lines(ft.to_text(tree, max_leaves=None))
    for line, row in zip(lines, tree.iter_rows(named=True), strict=True):
        condition = (row["condition"] or "all rows").replace("\n", "\\n")
        assert f"[{row['node']}] {condition} " in line
        assert f" n={row['n']:,} " in line


@pytest.mark.parametrize("name", ["500 leaves", "multiway", "classes"])
@pytest.mark.parametrize("most", [1, 2, 3, 12])
def test_folding_keeps_every_row_and_leaf(name, most):
    data, tree = case(name)
    text = ft.to_text(tree, max_leaves=most)
    ends = [line for line in node_lines(text) if not re.search(r"\((p[=<]|untested)", line)]
    folded = [int(count) for count in re.findall(r"\((\d+) leaves folded\)", text)]
    leaves = tree["is_leaf"].sum()
    assert len(ends) == most
    assert sum(int(re.search(r"n=(\d+)", line)[1]) for line in ends) == len(data)
    assert sum(folded) + len(ends) - len(folded) == leaves
    assert f"{sum(folded)} of {leaves} leaves are folded" in text
    assert "max_leaves=None" in text


def test_folding_opens_the_split_that_matters():
    data = pl.DataFrame({"x": range(8), "y": [0, 0, 1, 1, 500, 500, 600, 600]})
    text = ft.to_text(ft.fit_cart(data, "y"), max_leaves=3)
    assert "x <= 5" in text and "x <= 1" not in text


def test_a_wide_split_shows_its_largest_branches_and_pools_the_rest(frame):
    levels = [k for k in range(50) for _ in range(k + 1)]
    data = frame({"g": [f"g{k}" for k in levels], "y": levels})
    text = ft.to_text(ft.fit_cart(data, "y", categorical="multiway"))
    assert re.findall(r"g = g(\d+)", text) == [str(k) for k in range(39, 50)]
    assert re.search(r"39 more branches +n=780 +mean 25\.33 ", text)


def test_one_branch():
    tree = ft.fit_id3(pl.DataFrame(WEATHER), "play", first="outlook")
    assert re.findall(r"\[(\d)\]", ft.to_text(tree, node=5)) == ["5", "6", "7"]
    with pytest.raises(ft.OptionError, match="no node 8"):
        ft.to_text(tree, node=8)
    with pytest.raises(ft.OptionError, match="max_leaves=0"):
        ft.to_text(tree, max_leaves=0)


@pytest.mark.parametrize(
    ("y", "options", "advice"),
    [
        ([2, 2, 2, 2], {}, "Check the target"),
        ([2, 3, 4, 5], {"min_leaf": 3}, "lower min_leaf"),
        ([2, 3, 4, 5], {"max_depth": 0}, "larger max_depth"),
        ([2, 3, 2, 3], {"max_p": 0.001}, "larger max_p"),
    ],
)
def test_one_leaf_says_why(y, options, advice):
    text = ft.to_text(ft.fit_cart(pl.DataFrame({"x": range(4), "y": y}), "y", **options))
    assert "No split was made" in text and advice in text


def test_zero_has_no_sign():
    tree = ft.fit_tree(pl.DataFrame({"x": [1, 2], "y": [-0.0, -0.0]}), "y", task="regression")
    assert "mean 0" in ft.to_text(tree)


def test_figures_keep_the_digits_that_matter():
    rare = pl.DataFrame({"x": [1, 1], "y": [False, True], "rows": [99_997, 3]})
    assert "False 99.9970%, True 0.0030%" in ft.to_text(ft.fit_cart(rare, "y", counts="rows"))
    large = pl.DataFrame({"x": [1, 2], "y": [1e9, 1e9 + 0.25]})
    assert "1,000,000,000.25" in ft.to_text(ft.fit_cart(large, "y"))


def test_a_model_tree_shows_its_equations():
    data = pl.DataFrame({"x": range(20), "y": [3 + 2 * x if x < 10 else 90 - x for x in range(20)]})
    text = ft.to_text(ft.fit_cart(data, "y", leaves="linear", min_leaf=5))
    assert "3 + 2 * x" in text and "90 - 1 * x" in text


def test_control_characters_are_spelt_and_wide_letters_line_up():
    data = pl.DataFrame({"g": ["a\nb\x1b[0m\t.", "北京"], "y": [2, 3]})
    _, first, second = node_lines(ft.to_text(ft.fit_cart(data, "y")))
    assert r"a\nb\x1b[0m\t." in first
    assert first.index("n=1") == second.index("n=1") + 2


def test_a_deep_tree_takes_a_short_line_a_node():
    lines = node_lines(ft.to_text(deep(), max_leaves=None))
    assert len(lines) == len(deep()) and max(map(len, lines)) < 250
