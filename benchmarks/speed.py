"""Time each public function, from pandas and from Polars, beside its peers in the same run.

Usage: python benchmarks/speed.py [text that a job's name must contain] [--fast-peers] [--no-peers]
"""

import sys
import warnings
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import peers
import polars as pl
from measure import peak_megabytes, seconds
from scipy import stats
from shapes import table

import frametree as ft

DEPTH_8 = {"max_depth": 8, "min_leaf": 20, "max_p": None}
FAST = ["LightGBM", "XGBoost hist"]
ODD_SHAPES = {
    "1,000 columns": 20_000,
    "10,000 levels": 300_000,
    "20 classes": 300_000,
    "text": 300_000,
    "30% nulls": 300_000,
    "sorted": 300_000,
    "heavy ties": 300_000,
    "heavy tails": 300_000,
    "noise target": 1_000_000,
}


def fitting(
    make, classes=0, fit=ft.fit_tree, options=DEPTH_8, rivals=tuple(peers.ALL), job=(8, 20)
):
    """A job is a pandas frame, our call on it in either library, and each peer's call."""
    data = make()
    ours = partial(fit, target="y", task="classification" if classes else "regression", **options)
    return data, ours, {name: partial(peers.ALL[name], data, classes, *job) for name in rivals}


def predicting(rows, depth, min_leaf, rivals):
    train, data = table(200_000), table(rows, seed=1).drop(columns="y")
    tree = ft.fit_cart(train, "y", max_depth=depth, min_leaf=min_leaf)
    trees = {pd.DataFrame: tree, pl.DataFrame: pl.from_pandas(tree)}
    print(f"    ({tree['is_leaf'].sum():,} leaves)")
    fitted = {name: peers.ALL[name](train, 0, depth, min_leaf) for name in rivals}
    return (
        data,
        lambda rows: ft.predict(rows, trees[type(rows)]),
        {n: partial(p, data) for n, p in fitted.items()},
    )


def exploring(rows, ours, peer=None):
    data = table(rows, "classification")
    return data, ours, {"pandas, scipy": partial(peer, data)} if peer else {}


def with_tree(rows, call, fit=ft.fit_tree):
    data = table(rows)
    trees = {pd.DataFrame: fit(data, "y"), pl.DataFrame: fit(pl.from_pandas(data), "y")}
    print(f"    ({len(trees[pd.DataFrame]):,} nodes)")
    return data, lambda rows: call(rows, trees[type(rows)]), {}


def asking(rows, call):
    """A job on a table with an event and its duration, an answer on a scale, and three arms."""
    data = table(rows)
    y = data["y"]
    data["event"] = data["x19"] > 0
    data["days"] = np.exp(y / 2).round(2)
    data["answer"] = pd.qcut(y, 5, labels=list("abcde"))
    data["after"] = data["x18"] > 0
    return data, call, {}


def questions():
    features = {"features": [f"x{j}" for j in range(18)] + ["c1", "c2", "c3"]}
    survival = partial(ft.fit_tree, target="event", duration="days", **features)
    change = {"target": "y", "by": "after", **features}
    return {
        "question: survival tree": survival,
        "question: and its curves": lambda data: ft.survival(data, survival(data)),
        "question: and their plot": lambda data: plt.close(ft.plot_survival(data, survival(data))),
        "question: quantiles": partial(ft.fit_tree, target="y", quantiles=[0.5, 0.9], **features),
        "question: ordered": partial(ft.fit_tree, target="answer", **features),
        "question: three arms": partial(
            ft.fit_tree, target="y", treatment="c0", control="level 0", **features
        ),
        "question: explain_change": partial(ft.explain_change, **change),
        "question: plot_change": lambda data: plt.close(ft.plot_change(data, **change)),
        "question: report of a change": partial(
            ft.report, tree_or_target="y", by="after", **features
        ),
    }


def crosstab(data):
    return pd.crosstab(data["c2"], data["c3"])


def fit_jobs():
    for rows in (400, 10_000, 100_000, 1_000_000, 10_000_000):
        rivals = ["scikit-learn"] if rows == 400 else FAST if rows > 10**6 else peers.ALL
        for task, classes in (("regression", 0), ("two classes", 2))[: 1 + (rows < 10**7)]:
            yield (
                f"depth 8, {rows:,} rows, {task}",
                partial(fitting, partial(table, rows, task), classes, rivals=rivals),
            )
    binary = DEPTH_8 | {"categorical": "binary"}
    yield (
        "depth 8, binary splits, 1,000,000",
        partial(fitting, partial(table, 10**6), options=binary, rivals=FAST),
    )
    for shape, rows in ODD_SHAPES.items():
        yield (
            f"depth 8, {shape}, {rows:,}",
            partial(fitting, partial(table, rows, shape=shape), 20 * (shape == "20 classes")),
        )
    against = partial(partial, fitting, rivals=["scikit-learn"])
    for task, classes in (("regression", 0), ("two classes", 2)):
        yield (
            f"default options, 1,000,000, {task}",
            against(partial(table, 10**6, task), classes, options={}, job=(None, 5)),
        )
        yield (
            f"fit_cart in full, 100,000, {task}",
            against(partial(table, 10**5, task), classes, ft.fit_cart, {}, job=(None, 1)),
        )
    linear = {"leaves": "linear", "max_depth": 4, "max_p": None}
    for shape in ("plain", "noise target"):
        eight = lambda shape=shape: table(10**5, shape=shape)[[*(f"x{j}" for j in range(8)), "y"]]  # noqa: E731
        yield (
            f"model tree, depth 4, 100,000 x 8, {shape}",
            against(eight, options=linear, job=(4, 5)),
        )
    yield (
        "fit_id3, 100,000",
        partial(
            fitting,
            partial(table, 10**5, "two classes"),
            2,
            ft.fit_id3,
            {},
            ["scikit-learn"],
            (None, 1),
        ),
    )


def other_jobs():
    yield "predict, 1,000,000 rows, depth 8", partial(predicting, 10**6, 8, 20, peers.ALL)
    yield "predict, 1,000,000 rows, depth 14", partial(predicting, 10**6, 14, 12, peers.ALL)
    yield "predict, 100 rows, depth 8", partial(predicting, 100, 8, 20, ["scikit-learn"])
    tables = {
        "contingency": (lambda d: ft.contingency(d, "c2", "c3"), crosstab),
        "chi_square": (
            lambda d: ft.chi_square(d, "c2", "c3"),
            lambda d: stats.chi2_contingency(crosstab(d), False),
        ),
        "entropy": (
            lambda d: ft.entropy(d, "c3"),
            lambda d: stats.entropy(d["c3"].value_counts(), base=2),
        ),
        "information_gain": (lambda d: ft.information_gain(d, "y"), None),
        "scan_thresholds": (lambda d: ft.scan_thresholds(d, "y", "x0"), None),
    }
    for name, calls in tables.items():
        for rows in (400, 1_000_000):
            yield f"{name}, {rows:,}", partial(exploring, rows, *calls)
    uses = {
        name: getattr(ft, name)
        for name in ("augment", "evaluate", "refit", "rank_splits", "stability", "gains", "explain")
    }
    uses["regrow"] = lambda data, tree: ft.regrow(data, tree, node=1, feature="x9")
    uses |= {"plot_split": ft.plot_split, "plot_gains": ft.plot_gains}
    uses["compare"] = partial(ft.compare, by="c0")
    for call in (ft.fit_tree, ft.bins, ft.report, ft.cross_validate, ft.pruning_path):
        uses[call.__name__] = lambda data, _, call=call: call(data, "y")
    for name, call in uses.items():
        yield f"{name}, 100,000", partial(with_tree, 100_000, call)
    for name, call in questions().items():
        for rows in (1_000, 100_000):
            yield f"{name}, {rows:,}", partial(asking, rows, call)
    views = [
        "to_text",
        "rules",
        "importance",
        "coefficients",
        "to_html",
        "to_dot",
        "to_dict",
        "to_sql",
        "to_expr",
        "plot_tree",
        "plot_segments",
    ]
    reads = {name: getattr(ft, name) for name in views}
    reads |= {
        f"prune {k}": partial(ft.prune, **{k: v})
        for k, v in {"cp": 1e-3, "max_p": 0.01, "max_leaves": 30}.items()
    }
    for name, read in reads.items():
        for rows in (1_000, 10_000):
            fit = (
                partial(ft.fit_cart, leaves="linear", regressors="x1")
                if name == "coefficients"
                else ft.fit_cart
            )
            yield (
                f"{name}, full tree of {rows:,}",
                partial(with_tree, rows, lambda _, tree, read=read: read(tree), fit),
            )


def main(*arguments):
    warnings.simplefilter("ignore")
    wanted = [word for word in arguments if not word.startswith("--")] or [""]
    ft.predict(warm := table(100_000), ft.fit_tree(warm, "y", engine="compiled"))
    for name, make in (*fit_jobs(), *other_jobs()):
        if not any(word in name for word in wanted):
            continue
        data, ours, rivals = make()
        if "--fast-peers" in arguments and len(rivals) > 2:
            rivals = {peer: rivals[peer] for peer in FAST}
        memory, in_polars = peak_megabytes(partial(ours, data)), pl.from_pandas(data)
        times = np.array([seconds(partial(ours, rows)) for rows in (data, in_polars)])
        line = f"{name}: pandas {times[0] * 1e3:.1f} ms, Polars {times[1] * 1e3:.1f} ms"
        line += f", +{memory:.0f} MB on {data.memory_usage().sum() / 1e6:.0f} MB"
        del in_polars
        others = {
            peer: seconds(call) for peer, call in rivals.items() if "--no-peers" not in arguments
        }
        for peer in sorted(others, key=others.get):
            line += f" | {peer} {others[peer] * 1e3:.1f} ms, {others[peer] / times.max():.1f}x"
        print(line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
