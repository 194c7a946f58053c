"""The picture and the page of a change, and the sentence that they share."""

import html
import re

import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from polars.testing import assert_frame_equal

import frametree as ft


def counted(**rows):
    """From each group's events and rows in January, and then in February."""
    lines = [
        (month, group, y, times)
        for group, sides in rows.items()
        for month, (events, n) in zip(("Jan", "Feb"), sides, strict=True)
        for y, times in ((1, events), (0, n - events))
    ]
    return pl.DataFrame(lines, ["month", "group", "y", "times"], orient="row")


OPTIONS = {"by": "month", "counts": "times", "groups": None}
START = "The rate of y = 1 "
CASES = {
    "fell from 25.0% (month = Jan) to 20.0% (month = Feb): rows where group = a took off "
    "5.0 points, as their rate fell from 40.0% to 20.0%.": counted(
        a=[(400, 1000), (200, 1000)], b=[(600, 3000), (600, 3000)]
    ),
    # Simpson's paradox. Shares are 0.25 and 0.75 on average, and rates 0.575 and 0.175.
    "rose from 24.0% (month = Jan) to 31.0% (month = Feb): rows where group = a added 7.8 points, "
    "as they have a rate above average and grew from 10% to 40% of rows; rows where group = b "
    "took off 0.8 points, as their rate fell from 20.0% to 15.0%, though they shrank from 90% to "
    "60% of rows.": counted(a=[(600, 1000), (2200, 4000)], b=[(1800, 9000), (900, 6000)]),
    "rose from 20.0% (month = Jan) to 21.0% (month = Feb), which may be chance; no segment stands "
    "out from the rest.": counted(a=[(20, 100), (21, 100)], b=[(20, 100), (21, 100)]),
    "was 20% at both month = Jan and month = Feb; no segment stands out from the rest.": counted(
        a=[(20, 100), (20, 100)], b=[(20, 100), (20, 100)]
    ),
}
DROP = next(iter(CASES.values()))


def words_of(page):
    return html.unescape(re.sub(r"<[^>]*>", "", page.split("<body>")[1].replace("<td", " <td")))


@pytest.fixture(autouse=True)
def _closing_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("sentence", CASES, ids=range(len(CASES)))
def test_the_picture_and_the_page_say_the_same(sentence, frame):
    data = frame(CASES[sentence])
    (axes,) = ft.plot_change(data, "y", **OPTIONS).axes
    assert START + sentence in " ".join(text.get_text() for text in axes.texts)
    assert START + sentence in words_of(ft.report(data, "y", **OPTIONS))


def test_the_bars_lead_from_the_value_before_to_the_value_after():
    data = list(CASES.values())[1]
    (axes,) = ft.plot_change(data, "y", **OPTIONS).axes
    before, after = next(line for line in axes.lines if line.get_marker() == "o").get_xdata()
    bars = [patch for patch in axes.patches if patch.get_zorder() == 2][:4]
    table = ft.explain_change(data, "y", **OPTIONS)
    effects = table["mix_effect", "rate_effect"].to_numpy().ravel()
    left = before
    for bar, effect in zip(bars, effects, strict=True):
        assert bar.get_x() == pytest.approx(left)
        assert bar.get_width() == pytest.approx((after - before) * effect / 0.07)
        left += bar.get_width()


def test_the_axis_spans_the_rates_and_a_small_move_in_share_gets_a_decimal():
    (axes,) = ft.plot_change(DROP, "y", **OPTIONS).axes
    assert {"20%", "25%"} <= {text.get_text() for text in axes.texts}
    data = counted(a=[(400, 1000), (200, 1040)], b=[(600, 3000), (600, 2960)])
    assert "25.0% → 26.0%" in words_of(ft.report(data, "y", **OPTIONS))


@pytest.mark.parametrize(
    ("step", "words"), [(0.0312, "1,000.000 (t = 0) to 1,000.031 "), (312.5, "to 1,312 ")]
)
def test_values_have_the_digits_that_show_the_change(step, words):
    data = pl.DataFrame({"t": [0, 0, 1, 1], "x": 0, "y": [999.0, 1001.0, 999 + step, 1001 + step]})
    assert words in words_of(ft.report(data, "y", by="t"))


def test_the_sentence_names_a_step_in_the_direction_of_the_change():
    """The two largest are against it."""
    data = counted(
        a=[(700, 1000), (100, 1000)],
        b=[(4400, 5000), (3850, 5000)],
        c=[(100, 600), (600, 600)],
        d=[(2000, 4000), (2450, 4000)],
        e=[(15000, 29400), (15400, 29400)],
    )
    words = words_of(ft.report(data, "y", **OPTIONS))
    assert re.search(r"rose [^:]*: rows where group = a took off [^;]*; [^;]* = c added", words)


def test_the_page_has_the_table_and_keeps_text_as_text(tmp_path):
    data = DROP.with_columns(pl.col("group").replace("a", "<b>&é"))
    labels = {"group": "<i>Team", "month": "Month", "y": "Won"}
    page = ft.report(data, "y", labels=labels, number_format="{:.3f}", title="<Why>", **OPTIONS)
    assert_frame_equal(page.segments, ft.explain_change(data, "y", **OPTIONS))
    assert page.tree is None
    words = words_of(page)
    assert "<Why>" in words
    assert "Won = 1 fell from 0.250 (Month = Jan)" in words
    assert "rows where <i>Team = <b>&é took off 0.050" in words
    page.save(tmp_path / "change.html")


def test_units_on_both_sides_do_not_hide_a_change():
    stores = pl.DataFrame({"store": range(40), "x": [1, 2] * 20}).join(
        pl.DataFrame({"month": ["Jan", "Feb"] * 50}), how="cross"
    )
    data = stores.with_columns(y=pl.col("store") + (pl.col("month") == "Feb") * 2.0)
    assert "may be chance" not in ft.report(data, "y", by="month", groups="store")
    apart = data.with_columns(pl.col("store") + 100 * (pl.col("month") == "Feb"))
    assert "may be chance" in ft.report(apart, "y", by="month", groups="store")


def test_a_wild_value_is_named():
    rows = pl.DataFrame({"month": ["Jan", "Feb"] * 100, "x": [1, 1, 2, 2] * 50})
    data = rows.with_columns(y=pl.Series([*range(199), 10**7]))
    with pytest.warns(ft.DataWarning, match="= 10000000 in 1 row"):
        assert '"outlying"' in ft.report(data, "y", by="month")


def test_refusals():
    with pytest.raises(ft.OptionError, match="`holdout` checks a tree"):
        ft.report(DROP, "y", holdout=0.3, **OPTIONS)
    with pytest.raises(ft.OptionError, match="levels of `by`"):
        ft.report(DROP, "y", baseline="Jan")
    with pytest.raises(ft.OptionError, match="not from a tree.*compare"):
        ft.report(DROP, ft.fit_tree(DROP, "y"), by="month")


@pytest.mark.parametrize(
    ("unit", "names"),
    [("M", ("2023-12", "2024-01")), ("Q", ("2023Q4", "2024Q1")), ("Y", ("2023", "2024"))],
)
def test_pandas_periods_are_named_as_pandas_writes_them(unit, names):
    periods = pd.period_range(end="2024-01-01", periods=3, freq=unit)
    data = pd.DataFrame({"when": periods.repeat(2), "x": 0, "y": [9, 9, -0.001, 0, 1, 1]})
    for baseline, current in (names, periods[1:]):
        page = ft.report(data, "y", by="when", baseline=baseline, current=current)
        assert page.segments["effect"].sum() == pytest.approx(1.0005)
        assert "rose from 0.0 " in re.sub("<.*?>", "", page)  # and not from -0.0
