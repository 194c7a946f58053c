"""Rows that can be asked every kind of question."""

import numpy as np
import polars as pl
from scipy import special

import frametree as ft

RATINGS = ["no", "unlikely", "maybe", "likely", "yes"]
KINDS = {
    "exposure": ("claims", {"exposure": "years"}),
    "trials": ("orders", {"trials": "visits"}),
    "survival": ("left", {"duration": "years", "horizon": 1}),
    "effect": ("spend", {"treatment": "arm", "control": "old"}),
    "class effect": ("bought", {"treatment": "arm", "control": "old", "positive": "yes"}),
    "best arm": ("bought", {"treatment": "offer", "control": "none", "costs": {"call": 0.02}}),
    "monotone": ("spend", {"monotone": {"x": 1, "z": -1}}),
    "monotone classes": ("bought", {"monotone": {"x": 1, "z": -1}, "positive": "yes"}),
    "monotone rate": ("claims", {"monotone": {"x": 1, "z": -1}, "exposure": "years"}),
    "monotone effect": ("spend", {"monotone": {"z": -1}, "treatment": "arm", "control": "old"}),
    "quantiles": ("spend", {"quantiles": [0.5, 0.9]}),
    "ordered": ("rating", {"order": RATINGS}),
    "costs": ("bought", {"costs": {"yes": 3}}),
}
FEATURES = ["x", "z", "small", "group"]


def rows(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    x, z, small = rng.random(n), rng.normal(size=n), rng.integers(0, 5, n)
    group, treated = rng.choice([*"abcde"], n), rng.random(n) < 0.3 + 0.1 * (small > 2)
    level = 0.6 * (x > 0.5) + 0.3 * np.sin(3 * z) + 0.5 * (group == "b")
    lift = treated * (1.2 * (z < 0) + (group == "d"))
    years, visits = rng.uniform(0.05, 3, n), rng.integers(1, 40, n)
    data = {
        "x": np.where(rng.random(n) < 0.1, np.nan, x),
        "z": z,
        "small": small,
        "group": group,
        "years": years,
        "claims": rng.poisson(years * np.exp(level - 1)),
        "visits": visits,
        "orders": rng.binomial(visits, special.expit(level - 1)),
        "arm": np.where(treated, "new", "old"),
        "spend": 50 + level + lift + rng.normal(size=n),
        "bought": np.where(rng.random(n) < special.expit(2 * (level + lift) - 2), "yes", "no"),
        "w": rng.uniform(0.5, 2, n),
        "times": rng.integers(0, 4, n),
        "shop": rng.integers(0, 80, n),
    }
    data["offer"] = np.where(treated, "call", rng.choice(["none", "mail"], n))
    data["left"] = data["claims"] > 0
    data["rating"] = np.array(RATINGS)[np.digitize(data["spend"], [49.5, 50.3, 51, 51.8])]
    return pl.DataFrame(data, nan_to_null=True)


def fitted(data, kind, **more):
    target, options = KINDS[kind]
    return ft.fit_tree(data, target, **{"features": FEATURES} | options | more)
