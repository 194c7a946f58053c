"""One sentence on a change: how far the value moved, and what its largest steps did.

It says what a segment added or took off, and not what part of the change that is. So it stays true
where steps offset one another.
"""

from frametree.analysis.change.rules import ALL_OTHER_ROWS
from frametree.views.change.waterfall import Step, Waterfall

_SIGNIFICANCE = 0.05
_LEAST_SECOND_STEP = 0.25  # of the first, to be named
_LEAST_REASON = 0.25  # of the larger of a step's two effects, for the other to be named


def sentence(waterfall: Waterfall) -> str:
    if len(waterfall.steps) == 1:
        return f"{_overall(waterfall)}; no segment stands out from the rest."
    clauses = [_clause(waterfall, step) for step in _leading(waterfall)]
    return f"{_overall(waterfall)}: {'; '.join(clauses)}."


def _overall(waterfall: Waterfall) -> str:
    name = waterfall.measure.name
    before, after = map(waterfall.value, waterfall.values)
    first, second = waterfall.periods
    if before == after:
        return f"The {name} was {before} at both {first} and {second}"
    verb = "rose" if waterfall.total > 0 else "fell"
    doubt = "" if waterfall.p_value <= _SIGNIFICANCE else ", which may be chance"
    return f"The {name} {verb} from {before} ({first}) to {after} ({second}){doubt}"


def _leading(waterfall: Waterfall) -> list[Step]:
    """The largest step in the direction of the change, and maybe one more. The rest comes last."""

    def size(step: Step) -> float:
        """The mix of the rest only mirrors the segments', so it is news only if it is the most."""
        is_most = abs(step.effect) >= max(abs(other.effect) for other in waterfall.steps)
        return abs(step.effect if step.number or is_most else step.rate)

    steps = waterfall.steps
    first = max(steps, key=lambda step: (step.effect * waterfall.total > 0, abs(step.effect)))
    others = [step for step in steps if step is not first]
    second = max(others, key=size)
    is_worth_naming = size(second) >= _LEAST_SECOND_STEP * abs(first.effect) or not first.number
    leading = [first, second] if is_worth_naming else [first]
    return sorted(leading, key=lambda step: (not step.rule.branches, -abs(step.effect)))


def _clause(waterfall: Waterfall, step: Step) -> str:
    rule, exceptions = waterfall.rule(step)
    rows = f"rows where {rule}"
    if rule == ALL_OTHER_ROWS:
        rows = rule if len(waterfall.steps) == 2 else "the rows outside every segment"
    if exceptions:
        rows += f" ({exceptions})"
    verb = "added" if step.effect > 0 else "took off"
    return f"{rows} {verb} {waterfall.size(step.effect)}{_reasons(waterfall, step)}"


def _reasons(waterfall: Waterfall, step: Step) -> str:
    """The larger of a step's two effects, and the other unless it is slight or may be chance."""
    is_mostly_mix = abs(step.mix) > abs(step.rate)
    reasons = [_move_in_value(waterfall, step), _move_in_share(waterfall, step, is_mostly_mix)]
    main, other = reasons[::-1] if is_mostly_mix else reasons
    smaller, larger = sorted([abs(step.mix), abs(step.rate)])
    if not larger:
        return ""
    may_be_chance = is_mostly_mix and not step.p_value <= _SIGNIFICANCE
    if smaller < _LEAST_REASON * larger or may_be_chance:
        return f", as {main}"
    return f", as {main}, {'and' if step.mix * step.rate > 0 else 'though'} {other}"


def _move_in_value(waterfall: Waterfall, step: Step) -> str:
    before, after = map(waterfall.value, step.values)
    verb = "rose" if step.rate > 0 else "fell"
    return f"their {waterfall.measure.word} {verb} from {before} to {after}"


def _move_in_share(waterfall: Waterfall, step: Step, with_value: bool) -> str:
    before, after = waterfall.shares_of(step)
    has_grown = step.shares[1] > step.shares[0]
    move = f"{'grew' if has_grown else 'shrank'} from {before} to {after} of {waterfall.size_name}"
    if not with_value:
        return f"they {move}"
    is_above = (step.mix > 0) == has_grown
    place = "above" if is_above else "below"
    return f"they have a {waterfall.measure.word} {place} average and {move}"
