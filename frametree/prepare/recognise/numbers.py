"""Recognise numbers as people write them: `10.65%`, `($1,200)`, `1.234,5`, `36 months`.

First the column's affixes are found: a currency before the digits, and a multiple and a unit after
them. Then each pair of a decimal and a thousands mark is tried, and the pair that reads most texts
wins. Texts that only look like numbers, such as postcodes and lists of choices, are left as text.
"""

import re
from collections import Counter
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from frametree.frames.text import MINUS_LAST, ODD_THOUSANDS, Numbers, matches
from frametree.frames.types import number_text
from frametree.prepare.recognise.finding import (
    MANY,
    Finding,
    Texts,
    conversion,
    odd_spaces,
    with_strays,
    without_strays,
)
from frametree.prepare.recognise.multiples import split_multiples
from frametree.runtime.primitives import Array

_CURRENCY = r"[A-Z]{0,3}[$€£¥₹₩₽₺₪₫฿₱₦]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|CNY|SEK|Rs\.?|Rp|kr\.?"
_SIGNS = "$€£¥₹₽"  # the currencies that may be part of a suffix
_WRITTEN_WITH_A_POINT = {"$", "£", "¥", "₹"}
_LETTER = r"[^\W\d_]"
# `*+` never gives back what it has matched, so a long cell takes linear time.
_NUMBER_PARTS = re.compile(
    rf"^[\s(+−–-]*+(?P<currency>{_CURRENCY})?[\s(+−–-]*+"  # a sign may come before it or after
    r"[.,]?[0-9](?:[.,'’\s]*+[0-9])*+[.]?"  # digits, with any marks between them
    r"(?:[eE][-+]?[0-9]++)?[\s)-]*+"  # an exponent, and a closing bracket or a minus
    rf"(?P<suffix>(?:[%‰°{_SIGNS}]|{_LETTER})(?:{_LETTER}|[ /.°%{_SIGNS}]){{0,19}}?)?"
    r"[\s)]*+$"
)
_FEWEST_POINTED_THOUSANDS = 5  # texts such as 1.200, for the point to be a thousands mark

_CODE_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key|code|zip|sku)$|zip.?code|post(al)?.?code|phone$)|[a-z](Id|ID|Code)$"
)
_CODE_TEXT = (
    r"^\s*(0[0-9]+"  # a leading zero
    r"|\+[0-9 ]{9,}"  # a telephone number
    r"|[0-9]{16,})\s*$"  # more digits than a float holds
)
_NUMBERED_ANSWER = r"^\s*\([0-9]{1,2}\)\s*$"

_CHOICES = re.compile(r"[1-9]?[0-9](,[1-9]?[0-9])*")
_MOST_CHOICES = 20  # that a question offers

# For a column of numbers and stray text, as shares of its distinct texts:
_LEAST_NUMBER_LIKE = 0.8  # it gets a note if this many look like numbers,
_LEAST_READ = 0.3  # and this many can be read.
_UNUSABLE_READ = 0.9  # If this many can, it would mislead as levels.
_MOST_SHAPES = 8  # ways of writing a number that the code in a note lists


class _Affixes(NamedTuple):
    """What a column writes around its digits. The arrays have an entry for each filled text.

    Attributes:
        currencies: The spellings of its commonest currency, longest first.
        multiples: The power of ten of each multiple, such as `K`.
        units: The spellings of its commonest unit, longest first; none if most rows have none.
        has_unit: Whether the text ends in the commonest unit.
        is_number_like: Whether the text is digits between any affixes at all.
    """

    currencies: list[str]
    multiples: dict[str, int]
    units: list[str]
    has_unit: Array
    is_number_like: Array

    @property
    def imply_a_decimal_point(self) -> bool:
        return not _WRITTEN_WITH_A_POINT.isdisjoint(self.currencies)


class _Attempt(NamedTuple):
    """A reading, and the number or NaN that it gives each of `Texts.filled`."""

    reading: Numbers
    values: Array

    @property
    def is_read(self) -> Array:
        return ~np.isnan(self.values)

    def is_rival_of(self, other: "_Attempt") -> bool:
        """Whether the two read the very same texts, but some as different numbers."""
        read_the_same = (self.is_read == other.is_read).all()
        return bool(read_the_same and (self.values != other.values)[self.is_read].any())


def find_numbers(texts: Texts, prefers_comma: bool = False) -> Finding | None:
    """Read a column as numbers, or say why it cannot be. Gives None if it does not hold numbers.

    `prefers_comma` says that another column has a decimal comma.
    """
    if not texts.look_like(_NUMBER_PARTS):
        return None
    if answers := _lists_of_choices(texts):
        return _note_on_choices(answers, texts.name)

    affixes = _affixes(texts)
    attempts = []
    for decimal, thousands in _marks_to_try(texts, affixes, prefers_comma):
        reading = _reading(texts, affixes, decimal, thousands)
        attempts.append(_Attempt(reading, reading.values(texts.array)))
    best = max(attempts, key=lambda attempt: attempt.is_read.sum())
    is_read = best.is_read

    if not (affixes.currencies or affixes.units) and _are_codes(texts, is_read):
        return None
    # A number without the column's unit may be in another unit. Zero is the same in any.
    lacks_unit = is_read & ~affixes.has_unit & (best.values != 0)
    if _unit_is_in_doubt(texts, affixes.units, lacks_unit):
        return _numbers_with_strays(texts, best.reading, is_read & ~lacks_unit, is_read)
    if not texts.are_read(is_read):
        return _numbers_with_strays(texts, best.reading, is_read, affixes.is_number_like)

    rival = next((attempt for attempt in attempts if attempt.is_rival_of(best)), None)
    return _accepted(texts, affixes, best, rival)


def _affixes(texts: Texts) -> _Affixes:
    patterns = texts.patterns
    rows = np.bincount(patterns.codes, texts.rows)
    parts = list(map(_NUMBER_PARTS.match, patterns.distinct))
    prefixes = [(match["currency"] or "") if match else "" for match in parts]
    suffixes = [(match["suffix"] or "") if match else "" for match in parts]

    currencies = _commonest_spellings(prefixes, rows)
    ends_in_currency = any(re.search(f"({_CURRENCY})$", suffix) for suffix in set(suffixes))
    multiples, text_units = split_multiples(texts, suffixes, bool(currencies) or ends_in_currency)

    units = _commonest_spellings(text_units, rows)
    has_unit = [unit in units for unit in text_units]
    has_no_unit = [not unit for unit in text_units]
    if rows[has_unit].sum() <= rows[has_no_unit].sum():
        units = []  # a unit that few cells have is a slip
    is_number_like = patterns.spread([match is not None for match in parts])
    return _Affixes(currencies, multiples, units, patterns.spread(has_unit), is_number_like)


def _commonest_spellings(affixes: list[str], rows: Array) -> list[str]:
    """List the spellings, such as `Yrs.` and `yr`, of the affix with most rows, longest first."""
    rows_by_affix: Counter[str] = Counter()
    for affix, count in zip(affixes, rows.tolist(), strict=True):
        rows_by_affix[affix] += count
    rows_by_stem: Counter[str] = Counter()
    for affix in filter(None, rows_by_affix):
        rows_by_stem[_stem(affix)] += rows_by_affix[affix]
    if not rows_by_stem:
        return []

    commonest_stem, _ = rows_by_stem.most_common(1)[0]
    spellings = {affix for affix in rows_by_affix if _stem(affix) == commonest_stem}
    # A later row may say `1 month`, even if these all say `months`.
    singulars = {affix[:-1] for affix in spellings if re.search(r"[a-z]{3}s$", affix)}
    return sorted(spellings | singulars, key=lambda affix: (-len(affix), affix))


def _stem(affix: str) -> str:
    """Drop an affix's capitals, its full stop and its plural `s`."""
    return re.sub(r"(?<=\w\w)s$", "", affix.lower().rstrip("."))


def _marks_to_try(texts: Texts, affixes: _Affixes, prefers_comma: bool) -> list[tuple[str, str]]:
    """List pairs of a decimal and a thousands mark. The likelier come first, and win a tie."""
    marks = [(".", ","), (",", ".")]
    odd_marks = re.findall(f"[0-9]([{ODD_THOUSANDS}])[0-9]{{3}}", "|".join(texts.patterns.distinct))
    for thousands in sorted(set(odd_marks)):
        marks += [(".", thousands), (",", thousands)]

    suggests_comma = prefers_comma or _points_mark_thousands(texts)
    likelier_decimal = "," if suggests_comma and not affixes.imply_a_decimal_point else "."
    return sorted(marks, key=lambda pair: pair[0] != likelier_decimal)


def _points_mark_thousands(texts: Texts) -> bool:
    """Whether texts such as `1.200` stand beside ones such as `950`, and so look like thousands."""
    has_hundreds = matches(texts.array, r"^[^0-9.,]*[1-9][0-9]{2}[^0-9.,]*$").any()
    if not has_hundreds:
        return False
    return bool(matches(texts.array, r"[0-9]\.[0-9]{3}").sum() >= _FEWEST_POINTED_THOUSANDS)


def _reading(texts: Texts, affixes: _Affixes, decimal: str, thousands: str) -> Numbers:
    """List, in order, the replacements that leave a plain number. `|` is a cell's start or end."""
    characters = set("".join(texts.patterns.distinct))
    swaps = [(space, "") for space in (" ", *odd_spaces(characters))]
    swaps += [(minus, "-") for minus in "−–" if minus in characters]
    if affixes.currencies or "(" in characters:  # accounts put a negative amount in brackets
        swaps += [("(", "-"), (")", "")]

    for currency in affixes.currencies:
        swaps.append((f"|{currency}-|", "0"))  # and write zero as a dash
        swaps.append((f"|{currency}", "|"))
        swaps.append((f"-{currency}", "-"))
        if "+" in characters:
            swaps.append((f"+{currency}", "+"))
    swaps += [(f"{unit.replace(' ', '')}|", "|") for unit in affixes.units]

    ends_in_minus = MINUS_LAST.replace("[ |]", " *$")  # these texts have no `|` around them
    minus_last = bool(matches(texts.array, ends_in_minus).any())
    if minus_last:
        swaps.append(("-|", "|"))
    swaps.append((thousands, ""))
    if decimal == ",":
        swaps.append((",", "."))
    swaps += [(f"{multiple}|", f"e{power}|") for multiple, power in affixes.multiples.items()]
    return Numbers(
        swaps=tuple(dict.fromkeys(swaps)),
        decimal=decimal,
        thousands=thousands,
        minus_last=minus_last,
    )


def _are_codes(texts: Texts, is_read: Array) -> bool:
    """Whether these are postcodes, account or telephone numbers, or answers such as `(1)`."""
    numbers = texts.array.filter(is_read)
    return bool(
        _CODE_NAME.search(texts.name)
        or matches(numbers, _CODE_TEXT).any()
        or matches(numbers, _NUMBERED_ANSWER).all()
    )


def _unit_is_in_doubt(texts: Texts, units: list[str], lacks_unit: Array) -> bool:
    """Whether the numbers that lack the column's unit are too many, or may be on another scale."""
    if not units or re.fullmatch(_CURRENCY, units[0]) or not lacks_unit.any():
        return False
    may_be_a_multiple = re.fullmatch(r"(?i)[kmb]", units[0]) is not None
    return may_be_a_multiple or not texts.are_read(~lacks_unit)


def _accepted(texts: Texts, affixes: _Affixes, best: _Attempt, rival: _Attempt | None) -> Finding:
    """Keep the best reading, with an example, and with a caveat if other marks fit as well."""
    is_telling = best.is_read if rival is None else best.is_read & (rival.values != best.values)
    candidates = np.flatnonzero(is_telling)
    decorated = (i for i in candidates if re.search(r"[^\d.\s-]", texts.filled[i]))
    position = next(decorated, candidates[0])
    example = texts.filled[position]

    reading = replace(best.reading, blanks=texts.blanks(best.is_read))
    note = f"{example!r} is {number_text(float(best.values[position]))}"
    currency_settles_it = reading.decimal == "." and affixes.imply_a_decimal_point
    if rival is None or currency_settles_it:
        return Finding(reading, note)
    rival_number = number_text(float(rival.values[position]))
    return Finding(
        reading,
        note,
        caveat=f"{example!r} could also be {rival_number}",
        fix=f"If {example!r} means {rival_number}, run {_conversion(texts.name, rival.reading)}",
    )


def _numbers_with_strays(
    texts: Texts, reading: Numbers, is_read: Array, is_number_like: Array
) -> Finding | None:
    """Say why a column is not read as numbers, if it is mostly numbers."""
    are_mostly_numbers = (
        is_number_like.sum() > MANY
        and is_number_like.mean() >= _LEAST_NUMBER_LIKE
        and is_read.mean() >= _LEAST_READ
    )
    if not are_mostly_numbers:
        return None
    return Finding(
        None,
        with_strays("numbers", texts.where(is_read), texts.where(~is_read)),
        is_unusable=bool(is_read.mean() >= _UNUSABLE_READ),
        fix=without_strays(_conversion(texts.name, reading, texts.where(is_read))),
    )


def _lists_of_choices(texts: Texts) -> list[list[int]]:
    """List the answers, such as `1,2` and `3,4`, if the column is a question with several ticks.

    Real decimals give themselves away: one has a 0, or the same number on both sides of its comma,
    or they are all halves.
    """
    patterns = texts.patterns
    has_commas = any("," in pattern for pattern in patterns.distinct)
    may_be_answer = [bool(_CHOICES.fullmatch(pattern.strip())) for pattern in patterns.distinct]
    if not has_commas or not texts.are_read(patterns.spread(may_be_answer)):
        return []
    cells = [text.strip() for text in texts.filled]
    is_answer = np.array([bool(_CHOICES.fullmatch(cell)) for cell in cells])
    with_commas = [cell for cell in compress(cells, is_answer) if "," in cell]
    answers = [list(map(int, cell.split(","))) for cell in with_commas]
    repeats_a_choice = any(len(set(answer)) < len(answer) for answer in answers)
    if repeats_a_choice or not texts.are_read(is_answer):
        return []

    too_long_for_decimals = sum(len(answer) > 2 for answer in answers)
    if too_long_for_decimals > len(answers) / 10:
        return answers
    are_in_range = all(1 <= choice <= _MOST_CHOICES for answer in answers for choice in answer)
    are_halves = {answer[-1] for answer in answers} == {5}
    return answers if are_in_range and not are_halves else []


def _note_on_choices(answers: list[list[int]], name: str) -> Finding | None:
    """Say how to read lists of choices as decimals, if none is too long to be one."""
    if any(len(answer) > 2 for answer in answers):
        return None
    first, second = answers[0]
    code = _conversion(name, Numbers(decimal=",", thousands="."))
    note = f"'{first},{second}' looks like a list of choices"
    return Finding(None, note, fix=f"If it is a decimal, run {code}")


def _conversion(name: str, reading: Numbers, examples: list[str] | None = None) -> str:
    """Write pandas and Polars code that reads numbers with these marks.

    With `examples`, the code reads only the texts that have the same affixes as one of those.
    """
    pattern = "(.*)" if examples is None else _pattern_like(examples, reading)
    minus = "[(−–]"
    junk = rf"[A-Za-z]\.|[^-0-9{reading.decimal}]"
    to_point = ".str.replace(',', '.')" if reading.decimal == "," else ""
    in_pandas = (
        f"pd.to_numeric(@.extract({pattern!r})[0].str.replace({minus!r}, '-', regex=True)"
        f".str.replace({junk!r}, '', regex=True){to_point}, errors='coerce')"
    )
    in_polars = (
        f"@.extract({pattern!r}).str.replace({minus!r}, '-').str.replace_all({junk!r}, '')"
        f"{to_point}.cast(pl.Float64, strict=False)"
    )
    if reading.multiples:
        factors = {multiple: 10**power for multiple, power in reading.multiples.items()}
        suffix = r"[0-9] ?([A-Za-z]+)"
        in_pandas += f" * @.extract({suffix!r})[0].map({factors}).fillna(1)"
        in_polars += f" * @.extract({suffix!r}).replace_strict({factors}, default=1)"
    return conversion(name, in_pandas, in_polars)


def _pattern_like(examples: list[str], reading: Numbers) -> str:
    """Make a pattern for any number with the same text before and after it as an example has."""
    digits = f"[0-9][0-9{reading.thousands}{reading.decimal}]*"
    shapes = {tuple(re.split(digits, text.strip(), maxsplit=1)) for text in examples}
    patterns = [digits.join(map(re.escape, shape)) for shape in sorted(shapes)[:_MOST_SHAPES]]
    return f"^ *({'|'.join(patterns)}) *$"
