import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from tables import polars, rows_under, textbook

import frametree as ft


def design(data):
    return np.c_[np.ones(len(data)), data["a", "b"].to_numpy()]


def sse(data):
    x, y = design(data), data["y"].to_numpy()
    return ((y - x @ np.linalg.lstsq(x, y)[0]) ** 2).sum()


def bent(seed, n):
    rng = np.random.default_rng(seed)
    a, b, g = rng.normal(size=n), rng.integers(0, 9, n), rng.choice(list("uvw"), n)
    y = np.abs(a) * rng.normal() + b * (g == "u") * rng.normal(0, 0.2) + rng.normal(0, 0.3, n)
    return pl.DataFrame({"a": a, "b": b, "g": g, "y": y})


@given(st.integers(0, 10**6), st.integers(16, 50))
def test_linear_splits_equal_brute_force(seed, n):
    data = bent(seed, n)
    tree = ft.fit_cart(data, "y", leaves="linear", min_leaf=6, max_depth=1)
    sides = [data[c] <= v for c in "ab" for v in data[c].unique()] + [data["g"] == v for v in "uvw"]
    least = min(sse(data.filter(s)) + sse(data.filter(~s)) for s in sides if 6 <= s.sum() <= n - 6)
    assert ((ft.predict(data, tree) - data["y"]) ** 2).sum() == approx(least)
    assert tree["gain"][0] * n == approx(sse(data) - least)


@given(st.integers(0, 10**6), st.booleans())
def test_leaves_equal_least_squares(seed, refitted):
    data = bent(seed, 90)
    tree = ft.fit_cart(data, "y", leaves="linear", features="a", regressors=["a", "b"], min_leaf=25)
    if refitted:
        data = bent(seed + 1, 200)
        tree = ft.refit(data, tree)
    for (node,), found in ft.coefficients(tree).group_by("node"):
        rows = data.filter(rows_under(data, tree, node))
        x = design(rows)
        errors = np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * sse(rows) / (len(x) - 3))
        assert found["term"].to_list() == ["intercept", "a", "b"]
        assert found["estimate"].to_numpy() == approx(np.linalg.lstsq(x, rows["y"].to_numpy())[0])
        assert found["std_error"].to_numpy() == approx(errors)


def test_coefficients_of_other_trees(frame):
    data = frame({"x": [1, 2, 3], "y": [1.0, 2, 6]})
    found = polars(ft.coefficients(ft.fit_cart(data, "y", max_depth=0)))
    assert found.rows() == [(0, "intercept", approx(3), approx(np.sqrt(7 / 3)))]
    with pytest.raises(ft.TreeError, match="classification"):
        ft.coefficients(ft.fit_id3(data, "y"))


def test_two_lines_of_the_textbook(reference, frame):
    data = textbook(reference, "exp2.txt")
    tree = ft.fit_cart(
        frame(data), data.columns[1], leaves="linear", min_improvement=1, min_leaf=10
    )
    assert polars(tree)["threshold"].to_list() == [None, 0.285477, 0.285477]
    lines = [3.4687793553, 1.1852174309, 0.0016985569, 11.9647739443]
    assert list(ft.coefficients(tree)["estimate"]) == approx(lines, abs=1e-9)


@pytest.mark.parametrize(
    ("options", "correlation"),
    [
        ({}, 0.9640852318),
        ({"leaves": "linear"}, 0.9760412191),
        ({"leaves": "linear", "max_depth": 0}, 0.9434684236),
    ],
)
def test_bike_speed_against_iq(reference, options, correlation):
    train, test = (textbook(reference, f"bikeSpeedVsIq_{part}.txt") for part in ("train", "test"))
    tree = ft.fit_cart(train, train.columns[1], min_improvement=1, min_leaf=20, **options)
    assert np.corrcoef(ft.predict(test, tree), test[:, 1])[0, 1] == approx(correlation, abs=1e-9)
