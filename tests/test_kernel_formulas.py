"""What the search reads from cells, worked out again from the rows: gains, bounds and moments.

A fault in these rarely changes a tree, and never raises an error, so they are called directly.
`before`, `inside` and `after` are the rows on each side of a bin and in it.
"""

import itertools

import numpy as np
import pytest
from scipy import special, stats

from frametree.frames.types import FLOAT64
from frametree.options import make_options
from frametree.targets import kernels
from frametree.targets.cells import (
    HIGH_TAIL,
    INFLATION,
    LOW_TAIL,
    OUTCOMES,
    RANK,
    SHAPE_SLOTS,
    SKEW,
    NodeSums,
    Response,
    W,
    make_work,
)
from frametree.targets.classes.target import Classes
from frametree.targets.effect.kernels import CONTROL, arm_of, first_effect
from frametree.targets.effect.target import Effect
from frametree.targets.linear import kernels as linear
from frametree.targets.linear.least_squares import cross_products
from frametree.targets.linear.target import Linear
from frametree.targets.mean.target import Mean
from frametree.targets.rate.target import Rate

ROWS = 60


def target_of(kind, options=None, **fields):
    return kind("y", FLOAT64, make_options({"weights": "w"} | (options or {})), **fields)


def log_likelihood(kind, events, exposure):
    of_events = special.xlogy(events, events / exposure)
    if kind == "exposure":
        return of_events - events
    failures = np.maximum(exposure - events, 0)
    return of_events + special.xlogy(failures, failures / exposure)


def bins(count):
    """A generator of random numbers, the rows' weights, and the rows before, in and after a bin."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        start = rng.integers(6, ROWS - 11)
        parts = np.split(np.arange(ROWS), [start, start + rng.integers(2, 6)])
        yield rng, rng.uniform(0.3, 2, ROWS), *parts


def tallied(target, y, w, x=None, auxiliary=None):
    """A cell for each row, about a centre of 0; their layout and node; and space to work in."""
    x = np.empty((len(y), 0)) if x is None else x
    auxiliary = np.empty((0, 0)) if auxiliary is None else auxiliary
    scores = target.scores
    layout = scores.layout
    rows = Response(y, w, np.empty(0), x, auxiliary=auxiliary)
    sums = np.array([*scores.row_sums(rows, scores.blank_centres(1)).values()]).T
    cells = np.pad(sums, ((0, 0), (0, layout.width - sums.shape[1])))
    shape = np.zeros(SHAPE_SLOTS)
    shape[[RANK, INFLATION]] = 1
    work = make_work(layout)
    return cells, layout, kernels.node_stats(layout, cells.sum(axis=0), shape, work), work


def checked_bound(target, y, w, before, inside, x=None, auxiliary=None):
    """The bound, once every part of the bin has been seen to gain no more."""
    cells, layout, node, work = tallied(target, y, w, x, auxiliary)
    start = cells[before].sum(axis=0)
    end = start + cells[inside].sum(axis=0)
    bound = kernels.bound(layout, node, start, end, work)
    least, most = kernels.excess_range(layout, node.total, start, end, OUTCOMES)
    for taken in itertools.product([0, 1], repeat=len(inside)):
        low = start + np.array(taken) @ cells[inside]
        assert kernels.split_gain(layout, node, low, work) <= bound + 1e-9
        if not target.regressors:
            excess = low[OUTCOMES] - low[W] * node.total[OUTCOMES] / node.total[W]
            assert least - 1e-9 <= excess <= most + 1e-9
    return bound


def edges(values, before, inside):
    """The running total of some values, at the start and at the end of the bin."""
    return values[before].sum(axis=0) + np.array([0 * values[0], values[inside].sum(axis=0)])


def stray(y, w):
    """Half the root of the weight times the sum of squares, or 0 for no rows."""
    return w.sum() * np.sqrt(np.cov(y, aweights=w, ddof=0)) / 2 if len(y) else 0


def gap_factor(low_weight, w):
    return 1 / low_weight + 1 / (w.sum() - low_weight)


# Bounds


def test_the_bound_of_a_mean_is_the_gain_at_the_best_corner_of_a_band():
    for rng, w, before, inside, _ in bins(12):
        y = rng.normal(1, 2, ROWS)
        excess = edges(w * (y - np.average(y, weights=w)), before, inside)
        widest = np.abs(excess) + stray(y[inside], w[inside])
        expected = max(widest**2 * gap_factor(edges(w, before, inside), w))
        assert checked_bound(target_of(Mean), y, w, before, inside) == pytest.approx(expected)


def test_the_bound_of_a_line_is_that_of_cauchy_and_schwarz_on_each_side():
    target = target_of(Linear, regressors=("a", "b", "c"))
    for rng, w, before, inside, after in bins(8):
        x = rng.normal(size=(ROWS, 3)) @ rng.normal(size=(3, 3)) + 1
        terms = np.c_[np.ones(ROWS), x] * np.sqrt(w)[:, None]
        noise = rng.normal(size=ROWS)
        residuals = noise - terms @ np.linalg.lstsq(terms, noise)[0]

        expected = 0
        for sure in (before, after):
            inverse = np.linalg.inv(terms[sure].T @ terms[sure])
            middle = residuals[sure] @ terms[sure] + residuals[inside] @ terms[inside] / 2
            trace = np.trace(inverse @ terms[inside].T @ terms[inside])
            half_width = np.sqrt(trace) * np.linalg.norm(residuals[inside]) / 2
            expected += (np.sqrt(middle @ inverse @ middle) + half_width) ** 2
        bound = checked_bound(target, residuals / np.sqrt(w), w, before, inside, x)
        assert bound == pytest.approx(1.0001 * expected)


@pytest.mark.parametrize("regressor", [0, 1])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_a_line_has_no_bound_where_only_the_bin_varies_in_a_regressor(regressor, unit):
    target = target_of(Linear, regressors=("a", "b"))
    rng, w, before, inside, _ = next(bins(1))
    y = rng.normal(size=ROWS)
    x = rng.normal(size=(ROWS, 2)) * [unit, 1 / unit]

    def is_bounded():
        cells, layout, node, work = tallied(target, y, w, x)
        return kernels.bound(layout, node, *edges(cells, before, inside), work) < np.inf

    assert is_bounded()
    x[before, regressor] = x[0, regressor]
    assert not is_bounded()
    x[inside, regressor] = x[0, regressor] + 2e-5 * x[:, regressor].std()
    assert not is_bounded()
    x[inside, regressor] = x[0, regressor]
    assert is_bounded()


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
@pytest.mark.parametrize("count", [2, 3])
def test_the_bound_of_classes_takes_each_class_to_an_end_of_the_bin(criterion, count):
    def loss(weights):
        rates = weights / weights.sum()
        impurity = special.entr(rates).sum() if criterion == "entropy" else 1 - rates @ rates
        return weights.sum() * impurity

    target = target_of(Classes, {"criterion": criterion}, classes=(*range(count),))
    for rng, w, before, inside, _ in bins(8):
        y = rng.integers(count, size=ROWS)
        by_class = np.eye(count)[y] * w[:, None]
        total = by_class.sum(axis=0)
        low = edges(by_class, before, inside)  # (ends, classes)
        if count == 2:
            corners = np.array([*itertools.product(*low.T)])
            expected = max(loss(total) - loss(c) - loss(total - c) for c in corners)
        elif criterion == "entropy":
            share = low.sum() / 2 / w.sum()
            divergences = special.rel_entr(low, share * total)
            divergences += special.rel_entr(total - low, (1 - share) * total)
            expected = divergences.max(axis=0).sum()
        else:
            others = low.sum(axis=1, keepdims=True) - low
            low_weight = low[:, None] + others  # (ends of the class, ends of the others, classes)
            excess = low[:, None] - low_weight * total / w.sum()
            expected = (excess**2 * gap_factor(low_weight, w)).max(axis=(0, 1)).sum()
        assert checked_bound(target, y * 1.0, w, before, inside) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["exposure", "trials"])
def test_the_bound_of_a_rate_is_the_gain_at_the_best_corner_of_a_band_or_a_box(kind):
    target = target_of(Rate, {kind: "e"})
    used_box = set()
    for rng, w, before, inside, after in bins(150):
        e = rng.integers(1, 9, ROWS) * 1.0
        rates = rng.choice([0.02, 0.3, 0.5, 0.98], 3).repeat([*map(len, (before, inside, after))])
        k = rng.binomial(e.astype(int), rates) * 1.0
        events, exposure = edges(w * k, before, inside), edges(w * e, before, inside)

        residuals = (w * (k - e * np.diff(events) / np.diff(exposure)))[inside]
        half_width = np.sqrt(len(inside)) * np.linalg.norm(residuals) / 2
        counts = [w[part] @ k[part] for part in (before, inside, after)]
        if kind == "trials":
            counts += [w[part] @ (e - k)[part] for part in (before, after)]
        used_box.add(half_width >= min(counts))
        if half_width < min(counts):
            low_events, low_exposure = events + np.c_[[-half_width, half_width]], exposure
        elif kind == "trials":
            low_events = np.c_[events]
            low_exposure = low_events + (exposure - events)
        else:
            low_events, low_exposure = np.c_[events], exposure

        high_events = np.maximum(w @ k - low_events, 0)
        apart = log_likelihood(kind, low_events, low_exposure)
        apart += log_likelihood(kind, high_events, w @ e - low_exposure)
        expected = apart.max() - log_likelihood(kind, w @ k, w @ e)
        auxiliary = np.c_[k, e, log_likelihood(kind, k, e)]
        bound = checked_bound(target, k / e, w, before, inside, auxiliary=auxiliary)
        assert bound == pytest.approx(expected, rel=1e-4)
    assert used_box == {False, True}


def test_the_bound_of_an_effect_is_the_greatest_difference_over_the_least_variance():
    target = target_of(Effect, {"treatment": "t"}, arms=(0, 1))
    is_treated = np.arange(ROWS) % 2 == 1
    for rng, w, before, inside, _ in bins(60):
        y = rng.normal(1 + is_treated)
        gaps, least_variance = [], 0
        for in_arm in (~is_treated, is_treated):
            weights = w * in_arm
            half_width = stray(y[inside], weights[inside])
            excess = edges(weights * (y - np.average(y, weights=weights)), before, inside)
            low_weight = edges(weights, before, inside)
            factors = gap_factor(
                np.r_[low_weight, np.clip(weights.sum() / 2, *low_weight)], weights
            )
            gaps.append(np.outer(np.r_[excess - half_width, excess + half_width], factors))
            least_variance += factors.min()
        expected = np.max(np.subtract.outer(*gaps) ** 2) / least_variance
        bound = checked_bound(target, y, w, before, inside, auxiliary=np.c_[is_treated * 1.0])
        assert bound == pytest.approx(expected, rel=1e-4)


# Gains, values and tolerances

KINDS = ["mean", "linear", "entropy", "gini", "exposure", "trials", "effect"]
EACH_KIND = pytest.mark.parametrize("kind", KINDS)
BRANCH = np.arange(ROWS) % 7 % 3  # three, of uneven sizes


class Case:
    """Weighted rows of one kind of target, and their cells. The units scale `y` and `w`."""

    def __init__(self, kind, y_unit=1.0, w_unit=1.0):
        rng = np.random.default_rng(0)
        self.kind = kind
        self.w = rng.uniform(0.3, 2, ROWS) * w_unit
        self.y = rng.normal(1 + BRANCH) * y_unit
        self.x = rng.normal(1, 2, (ROWS, 2 if kind == "linear" else 0))
        self.is_treated = np.arange(ROWS) % 5 < 2
        self.e = np.ones(ROWS)
        auxiliary = None
        if kind in ("entropy", "gini"):
            target = target_of(Classes, {"criterion": kind}, classes=(0, 1, 2))
            self.y = rng.binomial(2, 0.2 + 0.2 * BRANCH) * 1.0
        elif kind in ("exposure", "trials"):
            target = target_of(Rate, {kind: "e"})
            self.e = rng.integers(2, 9, ROWS)
            events = rng.binomial(self.e, 0.2 + 0.2 * BRANCH)
            self.y = events / self.e
            auxiliary = np.c_[events, self.e, log_likelihood(kind, events, self.e)]
        elif kind == "effect":
            target = target_of(Effect, {"treatment": "t"}, arms=(0, 1))
            auxiliary = np.c_[self.is_treated * 1.0]
        elif kind == "linear":
            target = target_of(Linear, regressors=("a", "b"))
        else:
            target = target_of(Mean)
        self.target = target
        self.cells, self.layout, self.node, self.work = tallied(
            target, self.y, self.w, self.x, auxiliary
        )

    def groups(self, branch):
        return np.array([self.cells[branch == b].sum(axis=0) for b in np.unique(branch)])

    def squared_error(self, y, *terms):
        design = np.column_stack(terms) * np.sqrt(self.w)[:, None]
        scaled = (y.T * np.sqrt(self.w)).T
        return np.sum((scaled - design @ np.linalg.lstsq(design, scaled)[0]) ** 2)

    def loss(self, branch):
        """That of a leaf for each branch. Rates leave out the terms that no split changes."""
        inside = branch[:, None] == np.unique(branch)
        if self.kind in ("exposure", "trials"):
            exposure = self.w * self.e
            return -log_likelihood(self.kind, exposure * self.y @ inside, exposure @ inside).sum()
        if self.kind in ("entropy", "gini"):
            indicators = np.eye(3)[self.y.astype(int)]
            if self.kind == "gini":
                return self.squared_error(indicators, inside)
            return self.w @ inside @ stats.entropy(indicators.T * self.w @ inside)
        terms = [self.is_treated] if self.kind == "effect" else self.x.T
        return self.squared_error(self.y, inside, *(inside * x[:, None] for x in terms))

    def gain(self, branch):
        if self.kind == "effect":  # the baselines come free
            inside = branch[:, None] == np.unique(branch)
            return self.squared_error(self.y, inside, self.is_treated) - self.loss(branch)
        return self.loss(0 * branch) - self.loss(branch)


@EACH_KIND
def test_every_form_of_the_gain_is_the_fall_in_loss(kind):
    case = Case(kind)
    layout, node, work = case.layout, case.node, case.work
    groups = case.groups(BRANCH)
    assert kernels.groups_gain(layout, node, groups, work) == pytest.approx(case.gain(BRANCH))
    left = kernels.loss_left(layout, groups.T, node.total[:, None])
    assert left == pytest.approx(node.loss - case.gain(BRANCH))

    one_against_rest = pytest.approx([case.gain(b == BRANCH) for b in range(3)])
    assert [kernels.split_gain(layout, node, cell, work) for cell in groups] == one_against_rest
    at_once = kernels.split_gains(layout, groups.T, node.total[:, None], np.zeros(3, int))
    assert list(at_once) == one_against_rest


@pytest.mark.parametrize("kind", ["mean", "entropy", "effect"])
def test_rough_fits_differ_as_gains_do_or_as_pearsons_statistic_does(kind):
    def fit(branch):
        if kind != "entropy":
            return case.gain(branch)
        table = np.eye(3)[branch].T * case.w @ np.eye(3)[case.y.astype(int)]
        return stats.chi2_contingency(table).statistic / case.w.sum()

    case = Case(kind)
    splits = [BRANCH, np.sort(BRANCH)]
    tables = np.array([case.groups(branch) for branch in splits])
    rough = kernels.rough_fits(case.layout, tables, case.node.total)
    assert rough[0] - rough[1] == pytest.approx(fit(splits[0]) - fit(splits[1]))


@EACH_KIND
def test_a_plain_statistic_leads_back_to_its_gain_and_a_tie_has_none(kind):
    case = Case(kind)
    layout, node = case.layout, case.node
    statistic = kernels.plain_statistic(layout, node, node.loss / 3)
    assert kernels.gain_of(layout, node, statistic) == pytest.approx(node.loss / 3)
    assert kernels.plain_statistic(layout, node, node.tolerance) == 0
    groups = case.groups(BRANCH)
    assert kernels.robust_statistic(layout, node, groups, node.tolerance, case.work) == 0


@EACH_KIND
@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_gains_tie_within_a_share_of_the_loss_that_no_unit_changes(kind, unit):
    nodes = (case.node for case in (Case(kind), Case(kind, y_unit=unit), Case(kind, w_unit=unit)))
    usual, *others = (node.tolerance / node.loss for node in nodes)
    assert usual == pytest.approx(1e-12 if kind == "effect" else 1e-9, rel=0.1, abs=0)
    assert others == pytest.approx([usual, usual], rel=1e-6, abs=0)


@pytest.mark.parametrize("kind", ["mean", "exposure", "effect"])
def test_a_cells_value_is_its_mean_rate_or_effect(kind):
    case = Case(kind)
    weights = case.w * case.e
    expected = np.average(case.y, weights=weights)
    if kind == "effect":
        arms = (case.is_treated, ~case.is_treated)
        expected = np.subtract(*(np.average(case.y, weights=weights * arm) for arm in arms))
    assert kernels.value(case.layout, case.node.total, OUTCOMES) == pytest.approx(expected)
    if kind == "mean":
        sd = np.sqrt(np.cov(case.y, aweights=weights, ddof=0))
        assert kernels.value_unit(case.layout, case.node) == pytest.approx(sd)


def test_the_range_of_a_low_sides_excess_is_a_band_for_means_and_open_for_effects():
    for kind, (_, _, before, inside, _) in itertools.product(["mean", "effect"], bins(4)):
        case = Case(kind)
        ends = edges(case.cells, before, inside)
        excess = edges(case.w * (case.y - np.average(case.y, weights=case.w)), before, inside)
        half_width = stray(case.y[inside], case.w[inside]) if kind == "mean" else np.inf
        expected = (excess.min() - half_width, excess.max() + half_width)
        excess_range = kernels.excess_range(case.layout, case.node.total, *ends, OUTCOMES)
        assert excess_range == pytest.approx(expected)


@pytest.mark.parametrize(("min_leaf", "least_arm"), [(2, 2), (20, 5)])
def test_a_branch_needs_five_rows_of_each_arm_unless_min_leaf_is_fewer(min_leaf, least_arm):
    case = Case("effect")
    controls = case.cells[~case.is_treated].sum(axis=0)
    for treated in (least_arm - 1, least_arm):
        cell = controls + case.cells[case.is_treated][:treated].sum(axis=0)
        assert kernels.has_arms(case.layout, cell, min_leaf) == (treated == least_arm)


@pytest.mark.parametrize("w", [1e-9, 1e9])
@pytest.mark.parametrize(
    ("events", "is_credible"), [((0, 79), False), ((0, 81), True), ((1, 9), True)]
)
def test_a_rate_of_zero_is_credible_where_twenty_events_were_expected(w, events, is_credible):
    events, exposure = np.array(events, float), np.array([10.0, 30.0])
    auxiliary = np.c_[events, exposure, log_likelihood("exposure", events, exposure)]
    target = target_of(Rate, {"exposure": "e"})
    cells, layout, _, _ = tallied(target, events / exposure, np.full(2, w), auxiliary=auxiliary)
    assert kernels.are_credible(layout, *cells) == is_credible
    assert kernels.are_credible(layout, *cells[::-1]) == is_credible


@pytest.mark.parametrize("kind", ["exposure", "effect"])
def test_branches_of_single_rows_give_no_evidence(kind):
    case = Case(kind)
    arms = case.cells[case.is_treated][:2], case.cells[~case.is_treated][:2]
    groups = arms[0] + arms[1] if kind == "effect" else case.cells[:2]
    node = kernels.node_stats(case.layout, groups.sum(axis=0), case.node.shape, case.work)
    gain = kernels.groups_gain(case.layout, node, groups, case.work)
    assert kernels.plain_statistic(case.layout, node, gain) > 0
    assert kernels.robust_statistic(case.layout, node, groups, gain, case.work) == 0


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_line_has_no_bound_in_the_first_bin(sign):
    case = Case("linear", y_unit=sign)
    through = case.cells[:9].sum(axis=0)
    assert kernels.bound(case.layout, case.node, 0 * through, through, case.work) == np.inf


def test_a_line_gives_no_evidence_with_a_coefficient_for_each_row():
    case = Case("linear")
    shape = case.node.shape.copy()
    shape[[RANK, HIGH_TAIL]] = ROWS
    node = kernels.node_stats(case.layout, case.node.total, shape, case.work)
    assert kernels.plain_statistic(case.layout, node, node.loss / 2) == 0
    assert node.row_influence == 1


def test_the_compiled_body_centres_a_regressor_as_the_other_does():
    for x, expected in ((5.0, 3), (np.nan, 0), (-np.inf, 0)):
        assert linear._centred_number(x, 2.0) == linear._centred(x, 2.0) == expected


def test_a_class_that_a_node_lacks_changes_no_statistic():
    case = Case("entropy")
    statistics = []
    for classes in ((0, 1, 2), (0, 1, 2, 3)):
        cells, layout, node, work = tallied(target_of(Classes, classes=classes), case.y, case.w)
        groups = np.eye(3)[BRANCH].T @ cells
        statistics.append(kernels.robust_statistic(layout, node, groups, case.gain(BRANCH), work))
    assert statistics[0] == pytest.approx(statistics[1])


@pytest.mark.parametrize("rounding", [-1e-14, 1e-14])
def test_an_arm_with_no_rows_has_nothing_whatever_rounding_is_left(rounding):
    case = Case("effect")
    cell = case.cells[case.is_treated].sum(axis=0)
    cell[W : OUTCOMES + 2] += rounding
    assert arm_of(case.layout, cell, CONTROL) == (0, 0, 0, 0, 1)
    assert first_effect(case.layout, cell) == 0
    assert kernels.node_stats(case.layout, cell, case.node.shape, case.work).row_influence == 1


# Sums about a centre that is not the mean


def test_the_statistic_of_a_mean_does_not_depend_on_the_centre():
    case = Case("mean")
    statistics = []
    for centre in (0, np.average(case.y, weights=case.w)):
        cells, layout, node, work = tallied(case.target, case.y - centre, case.w)
        node.shape[[HIGH_TAIL, LOW_TAIL, SKEW]] = 2, 1, 1
        groups = np.eye(3)[BRANCH].T @ cells
        statistics.append(kernels.robust_statistic(layout, node, groups, case.gain(BRANCH), work))
    assert statistics[0] == pytest.approx(statistics[1])


def sums_about(centres, y, w):
    """The `NodeSums` of means, for nodes that each have a row of `y`."""
    target = target_of(Mean)
    residuals = y - centres
    cells = [tallied(target, of_node, w)[0].sum(axis=0) for of_node in residuals]
    return NodeSums.blank(target.scores.layout, len(y))._replace(
        cells=np.array(cells),
        cubes=residuals**3 @ w,
        fourths=residuals**4 @ w,
        low=y.min(axis=1, keepdims=True),
        high=y.max(axis=1, keepdims=True),
    )


@pytest.mark.parametrize("centre", [0.0, 9.0])
def test_skew_and_tails_are_scipys_about_any_centre(centre):
    y = np.random.default_rng(1).standard_t(5, (1, 400)) * 3 + 4
    centres = np.array([[centre]])
    node_sums = sums_about(centres, y, np.full(400, 0.7))
    moved, shapes = target_of(Mean).scores.centres_and_shapes(centres, node_sums)
    assert moved[0, 0] == pytest.approx(y.mean())
    tail = np.sqrt(stats.kurtosis(y[0]))
    assert shapes[0, [SKEW, HIGH_TAIL, LOW_TAIL]] == pytest.approx([stats.skew(y[0]), tail, tail])


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_only_a_node_that_lies_far_from_its_centre_is_summed_again(unit):
    y = np.random.default_rng(2).normal([[20], [50], [1e9]], 1, (3, ROWS)) * unit
    w = np.full(ROWS, 0.7)
    centres = np.zeros((3, 1))
    centres, node_sums = target_of(Mean).scores.settle(
        lambda nodes, centres: sums_about(centres, y[nodes], w),
        np.arange(3),
        centres,
        sums_about(centres, y, w),
    )
    assert centres[:, 0] == pytest.approx([0, y[1].mean(), y[2].mean()])
    squares = target_of(Mean).scores.magnitude(node_sums.cells)
    assert squares == pytest.approx(y.var(axis=1) * w.sum(), rel=1e-6, abs=0)


def test_cross_products_are_about_the_means():
    case = Case("linear")
    products = cross_products(case.node.total[None], 2)
    expected = np.cov(case.x.T, case.y, aweights=case.w, ddof=0) * case.w.sum()
    assert products.zz[0] == pytest.approx(expected[:2, :2])
    assert products.zr[0] == pytest.approx(expected[2, :2])
    assert products.rr[0] == pytest.approx(expected[2, 2])
    node_sums = NodeSums.blank(case.layout, 1)._replace(cells=case.node.total[None])
    covariances = case.target.scores.covariances(node_sums)
    assert covariances[0] == pytest.approx(expected[:2, :2] / case.w.sum())


def test_a_units_squared_scores_give_each_of_its_rows_the_typical_weight():
    case = Case("mean", y_unit=0.01)
    fitted = np.array([0.003, 0.015, 0.02])
    expected = []
    for unit in range(3):
        y, w = case.y[unit == BRANCH], case.w[unit == BRANCH]
        expected.append(w @ w * np.average((y - fitted[unit]) ** 2, weights=w))
    squares = case.target.scores.squared_score_sums(case.groups(BRANCH), fitted[:, None])
    assert squares[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize("offset", [0, -1e12])
def test_the_margin_of_a_monotone_rule_is_above_rounding_and_far_below_the_spread(offset):
    y = np.array([[1.0, 2.0, 4.0]]) + offset
    centres = y.mean(axis=1, keepdims=True)
    (margin,) = target_of(Mean).scores.value_margins(centres, sums_about(centres, y, np.ones(3)))
    assert 2 * np.spacing(np.abs(y).max()) < margin < (0.01 if offset else 1e-8)
