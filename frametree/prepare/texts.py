"""Settle, once for a fit, how each column of text is read.

`count_texts` counts the distinct cells of each chunk. From the merged counts, `recognise` finds
what each column holds: dates, numbers, bands or words (see recognise/). `settled` records those
readings in the roles, and every later chunk is read by them.
"""

from collections.abc import Mapping
from dataclasses import replace

from frametree.errors import refuse
from frametree.frames.column import Column
from frametree.frames.frame import Frame
from frametree.frames.sources import Source
from frametree.frames.text import Dates, Levels, Numbers, is_placeholder, matches
from frametree.frames.types import TEXT
from frametree.notes import Note, advice
from frametree.options import Options
from frametree.prepare.chunk import Chunk, read_chunk
from frametree.prepare.counts import TextCounts, merged_by_name
from frametree.prepare.recognise.bands import find_bands
from frametree.prepare.recognise.dates import find_dates
from frametree.prepare.recognise.finding import MANY, Finding, Texts
from frametree.prepare.recognise.headers import check_header, top_cells
from frametree.prepare.recognise.levels import find_words
from frametree.prepare.recognise.numbers import find_numbers
from frametree.prepare.roles import IDENTIFIER, Roles, unit_columns
from frametree.prepare.text_notes import fixes_for, notes_on
from frametree.runtime.workers import SERIAL, Workers
from frametree.targets.kinds import counts_events, outcome_columns

FEW_LEVELS = 10
_ROWS_A_BAND = 10  # with as many for each distinct cell, the cells count as few
_TOTALS = sorted(
    {
        spelt(word)
        for word in ("total", "totals", "total:", "grand total", "sum", "all")
        for spelt in (str.title, str.capitalize, str.upper, str.lower)
    }
)


def is_like_an_identifier(distinct: float, rows: float) -> bool:
    """Whether a column has more than a few distinct values, and over two for every three rows."""
    return distinct > FEW_LEVELS and distinct > rows * 2 / 3


def count_texts(chunk: Chunk, roles: Roles, workers: Workers = SERIAL) -> dict[str, TextCounts]:
    """The texts of each column whose reading is yet to be settled."""
    if roles.findings is not None:
        return {}
    counts = chunk.used_counts
    wanted = {*roles.features, *columns_that_must_be_read(roles)}
    wanted |= {name for name in roles.unit_candidates if not _names_units(name, roles)}
    wanted -= {*roles.nominal, *roles.options.readings}
    columns = [
        column
        for column in (*chunk.outcomes(roles), *chunk.columns.values())
        if column.name in wanted and column.type == TEXT and not column.ordered
        if roles.screen or not column.declared
    ]

    def count(column: Column) -> TextCounts:
        if chunk.is_plain:
            return TextCounts.of_whole(column)
        return TextCounts.of(column, chunk.of_used_rows(column.values), counts)

    counted_texts = workers.map(count, columns)
    tops = top_cells(columns, [chunk.target, *chunk.columns.values()], chunk.order)
    return {
        column.name: texts._replace(top=top)
        for column, texts, top in zip(columns, counted_texts, tops, strict=True)
    }


def _names_units(name: str, roles: Roles) -> bool:
    """Whether a column holds the labels of units, which are compared as they are typed."""
    return name in unit_columns(roles.options) or bool(IDENTIFIER.search(name))


def settled(roles: Roles, counts: Mapping[str, TextCounts]) -> Roles:
    """The roles, with the readings that these texts call for."""
    findings = recognise(counts, roles)
    header_notes = check_header(counts, findings, roles.target)
    needed = columns_that_must_be_read(roles)
    refuse(
        refusal(name, finding, roles)
        for name, finding in findings.items()
        if name in needed and finding.reading is None
    )
    readings = {name: finding.reading for name, finding in findings.items() if finding.reading}
    # Text that is no feature was read only in case it shows the units. It needs no note, unless
    # it holds dates.
    read_in_case = {n for n in roles.unit_candidates if not _names_units(n, roles)} - needed
    worth_a_note = {
        name: finding
        for name, finding in findings.items()
        if name not in read_in_case or isinstance(finding.reading, Dates)
    }
    return replace(
        roles,
        options=replace(roles.options, readings=roles.options.readings | readings),
        findings=worth_a_note,
        header_notes=header_notes,
        total_cell=_total_cell(counts),
    )


def _total_cell(counts: Mapping[str, TextCounts]) -> tuple[str, str] | None:
    """The first column in which just one cell has a word such as "Total", and that word."""
    for name, texts in counts.items():
        for text in _TOTALS:
            if text in texts.rows and texts.rows[text] == 1:
                return name, text
    return None


def columns_that_must_be_read(roles: Roles) -> set[str | None]:
    """The columns that cannot be left out, so that unreadable text in one is an error."""
    outcomes = outcome_columns(roles.target, roles.options)
    return {*outcomes, roles.options.time, *(roles.regressors or ())}


def refusal(name: str, finding: Finding, roles: Roles) -> str:
    """The message for a needed column that cannot be read."""
    as_classes = f" If its values are classes, pass `nominal=[{name!r}]`."
    message = f"Column {name!r} cannot be read: {finding.note}. {finding.fix}."
    return message + as_classes if name == roles.target else message


def reads_alike(first: Roles, second: Roles) -> bool:
    return bool(first.options.readings == second.options.readings)


def settled_for(source: Source, roles: Roles) -> tuple[Roles, list[Note]]:
    """Settle the readings in a pass of their own. Gives the roles, and notes on what was found."""
    unsettled = replace(roles, findings=None)

    def texts_in(frame: Frame) -> dict[str, TextCounts]:
        return count_texts(read_chunk(frame, unsettled, SERIAL), unsettled)

    if source.kind != "memory" and not texts_in(source.empty):  # the types show that none is text
        return replace(roles, findings={}), []
    roles = settled(unsettled, source.reduce(unsettled.needed, texts_in, merged_by_name))
    findings = roles.findings or {}
    lost = {}
    if any(finding.reading for finding in findings.values()):
        lost = source.reduce(
            roles.needed, lambda frame: read_chunk(frame, roles, SERIAL).lost, merged_by_name
        )
    notes = [*roles.header_notes, *notes_for_a_table(findings, lost)]
    return replace(roles, findings={}, header_notes=()), notes


def notes_for_a_table(
    findings: Mapping[str, Finding], lost: Mapping[str, TextCounts]
) -> list[Note]:
    """Notes on the readings, with their fixes. In a table, unreadable text stays as levels."""
    usable = {name: finding._replace(is_unusable=False) for name, finding in findings.items()}
    notes = notes_on(usable, lost)
    if not notes:
        return []
    as_typed = advice(tuple(usable), "To keep a column as typed, make it categorical.")
    return [*notes, *fixes_for(usable), as_typed]


def recognise(counts: Mapping[str, TextCounts], roles: Roles | None = None) -> dict[str, Finding]:
    """What each column of text holds. One that is plain levels, as typed, has no finding."""
    texts = {name: Texts(name, cells.typical_rows) for name, cells in counts.items()}

    def find(name: str, prefers_comma: bool) -> Finding | None:
        return _finding(texts[name], counts[name], roles, prefers_comma)

    findings = {name: find(name, prefers_comma=False) for name in counts}
    # A column in which either mark could be the decimal one follows those that leave no doubt.
    numeric = {n: f for n, f in findings.items() if f and isinstance(f.reading, Numbers)}
    marks = {_decimal_mark(texts[name], finding) for name, finding in numeric.items()}
    if "," in marks and "." not in marks:
        findings |= {name: find(name, prefers_comma=True) for name in numeric}
    return {
        name: finding._replace(sampled_from=0 if counts[name].is_whole else counts[name].total)
        for name, finding in findings.items()
        if finding
    }


def _finding(
    texts: Texts, counts: TextCounts, roles: Roles | None, prefers_comma: bool
) -> Finding | None:
    """Look for values in one column. If it stays as levels, a screened fit looks at its words."""
    name = texts.name
    values = None if counts.is_declared else values_in(texts, prefers_comma)
    if values and roles and name == roles.target and _are_classes(texts, values, roles.options):
        values = None
    if roles is None or not roles.screen:
        return None if values and isinstance(values.reading, Levels) else values

    is_decided = values is not None and (
        values.reading or values.is_unusable or name in columns_that_must_be_read(roles)
    )
    if is_decided or not counts.is_whole:
        return values
    are_codes = is_like_an_identifier(len(counts.rows), counts.total) or IDENTIFIER.search(name)
    words = find_words(texts, merges=not (values or are_codes))
    if values and words:
        return words._replace(caveat=f"which stays as levels, {values.note}", fix=values.fix)
    return values or words


def _decimal_mark(texts: Texts, finding: Finding) -> str | None:
    """The decimal mark of a column of numbers, if it shows one and the other would not do."""
    assert isinstance(finding.reading, Numbers)
    mark = finding.reading.decimal
    is_shown = matches(texts.array, f"[0-9][{mark}][0-9]").any()
    return mark if is_shown and not finding.caveat else None


def values_in(texts: Texts, prefers_comma: bool) -> Finding | None:
    """Look for dates, then numbers, then bands such as `18-24`."""
    if dates := find_dates(texts):
        return dates
    numbers = find_numbers(texts, prefers_comma)
    if numbers and numbers.reading:
        # Among a few values, `6+` is the top band. Among many, it is a slip.
        are_few = len(texts.counts) <= max(MANY, sum(texts.counts.values()) / _ROWS_A_BAND)
        may_be_bands = numbers.reading.blanks and are_few
        if not may_be_bands:
            return numbers
    return find_bands(texts) or numbers


def _are_classes(texts: Texts, finding: Finding, options: Options) -> bool:
    """Whether a target's texts are classes, which stay as typed, though they could be read."""
    task = "regression" if counts_events(options) else options.task
    if not isinstance(finding.reading, Numbers):
        is_few = len(texts.counts) <= MANY or isinstance(finding.reading, Levels)
        return task == "classification" or (is_few and task is None)
    if task == "regression" or any(map(is_placeholder, texts.counts)):
        return False
    # A reader of files gives plain digits as text only when it is told to.
    are_codes = len(texts.counts) <= FEW_LEVELS and all(map(str.isdigit, texts.counts))
    return task == "classification" or are_codes
