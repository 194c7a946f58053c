import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from tables import FEATURES, assert_same, polars, row, sample

import frametree as ft

levels = st.lists(
    st.tuples(st.sampled_from(["u", "v", "w", None]), st.integers(0, 3), st.booleans()),
    min_size=1,
    max_size=40,
).map(lambda r: pl.DataFrame(r, {"a": pl.String, "b": pl.Int64, "c": pl.Boolean}, orient="row"))


def crosstab(data, a="a", b="b"):
    return pd.crosstab(np.array(data[a].fill_null("~")), np.array(data[b]))


@given(levels, st.booleans())
def test_contingency_equals_crosstab(data, in_pandas):
    expected, data = crosstab(data), data.to_pandas() if in_pandas else data
    long, wide = (polars(ft.contingency(data, "a", "b", wide=w)) for w in (False, True))
    assert long["observed"].to_list() == expected.to_numpy().ravel().tolist()
    assert long["expected"].to_numpy() == approx(stats.contingency.expected_freq(expected).ravel())
    assert wide.columns == ["a", *map(str, expected.columns)]
    assert wide["a"].fill_null("~").to_list() == list(expected.index)
    assert (wide.drop("a").to_numpy() == expected.to_numpy()).all()


@given(levels)
def test_contingency_of_one_and_of_three_columns(data):
    found = ft.contingency(data, "a", "b", "c")
    cube = found["observed"].to_numpy().reshape([data[c].n_unique() for c in "abc"])
    assert found["expected"].to_numpy() == approx(stats.contingency.expected_freq(cube).ravel())
    assert {r[:3]: r[3] for r in found.rows() if r[3]} == {
        r[:3]: r[3] for r in data.group_by("a", "b", "c").len().rows()
    }
    assert ft.contingency(data, "b", wide=True).row(0) == tuple(crosstab(data).sum())


@given(levels, st.sampled_from([0, 0.5, 1]))
def test_chi_square_equals_scipy(data, pseudocount):
    expected = stats.chi2_contingency(crosstab(data) + pseudocount, correction=False)
    found = ft.chi_square(data, "a", "b", pseudocount=pseudocount).row(0)
    assert found == approx((expected.statistic, expected.dof, expected.pvalue), abs=1e-6)


@given(levels)
def test_entropy_and_gain_equal_scipy(data):
    table = crosstab(data).to_numpy()
    whole, sizes = stats.entropy(table.sum(axis=0), base=2), table.sum(axis=1)
    left = stats.entropy(table, base=2, axis=1) @ sizes / sizes.sum()
    assert ft.entropy(data, "b") == approx(whole)
    assert ft.entropy(data, "b", given="a") == approx(left, abs=1e-12)
    found = row(ft.information_gain(data, "b", features="a"))
    assert found["gain"] == approx(whole - left, abs=1e-12)
    assert found["gain_ratio"] * stats.entropy(sizes, base=2) == approx(whole - left, abs=1e-12)
    assert found["p_value"] == approx(stats.chi2_contingency(table, correction=False).pvalue)


def test_gains_are_those_of_id3(frame):
    data = frame(sample())
    for found in polars(ft.information_gain(data, "k", exclude="y")).rows(named=True):
        root = row(ft.fit_id3(data, "k", features=found["feature"], max_depth=1))
        assert (found["gain"], found["p_value"]) == approx((root["gain"], root["p_value"]))


@given(
    st.lists(
        st.tuples(st.none() | st.integers(0, 6), st.integers(0, 2), st.integers(1, 3)),
        min_size=1,
        max_size=25,
    ),
    st.sampled_from(["classification", "regression"]),
)
def test_scan_equals_brute_force(rows, task):
    data = pl.DataFrame(rows, dict.fromkeys(["x", "y", "c"], pl.Int64), orient="row")
    x, y = (np.repeat(data[name].to_numpy(), data["c"]) for name in "xy")

    def loss(part):
        if task == "regression":
            return part.var() * len(part)
        return stats.entropy(np.bincount(part), base=2) * len(part)

    found = ft.scan_thresholds(data, "y", "x", task=task, counts="c")
    assert found["threshold"].to_list() == np.unique(x[~np.isnan(x)])[:-1].tolist()
    for cut, left, gain, n_low, _, side in found.rows():
        sides = {"high": x <= cut, "low": ~(x > cut)}
        least = min(loss(y[low]) + loss(y[~low]) for low in sides.values())
        assert left == approx(least if task == "regression" else least / len(y), abs=1e-9)
        assert gain == approx((loss(y) - least) / len(y), abs=1e-9)
        assert n_low == sides[side or "low"].sum()


def test_scan_keeps_digits_types_and_order(frame):
    days = [dt.datetime(2020, 1, d) for d in (1, 2, 3, 4)]
    size = pl.Series(["s", "m", "l", "l"], dtype=pl.Enum(["s", "m", "l"]))
    data = frame({"day": days, "size": size, "y": 1e9 + np.array([0.0, 0, 1, 1])})
    found = polars(ft.scan_thresholds(data, "y", "day"))
    assert found["threshold"].to_list() == days[:3]
    assert found["sse"].to_list() == approx([2 / 3, 0, 2 / 3])
    assert list(ft.scan_thresholds(data, "y", "size")["threshold"]) == ["s", "m"]
    assert list(ft.contingency(data, "size")["size"]) == ["s", "m", "l"]


@pytest.mark.parametrize(
    "call",
    [
        lambda d, **k: ft.chi_square(d, "g", "k", **k),
        lambda d, **k: ft.information_gain(d, "k", features=FEATURES, **k),
        lambda d, **k: ft.scan_thresholds(d, "y", "z", **k),
        lambda d, **k: pl.DataFrame({"bits": [ft.entropy(d, "k", given=["g", "x"], **k)]}),
    ],
)
def test_counts_repeat_rows_and_the_scale_of_weights_changes_nothing(call):
    data = sample().with_columns(c=pl.int_range(300) % 3)
    data = data.with_columns(w=pl.col("c") * 1e200)
    assert_same(call(data, counts="c"), call(data[np.repeat(np.arange(300), data["c"])]))
    assert_same(call(data, weights="w"), call(data, weights="c"))


def test_awkward_names_and_nan(frame):
    data = frame({"*": [1.0, np.nan, None, 1.0], "^x$": list("aabb"), "observed": [0, 0, 1, 1]})
    found = polars(ft.contingency(data, "*", "observed"))
    assert found.columns == ["*", "observed", "observed_", "expected"]
    assert found.rows() == [(1, 0, 1, 1), (1, 1, 1, 1), (None, 0, 1, 1), (None, 1, 1, 1)]
    assert list(ft.information_gain(data, "observed")["feature"]) == ["^x$", "*"]
    assert ft.entropy(pd.DataFrame([[1, 2], [2, 2]]), 0, given=1) == 1


def test_integer_categories_split_by_level():
    data = pd.DataFrame({"code": pd.Categorical([1, 2, 3, 2]), "k": list("abab")})
    assert row(ft.information_gain(data, "k"))["gain"] == approx(1)


def test_bad_input_is_explained(frame):
    data = frame(sample())
    with pytest.raises(ft.DataError, match="no order"):
        ft.scan_thresholds(data, "y", "g")
    with pytest.raises(ft.DataError, match="needs classes"):
        ft.information_gain(data, "y")
    with pytest.raises(ft.DataError, match="no rows"):
        ft.entropy(data[:0], "k")
    with pytest.raises(ft.OptionError, match="pseudocount"):
        ft.chi_square(data, "g", "k", pseudocount=-1)
    with pytest.warns(ft.DataWarning, match="with no 'g'"):
        ft.information_gain(data, "g")
    with pytest.warns(ft.DataWarning, match="'nested'"):
        ft.information_gain(frame({"nested": [[1], [2]], "x": [1, 2], "k": ["a", "b"]}), "k")


def test_tutorial_figures(frame):
    assert ft.entropy(frame({"v": list("abcd")}), "v") == 2
    assert ft.entropy(frame({"v": list("aaaabbcd")}), "v") == 1.75
    xor = frame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]})
    assert list(ft.information_gain(xor, "y")["gain"]) == [0, 0]
    cars = frame({"maker": list("aabbcc"), "mpg": ["bad", "good"] * 3, "n": [0, 10, 2, 5, 2, 2]})
    for pseudocount, p in ((0, 0.07244), (1, 0.135215)):
        found = ft.chi_square(cars, "maker", "mpg", counts="n", pseudocount=pseudocount)
        assert row(found)["p_value"] == approx(p, abs=5e-6)


def test_published_gains(reference, frame):
    def gains(name, **reading):
        data = pl.read_csv(reference / "textbook" / name, **reading).drop("RID", strict=False)
        found = polars(ft.information_gain(frame(data), data.columns[-1]))
        return found["feature"].to_list(), found["gain"].round(4).to_list()

    figures = [0.2467, 0.1518, 0.0481, 0.0292]
    assert gains("weather.nominal.csv") == (
        ["outlook", "humidity", "windy", "temperature"],
        figures,
    )
    assert gains("AllElectronics.csv") == (["age", "student", "credit_rating", "income"], figures)
    lenses = gains("lenses.txt", separator="\t", has_header=False, new_columns=list("abcde"))
    assert (lenses[0][0], lenses[1][0]) == ("d", 0.5488)
    weather = pl.read_csv(reference / "textbook/weather.nominal.csv")
    assert ft.entropy(frame(weather), "play") == approx(0.9403, abs=5e-5)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("levels", [3, 128, 129, 400])
@pytest.mark.parametrize("rare", [[], ["one of a kind"], [None]])
def test_many_rows_of_text_are_counted_exactly(frame, dtype, levels, rare):
    texts = [
        f"{levels} {rare} {k:x}z"
        for k in np.random.default_rng(0).integers(levels, size=levels * 30)
    ]
    many = pl.Series(texts).gather(np.arange(300_001) % len(texts))
    many = pl.concat([many[:1001], pl.Series(rare, dtype=pl.String), many[1001:]])
    data, counted = frame({"x": many.cast(dtype)}), many.alias("x").value_counts()
    found = polars(ft.contingency(data, "x"))
    assert dict(zip(found["x"], found["observed"], strict=True)) == dict(counted.rows())
    assert ft.entropy(data, "x") == approx(stats.entropy(counted["count"], base=2))
