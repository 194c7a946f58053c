"""Quantiles: `python benchmarks/quantiles.py [accuracy] [speed] [million] [exact]`.

`accuracy` and `speed` read FRAMETREE_DATA. Folds are those of accuracy.py.
"""

import json
import os
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from measure import peak_megabytes, seconds
from shapes import table
from sklearn.tree import DecisionTreeRegressor

import frametree as ft

FIVE = [0.05, 0.25, 0.5, 0.75, 0.95]
MILLION = 1_000_000


def regression_sets():
    """Each set's name, rows and target."""
    folder = Path(os.environ["FRAMETREE_DATA"]) / "real"
    for entry in json.loads((folder / "manifest.json").read_text()):
        if entry["task"] == "regression":
            data = pd.read_parquet(folder / f"{entry['name']}.parquet")
            yield entry["name"], data.dropna(subset=entry["target"]), entry["target"]


def one_hot(features):
    """The features as scikit-learn needs them, with dates as numbers."""
    dates = features.select_dtypes(["datetime", "datetimetz"]).columns
    as_numbers = features.assign(**{name: features[name].astype("int64") for name in dates})
    return pd.get_dummies(as_numbers).to_numpy(np.float32, na_value=np.nan)


def fit_medians(data, target):
    return ft.fit_tree(data, target, task="regression", quantiles=0.5)


def fit_peer(x, y, tree):
    """scikit-learn's tree of least absolute error, with as many leaves as ours or at least two."""
    leaves = max(int(tree["is_leaf"].sum()), 2)
    peer = DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=leaves, random_state=0)
    return peer.fit(x, y)


def accuracy():
    """Held-out absolute error, over that of the training median, and the coverage of q90."""
    lines = []
    for name, data, target in regression_sets():
        x = one_hot(data.drop(columns=target))
        y = data[target].to_numpy(float)
        fold = np.random.default_rng(0).permutation(len(data)) % 5
        held_out = []
        for k in range(5 if len(data) < 5000 else 1):
            is_test = fold == k
            tree = ft.fit_tree(data[~is_test], target, task="regression", quantiles=[0.5, 0.9])
            predictions = {
                "y": y[is_test],
                "median": np.median(y[~is_test]),
                "frametree": ft.predict(data[is_test], tree, quantile=0.5),
                "scikit-learn": fit_peer(x[~is_test], y[~is_test], tree).predict(x[is_test]),
                "q90": ft.predict(data[is_test], tree, quantile=0.9),
            }
            held_out.append(pd.DataFrame(predictions))
        rows = pd.concat(held_out)
        errors = rows.sub(rows["y"], axis=0).abs().sum()
        relative = errors[["frametree", "scikit-learn"]] / errors["median"]
        lines.append({"data": name, **relative, "coverage": (rows["y"] <= rows["q90"]).mean()})
    results = pd.DataFrame(lines).set_index("data")
    results.loc["mean"] = results.mean()
    print(results.round(3))


def speed():
    """A fit from the raw frame, against scikit-learn's from an array that is ready."""
    for name, data, target in regression_sets():
        if name in ("diamonds", "hotel_rates"):
            tree = ft.fit_tree(data, target, task="regression", engine="compiled")
            ours = seconds(partial(fit_medians, data, target))
            x = one_hot(data.drop(columns=target))
            theirs = seconds(partial(fit_peer, x, data[target], tree))
            print(f"{name}: {ours:.3f} s, against {theirs:.3f} s: {theirs / ours:.1f}x")


def million():
    """What quantiles add to a default fit."""
    data = pl.from_pandas(table(MILLION))
    data = data.with_columns(w=np.random.default_rng(0).lognormal(size=MILLION))
    cases = {
        "all distinct": (data.drop("w"), {}),
        "weighted": (data, {"weights": "w"}),
        "long tail": (data.drop("w").with_columns(pl.col("y").exp()), {}),
        "tied": (data.drop("w").with_columns(pl.col("y").round(1)), {}),
    }
    for name, (rows, options) in cases.items():
        fit = partial(ft.fit_tree, rows, "y", **options)
        fit(engine="compiled")
        plain = seconds(fit)
        two = seconds(partial(fit, quantiles=[0.5, 0.9])) / plain
        five = seconds(partial(fit, quantiles=FIVE)) / plain
        print(f"{name}: plain {plain:.3f} s; two quantiles {two:.2f}x, five {five:.2f}x")


def exact(rows=2 * MILLION, memory_limit=2**24):
    """Every node's weighted quantiles of distinct values against NumPy's, and the memory taken."""
    rng = np.random.default_rng(0)
    x = rng.random(rows)
    y = np.sin(6 * x) + rng.standard_t(3, rows)
    data = pl.DataFrame({"x": x, "y": y, "w": rng.lognormal(size=rows)})
    fit = partial(ft.fit_tree, target="y", weights="w", max_depth=3)
    with tempfile.TemporaryDirectory() as folder:
        data.write_parquet(path := Path(folder, "rows.parquet"))
        on_disk = partial(fit, pl.scan_parquet(path), memory_limit=memory_limit)
        trees = {"memory": fit(data, quantiles=FIVE), "disk": on_disk(quantiles=FIVE)}
        plain = peak_megabytes(on_disk)
        with_quantiles = peak_megabytes(partial(on_disk, quantiles=FIVE))
    print(f"From disk, memory rises by {plain:.0f} MB, and with quantiles {with_quantiles:.0f} MB")
    for source, tree in trees.items():
        ends = ft.augment(data, tree)["node"].to_numpy()
        beneath = {node: [node] for node in tree["node"]}
        for node, parent in tree.select("node", "parent").rows()[:0:-1]:
            beneath[parent] += beneath[node]
        equal = 0
        for node, quantiles in enumerate(tree.select(pl.col(r"^q\d+$")).rows()):
            part = data.filter(np.isin(ends, beneath[node]))
            weights = part["w"].to_numpy()
            numpys = np.quantile(part["y"].to_numpy(), FIVE, weights=weights, method="inverted_cdf")
            equal += np.array_equal(quantiles, numpys)
        print(f"From {source}, {equal} of {len(tree)} nodes equal NumPy's")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ft.DataWarning)
    for job in (accuracy, speed, million, exact):
        if job.__name__ in (sys.argv[1:] or [job.__name__]):
            job()
