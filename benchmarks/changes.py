"""Planted changes, and the time to explain one: `python benchmarks/changes.py [job ...]`.

`planted` and `unchanged` take RUNS and ROWS from the environment.
"""

import os
import sys
import warnings

import numpy as np
import polars as pl
from measure import seconds

import frametree as ft

RUNS = int(os.environ.get("RUNS", 20))
ROWS = int(os.environ.get("ROWS", 40_000))


def visits(rng, rows, after_share=0.5):
    """Rows whose `rate` depends strongly on `plan`, `device` and `age`, and on nothing else."""
    data = pl.DataFrame(
        {
            "after": rng.random(rows) < after_share,
            "plan": rng.choice(["free", "plus", "pro"], rows, p=[0.6, 0.25, 0.15]),
            "device": rng.choice(["desktop", "phone", "tablet"], rows, p=[0.45, 0.45, 0.1]),
            "country": rng.choice(["DE", "ES", "FR", "UK", "US"], rows),
            "store": rng.choice([f"store {k:02}" for k in range(50)], rows),
            "channel": rng.choice(["ads", "email", "search", "social"], rows),
            "age": rng.integers(18, 80, rows),
            "basket": rng.lognormal(3, 0.8, rows),
            "noise": rng.normal(size=rows),
        }
    )
    plan = pl.col("plan").replace_strict({"free": 0.0, "plus": 0.1, "pro": 0.35})
    return data.with_columns(
        rate=0.25 + plan + 0.1 * (pl.col("device") == "desktop") + 0.002 * (pl.col("age") - 18)
    )


def is_(column, *levels):
    return pl.col(column).is_in(levels)


def scaled(segment, factor):
    """The rate of a segment is multiplied, after."""
    change = pl.when(segment & pl.col("after")).then(factor).otherwise(1)
    return lambda data, rng: data.with_columns(rate=pl.col("rate") * change)


def raised(segment, step):
    """A segment has a higher rate, in both periods."""
    return lambda data, rng: data.with_columns(rate=pl.col("rate") + step * segment)


def thinned(segment, share, after=False):
    """Only this share of a segment's rows is there, in one period."""
    is_safe = ~segment | (pl.col("after") != after)
    return lambda data, rng: data.filter(is_safe | pl.Series(rng.random(len(data)) < share))


def from_none(data, rng):
    """There are no events before."""
    return data.with_columns(rate=pl.col("rate") * pl.col("after"))


def dated(data, rng):
    """Add columns that restate the period, and a shock to each day's rate."""
    day = rng.integers(0, 28, len(data)) + 28 * data["after"].to_numpy()
    return data.with_columns(
        date=pl.Series(20_000 + day).cast(pl.Date),
        month=pl.when("after").then(pl.lit("Feb")).otherwise(pl.lit("Jan")),
        ticket=1000 * day + rng.integers(0, 1000, len(data)),
        rate=pl.col("rate") * (1 + rng.normal(0, 0.03, 56)[day]),
    )


PRO = is_("plan", "pro")
TWO = is_("device", "phone") & is_("country", "DE")
THREE = is_("device", "phone") & is_("channel", "ads", "email") & (pl.col("age") > 50)
STORE = is_("store", "store 17")
LARGE = pl.col("basket") > 50
SOCIAL = is_("channel", "social")
# Each planting's segments, its steps, and the share of rows that come after.
PLANTINGS = {
    "rate, one level": ([is_("country", "DE")], [scaled(is_("country", "DE"), 0.7)]),
    "rate, two conditions": ([TWO], [scaled(TWO, 0.5)]),
    "rate, three conditions": ([THREE], [scaled(THREE, 0.5)]),
    "rate, one level in fifty": ([STORE], [scaled(STORE, 0.2)]),
    "rate, a number's tail": ([LARGE], [scaled(LARGE, 0.6)]),
    "rate, a tenth of rows before": ([TWO], [scaled(TWO, 0.3)], 0.9),
    "rate, beside a date": ([TWO], [dated, scaled(TWO, 0.5)]),
    "rate, from none": ([TWO], [scaled(~TWO, 0), from_none]),
    "mix, beside a date": ([PRO], [dated, thinned(PRO, 0.4)]),
    "mix, a number's tail": ([LARGE], [raised(LARGE, -0.2), thinned(LARGE, 0.3)]),
    "mix, one level": ([PRO], [thinned(PRO, 0.4)]),
    "mix, two conditions": ([TWO], [raised(TWO, 0.17), thinned(TWO, 0.2)]),
    "mix, one level in fifty": ([STORE], [raised(STORE, -0.25), thinned(STORE, 0.1)]),
    "mix, beside one that is idle": ([PRO], [thinned(PRO, 0.4), thinned(SOCIAL, 0.1)]),
    "a new segment": ([SOCIAL], [raised(SOCIAL, -0.2), thinned(SOCIAL, 0)]),
    "a segment that is gone": ([PRO], [thinned(PRO, 0, after=True)]),
    "mix and rate": ([PRO, TWO], [thinned(PRO, 0.4, after=True), scaled(TWO, 0.5)]),
    "Simpson's paradox": ([PRO], [thinned(PRO, 0.15), scaled(pl.lit(True), 0.95)]),
    "offsetting rates": (
        [is_("country", "DE"), is_("country", "US")],
        [scaled(is_("country", "DE"), 0.8), scaled(is_("country", "US"), 1.2)],
    ),
}


def with_outcome(data, rng):
    return data.with_columns(y=pl.Series(rng.random(len(data))) < pl.col("rate"))


def explain(data, **options):
    return ft.explain_change(data.drop("rate", strict=False), "y", "after", **options)


def planted():
    """How often a planted segment is one row, and how much of the change its rows hold.

    A segment is one row if some row has its size, to within a tenth. The first two rows may include
    that of all other rows, so the part of the change in the named segments alone is given too. The
    change is the observed one, with the noise of every other row in it.
    """
    print(f"{'':32}rows  one row  first two hold 80%  named segments' median part")
    for name, (segments, steps, *after_share) in PLANTINGS.items():
        results = []
        for seed in range(RUNS):
            rng = np.random.default_rng(seed)
            data = visits(rng, ROWS, *after_share)
            for step in steps:
                data = step(data, rng)
            table = explain(with_outcome(data, rng))
            sizes = (table["n_before"] + table["n_after"]).to_numpy()
            is_whole = all(
                (np.abs(sizes / len(data.filter(segment)) - 1) < 0.1).any() for segment in segments
            )
            effects = table["effect"].to_numpy()
            if name == "offsetting rates":  # there is no total to be a part of
                effects = np.abs(effects)
            first_two = effects[:2].sum() / effects.sum() if len(table) > 1 else 0
            named = effects[table["node"].to_numpy() > 0].sum() / effects.sum()
            results.append((len(table), is_whole, first_two >= 0.8, named))
        rows, is_whole, holds, named = np.array(results).T
        print(
            f"{name:32}{rows.mean():4.1f}{is_whole.mean():9.0%}{holds.mean():20.0%}"
            f"{np.median(named):29.0%}"
        )


def unchanged_tables(rng):
    """Tables in which no segment moved apart from the rest, each with its options."""
    data = visits(rng, ROWS)
    rate = data["rate"].to_numpy()
    yield "two classes", with_outcome(data, rng), {}
    yield "400 rows", with_outcome(data.head(400), rng), {}
    yield "a rare class", with_outcome(data.with_columns(rate=rate / 50), rng), {}
    yield "a twentieth of rows after", with_outcome(visits(rng, ROWS, 0.05), rng), {}
    yield "a number with little noise", data.with_columns(y=rng.normal(rate, 0.01)), {}
    yield "a long tail", data.with_columns(y=rng.lognormal(5 * rate, 1.5)), {}
    yield "an idle shift in mix", with_outcome(thinned(SOCIAL, 0.1)(data, rng), rng), {}
    yield "a fifth less everywhere", with_outcome(scaled(pl.lit(True), 0.8)(data, rng), rng), {}
    tripled = scaled(pl.lit(True), 3)(data.with_columns(rate=rate / 10), rng)
    yield "three times as much everywhere", with_outcome(tripled, rng), {}

    size = rng.lognormal(0, 1, ROWS)
    yield "weights", with_outcome(data, rng).with_columns(w=size), {"weights": "w"}
    events = rng.poisson(size * rate * rng.gamma(1, 1, ROWS))
    yield "exposure", data.with_columns(y=events, years=size), {"exposure": "years"}
    cells = with_outcome(data, rng).group_by("after", "plan", "device", "country")
    yield "a summary table", cells.agg(pl.col("y").sum(), n=pl.len()), {"trials": "n"}

    customers = visits(rng, ROWS // 20).with_row_index("customer_id")
    customers = customers.with_columns(rate=pl.col("rate") * rng.uniform(0.2, 1.2, len(customers)))
    yield "twenty rows a customer", with_outcome(pl.concat([customers] * 20), rng), {}
    shops = visits(rng, 200).with_row_index("shop_id")
    shops = pl.concat([shops.with_columns(after=after) for after in (False, True)])
    sales = pl.col("basket") * (1 + 0.2 * pl.col("after")) * rng.lognormal(0, 0.05, len(shops))
    yield "the same shops, a fifth up", shops.with_columns(y=sales), {}
    yield "a date, and daily shocks", with_outcome(dated(data, rng), rng), {}


def unchanged():
    """How often there is one row, where no segment moved apart from the rest."""
    has_one_row = {}
    for seed in range(RUNS):
        for name, data, options in unchanged_tables(np.random.default_rng(seed)):
            table = explain(data, **options)
            has_one_row.setdefault(name, []).append(len(table) == 1)
    for name, runs in has_one_row.items():
        print(f"{name:32}{np.mean(runs):5.0%}")


def speed():
    """The time to explain a change in a million rows, over that of a plain fit to them."""
    rng = np.random.default_rng(0)
    for name in ("rate, two conditions", "mix and rate"):
        data = visits(rng, 1_000_000)
        for step in PLANTINGS[name][1]:
            data = step(data, rng)
        data = with_outcome(data, rng).drop("rate")
        ft.fit_tree(data, "y")  # which compiles
        fit = seconds(lambda data=data: ft.fit_tree(data, "y"), 2)
        change = seconds(lambda data=data: explain(data), 2)
        print(f"{name:32}{change:.2f} s, against {fit:.2f} s: {change / fit:.1f} times")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ft.DataWarning)
    for job in sys.argv[1:] or ["planted", "unchanged", "speed"]:
        globals()[job]()
