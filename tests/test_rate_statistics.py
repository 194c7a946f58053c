"""The figures of trees with `exposure` or `trials`, against statsmodels' Poisson and binomial GLMs.

Where every row has the same exposure, the dispersion and the test are the textbook's. Otherwise a
rate's variance is the sandwich estimate, and the dispersion is that over the model's own.
"""

import numpy as np
import polars as pl
import pytest
from known_tree import (
    EACH_WEIGHTING,
    LEAVES,
    assert_lines,
    assert_node_table,
    dummies,
    fitted,
    interval,
    kish,
    leaf_pairs,
)
from scipy import stats
from tables import polars, row

import frametree as ft

sm = pytest.importorskip("statsmodels.api")
COLUMNS = {"exposure": ("claims", "years"), "trials": ("orders", "visits")}
FAMILIES = {"exposure": sm.families.Poisson(), "trials": sm.families.Binomial()}
EACH_KIND = pytest.mark.parametrize("kind", COLUMNS)


class Rate:
    """Some rows, as a weighted mean of each row's own rate."""

    def __init__(self, kind, rows):
        events, exposure = (rows[name] for name in COLUMNS[kind])
        self.family = FAMILIES[kind]
        self.row_rates = events / exposure
        self.weights = rows.w * exposure
        self.exposure = self.weights.sum()
        self.events = rows.w @ events
        self.value = self.events / self.exposure
        self.size = kish(self.weights)

        sandwich = sm.WLS(self.row_rates, np.ones(len(rows)), self.weights).fit().HC0_se[0] ** 2
        self.robust_variance = sandwich * self.size / (self.size - 1)
        # Independent events give each row's count a variance in proportion to its exposure.
        unit_variance = float(self.family.variance(self.value))
        self.model_variance = (rows.w**2 @ exposure) * unit_variance / self.exposure**2
        self.dispersion = self.robust_variance / self.model_variance
        self.unweighted_exposure = unit_variance / self.model_variance

    def deviance(self, predicted):
        predicted = np.broadcast_to(predicted, self.row_rates.shape)
        return self.family.deviance(self.row_rates, predicted, var_weights=self.weights)

    def as_independent(self):
        """The events and exposure that would say as much, if events were independent."""
        doubt = (stats.t.ppf(0.975, self.size - 1) / stats.norm.ppf(0.975)) ** 2
        exposure = self.unweighted_exposure / max(self.dispersion * doubt, 1)
        return self.value * exposure, exposure


def steady(columns):
    """Counts that vary less than independent events would."""
    level = 1 + 0.1 * columns["x"] + 0.1 * (columns["g"] == "b")
    return {
        "claims": np.round(4 * level * columns["years"]),
        "orders": np.round(0.3 * level * columns["visits"]),
    }


EACH_SPREAD = pytest.mark.parametrize("changes", [None, steady], ids=["overdispersed", "steady"])


def score_interval(kind, rate, alpha):
    if kind == "trials":
        return interval(sm.stats.proportion_confint(*rate.as_independent(), alpha, "wilson"))
    return interval(sm.stats.confint_poisson(*rate.as_independent(), method="score", alpha=alpha))


@EACH_KIND
@EACH_SPREAD
@EACH_WEIGHTING
def test_the_node_table_has_deviances_and_robust_errors(frame, amounts, changes, kind):
    def error(rate):
        assert (rate.dispersion < 1) == (changes is steady)
        return np.sqrt(max(rate.robust_variance, rate.model_variance))

    def node_figures(rows):
        rate = Rate(kind, rows)
        exposure = rows[COLUMNS[kind][1]]
        return {
            "weight": rate.exposure,
            "events": rate.events,
            "prediction": rate.value,
            "effective_n": rate.size,
            "impurity": rate.deviance(rate.value) / rate.exposure,
            "dispersion": rate.dispersion,
            "row_size": np.average(exposure, weights=rows.w**2 * exposure),
            "sd": error(rate) * np.sqrt(rate.size),
        }

    def split_figures(rows, branches):
        whole = Rate(kind, rows)
        parts = [Rate(kind, rows[branches == branch]) for branch in np.unique(branches)]
        fall = whole.deviance(whole.value) - sum(part.deviance(part.value) for part in parts)
        gain = fall / whole.exposure
        statistic = gain * whole.unweighted_exposure
        added = len(parts) - 1
        if changes is steady:
            return {"gain": gain, "p_value": stats.chi2.sf(statistic, added)}
        dispersion = sum(part.dispersion * part.exposure for part in parts) / whole.exposure
        error_dof = sum(part.size - 1 for part in parts)
        p_value = stats.f.sf(statistic / added / dispersion, added, error_dof)
        return {"gain": gain, "p_value": p_value}

    case = fitted(kind, frame, amounts, changes)
    assert_node_table(case, node_figures, split_figures)
    errors = [{"std_error": error(Rate(kind, case.nodes[leaf]))} for leaf in LEAVES]
    assert_lines(ft.coefficients(case.tree), errors)


def even_design(frame, kind, rows_a_level, means):
    """Three levels with as many rows, each of exposure 40; and GLMs without and with the level."""
    rng = np.random.default_rng(2)
    level = np.arange(3 * rows_a_level) % 3
    events = rng.binomial(40, rng.beta(np.array(means)[level], 8))
    data = frame(
        {"g": np.array(list("abc"))[level], "events": events, "size": np.full(len(level), 40)}
    )
    options = {"categorical": "multiway", "max_p": None, "groups": None, "engine": "groupby"}
    tree = ft.fit_tree(data, "events", max_depth=1, **{kind: "size"}, **options)
    pooled, apart = (
        sm.GLM(events / 40, terms, FAMILIES[kind], var_weights=np.full(len(level), 40)).fit()
        for terms in (np.ones(len(level)), dummies(level))
    )
    return row(tree), pooled, apart


@EACH_KIND
def test_an_even_design_gets_the_f_test_of_quasi_likelihood(frame, kind):
    root, pooled, apart = even_design(frame, kind, 15, [2, 3, 4])
    assert root["dispersion"] == pytest.approx(pooled.pearson_chi2 / pooled.df_resid)

    dispersion = apart.pearson_chi2 / apart.df_resid
    assert dispersion > 2
    f = (pooled.deviance - apart.deviance) / 2 / dispersion
    assert root["p_value"] == pytest.approx(stats.f.sf(f, 2, apart.df_resid))

    variance = pooled.pearson_chi2 / pooled.df_resid * FAMILIES[kind].variance(root["prediction"])
    assert root["sd"] == pytest.approx(np.sqrt(variance / 40))


def test_the_plain_test_holds_its_level_when_a_few_rows_have_most_of_the_exposure():
    """Each of 500 sites is a sample of 20 rows, in which `x` does nothing."""
    rng = np.random.default_rng(0)
    site, x = np.arange(10_000) // 20, np.arange(10_000) % 2
    years = 1000 * rng.lognormal(0, 2, 10_000)
    claims = rng.poisson(0.05 * years * rng.gamma(8, 1 / 8, 10_000)) + 1
    data = pl.DataFrame({"site": site, "x": x, "years": years, "claims": claims})
    options = {"categorical": "multiway", "max_p": None, "adjust": False, "engine": "groupby"}
    tree = ft.fit_tree(data, "claims", exposure="years", nominal="site", first="site", **options)
    p_values = tree.filter(pl.col("split_feature") == "x")["p_value"]
    assert len(p_values) > 450
    assert 0.02 < (p_values < 0.05).mean() < 0.08


@EACH_KIND
def test_with_many_rows_the_adjusted_test_is_that_of_quasi_likelihood(frame, kind):
    root, pooled, apart = even_design(frame, kind, 400, [3, 3.2, 3.4])
    expected = (pooled.deviance - apart.deviance) / (apart.pearson_chi2 / apart.df_resid)
    # One column with a branch for each level leaves only the root's factor of 1.5.
    assert stats.chi2.isf(root["p_adjusted"] / 1.5, 2) == pytest.approx(expected, rel=0.02)


@EACH_KIND
@EACH_SPREAD
@EACH_WEIGHTING
def test_rates_get_score_intervals_and_their_changes_score_tests(frame, amounts, changes, kind):
    case = fitted(kind, frame, amounts, changes)
    root = Rate(kind, case.nodes[0])
    alpha = 0.1 if changes is steady else 0.05
    segments, comparisons = [], []
    for pair in leaf_pairs(case):
        before, after = (Rate(kind, rows) for rows in pair)
        segments.append(
            {
                kind: before.exposure,
                "share": before.exposure / root.exposure,
                "events": before.events,
                "rate": before.value,
                "lift": before.value / root.value,
                "event_share": before.events / root.events,
                **score_interval(kind, before, alpha),
            }
        )
        sides = (*before.as_independent(), *after.as_independent())
        if kind == "trials":
            p_value = sm.stats.proportions_ztest(sides[::2], sides[1::2])[1]
        else:
            p_value = sm.stats.test_poisson_2indep(*sides, method="score").pvalue
        comparisons.append({"p_value": p_value, **score_interval(kind, after, alpha)})
    assert_lines(ft.rules(case.tree, confidence=1 - alpha), segments)
    assert_lines(ft.compare(case.later, case.tree, confidence=1 - alpha), comparisons)


@EACH_KIND
@EACH_WEIGHTING
def test_errors_on_later_rows_are_deviances(frame, amounts, kind):
    case = fitted(kind, frame, amounts)
    leaves, deviance = [], 0
    for pair in leaf_pairs(case):
        before, after = (Rate(kind, rows) for rows in pair)
        deviance += after.deviance(before.value)
        leaves.append(
            {
                "prediction": before.value,
                "observed": after.value,
                "events": after.events,
                "expected": before.value * after.exposure,
                "deviance": after.deviance(before.value) / after.exposure,
            }
        )
    assert_lines(ft.evaluate(case.later, case.tree, by_node=True), leaves)

    root, later = Rate(kind, case.nodes[0]), Rate(kind, case.later_nodes[0])
    overall = {
        "deviance": deviance / later.exposure,
        "relative_deviance": deviance / later.deviance(root.value),
        "events": later.events,
        "expected": sum(leaf["expected"] for leaf in leaves),
    }
    assert_lines(ft.evaluate(case.later, case.tree), [overall])


@pytest.mark.parametrize(
    ("kind", "events", "rate"),
    [("exposure", [0, 0], 0.5 / 10), ("trials", [0, 0], 0.5 / 10), ("trials", [4, 6], 9.5 / 10)],
)
def test_a_leaf_is_judged_to_expect_half_of_what_it_never_saw(frame, kind, events, rate):
    data = frame({"x": [0, 0], "events": events, "size": [4, 6]})
    tree = ft.fit_cart(data, "events", engine="groupby", **{kind: "size"})
    later = frame({"x": [0], "events": [2], "size": [5]})
    expected = FAMILIES[kind].deviance(np.array([2 / 5]), np.array([rate]))
    assert polars(ft.evaluate(later, tree))["deviance"][0] == pytest.approx(expected)
