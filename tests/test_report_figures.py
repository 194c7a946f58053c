"""Every number and superlative of a report's first screen is true of the rows."""

import numpy as np
import pandas as pd
import pytest
from report_check import checked_report
from scipy import special

import frametree as ft

FEATURES = ["x", "z", "small", "flag", "town"]
ARMS = {"treatment": "arm", "control": "old", "balance": None}
OFFERS = {"treatment": "offer", "control": "none", "balance": None}
KINDS = {
    "mean": ("spend", {}),
    "skewed": ("bill", {}),
    "two classes": ("bought", {}),
    "many classes": ("grade", {}),
    "one class of many": ("grade", {"positive": "B"}),
    "costs": ("bought", {"costs": {"yes": 3}}),
    "monotone": ("spend", {"monotone": {"x": 1}}),
    "model tree": ("spend", {"leaves": "linear", "regressors": ["z"]}),
    "exposure": ("claims", {"exposure": "years"}),
    "trials": ("orders", {"trials": "visits"}),
    "effect": ("spend", ARMS),
    "class effect": ("bought", ARMS),
    "weights": ("bill", {"weights": "w"}),
    "counts": ("bought", {"counts": "times"}),
    "units": ("spend", {"groups": "shop"}),
    "time": ("bought", {"time": "day"}),
    "one leaf": ("noise", {}),
    "best arm": ("spend", OFFERS),
    "class best arm": ("bought", OFFERS | {"costs": {"call": 0.05}}),
}
# Unpruned, a tree has splits and segments that fail on other rows.
OVERGROWN = {"max_p": None, "max_depth": 4, "min_leaf": 80}


def generated(rows, seed):
    random = np.random.default_rng(seed)
    x, z = random.random(rows).round(3), random.normal(size=rows).round(2)
    small, flag = random.integers(0, 6, rows), random.integers(0, 2, rows)
    town = random.integers(0, 14, rows)
    is_treated = random.random(rows) < 0.5
    level = 1.1 * (x > 0.6) + 0.8 * (town % 2) + 0.5 * flag
    lifted = level + 2 * is_treated * (z < 0)
    years, visits = random.uniform(20, 60, rows), random.integers(1, 30, rows)
    noise = random.normal(size=rows)
    return pd.DataFrame(
        {
            "x": np.where(random.random(rows) < 0.05, np.nan, x),
            "z": z,
            "small": small,
            "flag": flag,
            "town": [f"town {letter}" for letter in np.array([*"abcdefghijklmn"])[town]],
            "arm": np.where(is_treated, "new", "old"),
            "spend": (50 + lifted + noise).round(2),
            "bill": np.exp(3 + level + 0.7 * noise).round(2),
            "bought": np.where(random.random(rows) < special.expit(1.5 * lifted - 3), "yes", "no"),
            "grade": np.array([*"ABCD"])[(level + 0.6 * noise).clip(0, 3).astype(int)],
            "years": years,
            "claims": random.poisson(years * np.exp(level - 5)),
            "visits": visits,
            "orders": random.binomial(visits, special.expit(level - 3)),
            "noise": random.random(rows) < 0.3,
            "w": random.uniform(0.5, 2, rows),
            "times": random.integers(1, 4, rows),
            "shop": random.integers(0, 150, rows),
            "day": pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 400, rows), "D"),
            "offer": np.where(is_treated, "call", random.choice(["none", "mail"], rows)),
        }
    )


@pytest.mark.parametrize("kind", KINDS)
def test_on_held_out_rows(kind):
    target, options = KINDS[kind]
    data = generated(2400, seed=list(KINDS).index(kind))
    size = {} if kind == "one leaf" else OVERGROWN
    page = checked_report(data, target, features=FEATURES, resamples=0, **options, **size)
    assert "held-out rows" in page and (len(page.tree) == 1) == (kind == "one leaf")


@pytest.mark.parametrize("kind", KINDS)
def test_on_a_small_table(kind):
    target, options = KINDS[kind]
    options = {"features": FEATURES, "max_depth": 2, **options}
    data = generated(600, seed=50 + list(KINDS).index(kind))
    page = checked_report(data, target, resamples=0, **options)
    pd.testing.assert_frame_equal(page.tree, ft.fit_tree(data, target, **options), rtol=1e-9)
    assert "Cross-validated" in page and "held-out" not in page[page.index("<body>") :]


@pytest.mark.parametrize("kind", ["mean", "two classes", "many classes", "exposure", "effect"])
def test_on_later_rows_that_have_changed(kind):
    target, options = KINDS[kind]
    train, later = generated(1500, seed=100), generated(1000, seed=101)
    later = later.assign(
        x=1 - later["x"], z=-later["z"], town=later["town"].replace("town a", "new")
    )
    tree = ft.fit_tree(train, target, features=FEATURES, max_depth=2, **options)
    page = checked_report(later, (tree, train), resamples=0)
    assert "reversed</span>" in page
