"""Check a report's first screen against its rows, with pandas and NumPy.

`checked_report` builds a report, and works out from the rows what each sentence must say. Every
number in the heading, the sentences and the tiles must be the next one expected, and a sentence of
an unknown kind fails. The library is trusted only to say which rows it held out, which node each
row ends at and what that predicts, and how much each split of a model tree gains.

Tests and intervals have variants, so a verdict is checked against a plain test with some slack.
Where rows repeat units, the plain test only bounds it.
"""

import html
import itertools
import json
import re
from dataclasses import dataclass
from functools import cached_property
from unittest import mock

import numpy as np
import pandas as pd
from scipy import special, stats

import frametree as ft
from frametree.analysis import folds
from frametree.frames.words import level_text
from frametree.nodes.writing import write_tree

NUMBER = re.compile(
    r"(?<![\w.])([+-]?\d+(?:,\d{3})*(?:\.(\d+))?)(e[+-]\d+)?(%| points| per 1[\d,]*0)?(?!\w)"
)
MOST_NAMED = 6  # more segments than this are counted, not named
WITHOUT_FIGURES = {"leak", "none", "slopes", "outlying", "caution"}


@dataclass
class Between:
    low: float
    high: float


def gap_from_the_rest(side, node, label):
    """A segment's value, less the mean of the other segments' that have one."""
    others = [side.node == each for each in set(side.node) - {node}]
    values = np.array([side.value(rows, label) for rows in others])
    weights = np.array([side.weight[rows].sum() for rows in others])
    is_known = ~np.isnan(values)
    rest = np.average(values[is_known], weights=weights[is_known]) if is_known.any() else np.nan
    return side.value(side.node == node, label) - rest


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


def checked_report(data, subject, **options):
    """The report of a pandas frame, for a target or for `(tree, the rows it was fitted on)`."""
    fitted = []
    fit_fold = folds.fit_fold

    def watched(*arguments):
        fold = fit_fold(*arguments)
        table = write_tree(fold.tree.reporting_on(options.get("positive")), "pandas")
        fitted.append((table, fold.train.empty.data, fold.test.empty.data))
        return fold

    with mock.patch.object(folds, "fit_fold", watched):
        page = ft.report(data, subject if isinstance(subject, str) else subject[0], **options)
    if not isinstance(subject, str):
        tree, train = subject
        sides = rows_under(train, tree), rows_under(data, tree), []
    elif len(fitted) == 1:
        ((tree, train, test),) = fitted
        sides = rows_under(train, tree), rows_under(test, tree), []
        whole = rows_under(data, page.tree)
        assert sides[0].n() + sides[1].n() == whole.n(), "the two sides are not all the rows"
    else:
        tests = [(rows_under(train, tree), rows_under(test, tree)) for tree, train, test in fitted]
        sides = rows_under(data, page.tree), None, tests
    check = ArmCheck if isinstance(sides[0], ArmRows) else Check
    check(page, data, *sides).run()
    return page


def rows_under(data, tree):
    has_many_arms = len(json.loads(tree["model"][0])["arms"]) > 2
    return ArmRows(data, tree) if has_many_arms else Rows(data, tree)


class Rows:
    """Rows under a tree. A row with a count is repeated."""

    def __init__(self, data, tree):
        self.tree = tree
        self.model = json.loads(tree["model"][0])
        self.options = options = self.model["options"]
        self.exposure = options["exposure"] or options["trials"]
        self.classes = [] if options["treatment"] else self.model["classes"]
        data = data[data[self.model["target"]].notna()].reset_index(drop=True)
        if options["counts"]:
            data = data.loc[data.index.repeat(data[options["counts"]])].reset_index(drop=True)
        self.data = data
        self.routed = ft.augment(data, tree, prefix="tree_")
        self.node = self.routed["tree_node"].to_numpy()
        self.all = np.ones(len(data), bool)
        self.labels = data[self.model["target"]].to_numpy()
        self.y = self.labels == self.model["positive"] if self.model["classes"] else self.labels
        self.y = self.y.astype(float)
        self.weight = np.ones(len(data))
        if options["weights"]:
            self.weight = data[options["weights"]].to_numpy(float)
        if self.exposure:
            self.y = self.y / data[self.exposure].to_numpy()
            self.weight = self.weight * data[self.exposure].to_numpy()
        self.treated = None
        if options["treatment"]:
            self.treated = (data[options["treatment"]] != options["control"]).to_numpy()

    def n(self, rows=None):
        return int((self.all if rows is None else rows).sum())

    def under(self, node):
        below = {node}
        for child, parent in enumerate(self.tree["parent"].fillna(-1)):
            if parent in below:
                below.add(child)
        return np.isin(self.node, list(below))

    def mean(self, values, rows):
        return np.average(values[rows], weights=self.weight[rows]) if rows.any() else np.nan

    def value(self, rows, label=None):
        if label is not None:
            return self.mean(self.labels == label, rows)
        if self.treated is None:
            return self.mean(self.y, rows)
        return self.mean(self.y, rows & self.treated) - self.mean(self.y, rows & ~self.treated)

    def variance(self, rows, label=None):
        """Of that value, were the rows independent."""
        y = self.y if label is None else self.labels == label
        arms = [rows] if self.treated is None else [rows & self.treated, rows & ~self.treated]
        total = 0
        for arm in arms:
            shares = self.weight[arm] / self.weight[arm].sum()
            total += ((shares * (y[arm] - self.mean(y, arm))) ** 2).sum()
        return total

    def mix(self, rows):
        """The figures in which a split's sides can differ."""
        return np.array([self.value(rows, label) for label in self.classes or [None]])

    def deviances(self, rate):
        half = special.xlogy(self.y, self.y) - special.xlogy(self.y, rate)
        if self.options["trials"]:
            failed = 1 - self.y
            return 2 * (half + special.xlogy(failed, failed) - special.xlogy(failed, 1 - rate))
        return 2 * (half - self.y + rate)

    def gain(self, sides):
        """The fall in total loss from dividing some rows into these sides."""
        if self.treated is not None:
            shares = np.array([self.mean(self.treated, side) for side in sides])
            precision = (
                np.array([self.weight[side].sum() for side in sides]) * shares * (1 - shares)
            )
            effects = np.array([self.value(side) for side in sides])
            return precision @ (effects - np.average(effects, weights=precision)) ** 2

        def loss(rows):
            if self.classes:
                each = stats.entropy(self.mix(rows))
            elif self.exposure:
                with np.errstate(all="ignore"):
                    each = self.mean(self.deviances(self.value(rows)), rows)
            else:
                each = self.mean((self.y - self.value(rows)) ** 2, rows)
            return each * self.weight[rows].sum()

        return loss(np.any(sides, axis=0)) - sum(map(loss, sides))

    def p_value(self, sides):
        """A plain test of whether the sides differ."""
        sides = [side for side in sides if side.any() and not np.isnan(self.value(side))]
        if len(sides) < 2:
            return 1.0
        if self.classes and not self.options["weights"]:
            rows = np.any(sides, axis=0)
            table = pd.crosstab(np.argmax(sides, axis=0)[rows], self.labels[rows])
            return stats.chi2_contingency(table, correction=False).pvalue
        if self.exposure or self.treated is not None or self.options["weights"]:
            values = np.array([self.value(side) for side in sides])
            precision = 1 / np.maximum([self.variance(side) for side in sides], 1e-30)
            q = precision @ (values - np.average(values, weights=precision)) ** 2
            return stats.chi2.sf(q, len(sides) - 1)
        x = np.c_[self.all, self.data[self.model["regressors"]].to_numpy(float)]

        def squares(rows):
            y = self.y[rows] - self.y[rows][0]
            return ((y - x[rows] @ np.linalg.lstsq(x[rows], y, rcond=None)[0]) ** 2).sum()

        rows = np.any(sides, axis=0)
        within = sum(map(squares, sides))
        dof = (len(sides) - 1) * x.shape[1], rows.sum() - len(sides) * x.shape[1]
        with np.errstate(all="ignore"):
            f = (squares(rows) - within) / dof[0] / (within / dof[1])
        return np.nan_to_num(stats.f.sf(f, *dof), nan=1)

    def quantile(self, rows, share):
        if not self.options["weights"]:
            return np.quantile(self.y[rows], share, method="averaged_inverted_cdf")
        order = np.argsort(self.y[rows])
        reached = self.weight[rows][order].cumsum()
        return self.y[rows][order][np.searchsorted(reached, share * reached[-1])]


class ArmRows(Rows):
    """Under a best-arm tree, where a value is the benefit of the arm that the tree chose."""

    def __init__(self, data, tree):
        super().__init__(data, tree)
        self.arms = self.model["arms"]
        self.arm = self.data[self.options["treatment"]].to_numpy()

    def of_arm(self, rows, arm):
        return rows & (self.arm == arm)

    def worth(self, rows, arm):
        cost = dict(self.options["costs"] or {}).get(arm, 0)
        return self.mean(self.y, self.of_arm(rows, arm)) - cost

    def chosen(self, rows):
        """The arm of all the rows, or of one segment's."""
        return self.tree["prediction"][0 if rows.all() else self.node[rows.argmax()]]

    def value(self, rows, label=None):
        if not all(self.of_arm(rows, arm).any() for arm in self.arms):
            return np.nan
        return self.worth(rows, self.chosen(rows)) - self.worth(rows, self.arms[0])

    def arm_variance(self, rows, arm):
        rows = self.of_arm(rows, arm)
        shares = self.weight[rows] / self.weight[rows].sum()
        return ((shares * (self.y[rows] - self.mean(self.y, rows))) ** 2).sum()

    def difference_variance(self, rows, arm, other):
        return (arm != other) * (self.arm_variance(rows, arm) + self.arm_variance(rows, other))

    def variance(self, rows, label=None):
        return self.difference_variance(rows, self.chosen(rows), self.arms[0])

    def mix(self, rows):
        worths = np.array([self.worth(rows, arm) for arm in self.arms])
        return worths - worths.mean()

    def interaction(self, sides, precision):
        """What an effect for each arm and one for each side leave of the arms' means."""
        cells = list(itertools.product(sides, self.arms))
        scale = np.sqrt([precision(*cell) for cell in cells])
        means = np.array([self.worth(*cell) for cell in cells]) * scale
        of_sides = np.eye(len(sides)).repeat(len(self.arms), axis=0)
        of_arms = np.tile(np.eye(len(self.arms)), (len(sides), 1))
        design = np.c_[of_sides, of_arms] * scale[:, None]
        return ((means - design @ np.linalg.lstsq(design, means, rcond=None)[0]) ** 2).sum()

    def gain(self, sides):
        return self.interaction(sides, lambda *cell: self.weight[self.of_arm(*cell)].sum())

    def p_value(self, sides):
        sides = [side for side in sides if not np.isnan(self.value(side))]
        if len(sides) < 2:
            return 1.0
        q = self.interaction(sides, lambda *cell: 1 / max(self.arm_variance(*cell), 1e-12))
        return stats.chi2.sf(q, (len(sides) - 1) * (len(self.arms) - 1))

    def policy(self):
        """The worth of following the tree, and that of giving every segment the root's arm."""
        segments = [self.node == node for node in set(self.node)]
        worths = [
            [self.worth(rows, self.chosen(of)) for of in (rows, self.all)] for rows in segments
        ]
        return np.average(worths, axis=0, weights=[self.weight[rows].sum() for rows in segments])


def performance(train, test):
    """The opening measure of a tree on the test rows, and that of a tree with no splits."""
    predicted = test.routed["tree_prediction"].to_numpy()
    if len(test.classes) > 2:
        usual = train.classes[np.argmax(train.mix(train.all).round(12))]
        return [test.mean(test.labels == guess, test.all) for guess in (predicted, usual)]
    if test.classes:
        rates = test.routed[f"tree_prob_{test.model['positive']}"].to_numpy()
        sums = pd.DataFrame({"yes": test.y, "no": 1 - test.y}).mul(test.weight, axis=0)
        sums = sums.groupby(rates).sum()
        if not sums.sum().all():
            return [np.nan, np.nan]
        beaten = sums["no"].cumsum() - sums["no"] / 2
        return [sums["yes"] @ beaten / sums.sum().prod(), 0.5]
    usual = train.value(train.all)
    if test.model["regressors"]:
        usual = ft.predict(test.data, ft.prune(test.tree, max_depth=0)).to_numpy()

    def errors(guess):
        if test.exposure:
            return test.deviances(guess)
        if test.treated is None:
            return np.abs(test.y - guess)
        assigned = test.treated - train.mean(train.treated, train.all)
        return (test.y - train.mean(train.y, train.all) - assigned * guess) ** 2

    return [test.mean(errors(guess), test.all) for guess in (predicted, usual)]


class Check:
    """A method for each kind of sentence checks its words, and gives the numbers it must have."""

    def __init__(self, page, data, own, other, tests):
        self.page, self.data, self.own, self.other = page, data, own, other
        self.checking = other or own
        self.tests = [(own, other)] if other else tests
        self.tree, self.model, self.options = own.tree, own.model, own.options
        self.has_units = bool(self.options["groups"] or self.options["time"])
        self.by_class = len(own.classes) > 2 and self.options["positive"] is None
        self.leaves = self.tree.index[self.tree["is_leaf"]].tolist()
        self.inner = self.tree.index[~self.tree["is_leaf"]].tolist()

    def run(self):
        opening = self.page[self.page.index("</h1>") : self.page.index("<nav>")]
        pieces = r'<p>(.*?)</p>|<li class="(\w+)">(.*?)</li>|<div class="tiles">(.*)'
        assert not text_of(re.sub(pieces, "", opening, flags=re.S)), "text of no known kind"
        seen = set()
        for heading, kind, sentence, tiles in re.findall(pieces, opening, re.S):
            kind = kind or ("heading" if heading else "tiles")
            markup = heading or sentence or tiles.replace("<", " <")
            expected = [] if kind in WITHOUT_FIGURES else getattr(self, kind)(markup)
            self.compare(kind, markup, expected)
            seen.add(kind)
        ends = {"largest"} if self.by_class else {"highest", "lowest"}
        assert seen >= {"heading", "overall"} | (
            {"drivers", "splits"} | ends if self.inner else set()
        )
        listed = re.findall(r'<span class="rank">([\d,]+)</span>.*?node&#160;(\d+)', self.page)
        assert len(listed) == min(len(self.leaves), 100), "the table lacks segments"
        for number, node in listed:
            assert self.sort_key(int(node)) == self.sort_key(self.ranked[int(number) - 1])

    def compare(self, kind, markup, expected):
        text = markup.replace(rule_in(markup), "")  # `node_in` has checked the rule
        text = text_of(re.sub(r'<b class="(column|level)">.*?</b>', "", text))
        names = [str(name) for name in self.data.columns if NUMBER.search(str(name))]
        if self.model["positive"] is not None:
            names.append(f"{self.model['target']} = {level_text(self.model['positive'])}")
        names += [f"{self.options['treatment']} = {arm}" for arm in self.model["arms"]]
        for name in sorted(names, key=len, reverse=True):
            text = text.replace(" ".join(name.split()), "")
        printed = list(NUMBER.finditer(text))
        assert len(printed) == len(expected), f"{kind}: {text!r} should have {expected}"
        for number, value in zip(printed, expected, strict=True):
            assert agrees(number, value), f"{kind}: {number[0]} should be {value} in {text!r}"

    def sort_key(self, node):
        rows = self.own.node == node
        return self.own.n(rows) if self.by_class else float(f"{self.own.value(rows):.10g}")

    @cached_property
    def ranked(self):
        by_size = sorted(self.leaves, key=lambda node: -self.own.n(self.own.node == node))
        return sorted(by_size, key=lambda node: -self.sort_key(node))

    def sides(self, rows, node):
        return [
            rows.under(child) for child in self.tree.index[self.tree["parent"].fillna(-1) == node]
        ]

    def explanation(self, markup):
        return []

    def heading(self, markup):
        numbers = [self.own.n()]
        if self.inner:
            numbers.append(len(self.leaves))
        if self.other:
            numbers.append(self.other.n())
        if untargeted := int(self.data[self.model["target"]].isna().sum()):
            numbers.append(untargeted)
        return numbers

    def tiles(self, markup):
        numbers = [] if self.by_class else [self.checking.value(self.checking.all)]
        numbers += [len(self.leaves), self.tree["split_feature"].nunique()]
        if self.other:
            numbers += [self.said_held, len(self.inner)]
        return numbers

    def overall(self, markup):
        own = self.own
        if self.by_class:
            rates = own.mix(own.all)
            assert own.value(own.all, self.class_in(markup)) >= rates.max() - 1e-12
            return [len(set(own.labels)), rates.max()]
        values = [rows.value(rows.all) for rows in (own, self.other) if rows]
        return values + self.particulars(markup, self.checking.all)

    def class_in(self, markup):
        name = text_of(re.search('<b class="level">(.*?)</b>', markup)[1])
        return next(
            label for label in self.own.classes if text_of(html.escape(level_text(label))) == name
        )

    def particulars(self, markup, rows):
        side = self.checking
        if not rows.any():
            return []
        if side.exposure:
            return [(side.y * side.weight)[rows].sum(), side.weight[rows].sum()]
        if side.treated is not None:
            arms = rows & ~side.treated, rows & side.treated
            numbers = [each for arm in arms for each in (side.mean(side.y, arm), side.n(arm))]
            if "likely" in markup:
                effect, error = side.value(rows), np.sqrt(side.variance(rows))
                is_plain = not self.has_units and min(map(side.n, arms)) >= 100
                near, far = np.array([1.85, 2.1] if is_plain else [1, 6]) * error
                numbers += [
                    Between(effect - far, effect - near),
                    Between(effect + near, effect + far),
                ]
            return numbers
        centred = side.y - side.value(side.all)
        third, second = (side.mean(centred**power, side.all) for power in (3, 2))
        if side.classes or rows.sum() < 5 or abs(third) <= second**1.5:
            return []
        low, median, high = (side.quantile(rows, share) for share in (0.25, 0.5, 0.75))
        if "middle half" not in markup:
            assert np.isclose(low, high, rtol=1e-3)
            return [median]
        return [median, low, high]

    def drivers(self, markup):
        tree = self.tree
        credit = dict.fromkeys(tree["split_feature"].dropna(), 0.0)
        for node in self.inner:
            column, parent = tree["split_feature"][node], tree["parent"][node]
            if self.model["regressors"]:
                gain = tree["gain"][node] * tree["share"][node]
            else:
                gain = self.own.gain(self.sides(self.own, node))
            is_second_of_pair = node > 0 and str(tree["interaction"][parent]) == column
            sharers = [column, tree["split_feature"][parent]] if is_second_of_pair else [column]
            for sharer in sharers:
                credit[sharer] += gain / len(sharers)
        credit = {text_of(html.escape(name)): gain for name, gain in credit.items()}
        named = [text_of(name) for name in re.findall('<b class="column">(.*?)</b>', markup)]
        best = sorted(credit.values(), reverse=True)
        assert np.allclose([credit[name] for name in named], best[: len(named)])
        assert ("one column" in markup) == (len(credit) == 1)
        return [credit[name] / sum(best) for name in named] if len(credit) > 1 else []

    def highest(self, markup):
        return self.extreme(markup, "highest", self.ranked, 1)

    def lowest(self, markup):
        return self.extreme(markup, "lowest", self.ranked[::-1], -1)

    def extreme(self, markup, word, ranked, sign):
        node = self.node_in(markup)
        assert self.sort_key(node) == self.sort_key(ranked[0]) and word in markup
        if f"joint {word}" in markup:
            assert self.sort_key(ranked[0]) == self.sort_key(ranked[1])
        rows = self.own.node == node
        numbers = [self.own.value(rows), self.numbered(markup), self.own.n(rows)]
        numbers += self.on_other_rows(markup, node)
        numbers += self.particulars(markup, self.checking.node == node)
        if other := self.other:
            values = {leaf: sign * other.value(other.node == leaf) for leaf in ranked}
            best = np.nanmax([-np.inf, *values.values()])
            if rival := re.search(r"segment ([\d,]+) is", markup):
                leaf = self.node_of_segment(rival[1])
                assert np.isclose(values[leaf], best) and best > values[node]
                numbers += [int(rival[1]), sign * best, other.n(other.node == leaf)]
            elif not np.isnan(values[node]):  # any segment that is ahead is printed alike
                printed = {self.printed(leaf) for leaf in ranked if values[leaf] > values[node]}
                assert printed <= {self.printed(node), None}
        return numbers

    def printed(self, node):
        """A segment's figure on the other rows, as its line of the table has it."""
        line = re.search(
            rf"node&#160;{node}</span>.*?<b>(.*?)</b>", self.page[self.page.index("<h2>Segments") :]
        )
        return line and line[1]

    def largest(self, markup):
        node = self.node_in(markup)
        assert self.sort_key(node) == self.sort_key(self.ranked[0])
        return self.of_class(markup, node)

    def other_class(self, markup):
        predicted = self.tree["prediction"]
        first = predicted[self.node_of_segment("1")]
        rest = [node for node in self.ranked if predicted[node] != first]
        node = self.node_in(markup)
        assert node in rest and self.sort_key(node) == self.sort_key(rest[0])
        return self.of_class(markup, node)

    def of_class(self, markup, node):
        own, label = self.own, self.class_in(markup)
        rows = own.node == node
        assert own.value(rows, label) >= own.mix(rows).max() - 1e-12
        numbers = [self.numbered(markup), own.n(rows), own.value(rows, label)]
        return [*numbers, own.value(own.all, label), *self.on_other_rows(markup, node, label)]

    def numbered(self, markup):
        return int(re.search(r"segment ([\d,]+) \(", markup)[1].replace(",", ""))

    def node_of_segment(self, number):
        return int(re.search(rf'"rank">{number}</span>.*?node&#160;(\d+)', self.page)[1])

    def node_in(self, markup):
        """The leaf that a sentence names, whose rows its rule must pick out."""
        node = self.node_of_segment(f"{self.numbered(markup):,}")
        is_inside = self.own.node == node
        passes = self.own.all.copy()
        clauses = rule_in(markup).split('<span class="clause">')[1:]
        tests = [self.passing(clause.removesuffix(" and ")) for clause in clauses]
        for test in tests:
            if test is not None:
                passes &= test
        assert passes[is_inside].all(), f"the rule omits rows: {text_of(markup)}"
        if all(test is not None for test in tests):
            assert not passes[~is_inside].any(), f"the rule takes in others: {text_of(markup)}"
        return node

    def passing(self, clause):
        """The rows that a clause is true of. None for dates, and for text that was reread."""
        name, test = re.match(r'<b class="column">(.*?)</b> is (.*)', clause, re.S).groups()
        (name,) = (each for each in self.data if text_of(html.escape(each)) == text_of(name))
        values = self.own.data[name]
        if name in self.model["readings"] or values.dtype.kind in "Mm":
            return None
        words = text_of(test)
        if words in ("missing", "not missing"):
            return values.isna().to_numpy() == (words == "missing")
        if letter := re.search(r'href="#list(\w+)"', test):
            spelt = re.search(rf'id="list{letter[1]}">.*? values\): (.*?)</dd>', self.page, re.S)[1]
            levels = re.findall(r'(".*?"|[^,]*)(?:, |$)', text_of(spelt))
            if re.search(r", and [\d,]+ more$", text_of(spelt)):
                return None
            is_true = values.map(level_of).isin(levels)
        elif '"end"' in test:
            first, last = (text_of(end) for end in re.split(' to (?=<span class="end">)', test))
            order = [level_of(level) for level in values.cat.categories]
            ends = first.removeprefix("from "), last.removesuffix(" (or missing)")
            is_true = values.cat.codes.between(*map(order.index, ends))
        elif '"level"' in test:
            levels = re.split(r'(?:, | or |^(?:not )?)<span class="level">', test)[1:]
            levels = {text_of(level).removesuffix(" (or missing)") for level in levels}
            is_true = values.map(lambda value: level_of(value) in levels)
        else:
            is_true = in_range(values.astype(float), words.removesuffix(" (or missing)"))
        is_true = is_true.to_numpy(bool, na_value=False) != test.startswith("not ")
        return np.where(values.isna(), words.endswith("(or missing)"), is_true)

    def on_other_rows(self, markup, node, label=None):
        other = self.other
        if other is None:
            assert 'class="flag' not in markup
            return []
        rows = other.node == node
        if not rows.any():
            assert "It has no" in markup
            return []
        value = other.value(rows, label)
        if np.isnan(value):
            return [other.n(rows)]
        if 'class="flag' not in markup:  # the best arm is the control, whose benefit is always 0
            assert value == self.own.value(self.own.node == node, label) == 0
            return []
        verdict = re.search(r'class="flag (\w+)"', markup)[1]
        gap, expected = (gap_from_the_rest(side, node, label) for side in (other, self.own))
        # The rest are taken segment by segment, as their sizes are given.
        rest = [other.node == each for each in set(other.node) - {node}]
        variance = other.variance(rows, label) + np.nansum(
            [
                other.variance(each, label)
                * (other.weight[each].sum() / other.weight[~rows].sum()) ** 2
                for each in rest
            ]
        )
        z = abs(gap) / np.sqrt(variance + 1e-300)
        if verdict != "too_close":
            assert z > 1.3 and (gap * expected > 0) == (verdict == "held"), text_of(markup)
            assert ("above" if gap > 0 else "below") + " the rest" in markup
        elif not self.has_units and rows.sum() >= 30 and other.variance(rows, label):
            assert not z > 4, text_of(markup)
        return [other.n(rows), value]

    def capture(self, markup):
        side = self.checking
        nodes = [self.node_of_segment(k + 1) for k in range(min(len(self.leaves), 50))]
        tops = [np.isin(side.node, nodes[: k + 1]) for k in range(len(nodes))]
        shares = np.array([side.mean(top, side.all) for top in tops])
        last = int(np.abs(shares - 0.2).round(12).argmin())
        events = side.y * side.weight
        named = [1, last + 1] if last else [1]
        return [*named, side.n(tops[last]), shares[last], events[tops[last]].sum() / events.sum()]

    def performance(self, markup):
        scores = np.array([performance(*test) for test in self.tests], float)
        weights = np.array([test.weight.sum() for _, test in self.tests])
        is_known = ~np.isnan(scores[:, 0])
        value, unsplit = np.average(scores[is_known], axis=0, weights=weights[is_known])
        if self.own.exposure or self.own.treated is not None:
            assert ("no better" in markup) == (value >= unsplit * (1 - 1e-9))
            return []
        is_better = value > unsplit if self.own.classes else value < unsplit
        if not np.isclose(value, unsplit, rtol=0.03):
            assert ("does not help" in markup) != is_better
        return [value, unsplit]

    def splits(self, markup):
        if self.other is None:
            assert "same rows" in markup
            return []
        text = text_of(markup)
        said = {
            word: int(found[1]) if (found := re.search(rf"(\d+) {pattern}", text)) else 0
            for word, pattern in {
                "held": r"of \d+ splits? held",
                "close": r"\w+ too close",
                "reversed": r"\w+ reversed",
                "unjudged": "only prepare",
            }.items()
        }
        if all_held := not re.search(r"\d", text):
            said["held"] = len(self.inner)
        judged = [node for node in self.inner if pd.isna(self.tree["interaction"][node])]
        assert sum(said.values()) == len(self.inner) == len(judged) + said["unjudged"]
        p_values, same_way = np.reshape([self.retested(node) for node in judged], (-1, 2)).T
        own = self.own
        is_exact = not (own.exposure or self.options["treatment"] or self.options["weights"])
        is_exact = is_exact and not self.model["regressors"]
        surely, possibly = (0.05 - 1e-9, 0.05 + 1e-9) if is_exact else (0.005, 0.15)
        if self.has_units:
            surely = -1
        verdicts = {"held": same_way == 1, "reversed": same_way == 0}
        if self.model["regressors"]:  # lines differ in more ways than their means do
            said_either = said["held"] + said["reversed"]
            assert (p_values <= surely).sum() <= said_either <= (p_values <= possibly).sum(), text
        else:
            for word, is_way in verdicts.items():
                least, most = ((p_values[is_way] <= p).sum() for p in (surely, possibly))
                assert least <= said[word] <= most, f"{text} The tests give {p_values}"
        self.said_held = said["held"]
        others = [said[word] for word in ("close", "reversed", "unjudged") if said[word]]
        return [] if all_held else [said["held"], len(self.inner), *others]

    def retested(self, node):
        """A split's p-value on the other rows, and whether its sides differ as they did."""
        before, after = self.sides(self.own, node), self.sides(self.other, node)
        pairs = [(a, b) for a, b in zip(before, after, strict=True) if b.any()]
        if len(pairs) < 2:
            return 1, 1
        was = np.array([self.own.mix(a) for a, _ in pairs])
        now = np.array([self.other.mix(b) for _, b in pairs])
        weights = np.array([self.other.weight[b].sum() for _, b in pairs])
        was -= np.average(was, axis=0, weights=weights)
        return self.other.p_value(after), weights @ (was * now).sum(axis=1) > 0

    def strays(self, markup):
        return [self.checking.n(np.isin(self.checking.node, self.inner))]


class ArmCheck(Check):
    """The sentences that differ where a tree chooses among several arms."""

    def explanation(self, markup):
        costs = dict(self.options["costs"] or {})
        return [len(self.own.arms), *(costs[arm] for arm in self.own.arms if arm in costs)]

    def particulars(self, markup, rows):
        side = self.checking
        if not rows.any():
            return []
        control = side.arms[0]
        numbers = []
        for arm in side.arms:
            numbers += [side.mean(side.y, side.of_arm(rows, arm)), side.n(side.of_arm(rows, arm))]
            if arm != control:
                effect = numbers[-2] - numbers[0]
                error = np.sqrt(side.difference_variance(rows, arm, control))
                if self.model["classes"]:  # in points, which go unnamed, to one decimal
                    effect = Between(100 * effect - 0.05, 100 * effect + 0.05)
                    error *= 100
                numbers += [effect, Between(1.5 * error, self.widest(rows) * error)]
        if "likely" in markup:
            benefit = side.value(rows)
            near, far = np.array([1.5, self.widest(rows)]) * np.sqrt(side.variance(rows))
            numbers += [Between(benefit - far, benefit - near)]
            numbers += [Between(benefit + near, benefit + far)]
        return numbers

    def widest(self, rows):
        """The most standard errors in a margin. Small arms' margins are padded."""
        side = self.checking
        return 2.2 if min(side.n(side.of_arm(rows, arm)) for arm in side.arms) >= 100 else 6

    def choices(self, markup):
        own = self.own

        def best(rows):
            return max(own.arms, key=lambda arm: own.worth(rows, arm))

        overall, *by_segment = map(text_of, re.findall('<b class="level">(.*?)</b>', markup))
        assert overall == best(own.all)
        arm_of = {k: best(own.node == self.node_of_segment(k)) for k in self.segment_numbers}
        assert set(by_segment) == (set(arm_of.values()) if self.inner else set())
        numbers = []
        for arm in by_segment:
            segments = [k for k in arm_of if arm_of[k] == arm]
            rows = np.isin(own.node, [self.node_of_segment(k) for k in segments])
            named = segments if len(segments) <= MOST_NAMED else [len(segments)]
            numbers += [*named, own.mean(rows, own.all)]
        lead = {k: min(self.leads(own.node == self.node_of_segment(k), arm_of[k])) for k in arm_of}
        surely, possibly = ({k for k in lead if lead[k] < least} for least in (1.5, 3))
        if re.search(r"In \d+ segments", markup):
            return [*numbers, Between(len(surely), len(possibly))]
        doubted = re.search(r"In segments? ([^.]*), its lead", markup)
        in_doubt = [int(k) for k in re.findall(r"\d+", doubted[1])] if doubted else []
        assert not self.inner or surely <= set(in_doubt) <= possibly
        return numbers + in_doubt

    @property
    def segment_numbers(self):
        return range(1, len(self.leaves) + 1)

    def leads(self, rows, arm):
        """An arm's lead over each other, in standard errors."""
        own = self.own
        return [
            (own.worth(rows, arm) - own.worth(rows, other))
            / np.sqrt(own.difference_variance(rows, arm, other))
            for other in own.arms
            if other != arm
        ]

    def performance(self, markup):
        weights = [test.weight.sum() for _, test in self.tests]
        value, single = np.average([test.policy() for _, test in self.tests], 0, weights)
        if value == single:
            assert "change no decision" in markup
            return []
        assert ("better by" in markup) == (value > single)
        gap = abs(value - single)
        margin = Between(0, gap) if "more than chance" in markup else Between(gap, np.inf)
        return [value, single, gap, margin]


def rule_in(markup):
    """The inside of a sentence's rule, or nothing."""
    _, _, rest = markup.partition('<span class="rule">')
    depth = 1
    for edge in re.finditer("</?span", rest):
        depth += -1 if "/" in edge[0] else 1
        if not depth:
            return rest[: edge.start()]
    return ""


def level_of(value):
    is_whole = isinstance(value, float) and value.is_integer()
    return " ".join(level_text(int(value) if is_whole else value).split())


def in_range(values, words):
    is_true = values.notna()
    for part in words.split(" but "):
        ends = [float(end) for end in re.findall(r"-?[\d.]+(?:e[+-]?\d+)?", part)]
        if part.startswith("over"):
            is_true &= values > ends[0]
        elif part.startswith("at most"):
            is_true &= values <= ends[0]
        else:
            is_true &= values.between(ends[0], ends[-1])
    return is_true


def agrees(number, value):
    """Whether a printed number is the value, as rounded. A count must be exact."""
    digits, decimals, exponent, unit = number.groups("")
    printed = float(digits.replace(",", "") + exponent)
    if isinstance(value, int):
        return printed == value and not unit
    slack = 0.5 * 10.0 ** -len(decimals) * float("1" + exponent)
    if unit in ("%", " points"):
        scale = 100
    else:  # its trailing zeros were dropped
        scale = int(unit.removeprefix(" per ").replace(",", "") or 1)
        slack = min(slack, abs(printed) * (0.005 if unit else 0.0005))
    low, high = (value.low, value.high) if isinstance(value, Between) else (value, value)
    slack = slack * (1 + 1e-6) + 1e-12
    return low * scale - slack <= printed <= high * scale + slack
