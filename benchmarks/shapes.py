"""Generated tables: 20 numeric and 4 categorical columns, and odd variations on them."""

import numpy as np
import pandas as pd

LEVELS = (3, 8, 20, 50)


def table(rows, task="regression", shape="plain", seed=0):
    rng = np.random.default_rng(seed)
    numeric = 1000 if shape == "1,000 columns" else 20
    x = rng.standard_normal((numeric, rows))
    levels = (*LEVELS[:3], 10_000) if shape == "10,000 levels" else LEVELS
    codes = [rng.integers(count, size=rows) for count in levels]
    y = 2 * np.sin(x[0] * 1.5) + x[1] * x[2] + np.abs(x[3]) + 0.5 * x[4] + (x[5] > 0.7) + 0.3 * x[6]
    for code, count in zip(codes[1:], levels[1:], strict=True):
        y += rng.normal(0, 0.5, count)[code]
    y = rng.standard_normal(rows) + (0 if shape == "noise target" else y)
    if shape == "heavy ties":
        x = (x * 2).round()
    if shape == "heavy tails":
        x = np.exp(3 * x)
    if shape == "30% nulls":
        x[rng.random(x.shape) < 0.3] = np.nan
        codes = [np.where(rng.random(rows) < 0.3, -1, code) for code in codes]
    data = pd.DataFrame(x.T, columns=[f"x{j}" for j in range(numeric)], copy=False)
    for j, (code, count) in enumerate(zip(codes, levels, strict=True)):
        data[f"c{j}"] = pd.Categorical.from_codes(code, [f"level {i}" for i in range(count)])
        if shape == "text":
            data[f"c{j}"] = data[f"c{j}"].astype(str)
    if shape == "20 classes":
        data["y"] = np.digitize(y, np.quantile(y, np.arange(1, 20) / 20))
    else:
        data["y"] = y if task == "regression" else (y > np.median(y)).astype(int)
    return data.sort_values("x0", ignore_index=True) if shape == "sorted" else data
