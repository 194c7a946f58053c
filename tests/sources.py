"""Data, and checks, for the tests of lazy sources."""

import json

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal


def mixed(n=3000, seed=0):
    """Rows sorted by `x`, with nulls, and a level that first appears near the end."""
    rng = np.random.default_rng(seed)
    x, z = np.sort(rng.normal(size=n)), rng.normal(size=n)
    group = np.where(np.arange(n) > 0.95 * n, "late", rng.choice(["a", "b", "c", "d"], n))
    a, b = rng.random(n) < 0.5, rng.random(n) < 0.5
    y = np.sin(2 * x) + z * (group == "b") + 3 * (group == "late") + rng.normal(0, 0.3, n)
    data = pl.DataFrame(
        {
            "x": x,
            "z": z.astype("f4"),
            "small": rng.integers(0, 6, n),
            "day": pl.Series(rng.integers(15000, 16000, n)).cast(pl.Date),
            "group": group,
            "a": a,
            "b": b,
            "y": y,
            "kind": np.array(["low", "middle", "high"])[np.digitize(y, [-0.5, 1])],
            "xor": a ^ b ^ (rng.random(n) < 0.1),
            "w": rng.lognormal(size=n),
            "times": rng.integers(0, 4, n),
        }
    )
    return data.with_columns(
        pl.when(pl.Series(rng.random(n) > 0.1)).then(name) for name in ("z", "small", "group")
    )


FEATURES = ["x", "z", "small", "day", "group", "a", "b"]
CASES = {
    "default": ("y", {}),
    "classes": ("kind", {"weights": "w"}),
    "shallow": ("y", {"max_p": None, "max_depth": 3, "counts": "times", "nominal": "small"}),
    "deep": ("y", {"max_p": None, "select": "gain", "categorical": "binary", "min_leaf": 2}),
    "linear": ("y", {"leaves": "linear", "weights": "w", "first": "group"}),
    "pair": ("xor", {}),
}


def assert_same_tree(found, expected):
    assert json.loads(found["model"][0]) == json.loads(expected["model"][0])
    assert_frame_equal(found, expected)
