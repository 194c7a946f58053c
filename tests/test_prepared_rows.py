"""The functions that fit many times convert each column once, and warn of it once."""

import gc
import warnings
import weakref
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest

import frametree as ft
from frametree.frames import readers, text
from frametree.frames.prepared import PreparedFrame

ROWS = 400


def as_exported():
    """Numbers as text, dates as text and plain text, each of which bears on the target."""
    random = np.random.default_rng(0)
    price = random.integers(1000, 9000, ROWS)
    day = np.datetime64("2021-01-01") + random.integers(0, 700, ROWS)
    colour = random.choice(["red", "green", "blue"], ROWS)
    spend = 5.0 * (price > 5000) + 4 * (day > np.datetime64("2022-01-01")) + 3 * (colour == "red")
    return {
        "price": [f"${amount:,}" for amount in price],
        "joined": [moment.strftime("%d %b %Y") for moment in day.tolist()],
        "colour": colour.tolist(),
        "shop": random.integers(0, 40, ROWS),
        "till": random.integers(0, 2, ROWS),
        "times": random.integers(1, 4, ROWS),
        "spend": spend + random.normal(size=ROWS),
    }


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def data(request):
    return request.param(as_exported())


@pytest.fixture
def conversions(monkeypatch):
    """How often each column has been converted, and parsed. Columns with no rows are free."""
    converted, parsed = Counter(), Counter()

    def count_conversions(reader):
        convert = getattr(readers, reader)

        def counting(name, column):
            converted[name] += len(column) > 0
            return convert(name, column)

        monkeypatch.setattr(readers, reader, counting)

    def count_parses(reading):
        parse = reading._read

        def counting(self, column):
            parsed[column.name] += len(column) > 0
            return parse(self, column)

        monkeypatch.setattr(reading, "_read", counting)

    count_conversions("from_pandas")
    count_conversions("from_polars")
    count_parses(text.Numbers)
    count_parses(text.Dates)
    return converted, parsed


GIVEN_A_TARGET = {
    "report": lambda data, **options: ft.report(data, "spend", resamples=2, **options),
    "cross_validate": lambda data, **options: ft.cross_validate(data, "spend", folds=3, **options),
    "pruning_path": lambda data, **options: ft.pruning_path(data, "spend", folds=3, **options),
    "bins": lambda data, **options: ft.bins(data, "spend", **options),
}
OPTIONS = {
    "rows": {},
    "counts": {"counts": "times"},
    "units": {"groups": ["shop", "till"]},
    "time": {"time": "joined"},
    "unpruned": {"max_p": None, "max_depth": 2},
}


def assert_each_once(conversions, data):
    converted, parsed = conversions
    assert {name: converted[name] for name in data.columns} == dict.fromkeys(data.columns, 1)
    assert +parsed == {"price": 1, "joined": 1}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
@pytest.mark.parametrize("function", GIVEN_A_TARGET.values(), ids=GIVEN_A_TARGET)
def test_many_fits_convert_each_column_once_and_warn_once(function, options, data, conversions):
    with pytest.warns(ft.DataWarning, match="Read as numbers: 'price'") as caught:
        function(data, **options)
    assert len(caught) == 1
    assert_each_once(conversions, data)


@pytest.mark.parametrize("function", [ft.stability, ft.report])
def test_checking_a_tree_converts_each_column_once(function, data, conversions):
    with pytest.warns(ft.DataWarning):
        tree = ft.fit_tree(data, "spend")
    for counter in conversions:
        counter.clear()
    function(data, tree, resamples=2)
    assert_each_once(conversions, data)


def test_the_converted_columns_are_freed_when_the_call_returns(data, monkeypatch):
    frames = []
    prepare = PreparedFrame.__init__

    def watched(self, rows):
        frames.append(weakref.ref(self))
        prepare(self, rows)

    monkeypatch.setattr(PreparedFrame, "__init__", watched)
    gc.disable()  # so that a cycle of references would keep them
    try:
        with pytest.warns(ft.DataWarning):
            ft.cross_validate(data, "spend", folds=2)
        assert [frame() for frame in frames] == [None]
    finally:
        gc.enable()


def test_a_wrapper_of_a_fit_is_handed_the_users_own_frame(data):
    def wrapper(rows, target, **options):
        assert rows is data
        return ft.fit_cart(rows, target, **options)

    with warnings.catch_warnings(action="ignore", category=ft.DataWarning):
        wrapped, direct = (
            ft.cross_validate(data, "spend", fit=fit, max_depth=2) for fit in (wrapper, ft.fit_cart)
        )
    assert wrapped.equals(direct)


def test_a_subset_is_the_frame_of_its_rows(data):
    rows = np.flatnonzero(np.asarray(data["colour"] != "red"))[::-3]
    subset = PreparedFrame(data).subset(rows).with_integers("count", rows)
    copied = PreparedFrame(subset.data)
    assert copied.names == subset.names == [*data.columns, "count"]
    for name in subset.names:
        derived, converted = (f.column(name).to_levels().in_order() for f in (subset, copied))
        assert derived.labels == converted.labels
        assert derived.values.tolist() == converted.values.tolist()
