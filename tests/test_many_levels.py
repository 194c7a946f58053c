"""Long columns, columns in parts and text of many levels take quicker ways to the same tree."""

import numpy as np
import polars as pl
import pytest

import frametree as ft

pytestmark = pytest.mark.filterwarnings("ignore::frametree.DataWarning")


def test_unsorted_levels_with_gaps_are_counted_as_their_rows(frame):
    rng = np.random.default_rng(0)
    names = np.array([f"{letter}{i}" for letter in "zé😀Ａ" for i in range(40)] + [None])
    code = rng.integers(len(names), size=110_000)
    is_high = code % 3 == 0
    data = frame({"name": names[code].tolist(), "y": 10.0 * is_high})
    tree = ft.fit_tree(data, "y", max_depth=1, max_p=None, engine="groupby")
    assert sorted(tree["n"][1:]) == [is_high.sum(), (~is_high).sum()]
    assert np.array_equal(ft.predict(data, tree), 10.0 * is_high)


def test_units_are_found_alike_in_a_frame_of_uneven_parts():
    rng = np.random.default_rng(0)
    shop = rng.integers(1000, 1900, 70_000)
    x = rng.normal(size=len(shop))
    y = x + rng.normal(size=1900)[shop]
    whole = pl.DataFrame({"shop_id": shop, "x": x, "y": y})
    in_parts = pl.concat([whole[:5], whole[5:66_000], whole[66_000:]], rechunk=False)
    first, second = (
        ft.fit_tree(data, "y", max_depth=1, engine="groupby") for data in (whole, in_parts)
    )
    assert '"groups": ["shop_id"]' in first["model"][0]
    assert first.equals(second)


@pytest.mark.parametrize("stray", ["2023-02-30 10:00:00", "2023-03-01 10:00:00x"])
def test_one_impossible_time_leaves_the_others_as_they_are(frame, stray):
    times = np.datetime64("2023-01-01T00:00:00") + np.arange(200) * 40_001
    texts = [str(time).replace("T", " ") for time in times]
    y = [0.0] * 120 + [10.0] * 81
    options = {"max_depth": 1, "time": None, "groups": None}
    as_text = ft.fit_tree(frame({"when": [*texts, stray], "y": y}), "y", **options)
    parsed = ft.fit_tree(frame({"when": [*times.tolist(), None], "y": y}), "y", **options)
    assert list(as_text["n"]) == [201, 120, 81]
    assert list(as_text["condition"][1:]) == list(parsed["condition"][1:])
