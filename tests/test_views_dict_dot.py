import json
import shutil
import subprocess
from xml.etree import ElementTree

import polars as pl
import pytest
from views_cases import CASES, HOSTILE, WEATHER, case, deep, hostile

import frametree as ft

SVG = "{http://www.w3.org/2000/svg}"


def test_the_textbook_dictionary(frame):
    assert ft.to_dict(ft.fit_id3(frame(WEATHER), "play", first="outlook")) == {
        "outlook": {
            "cloud": "yes",
            "rain": {"windy": {False: "yes", True: "no"}},
            "sun": {"humidity": {"<= 75": "yes", "> 75": "no"}},
        }
    }


def test_groups_missing_values_and_one_leaf(frame):
    data = frame({"g": ["a", "b", "c", None], "y": [2.0, 2.0, 7.0, 7.0]})
    assert ft.to_dict(ft.fit_cart(data, "y")) == {"g": {"in {a, b}": 2, "= c or missing": 7}}
    assert ft.to_dict(ft.fit_cart(data, "y", max_depth=0)) == 4.5


def test_a_level_spelt_like_a_test_keeps_its_branch():
    data = pl.DataFrame({"g": ["is missing", None], "y": ["a", "b"]})
    assert ft.to_dict(ft.fit_id3(data, "y")) == {"g": {"= is missing": "a", "is missing": "b"}}


def test_a_model_trees_leaves_are_coefficients():
    data = pl.DataFrame({"x": range(20), "y": [3 + 2 * x if x < 10 else 90 - x for x in range(20)]})
    low, high = ft.to_dict(ft.fit_cart(data, "y", leaves="linear", min_leaf=5))["x"].values()
    assert dict(low) == pytest.approx({"intercept": 3, "x": 2})
    assert dict(high) == pytest.approx({"intercept": 90, "x": -1})


def test_the_depth_limit_of_dictionaries():
    with pytest.raises(ft.TreeError, match="depth limit of 300"):
        ft.to_dict(deep())
    deepest = ft.to_dict(ft.prune(deep(), max_depth=300))
    assert json.loads(json.dumps(deepest)) == deepest


def rendered(source):
    """The text of each node and edge that Graphviz draws, by its name."""
    if not shutil.which("dot"):
        pytest.skip("Graphviz's dot is not on PATH")
    svg = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True)
    return {
        group.findtext(f"{SVG}title"): "\n".join(text.text for text in group.findall(f"{SVG}text"))
        for group in ElementTree.fromstring(svg.stdout).iter(f"{SVG}g")
        if group.get("class") in ("node", "edge")
    }


@pytest.mark.parametrize("name", CASES)
def test_dot_draws_every_node_and_edge(name):
    tree = case(name)[1]
    drawn = rendered(ft.to_dot(tree, max_leaves=None))
    assert len(drawn) == 2 * len(tree) - 1
    for node, parent, n in tree.select("node", "parent", "n").iter_rows():
        assert f"[{node}] n={n}" in drawn[str(node)]
        assert parent is None or drawn[f"{parent}->{node}"]


def test_dot_folds():
    drawn = rendered(ft.to_dot(case("multiway")[1]))
    assert len(drawn) == 25 and "89 more" in drawn.values()


def test_dot_shows_text_as_typed(frame):
    columns, target = hostile()
    drawn = rendered(ft.to_dot(ft.fit_id3(frame(columns), target)))
    assert {text for name, text in drawn.items() if "->" in name} == set(HOSTILE)
    assert drawn["0"].startswith(next(iter(columns)))


def test_dot_takes_very_long_and_unprintable_text():
    data = pl.DataFrame({"g": ["\\" * 20_000, "a\x00b"], "y": [2, 3]})
    drawn = rendered(ft.to_dot(ft.fit_cart(data, "y")))
    assert drawn["0->1"].replace("\n", "") == "\\" * 20_000
    assert drawn["0->2"] == r"a\x00b"


def test_dot_of_a_deep_tree():
    assert ft.to_dot(deep(), max_leaves=None).count("->") == len(deep()) - 1
