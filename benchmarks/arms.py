"""Treatments with several arms: `python benchmarks/arms.py [job ...]`.

`email` reads FRAMETREE_DATA. The environment variable RUNS sets how often a simulation is repeated.
"""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy import special

import frametree as ft

RUNS = int(os.environ.get("RUNS", 200))
REGIONS = np.array(["north", "south", "east", "west"])


def customers(rng, n, arm_count=3):
    """Columns, and arms dealt evenly at random. Arm 0 is the control."""
    return pl.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "region": rng.choice(REGIONS, n),
            "history": rng.normal(size=n),
            "noise": rng.random(n),
            "arm": rng.integers(0, arm_count, n),
        }
    )


def planted_best(data):
    """Arm 1 for the young, and else arm 2 in the north and east, and the control elsewhere."""
    is_north_or_east = data["region"].is_in(["north", "east"]).to_numpy()
    return np.where(data["age"].to_numpy() < 40, 1, 2 * is_north_or_east)


def with_planted_outcomes(rng, data):
    """The best arm adds 0.4 to `spend`, whose noise has an sd of 1, and 10 points to `bought`."""
    is_best = data["arm"].to_numpy() == planted_best(data)
    history = data["history"].to_numpy()
    return data.with_columns(
        spend=0.4 * is_best + 0.5 * history + rng.normal(size=len(data)),
        bought=rng.random(len(data)) < 0.1 + 0.2 * (history > 0.5) + 0.1 * is_best,
    )


def planted():
    """The share of new rows that get their planted best arm."""
    for target, other, n in (("spend", "bought", 6000), ("bought", "spend", 20_000)):
        shares = []
        for seed in range(max(RUNS // 10, 1)):
            rng = np.random.default_rng(seed)
            data = with_planted_outcomes(rng, customers(rng, n))
            tree = ft.fit_tree(data, target, treatment="arm", exclude=[other])
            new = customers(rng, 5000)
            shares.append(np.mean(ft.predict(new, tree).to_numpy() == planted_best(new)))
        print(f"{target}, {n:,} rows: {np.mean(shares):.1%} on average, {min(shares):.1%} at worst")


def null():
    """Effects that are the same for all, beside a column that explains most of the outcome."""
    cases = [("normal", 3, 1500), ("normal", 10, 1500), ("skewed", 4, 1500), ("binary", 3, 1500)]
    for outcome, arm_count, n in cases:
        single = 0
        for seed in range(RUNS):
            rng = np.random.default_rng(seed)
            data = customers(rng, n, arm_count)
            arm, history = data["arm"].to_numpy(), data["history"].to_numpy()
            y = {
                "normal": 3 * history + 0.5 * arm + rng.normal(size=n),
                "skewed": np.exp(history + rng.normal(size=n) / 2) + 0.5 * arm,
                "binary": rng.random(n) < 0.05 + 0.6 * (history > 0.5) + 0.05 * arm,
            }[outcome]
            single += len(ft.fit_tree(data.with_columns(y=y), "y", treatment="arm")) == 1
        print(f"{outcome}, {arm_count} arms: one leaf in {single} of {RUNS}")


def claims():
    """How often some leaf has a clear best arm, where all the arms do alike."""
    for arm_count in (3, 10):
        claimed = 0
        for seed in range(RUNS):
            rng = np.random.default_rng(seed)
            data = customers(rng, 1000, arm_count).with_columns(y=rng.normal(size=1000))
            claimed += ft.rules(ft.fit_tree(data, "y", treatment="arm"))["is_clear"].any()
        print(f"{arm_count} arms: a clear best arm in {claimed} of {RUNS}")


def gap():
    """The standard error of the gap, beside its spread over new sets of rows."""
    rng = np.random.default_rng(0)
    data = with_planted_outcomes(rng, customers(rng, 6000))
    tree = ft.fit_tree(data, "spend", treatment="arm", exclude=["bought"], balance=None)
    new = (with_planted_outcomes(rng, customers(rng, 1000)) for _ in range(RUNS))
    found = pl.concat(ft.evaluate(rows, tree) for rows in new)
    print(f"sd of the gap {found['gap'].std():.4f}; its mean error {found['gap_se'].mean():.4f}")


def uneven():
    """Arms that do nothing, given more often to those who spend more."""
    runs = max(RUNS // 10, 1)
    for balance in (None, "auto"):
        effects, single = [], 0
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            data = customers(rng, 6000)
            history, is_north = data["history"].to_numpy(), data["region"].to_numpy() == "north"
            chances = special.softmax([0 * history, 0.7 * history, 1.5 * is_north], axis=0)
            arm = (rng.random(len(data)) > chances.cumsum(axis=0)).sum(axis=0)
            data = data.with_columns(arm=arm, y=history + is_north + rng.normal(size=len(data)))
            tree = ft.fit_tree(data, "y", treatment="arm", balance=balance)
            effects.append(tree.select("effect_1", "effect_2").row(0))
            single += len(tree) == 1
        mean_effects = np.mean(effects, axis=0).round(3)
        print(f"balance={balance}: effects {mean_effects}, one leaf in {single} of {runs}")


def email():
    """Hillstrom's three arms: the cross-validated gap from the best single arm."""
    path = Path(os.environ["FRAMETREE_DATA"]) / "questions" / "email_test.parquet"
    data = pl.read_parquet(path)
    outcomes = ["visit", "conversion", "spend"]
    for target in outcomes:
        others = [name for name in outcomes if name != target]
        folds = ft.cross_validate(
            data, target, treatment="segment", control="No E-Mail", exclude=others
        )
        error = np.linalg.norm(folds["test_gap_se"]) / len(folds)
        print(
            f"{target}: tree {folds['test_value'].mean():.4f}, best single arm "
            f"{folds['test_single_arm_value'].mean():.4f}, gap {folds['test_gap'].mean():+.4f} "
            f"(standard error {error:.4f}), {folds['leaves'].mean():.1f} leaves"
        )


def speed():
    """A million rows and ten columns: the best of three fits, beside a plain one of that target."""
    n = 1_000_000
    rng = np.random.default_rng(0)
    more = {f"x{j}": rng.normal(size=n) for j in range(6)}
    for arm_count in (2, 3, 10):
        data = with_planted_outcomes(rng, customers(rng, n, arm_count)).with_columns(**more)
        for target, other in (("spend", "bought"), ("bought", "spend")):
            plain = _least_seconds(data, target, exclude=[other, "arm"])
            with_arms = _least_seconds(data, target, exclude=[other], treatment="arm")
            print(
                f"{target}, {arm_count} arms: {with_arms:.2f} s, against {plain:.2f} s "
                f"({with_arms / plain:.1f} times)"
            )


def _least_seconds(data, target, **options):
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        ft.fit_tree(data, target, engine="compiled", progress=False, **options)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ft.DataWarning)
    jobs = [planted, null, claims, gap, uneven, email, speed]
    for job in jobs:
        if job.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print(f"## {job.__name__}")
            job()
