"""The figures of trees with a `treatment`, against statsmodels and scipy."""

import re

import numpy as np
import polars as pl
import pytest
from known_tree import (
    EACH_WEIGHTING,
    KINDS,
    LEAVES,
    assert_lines,
    assert_node_table,
    dummies,
    fitted,
    frequencies,
    interval,
    kish,
    leaf_pairs,
    lines,
    records,
)
from scipy import stats
from tables import row

import frametree as ft

sm = pytest.importorskip("statsmodels.api")
EACH_KIND = pytest.mark.parametrize("kind", ["effect", "class effect"])


def outcome(kind, rows):
    return rows[KINDS[kind][0]].astype(float)


class Effect:
    """The difference between the arms of some rows, with Welch's or Agresti and Caffo's error."""

    def __init__(self, kind, rows):
        arms = rows[rows.mailed], rows[~rows.mailed]
        treated, control = (sm.stats.DescrStatsW(outcome(kind, a), frequencies(a)) for a in arms)
        self.value = treated.mean - control.mean
        self.arms = {
            "treated": treated.mean,
            "control": control.mean,
            "n_treated": len(arms[0]),
            "n_control": len(arms[1]),
        }
        if kind == "effect":
            self.error = sm.stats.CompareMeans(treated, control).std_meandiff_separatevar
        else:
            low, high = sm.stats.confint_proportions_2indep(
                treated.sum, treated.nobs, control.sum, control.nobs, method="agresti-caffo"
            )
            self.error = (high - low) / 2 / stats.norm.ppf(0.975)
        # Degrees of freedom are the smaller arm's: the cautious bound on Welch's.
        self.size = min(map(len, arms)) * kish(rows.w) / len(rows)

    def interval(self, confidence):
        return stats.t.interval(confidence, self.size - 1, self.value, self.error)


def cochrans_q(kind, rows, branches):
    effects = [Effect(kind, rows[branches == branch]) for branch in np.unique(branches)]
    values = np.array([effect.value for effect in effects])
    variances = np.array([effect.error**2 for effect in effects])
    with np.errstate(invalid="ignore"):  # its random-effects figures are not used
        return sm.stats.combine_effects(values, variances, method_re="dl").test_homogeneity()


def squared_error(kind, rows, terms):
    return sm.WLS(outcome(kind, rows), terms, rows.w).fit().ssr / rows.w.sum()


@EACH_KIND
@EACH_WEIGHTING
def test_the_node_table_has_each_effects_error_and_cochrans_q(frame, amounts, kind):
    def node_figures(rows):
        effect = Effect(kind, rows)
        return {
            "weight": rows.w.sum(),
            "effective_n": kish(rows.w),
            "prediction": effect.value,
            "sd": effect.error * np.sqrt(kish(rows.w)),
            "impurity": squared_error(kind, rows, dummies(rows.mailed)),
            "treated_share": np.average(rows.mailed, weights=rows.w),
            **effect.arms,
        }

    def split_figures(rows, branches):
        baselines = dummies(branches)
        one_effect = np.c_[baselines, rows.mailed]
        an_effect_each = np.c_[baselines, baselines * rows.mailed[:, None]]
        errors = [squared_error(kind, rows, terms) for terms in (one_effect, an_effect_each)]
        return {"gain": errors[0] - errors[1], "p_value": cochrans_q(kind, rows, branches).pvalue}

    assert_node_table(fitted(kind, frame, amounts), node_figures, split_figures)


@EACH_KIND
def test_with_many_rows_the_adjusted_test_is_cochrans_q(frame, kind):
    columns = lines(2, 3000)
    options = {"categorical": "multiway", "max_p": None, "groups": None, "engine": "groupby"}
    target = KINDS[kind][0]
    tree = ft.fit_tree(
        frame(columns), target, features="g", treatment="mailed", balance=None, **options
    )
    rows = records(columns, {})
    expected = cochrans_q(kind, rows, rows.g).statistic
    # One column with a branch for each level leaves only the root's factor of 1.5.
    assert stats.chi2.isf(row(tree)["p_adjusted"] / 1.5, 2) == pytest.approx(expected, rel=0.04)


@EACH_KIND
@EACH_WEIGHTING
def test_tables_and_text_give_each_leafs_error_and_interval(frame, amounts, kind):
    case = fitted(kind, frame, amounts)
    effects = [Effect(kind, case.nodes[leaf]) for leaf in LEAVES]
    terms = [{"estimate": effect.value, "std_error": effect.error} for effect in effects]
    assert_lines(ft.coefficients(case.tree), terms)

    segments = [{"effect": e.value, **e.arms, **interval(e.interval(0.9))} for e in effects]
    assert_lines(ft.rules(case.tree, confidence=0.9), segments)

    unit = 100 if kind == "class effect" else 1
    margins = [unit * (effect.interval(0.95)[1] - effect.value) for effect in effects]
    printed = re.findall(r"± (\d[\d.]*)", ft.to_text(case.tree))
    assert list(map(float, printed)) == [float(f"{margin:.2g}") for margin in margins]


@EACH_KIND
@EACH_WEIGHTING
def test_a_change_in_an_effect_gets_welchs_test(frame, amounts, kind):
    case = fitted(kind, frame, amounts)
    expected = []
    for pair in leaf_pairs(case):
        before, after = (Effect(kind, rows) for rows in pair)
        samples = [(e.value, e.error * np.sqrt(e.size), e.size) for e in (before, after)]
        test = stats.ttest_ind_from_stats(*samples[0], *samples[1], equal_var=False)
        expected.append({"p_value": test.pvalue, **interval(after.interval(0.95))})
    assert_lines(ft.compare(case.later, case.tree), expected)


@EACH_KIND
@EACH_WEIGHTING
def test_errors_on_later_rows_are_the_r_loss(frame, amounts, kind):
    case = fitted(kind, frame, amounts)
    root, later = case.nodes[0], case.later_nodes[0]
    mean_outcome = np.average(outcome(kind, root), weights=root.w)
    treated_share = np.average(root.mailed, weights=root.w)

    def r_loss(rows, effect):
        residuals = outcome(kind, rows) - mean_outcome - (rows.mailed - treated_share) * effect
        return np.average(residuals**2, weights=rows.w)

    leaves = []
    for before, after in leaf_pairs(case):
        predicted, observed = Effect(kind, before), Effect(kind, after)
        leaves.append(
            {
                "share": after.w.sum() / later.w.sum(),
                "prediction": predicted.value,
                "observed": observed.value,
                "control": observed.arms["control"],
                "treated": observed.arms["treated"],
                "r_loss": r_loss(after, predicted.value),
            }
        )
    assert_lines(ft.evaluate(case.later, case.tree, by_node=True), leaves)

    loss = sum(leaf["share"] * leaf["r_loss"] for leaf in leaves)
    overall = {
        "effect": Effect(kind, later).value,
        "predicted_effect": sum(leaf["share"] * leaf["prediction"] for leaf in leaves),
        "r_loss": loss,
        "r_loss_saved": r_loss(later, Effect(kind, root).value) - loss,
    }
    assert_lines(pl.DataFrame(ft.evaluate(case.later, case.tree)).drop("qini"), [overall])
