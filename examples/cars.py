"""What drives a car's fuel economy? One call, with names and missing values left in."""

import pandas as pd
from vega_datasets import data

import frametree as ft

cars = pd.read_json(data.cars.filepath, dtype=False)
cars = cars.rename(columns={"Miles_per_Gallon": "mpg"}).assign(
    Year=cars["Year"].str[:4].astype(int)
)
tree = cars.pipe(ft.fit_tree, target="mpg")
print(tree.pipe(ft.to_text))
