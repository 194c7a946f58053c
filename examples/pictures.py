"""Draw the pictures in the manual: python examples/pictures.py docs/images"""

import io
import sys
from pathlib import Path

import pandas as pd
import polars as pl
from matplotlib import pyplot
from PIL import Image
from vega_datasets import local_data

import frametree as ft


def save(figure, path):
    """Save with a palette of colours, which keeps the file small."""
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=110)
    pyplot.close(figure)
    Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path)
    print(path)


def main(folder):
    in_readme = ft.fit_tree(pd.read_json(local_data.cars.filepath), "Miles_per_Gallon")
    cars = pl.read_json(local_data.cars.filepath, infer_schema_length=None)
    cars = cars.select(
        mpg="Miles_per_Gallon",
        cylinders="Cylinders",
        horsepower="Horsepower",
        weight="Weight_in_lbs",
        year=pl.col("Year").str.to_date().dt.year(),
        origin="Origin",
    ).drop_nulls("mpg")
    tree = ft.fit_tree(cars, "mpg", max_leaves=10)
    model_tree = ft.fit_tree(cars, "mpg", features=["weight"], leaves="linear")
    with_quantiles = ft.fit_tree(cars, "mpg", quantiles=[0.05, 0.25, 0.5, 0.75, 0.95], max_leaves=6)
    complete = pd.read_json(local_data.cars.filepath).dropna()
    period = ["before" if year < "1977" else "after" for year in complete["Year"]]
    in_periods = complete.drop(columns=["Name", "Year"]).assign(period=period)

    folder.mkdir(parents=True, exist_ok=True)
    save(ft.plot_tree(in_readme), folder / "tree.png")
    save(ft.plot_tree(tree), folder / "small-tree.png")
    save(ft.plot_segments(tree), folder / "segments.png")
    save(ft.plot_split(cars, model_tree), folder / "split.png")
    save(ft.plot_change(in_periods, "Miles_per_Gallon", by="period"), folder / "change.png")
    save(ft.plot_tree(with_quantiles), folder / "quantiles.png")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "pictures"))
