"""Depth 8 on each real table of 4,000 rows or more, against the faster of LightGBM and XGBoost.

Usage: FRAMETREE_DATA=<folder> python benchmarks/real.py [text that a table's name must contain]
"""

import json
import os
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from measure import seconds

import frametree as ft

FOLDER = Path(os.environ["FRAMETREE_DATA"])
DEPTH_8 = {"max_depth": 8, "min_leaf": 20, "max_p": None}
OTHERS = {
    "questions/car_claims": ("claims", "regression"),
    "questions/motorcycle_claims": ("claims", "regression"),
    "questions/email_test": ("visit", "classification"),
}


def tables():
    """Each table in pandas, with text as text, its target as `y`, and its number of classes."""
    listed = {
        f"{folder}/{entry['name']}": (entry["target"], entry["task"])
        for folder in ("real", "large")
        for entry in json.loads((FOLDER / folder / "manifest.json").read_text())
        if entry["rows"] >= 4000
    }
    for name, (target, task) in (listed | OTHERS).items():
        if any(word in name for word in sys.argv[1:] or [""]):
            data = pd.read_parquet(FOLDER / f"{name}.parquet").dropna(subset=target)
            data = data.drop(columns=["conversion", "spend"], errors="ignore")  # these follow visit
            data = data.rename(columns={"y": "y_", target: "y"}).reset_index(drop=True)
            if task == "classification":
                data["y"] = pd.factorize(data["y"])[0]
            yield name.split("/")[1], data, data["y"].nunique() * (task == "classification")


def main():
    import peers

    warnings.simplefilter("ignore")
    lines = []
    for name, data, classes in tables():
        fit = partial(ft.fit_tree, target="y", task="classification" if classes else "regression")
        for options in (DEPTH_8, {}):
            fit(data, **options, engine="compiled")
        line, both = {"table": name, "rows": len(data)}, (data, pl.from_pandas(data))
        line["pandas"], line["Polars"] = (seconds(partial(fit, d, **DEPTH_8)) * 1e3 for d in both)
        line["defaults"] = max(seconds(partial(fit, d)) for d in both) * 1e3
        for peer in ("LightGBM", "XGBoost hist"):
            line[peer] = seconds(partial(peers.ALL[peer], data, classes, 8, 20)) * 1e3
        fastest = min(line["LightGBM"], line["XGBoost hist"])
        line["ratio"] = fastest / max(line["pandas"], line["Polars"])
        lines.append(line | {"defaults' ratio": fastest / line["defaults"]})
        if name == "flights":
            page = ft.report(data, "y")
            fits = seconds(partial(ft.report, data, "y")) * 1e3 / line["defaults"]
            print(f"report on flights: {fits:.1f} fits, {len(str(page)) / 1e6:.2f} MB")
    found = pl.DataFrame(lines).sort("rows")
    with pl.Config(tbl_rows=40, tbl_cols=12, tbl_width_chars=160, float_precision=2):
        print("Milliseconds", found, sep="\n")
    ratios = found.filter(pl.col("rows") >= 20_000)["ratio"]
    print(f"Geometric mean from 20,000 rows: {np.exp(ratios.log().mean() or 0):.2f}")


if __name__ == "__main__":
    main()
