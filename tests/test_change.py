"""`explain_change`: what it finds, its figures, its sources and its refusals."""

import datetime as dt

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import frametree as ft

AFTER = pl.col("period") == "after"
PRO = pl.col("plan") == "pro"
PHONES = pl.col("device") == "phone"
PHONES_IN_DE = PHONES & (pl.col("country") == "DE")


def visits(n=3000, seed=0):
    """`y` depends strongly on `plan`, and does not change."""
    rng = np.random.default_rng(seed)
    plan = rng.choice(["free", "plus", "pro"], n, p=[0.5, 0.25, 0.25])
    return pl.DataFrame(
        {
            "period": rng.choice(["before", "after"], n),
            "plan": plan,
            "device": rng.choice(["desktop", "phone", "tablet"], n),
            "country": rng.choice(["DE", "FR", "UK", "US"], n),
            "age": rng.integers(18, 80, n),
            "y": rng.normal(10 + 3 * (plan == "pro"), 1),
        }
    )


def moved(data, segment, step):
    return data.with_columns(y=pl.col("y") + step * (segment & AFTER).fill_null(False))


def thinned(data, segment, keeping=3):
    """Before, only every so manyth row of the segment is there."""
    return data.filter(~segment | AFTER | (pl.int_range(pl.len()) % keeping == 0))


def both():
    return moved(thinned(visits(), PRO), PHONES_IN_DE, 4)


def explain(data, **options):
    table = ft.explain_change(data, "y", "period", **options)
    return pl.from_pandas(table) if isinstance(table, pd.DataFrame) else table


def segments(data, **options):
    """The rules, but for that of the other rows."""
    return explain(data, **options).filter(pl.col("node") > 0)["rule"].to_list()


def test_the_figures_are_kitagawas_and_scipys(frame):
    data = both()
    table = explain(frame(data))
    rules = {
        "device = phone and country = DE": PHONES_IN_DE,
        "plan = pro and not (device = phone and country = DE)": PRO & ~PHONES_IN_DE,
        "all other rows": ~PRO & ~PHONES_IN_DE,
    }
    assert dict(table["rule", "node"].rows()) == dict(zip(rules, [1, 2, 0], strict=True))
    assert table["effect"].abs().is_sorted(descending=True)
    assert set(table["period"]) == {"after"}
    sides = data.filter(~AFTER), data.filter(AFTER)
    assert table["effect"].sum() == pytest.approx(sides[1]["y"].mean() - sides[0]["y"].mean())

    samples = [[side.filter(rules[rule])["y"] for side in sides] for rule in table["rule"]]
    shares = np.array([[len(y) for y in pair] for pair in samples]) / list(map(len, sides))
    values = np.array([[y.mean() for y in pair] for pair in samples])
    above_average = values.mean(axis=1) - shares.mean(axis=1) @ values.mean(axis=1)
    assert np.allclose(table["mix_effect"], np.diff(shares)[:, 0] * above_average)
    assert np.allclose(table["rate_effect"], np.diff(values)[:, 0] * shares.mean(axis=1))
    assert np.allclose(table["p_value"], [stats.ttest_ind(*y, equal_var=False)[1] for y in samples])


def test_it_has_the_columns_and_figures_of_compare():
    data = thinned(visits(), PRO).with_columns(w=1 + pl.col("age") % 3)
    tree = ft.fit_tree(data, "y", features="plan", weights="w")
    expected = ft.compare(data, tree, by="period", confidence=0.8).drop("node", "rule")
    table = explain(data, weights="w", confidence=0.8).drop("node", "rule", "effect")
    assert_frame_equal(table.sort("n_after"), expected.sort("n_after"))


@pytest.mark.parametrize(
    ("segment", "rule"),
    [
        (pl.col("country").is_in(["DE", "US"]), "country in {DE, US}"),
        (pl.col("age").is_between(31, 40), "age 31 to 40"),
        (PHONES_IN_DE & (pl.col("age") > 50), "device = phone and country = DE and age > 50"),
        (pl.col("store") == "s17", "store = s17"),
        (pl.col("score") > 0.7, "score > 0.7"),
        (pl.col("score").is_null(), "score is missing"),
        (pl.col("score").fill_null(0) <= 0.2, "score <= 0.2 or missing"),
        (pl.col("joined") > dt.date(2020, 1, 20), "joined > 2020-01-20"),
        (pl.col("size").is_in(["L", "XL"]), "size in {L, XL}"),
        (pl.col("member"), "member = True"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_move_in_rate_is_one_row(segment, rule):
    rng = np.random.default_rng(1)
    data = visits().with_columns(
        store=pl.Series([f"s{k}" for k in rng.integers(0, 50, 3000)]),
        score=pl.Series(np.where(rng.random(3000) < 0.1, np.nan, rng.random(3000))).fill_nan(None),
        joined=pl.Series(18262 + rng.integers(0, 30, 3000)).cast(pl.Date),
        size=pl.Series(
            rng.choice(["S", "M", "L", "XL"], 3000), dtype=pl.Enum(["S", "M", "L", "XL"])
        ),
        member=rng.random(3000) < 0.3,
    )
    assert segments(moved(data, segment, -5)) == [rule]


def test_shifts_in_mix():
    data = visits()
    idle = pl.col("country") == "US"
    assert segments(thinned(thinned(data, idle, 10), PRO)) == ["plan = pro"]
    new = explain(data.filter(~PRO | AFTER)).row(0, named=True)
    assert (new["rule"], new["n_before"], new["rate_effect"]) == ("plan = pro", 0, 0)
    gone = explain(data.filter(~PRO | ~AFTER)).row(0, named=True)
    assert (gone["rule"], gone["value_after"]) == ("plan = pro", None)
    assert gone["mix_effect"] < 0 < new["mix_effect"]

    paradox = explain(moved(thinned(data, PRO, 10), pl.lit(True), -0.3))
    assert set(paradox["rule"]) == {"plan = pro", "plan != pro"}
    assert paradox["rate_effect"].max() < 0 < paradox["effect"].sum()


def test_a_level_that_shifts_the_mix_is_found_among_idle_and_steady_ones():
    sizes = {"before": [200, 200, 50, 400, 20, 130], "after": [200, 200, 130, 20, 320, 130]}
    store = np.concatenate([np.repeat([*"abcdef"], n) for n in sizes.values()])
    y = 9 * (store == "a") - 9 * (store == "b") + 3 * (store == "c") + np.tile([-1.0, 1.0], 1000)
    data = pl.DataFrame({"period": np.repeat([*sizes], 1000), "store": store, "y": y})
    assert segments(data, groups=None) == ["store = c"]


@pytest.mark.parametrize("size", [4, 5])
def test_a_move_in_rate_takes_five_rows_a_period(size):
    data = visits(200).select("period", "y", x=pl.int_range(pl.len()).over("period") < size)
    data = moved(data.with_columns(pl.col("y") - 20), pl.col("x"), 20)
    assert len(segments(data, min_leaf=1)) == (size == 5)


def test_a_move_in_rate_within_a_shift_in_mix():
    data = moved(thinned(visits(6000), PRO), PRO & PHONES, -1.5)
    assert set(segments(data)) == {
        "plan = pro and device = phone",
        "plan = pro and device != phone",
    }


def test_moves_that_cancel_are_both_found():
    data = moved(moved(visits(), pl.col("country") == "DE", 1), pl.col("country") == "US", -1)
    assert set(explain(data)["rule"][:2]) == {"country = DE", "country = US"}


def test_no_segment_stands_out_from_a_change_that_is_everywhere_or_nowhere():
    data = visits()
    halved = data.with_columns(y=pl.col("y") * pl.when(AFTER).then(0.5).otherwise(1))
    idle_shift = thinned(data, pl.col("country") == "US", 10)
    constant = data.with_columns(y=2.5)
    tiny = halved.with_columns(pl.col("y") * 1e-15)
    for unchanged in (data, halved, tiny, moved(data, pl.lit(True), 5), idle_shift, constant):
        assert explain(unchanged)["rule"].to_list() == ["all rows"]


@pytest.mark.parametrize("usual_rate", [0, 0.004])
def test_errors_that_begin_in_one_segment_are_found_and_so_is_their_end(usual_rate):
    data = visits().with_columns(chance=np.random.default_rng(1).random(3000))
    rate = usual_rate + 0.2 * (PHONES & AFTER)
    data = data.with_columns(y=pl.col("chance") < rate).drop("chance")
    assert segments(data) == segments(data, baseline="after") == ["device = phone"]


def test_ratios_need_a_test_unless_one_is_thrice_the_other():
    def events(inside_before):
        """Of 1,000 rows each. Outside, the rate rose fivefold."""
        cells = [
            ("before", 1, inside_before),
            ("after", 1, 160),
            ("before", 0, 2),
            ("after", 0, 10),
        ]
        return pl.DataFrame(cells, ["period", "x", "y"], orient="row").with_columns(n=1000)

    assert segments(events(10), trials="n") == ["x = 1"]
    assert not segments(events(11), trials="n")


def test_a_segment_that_smaller_ones_hollow_out_is_dropped():
    row = pl.int_range(pl.len())
    data = visits(4000).select(
        "period",
        y=pl.col("y") - 20,
        wide=row < 1000,
        left=(row < 495) | row.is_between(1000, 1200),
        right=row.is_between(505, 999) | (row > 3800),
    )
    data = moved(data, pl.col("wide"), 10)
    data = moved(moved(data, pl.col("left") & ~pl.col("wide"), 4), row > 3800, -4)
    table = explain(data)
    assert (table["n_before"] + table["n_after"]).min() > 10


def test_a_segment_that_is_sure_but_slight_is_left_out():
    data = moved(visits(), PHONES_IN_DE, 4).drop("plan").with_columns(y=pl.col("y") - 20)
    assert len(segments(moved(data, pl.lit(True), 3))) == 1
    assert not segments(moved(data, pl.lit(True), 10))


def least_max_p(data, **options):
    """The `max_p` from which there is a segment, to within a tenth of itself."""
    low, high = -30.0, 0.0
    for _ in range(9):
        middle = (low + high) / 2
        is_found = segments(data, max_p=np.exp(middle), **options)
        low, high = (low, middle) if is_found else (middle, high)
    return np.exp(high)


def test_the_tests_are_those_of_a_difference_in_differences_and_of_two_shares():
    data = visits(2000).select("period", "y", x=pl.col("age") > 60).with_columns(pl.col("y") - 11)
    drop = moved(data, pl.col("x"), 0.6)
    cells = drop.group_by("x", "period").agg(mean=pl.col("y").mean(), n=pl.len())
    spread = drop.group_by("x").agg(variance=pl.col("y").var())
    cells = cells.join(spread, on="x").sort("x", "period")
    z = cells["mean"].to_numpy() @ [1, -1, -1, 1] / (cells["variance"] / cells["n"]).sum() ** 0.5
    # Each of the two kinds of move has half of `max_p`.
    assert np.log(least_max_p(drop)) == pytest.approx(np.log(4 * stats.norm.sf(abs(z))), rel=0.1)

    shift = data.with_columns(pl.col("y") + 5 * pl.col("x"))
    shift = shift.filter(~pl.col("x") | AFTER | (pl.int_range(pl.len()) % 3 > 0))
    counts = stats.contingency.crosstab(shift["x"], shift["period"]).count
    p_value = stats.chi2_contingency(counts, correction=False, lambda_=0).pvalue
    assert least_max_p(shift) == pytest.approx(2 * p_value, rel=0.1)


@pytest.mark.parametrize("options", [{"weights": "w"}, {"groups": "unit"}], ids=str)
def test_the_test_of_a_rate_is_robust_to_weights_and_to_units(options):
    formulas = pytest.importorskip("statsmodels.formula.api")
    rng = np.random.default_rng(0)
    unit = np.arange(2000) // 10
    data = pl.DataFrame(
        {
            "period": np.where(unit % 2, "after", "before"),
            "x": unit % 5 < 2,
            "unit": unit,
            "w": rng.lognormal(0, 0.7, 2000) if "weights" in options else np.ones(2000),
            "y": rng.normal(size=2000) + rng.normal(0, 0.5, 200)[unit],
        }
    )
    data = moved(data, pl.col("x"), 0.5)
    model = formulas.wls("y ~ x * period", data.to_pandas(), weights=data["w"].to_numpy())
    if "groups" in options:
        t = model.fit(cov_type="cluster", cov_kwds={"groups": unit}).tvalues.iloc[-1]
        p_value = 2 * stats.t.sf(abs(t), 79)  # there are 80 units inside
    else:
        p_value = model.fit(cov_type="HC0").pvalues.iloc[-1]
    least = least_max_p(data, features="x", **{"groups": None} | options)
    assert np.log(least) == pytest.approx(np.log(2 * p_value), rel=0.1)


def test_the_events_of_a_summary_table_have_poissons_variance():
    events = np.array([400, 520, 400, 400])
    cells = {"period": ["before", "after"] * 2, "x": [True, True, False, False], "y": events}
    least = least_max_p(pl.DataFrame(cells).with_columns(years=1000), exposure="years")
    z = np.log(520 / 400) / np.sqrt((1 / events).sum())
    assert np.log(least) == pytest.approx(np.log(4 * stats.norm.sf(z)), rel=0.15)


def test_the_correction_counts_columns_and_levels():
    data = visits(2000).with_columns(pl.col("y") - 11)
    data = moved(data, pl.col("country") == "DE", 0.7).with_columns(de=pl.col("country") == "DE")
    alone = least_max_p(data, features="de")
    # There are two columns, and four sets of one level, which have half of their column's budget.
    assert least_max_p(data, features=["country", "age"]) == pytest.approx(16 * alone, rel=0.15)


def test_a_segment_is_found_though_no_one_condition_shows():
    data = visits().with_columns(x=pl.col("age") > 48).drop("age")
    is_phone = 2 * PHONES.cast(pl.Int8) - 1
    crossed = moved(data.filter(pl.col("device") != "tablet"), pl.col("x"), 2 * is_phone)
    crossed = moved(crossed, ~pl.col("x"), -2 * is_phone)
    assert len(segments(crossed)) >= 2


def test_limits_on_the_search():
    assert len(explain(both(), max_leaves=2)) == 2
    assert all(" and " not in rule for rule in segments(both(), max_depth=1, max_leaves=2))
    table = explain(both(), min_leaf=300, max_leaves=2)
    assert (table["n_before"] + table["n_after"]).min() >= 300
    assert len(explain(visits(), max_p=None, max_leaves=3)) == 3


def test_columns_that_restate_the_period_are_left_out(frame):
    rng = np.random.default_rng(0)
    day = pl.lit(pl.Series(rng.integers(0, 20, 3000))) + 20 * AFTER.cast(pl.Int64)
    data = visits().with_columns(
        date=(day + 20_000).cast(pl.Date),
        shipped=(day + 20_000 + pl.Series(rng.integers(0, 6, 3000))).cast(pl.Date),
        week=(day + 3) // 7,
        name=pl.when(AFTER).then(pl.lit("new")).otherwise(pl.lit("old")),
        y=pl.col("y") + day / 20,
    )
    with pytest.warns(ft.DataWarning, match="Left out 'date', 'shipped', 'week', 'name', whose"):
        assert segments(frame(moved(data, PHONES_IN_DE, 4))) == ["device = phone and country = DE"]


def test_a_column_of_one_period_is_left_out_unless_few_rows_have_it(frame):
    def recorded(rows):
        return visits().with_columns(bonus=pl.when(AFTER & rows).then("age")).drop("age", "plan")

    with pytest.warns(ft.DataWarning, match="'bonus', whose values are all in one level"):
        assert not segments(frame(recorded(~PRO)))
    assert segments(frame(recorded(PRO))) == ["bonus is not missing"]


def test_columns_that_restate_the_target_are_left_out_unless_listed(frame):
    data = moved(visits(), PHONES_IN_DE, 4).with_columns(log=pl.col("y").log(), less=-pl.col("y"))
    with pytest.warns(ft.DataWarning, match="Left out 'log', 'less', whose values restate 'y'"):
        assert segments(frame(data)) == ["device = phone and country = DE"]
    assert "log" in segments(frame(data), features="log")[0]

    is_high = pl.col("y") > 11.5
    word = pl.when(is_high).then(pl.lit("high")).otherwise("device")
    classes = data.drop("less").with_columns(y=is_high, word=word)
    with pytest.warns(ft.DataWarning, match="Left out 'log', 'word', whose values restate 'y'"):
        assert "country = DE" in segments(frame(classes))[0]


def test_a_strong_cause_does_not_restate_the_target():
    data = thinned(visits(), pl.col("age") > 60).with_columns(y=pl.col("y") / 4 + pl.col("age"))
    assert segments(data, groups=None)[0] == "age > 60"


def test_a_new_version_that_always_fails_is_the_cause(frame):
    version = pl.when(AFTER & (pl.int_range(pl.len()) % 10 == 0)).then(5).otherwise(4)
    data = visits().with_columns(version=version, y=version == 5)
    assert segments(frame(data)) == ["version > 4"]


def shops(growth=1.0):
    """Each has a row in each period, and they differ far more than they move."""
    rng = np.random.default_rng(0)
    size = rng.lognormal(6, 0.4, 120)
    once = pl.DataFrame({"shop": range(120), "region": [*"NESW"] * 30, "area": size.round()})
    data = pl.concat([once.with_columns(period=pl.lit(name)) for name in ("before", "after")])
    y = np.append(size, growth * size) + rng.normal(0, 5, 240)
    return data.with_columns(y=y, rain=rng.random(240))


def test_units_in_both_periods_are_compared_with_themselves(frame):
    north = pl.col("region") == "N"
    data = moved(shops(), north, -15)
    table = explain(frame(data), groups="shop")
    assert table["rule"].to_list() == ["region = N", "region != N"]
    for rows, p_value in zip((north, ~north), table["p_value"], strict=True):
        paired = stats.ttest_rel(*data.filter(rows)["y"].to_numpy().reshape(2, -1))
        assert np.log(p_value) == pytest.approx(np.log(paired.pvalue), rel=0.02)
    assert_frame_equal(explain(data.lazy(), groups="shop", memory_limit=1), table)
    assert not segments(frame(shops(growth=1.2)), groups="shop")


def test_units_that_are_not_paired_never_make_a_change_surer():
    shop = np.arange(200) // 2
    data = pl.DataFrame({"period": shop >= 50, "shop": shop % 99, "x": 0})
    data = data.with_columns(y=np.tile([-1.0, 1.0], 100) + 0.25 * (shop >= 50))
    by_rows = stats.ttest_ind(data["y"][:100], data["y"][100:]).pvalue
    assert explain(data, groups="shop")["p_value"][0] == pytest.approx(by_rows, rel=0.05)


def test_three_units_are_too_few_to_show_a_shift_in_mix():
    row = np.arange(3000)
    data = pl.DataFrame({"period": np.where(row % 2, "after", "before"), "shop": row // 30})
    y = np.random.default_rng(0).normal(5 * (row < 90))
    data = thinned(data.with_columns(x=row < 90, y=y), pl.col("x"), 10)
    assert segments(data, groups=None, features="x")
    assert not segments(data, groups="shop", max_p=0.3)


def test_a_table_with_no_usable_column_has_one_row():
    with pytest.warns(ft.DataWarning, match="no values"):
        assert not segments(visits(100).select("period", "y", x=pl.lit(None, pl.Float64)))


def test_units_are_counted():
    rng = np.random.default_rng(0)
    customers = visits(300).with_row_index("customer")
    orders = pl.concat([customers] * 10).with_columns(y=pl.col("y") + rng.normal(0, 0.3, 3000))
    assert segments(orders, groups=None, exclude="customer")
    assert not segments(orders, groups="customer")
    assert segments(moved(orders, PHONES, 5), groups="customer") == ["device = phone"]
    assert segments(thinned(orders.sort("customer"), PRO, 10**6), groups="customer") == [
        "plan = pro"
    ]


def test_a_unit_that_is_named_counts_its_rows():
    rng = np.random.default_rng(0)
    store = rng.integers(0, 20, 3000)
    data = visits().select("period", store=store, y=rng.normal(store % 5, 1))
    data = moved(data, pl.col("store") == 7, -3)
    first = explain(data, groups="store", features="store", nominal="store").row(0, named=True)
    assert first["rule"] == "store = 7"
    assert first["p_value"] < 1e-20


def test_classes_counts_and_a_summary_table_agree(frame):
    data = both().drop("age").with_columns(y=pl.col("y") > 11.5)
    expected = explain(data, groups=None)
    assert len(expected) == 3
    words = data.with_columns(y=pl.when("y").then(pl.lit("yes")).otherwise(pl.lit("no")))
    assert_frame_equal(explain(frame(words), groups=None), expected)
    counted = data.group_by(pl.all()).len("times")
    assert_frame_equal(explain(frame(counted), counts="times", groups=None), expected)
    other = explain(data, positive=False, groups=None)
    assert other["effect"].sum() == pytest.approx(-expected["effect"].sum())

    summary = frame(data.group_by(pl.exclude("y")).agg(pl.col("y").sum(), size=pl.len()))
    sizes = ["n_before", "n_after"]
    assert_frame_equal(explain(summary, trials="size").drop(sizes), expected.drop(sizes))
    by_exposure = explain(summary, exposure="size")
    assert len(by_exposure) > 1
    assert by_exposure["effect"].sum() == pytest.approx(expected["effect"].sum())


def test_exposure():
    rng = np.random.default_rng(0)
    data = visits().with_columns(years=rng.uniform(0.1, 4, 3000))
    rate = data.select(1 + 3 * (PHONES_IN_DE & AFTER)).to_series().to_numpy()
    data = data.with_columns(y=rng.poisson(rate * data["years"].to_numpy()))
    table = explain(data, exposure="years")
    assert table["rule"][0] == "device = phone and country = DE"
    rates = [
        side["y"].sum() / side["years"].sum() for side in (data.filter(~AFTER), data.filter(AFTER))
    ]
    assert table["effect"].sum() == pytest.approx(rates[1] - rates[0])


def test_neither_order_nor_scale_changes_the_segments():
    data = both().with_columns(w=1 + pl.col("age") % 3)
    expected = explain(data, weights="w")
    assert_frame_equal(explain(data.reverse(), weights="w"), expected)
    far = data.with_columns(pl.col("y") - 1e9, pl.col("w") * 1e-100)
    assert explain(far, weights="w")["rule"].to_list() == expected["rule"].to_list()


def test_many_rows_are_cut_where_few_are():
    rng = np.random.default_rng(0)
    x = rng.normal(size=70_000).round(4)
    data = pl.DataFrame(
        {"period": ["before", "after"] * 35_000, "x": x, "y": rng.normal(size=70_000)}
    )
    table = explain(moved(data, pl.col("x") <= -1, 2), groups=None, max_depth=1)
    assert table["rule"][0] == "x <= -1"
    assert table["n_before"][0] + table["n_after"][0] == (x <= -1).sum()


def test_text_is_read_as_a_fit_reads_it():
    data = moved(visits(), pl.col("age") > 50, 3).with_columns(pl.col("y").round(2))
    raw = data.with_columns(y=pl.format("${}", "y"), age=pl.format("{} years", "age"))
    with pytest.warns(ft.DataWarning, match="Read as numbers"):
        assert_frame_equal(explain(raw), explain(data))


def with_other_periods():
    data = both().with_columns(unit=pl.int_range(pl.len()) // 2)
    strays = data.head(40).with_columns(period=pl.Series(["later", None] * 20), y=1000.0)
    return pl.concat([strays, data]), explain(data, groups="unit")


LEVELS = {"baseline": "before", "current": "after", "groups": "unit"}


@pytest.mark.parametrize("source", ["memory", "lazy", "past the limit", "stream", "duckdb"])
def test_two_of_several_levels_from_every_source(source):
    data, expected = with_other_periods()
    rows = {
        "memory": data,
        "stream": data.to_arrow().to_reader(700),
        "duckdb": duckdb.connect().from_arrow(data.to_arrow()),
    }.get(source, data.lazy())
    limit = 1 if source == "past the limit" else 2**30
    with pytest.warns(ft.DataWarning, match="Left out 20 rows with no 'period'"):
        assert_frame_equal(explain(rows, memory_limit=limit, **LEVELS), expected)


def test_batches_add_up(monkeypatch):
    from frametree.frames.sources import Source

    data, expected = with_other_periods()
    monkeypatch.setattr(Source.frames, "__defaults__", (900,))
    by_period = data.drop_nulls().sort("period").lazy()
    assert_frame_equal(explain(by_period, memory_limit=1, **LEVELS), expected)


def test_spark(spark):
    data = moved(visits(600), pl.col("age") > 50, 4).select("period", "age", "y")
    options = {"max_depth": 1, "max_leaves": 2}
    table = explain(spark.createDataFrame(data.to_arrow()), **options)
    assert_frame_equal(table, explain(data, **options))


@pytest.mark.parametrize(
    "periods",
    [
        ["before", "after"],
        ["Pre-launch", "Post-launch"],
        ["last year", "this year"],
        ["Jan", "Feb"],
        ["March", "April"],
        ["Dec", "Jan"],
        ["Jan", "Sep"],
        ["Q4", "Q1"],
        ["Q4 2025", "Q1 2026"],
        ["4Q25", "1Q26"],
        ["H2 FY25", "H1 FY26"],
        ["Dec 2025", "Apr 2026"],
        ["week 9", "week 10"],
        ["Mon", "Fri"],
        ["Q42010", "Q32011"],
        ["Spring 2024", "Fall 2024"],
        ["pretest", "posttest"],
        ["PY", "CY"],
        ["LY YTD", "CY YTD"],
        ["CY24", "CY25"],
        ["A", "B"],
        ["New York", "Old Town"],
        [False, True],
        [dt.date(2025, 12, 1), dt.date(2026, 1, 1)],
    ],
    ids=str,
)
def test_the_baseline_is_the_earlier_period(periods):
    data = pl.DataFrame({"period": periods[::-1] * 3, "x": [1, 1, 2, 2, 3, 3], "y": [5.5, 2.5] * 3})
    tree = ft.fit_tree(data.drop("period"), "y")
    for table in (explain(data), ft.compare(data, tree, by="period")):
        assert table["period", "value_before", "value_after"].rows() == [(periods[1], 2.5, 5.5)]


def test_either_of_two_levels_may_be_named():
    data = visits(100)
    unused_level = data.cast({"period": pl.Enum(["earlier", "before", "after"])})
    assert explain(unused_level)["period"][0] == "after"
    for named in ({"baseline": "after"}, {"current": "before"}):
        assert explain(data, **named)["effect"][0] == pytest.approx(-explain(data)["effect"][0])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"period": pl.lit("now")}, {}, "has only 'now'"),
        ({"period": pl.col("country")}, {"baseline": "DE"}, "has 4: .*baseline='UK', current='US'"),
        ({"period": pl.col("y")}, {}, "limit of 500 levels"),
        ({}, {"current": "soon"}, "current='soon' is not a level"),
        ({}, {"baseline": "after", "current": "after"}, "are both 'after'"),
        ({"y": pl.when(AFTER).then("y")}, {}, "No row with 'before'"),
        ({"y": pl.col("plan")}, {}, "Name one, as in positive="),
        ({}, {"weights": "period"}, "has another role"),
        ({}, {"groups": "period"}, "has another role"),
        ({}, {"treatment": "device"}, "`treatment` does not apply"),
        ({}, {"leaves": "linear"}, "`leaves` does not apply"),
        ({}, {"wieghts": "age"}, "no option 'wieghts'"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(ft.FrametreeError, match=message):
        explain(visits(600).with_columns(**change), **options)
