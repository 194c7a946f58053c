"""What drives a car's fuel economy? One call, with names and missing values left in."""

import pandas as pd
from vega_datasets import data

import frametree as ft

cars = pd.read_json(data.cars.filepath, convert_dates=["Year"]).rename(columns={"Miles_per_Gallon": "mpg"})
tree = cars.pipe(ft.fit_tree, target="mpg")
print(tree.pipe(ft.to_text))
