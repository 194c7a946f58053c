"""Survival trees: `python benchmarks/survival.py [accuracy] [noise] [coverage] [speed]`.

`accuracy` reads FRAMETREE_DATA.
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from measure import seconds

import frametree as ft

RUNS = 100
RPART = {  # concordance and leaves, on the same folds
    "gbsg": (0.634, 4.8),
    "veteran": (0.635, 4.8),
    "lung": (0.506, 1.2),
    "rotterdam": (0.682, 10.2),
    "pbc": (0.750, 6.8),
    "flchain": (0.788, 21.0),
}


def leaves(tree):
    return int(tree["is_leaf"].sum())


def accuracy():
    """Harrell's concordance on held-out rows, and the leaves, averaged over five folds."""
    results = []
    for name, rpart in RPART.items():
        data = pl.read_parquet(Path(os.environ["FRAMETREE_DATA"]) / "survival" / f"{name}.parquet")
        folds = []
        for fold in data["fold"].unique():
            train = data.filter(pl.col("fold") != fold).drop("fold")
            tree = ft.fit_tree(train, "event", duration="duration")
            concordance = ft.evaluate(data.filter(fold=fold), tree)["concordance"][0]
            folds.append((concordance, leaves(tree)))
        results.append([*np.mean(folds, axis=0), *rpart])
        print("{}: {:.3f}, {:.1f} leaves; rpart {:.3f}, {:.1f}".format(name, *results[-1]))
    print("mean: {:.3f}, {:.1f} leaves; rpart {:.3f}, {:.1f}".format(*np.mean(results, axis=0)))


def customers(rng, n, shape, ratio=1.0, scale=30):
    """They join over four years, and all are watched until one day.

    Their stays are Weibull: the hazard falls with a `shape` under 1, and rises with one over 1. It
    is `ratio` times as high on the monthly plan.
    """
    is_monthly = rng.random(n) < 0.5
    stay = scale * (rng.exponential(size=n) / np.where(is_monthly, ratio, 1)) ** (1 / shape)
    days_ago = rng.integers(1, 1461, n)
    joined = np.datetime64("2024-12-31") - days_ago
    watched = days_ago / 30.4
    return pl.DataFrame(
        {
            "joined": joined,
            "year": joined.astype("datetime64[Y]").astype(int) + 1970,
            "plan": np.where(is_monthly, "monthly", "yearly"),
            "region": rng.choice([*"abcdef"], n),
            "spend": rng.lognormal(size=n),
            "months": np.minimum(stay, watched),
            "left": stay <= watched,
        }
    )


def noise():
    """How often the tree has just its true leaves, when the date of joining sets the follow-up."""
    cases = {
        "rising hazard": (2000, 2.0, 1, 30),
        "falling hazard": (2000, 0.5, 1, 30),
        "rising hazard, 200 rows": (200, 2.0, 1, 30),
        "falling hazard, 200 rows": (200, 0.5, 1, 30),
        "rising hazard, rare events": (2000, 2.0, 1, 200),
        "rising hazard, and a real ratio of 6": (2000, 2.0, 6, 30),
    }
    for name, (n, shape, ratio, scale) in cases.items():
        sizes = []
        for seed in range(RUNS):
            data = customers(np.random.default_rng(seed), n, shape, ratio, scale)
            sizes.append(leaves(ft.fit_tree(data, "left", duration="months")))
        true_leaves = 1 if ratio == 1 else 2
        print(f"{name}: {true_leaves} in {np.mean(np.array(sizes) == true_leaves):.0%} of runs")


def coverage():
    """How often the 95% interval of `rules` holds the true risk, as follow-up runs thin."""
    for horizon in (12, 40):
        truth = 1 - np.exp(-((horizon / 30) ** 2))
        hits = []
        for seed in range(4 * RUNS):
            data = customers(np.random.default_rng(seed), 200, 2.0).select("plan", "months", "left")
            if data["months"].max() >= horizon:
                tree = ft.fit_tree(data, "left", duration="months", horizon=horizon, max_depth=0)
                rules = ft.rules(tree)
                hits.append(rules["ci_low"][0] <= truth <= rules["ci_high"][0])
        print(f"horizon {horizon}: {np.mean(hits):.1%} of {len(hits)} runs")


def million_rows():
    """Twenty columns, of which four move the hazard, with continuous durations."""
    rng = np.random.default_rng(0)
    n = 1_000_000
    x = rng.normal(size=(20, n))
    level = 0.6 * (x[0] > 0) + 0.3 * x[1] + 0.3 * x[2] * (x[3] > 0.5)
    stay = rng.exponential(np.exp(-level))
    watched = rng.uniform(0, 2, n)
    features = pl.DataFrame({f"x{j}": column for j, column in enumerate(x)})
    return features.with_columns(time=np.minimum(stay, watched), event=stay <= watched)


def speed():
    """Seconds for a million rows, beside a plain fit to the same events."""
    data = million_rows()
    plain = seconds(lambda: ft.fit_tree(data, "event", exclude="time", progress=False), budget=5)
    print(f"plain: {plain:.2f} s")
    whole_days = data.with_columns((pl.col("time") * 365).ceil())
    for name, rows in (("continuous", data), ("whole days", whole_days)):

        def fit(rows=rows):
            return ft.fit_tree(rows, "event", duration="time", progress=False)

        tree = fit()
        taken = seconds(fit, budget=5)
        judged = seconds(lambda rows=rows, tree=tree: ft.evaluate(rows, tree))
        print(f"{name}: {taken:.2f} s, {taken / plain:.2f} times; evaluate {judged:.2f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ft.DataWarning)
    for job in sys.argv[1:] or ["accuracy", "noise", "coverage", "speed"]:
        print(f"# {job}")
        globals()[job]()
