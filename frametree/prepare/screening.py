"""Leave out the columns that would mislead: identifiers, empty columns, and unreadable text.

Screening works on the profile of all the rows. A column that the user named is never left out. Each
choice gets a note, and a fix that says how to overrule it. Two checks of the target are here too.
"""

import math

from frametree.errors import DataError, listing, refuse
from frametree.frames.text import Dates, Numbers, is_placeholder
from frametree.limits import MAX_LEVELS
from frametree.notes import Note, advice
from frametree.prepare.profile import DataProfile
from frametree.prepare.recognise.finding import MANY, Finding, are_slips
from frametree.prepare.recognise.serial_dates import find_serial_dates
from frametree.prepare.roles import Roles
from frametree.prepare.sample import Sample
from frametree.prepare.text_notes import fixes_for, notes_on
from frametree.prepare.texts import (
    columns_that_must_be_read,
    is_like_an_identifier,
    refusal,
)
from frametree.targets.kinds import counts_events
from frametree.targets.target import Target

_EMPTY = "no values"
_FEWEST_ROWS_A_CODE = 3
_FEWEST_ROWS_WITH_A_TOTAL = 6  # among fewer, one may be the sum of the rest by chance
_HINDSIGHT_ROWS = 2**13  # of the sample
_TOTAL_TOLERANCE = 1e-6  # relative


def screened(
    profile: DataProfile, roles: Roles, hindsight: dict[str, str]
) -> tuple[list[str], list[Note], list[Note]]:
    """The features to fit on, notes on the columns, and the options that would overrule those."""
    findings = _checked_on_all_rows(profile, roles)
    for name in roles.named_by_user & findings.keys() & set(roles.features):
        findings[name] = findings[name]._replace(is_unusable=False)
    unreadable = [n for n in roles.features if n in findings and findings[n].is_unusable]
    reasons = _reasons_to_leave_out(profile, roles, hindsight, unreadable)
    left_out = {*reasons, *unreadable}
    usable = [name for name in roles.features if name not in left_out]
    refuse(
        f"Column {name!r} has over {MAX_LEVELS:,} levels, which is the limit. "
        "Merge its rare levels, or exclude it."
        for name in usable
        if len(profile.features[name].labels or ()) > MAX_LEVELS
    )

    # Why text could not be read matters more than that it is like an identifier.
    unreadable += [name for name in reasons if name in findings and not findings[name].reading]
    other_reasons = {n: reasons[n] for n in roles.features if n in reasons and n not in unreadable}
    serial_dates = _serial_dates(usable, profile, roles)
    notes = notes_on({n: f for n, f in findings.items() if n not in left_out}, profile.lost)
    notes += _notes_on_left_out(other_reasons)
    for name in unreadable:
        statement = f"Left out {name!r}: {findings[name].note}."
        notes.append(Note("columns left out", (name,), statement))
    for name, finding in serial_dates.items():
        statement = f"Column {name!r} is kept as numbers: {finding.note}."
        notes.append(Note("kept as typed", (name,), statement))

    fixes = fixes_for({n: f for n, f in findings.items() if n not in other_reasons})
    fixes += fixes_for(serial_dates)
    if read := [n for n, f in findings.items() if f.reading and n in (*usable, roles.target)]:
        fix = f"To keep columns as typed, list them: `nominal={read!r}`."
        fixes.append(advice(tuple(read), fix))
    if names := [name for name in roles.features if name in left_out]:
        may_split = any(reasons.get(name) != _EMPTY and name in profile.features for name in names)
        anyway = "; to split on one anyway, list it in `features`" if may_split else ""
        fix = f"To leave columns out in silence, pass `exclude={names!r}`{anyway}."
        fixes.append(advice(tuple(names), fix))
    return usable, notes, fixes


def _reasons_to_leave_out(
    profile: DataProfile, roles: Roles, hindsight: dict[str, str], unreadable: list[str]
) -> dict[str, str]:
    """The features to leave out beyond the `unreadable` ones, each with a phrase that says why."""
    readable = [name for name in roles.features if name not in unreadable]
    optional = [name for name in readable if name not in roles.named_by_user]
    reasons = {
        name: reason for name in optional if (reason := _reason_to_leave_out(name, profile, roles))
    }
    reasons = {name: hindsight[name] for name in optional if name in hindsight} | reasons
    row_numbers = [
        name
        for name in optional
        if name not in reasons and name in profile.serials
        if profile.serials[name].number_the_rows(name)
    ]
    has_other_features = len(row_numbers) < len(readable) - len(reasons)
    if has_other_features:
        reasons |= dict.fromkeys(row_numbers, "numbers the rows, like an identifier")
    return reasons


def known_in_hindsight(sample: Sample | None, roles: Roles, target: Target) -> dict[str, str]:
    """The sampled columns that seem to follow from the outcome, each with a phrase."""
    if sample is None or not roles.screen:
        return {}
    *columns, outcomes = sample.rows.cut_to(_HINDSIGHT_ROWS).values
    return target.hindsight(outcomes, dict(zip(sample.names, columns, strict=True)), sample.nominal)


def _serial_dates(features: list[str], profile: DataProfile, roles: Roles) -> dict[str, Finding]:
    """A finding for each feature whose numbers may be a spreadsheet's dates."""
    return {
        name: finding
        for name in features
        if name in profile.ranges and name not in roles.nominal
        if roles.screen or name not in roles.named_by_user
        if (finding := find_serial_dates(name, profile.ranges[name]))
    }


def _notes_on_left_out(reasons: dict[str, str]) -> list[Note]:
    """One note for all these columns, if there are any, which groups those with one reason."""
    if not reasons:
        return []
    by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        by_reason.setdefault(reason, []).append(name)
    groups = (f"{listing(names, len(names))} ({reason})" for reason, names in by_reason.items())
    return [Note("columns left out", tuple(reasons), f"Left out {'; '.join(groups)}.")]


def _checked_on_all_rows(profile: DataProfile, roles: Roles) -> dict[str, Finding]:
    """The findings, with those that were made on a sample of the texts checked against all rows.

    A reading that loses too many cells is withdrawn. That is an error if the fit needs the column.
    """
    findings = dict(roles.findings or {})
    withdrawn = []
    for name, finding in findings.items():
        if not (finding.sampled_from and isinstance(finding.reading, Numbers | Dates)):
            continue
        lost = profile.lost[name]
        strays = sorted(text for text in lost.rows if not is_placeholder(text))
        blank_rows = sum(rows for text, rows in lost.rows.items() if is_placeholder(text))
        stray_rows = lost.total - blank_rows
        rows = finding.sampled_from - blank_rows
        if not are_slips(len(strays), stray_rows, values=MANY + 1, rows=rows):  # sampled, so many
            what = "numbers" if isinstance(finding.reading, Numbers) else "dates"
            note = f"{stray_rows / rows:.0%} of its cells are not {what}: {listing(strays, 3)}"
            fix = "Rewrite those cells, or make them missing"
            findings[name] = Finding(None, note, is_unusable=True, fix=fix)
            withdrawn.append(name)
    needed = columns_that_must_be_read(roles) | roles.named_by_user
    refuse(refusal(name, findings[name], roles) for name in withdrawn if name in needed)
    return findings


def _reason_to_leave_out(name: str, profile: DataProfile, roles: Roles) -> str | None:
    """Why a column's type or its levels make it no use as a feature, if they do."""
    if name not in profile.features:
        return "nested, binary or Python objects"
    column = profile.features[name]
    is_all_spaces = column.labels and not any(str(label).strip() for label in column.labels)
    if not column.present or is_all_spaces:
        return _EMPTY
    is_unordered_text = column.type.name == "text" and not column.ordered
    if not (roles.screen and is_unordered_text) or column.labels is None:
        return None
    levels = len(column.labels)
    if levels > MAX_LEVELS:
        return f"over {MAX_LEVELS:,} levels, like an identifier"
    if is_like_an_identifier(levels, column.present):
        return f"like an identifier, with {levels:,} levels in {column.present:,.0f} rows"
    return None


def note_on_codes(profile: DataProfile, roles: Roles) -> list[Note]:
    """A target of a few whole numbers may be codes, whose mean says nothing."""
    values = sorted(profile.few_values or ())
    is_task_guessed = roles.options.task is None and not counts_events(roles.options)
    is_taken_as_number = is_task_guessed and profile.target.labels is None
    are_like_codes = len(values) >= 2 and profile.n >= _FEWEST_ROWS_A_CODE * len(values)
    if not (is_taken_as_number and are_like_codes):
        return []
    statement = (
        f"The means average {roles.target!r}, whose only values are {listing(values, len(values))}."
    )
    fix = "If those are codes, pass `task='classification'`."
    return [Note("codes", (roles.target,), statement, fix)]


def refuse_a_row_of_totals(profile: DataProfile, roles: Roles) -> None:
    """Refuse data in which one row has a label such as "Total", and one holds the others' sum."""
    if not (roles.screen and roles.total_cell) or profile.rows < _FEWEST_ROWS_WITH_A_TOTAL:
        return
    # Such a row holds half of the sum over all rows, and is the highest or the lowest.
    half = profile.target_sum / 2
    span = profile.ranges[roles.target]
    ends = span.low, span.high
    if half != 0 and any(math.isclose(end, half, rel_tol=_TOTAL_TOLERANCE) for end in ends):
        name, text = roles.total_cell
        raise DataError(
            f"The row with {text!r} in {name!r} holds the sum of {roles.target!r} over the others. "
            f"Drop it: `data = data[data[{name!r}] != {text!r}]` (pandas) or "
            f"`data = data.filter(pl.col({name!r}).ne_missing({text!r}))` (Polars)."
        )
