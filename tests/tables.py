"""Helpers for the tests of result tables."""

import numpy as np
import pandas as pd
import polars as pl
from polars.testing import assert_frame_equal

import frametree as ft


def polars(table):
    return pl.from_pandas(table) if isinstance(table, pd.DataFrame) else pl.DataFrame(table)


def row(table):
    return polars(table).row(0, named=True)


def assert_same(found, expected):
    assert_frame_equal(polars(found), polars(expected), check_dtypes=False)


def textbook(reference, name):
    return pl.read_csv(reference / "textbook" / name, separator="\t", has_header=False)


def sample(n=300, seed=0):
    """A number, a number with nulls, levels with nulls; a numeric target and a class."""
    rng = np.random.default_rng(seed)
    x, z, g = rng.integers(0, 20, n), rng.normal(size=n).round(1), rng.choice(list("abcd"), n)
    y = 3.0 * (x > 9) + z + 2 * (g == "b") + rng.normal(0, 0.5, n)
    data = pl.DataFrame({"x": x, "z": z, "g": g, "y": y, "k": np.where(y > 3, "yes", "no")})
    return data.with_columns(pl.when(pl.Series(rng.random(n) > 0.1)).then(c) for c in "zg")


FEATURES = ["x", "z", "g"]


def rows_under(data, tree, node):
    """A mask of the rows that reach a node."""
    parent, inside = polars(tree)["parent"].to_list(), {node}
    for other in range(node + 1, len(parent)):
        if parent[other] in inside:
            inside.add(other)
    return np.isin(np.asarray(ft.augment(data, tree)["node"]), list(inside))
