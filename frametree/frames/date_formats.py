"""Parse dates that are written as text, with regular expressions.

`format_pattern` turns a `strptime` format into a pattern with a group for each field, and
`instants` computes the instants from those groups. Exports to SQL and Polars use the same patterns.
Nothing here calls `strptime`, whose month names and "PM" are those of the process's locale.
"""

import functools
import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from frametree.frames.types import ColumnType
from frametree.runtime.primitives import Array

YEARS = range(1700, 2200)  # that every library holds. Dates beyond them stand for "none"
_MONTHS = "january february march april may june july august september october november december"
_SHORT_MONTHS = [month[:3] for month in _MONTHS.split()]
# Patterns put `[0]` or `[:]` after `(?:`, where SQLAlchemy would see the name of a parameter.
_OFFSET_HOURS = "[-+](?:[0][0-9]|1[0-4])"  # no zone lies further out, and databases refuse more
_FIELD_PATTERNS = {
    "%Y": "1[7-9][0-9][0-9]|2[01][0-9][0-9]",
    "%y": "[0-9][0-9]",
    "%m": "0[1-9]|1[0-2]",
    "%-m": "0?[1-9]|1[0-2]",
    "%b": "|".join(_SHORT_MONTHS),
    "%B": _MONTHS.replace(" ", "|"),
    "%d": "0[1-9]|[12][0-9]|3[01]",
    "%-d": "0?[1-9]|[12][0-9]|3[01]",
    "%a": "mon|tue|wed|thu|fri|sat|sun",
    "%A": "(?:mon|tues|wednes|thurs|fri|satur|sun)day",
    "%H": "[01][0-9]|2[0-3]",
    "%-H": "[01]?[0-9]|2[0-3]",
    "%I": "0?[1-9]|1[0-2]",
    "%M": "[0-5][0-9]",
    "%S": "[0-5][0-9]",
    "%f": "[0-9]{1,6}",
    "%p": "am|pm",
    "%:z": f"{_OFFSET_HOURS}:[0-5][0-9]",
    "%z": f"{_OFFSET_HOURS}[0-5][0-9]",
    "%#z": _OFFSET_HOURS,
}
_FIELD = re.compile(r"(%[-:#]?[A-Za-z])")
_WEEKDAYS = ("%a", "%A")
_NANOSECONDS = "[0-9]{0,3}"  # these digits are matched and dropped
_FIRST_TWO_DIGIT_YEAR = 1969  # as in POSIX, 69 is 1969 and 68 is 2068
# In ISO 8601's order: the letters that can give each field, and the separator before it.
_ISO_SEPARATORS = {
    "Yy": "",
    "mbB": "-",
    "d": "-",
    "HI": " ",
    "M": ":",
    "S": ":",
    "f": ".",
    "p": " ",
    "z": "",
}
_NOT_MARKS = re.compile("[^-+ ,./:]+")
_OFFSET_MARKS = {"%:z": "-:", "%z": "-", "%#z": "-"}
_ISO_FORMAT = re.compile(r"%Y-%m-%d([ T]%H:%M(:%S(\.%f)?)?(%[:#]?z)?)?")


class YearFirst(NamedTuple):
    """How to hand the texts of one format to an engine's parser.

    Parsers differ in what else they let through, so they see only what the pattern has matched.

    Attributes:
        pattern: The format's pattern, with a numbered group for each field.
        rewrite: A replacement for the pattern, which puts the fields in ISO 8601's order.
        format: The `strptime` format of the rewritten text.
    """

    pattern: str
    rewrite: str
    format: str


def is_iso(form: str) -> bool:
    """Whether `iso_pattern` matches all that this format does."""
    return bool(_ISO_FORMAT.fullmatch(form))


def format_pattern(form: str, named: bool = False) -> str:
    """Make a format's pattern, with a group for each field. `named` names each by its letter."""
    pattern = ""
    for part in _FIELD.split(form):
        if not _FIELD.fullmatch(part):
            # Brackets escape punctuation with no backslash, which SQL dialects read differently.
            pattern += re.sub(r"[^\w ]", r"[\g<0>]", part)
        elif part in _WEEKDAYS:  # a weekday adds nothing to the date, so it gets no group
            pattern += f"(?:{_FIELD_PATTERNS[part]})"
        else:
            pattern += _group(part[-1], _FIELD_PATTERNS[part], named)
            if part == "%f":
                pattern += _NANOSECONDS
    return f"^{pattern}$"


def marks_in(text: str) -> str:
    """A text's punctuation, such as `// :` for `1/2/2024 9:30`. A plus counts as a minus."""
    return _NOT_MARKS.sub("", text).replace("+", "-")


@functools.cache
def marks_of(form: str) -> str:
    """What `marks_in` gives for every text that this format matches."""
    return marks_in(_FIELD.sub(lambda field: _OFFSET_MARKS.get(field[0], ""), form))


def iso_pattern(kind: ColumnType, named: bool = False) -> str:
    """Make a pattern for the ISO 8601 spellings of this type. A date may end in midnight."""

    def field(letter: str) -> str:
        return _group(letter, _FIELD_PATTERNS[f"%{letter}"], named)

    day = f"{field('Y')}-{field('m')}-{field('d')}"
    if kind.name == "date":
        return f"^{day}(?:[ T]00:00(?:[:]00(?:[.]0{{1,9}})?)?)?$"
    seconds = f"(?:[:]{field('S')}(?:[.]{field('f')}{_NANOSECONDS})?)?"
    clock = f"[ T]{field('H')}:{field('M')}{seconds}"
    if kind.zone is None:
        return f"^{day}(?:{clock})?$"
    offset = _group("z", f"{_OFFSET_HOURS}(?:[:]?[0-5][0-9])?", named)
    return f"^{day}{clock}(?:[Z]|{offset})$"


def _group(name: str, pattern: str, named: bool) -> str:
    return f"(?P<{name}>{pattern})" if named else f"({pattern})"


def year_first(form: str) -> YearFirst:
    """Work out how to rewrite the texts of a format with their fields in ISO 8601's order."""
    fields = [field for field in _FIELD.findall(form) if field not in _WEEKDAYS]
    rewrite = ""
    new_format = ""
    for letters, separator in _ISO_SEPARATORS.items():
        field = next((field for field in fields if field[-1] in letters), None)
        if field is not None:
            group_number = fields.index(field) + 1
            rewrite += f"{separator}\\{group_number}"
            if field == "%#z":  # an offset in whole hours
                rewrite += ":00"
            new_format += f"{separator}%{field[-1]}"
        elif letters == "d":  # a month stands for its first day
            rewrite += "-01"
            new_format += "-%d"
    return YearFirst(format_pattern(form), rewrite, new_format)


def instants(texts: Any, formats: list[str], kind: ColumnType) -> Array:
    """Read each of an Arrow array of texts by the first format that can, or else as ISO 8601.

    The instants are in microseconds, with NaT for a text that is not read.
    """
    parsed = np.full(len(texts), "NaT", "M8[us]")
    is_ascii = np.asarray(pc.string_is_ascii(texts))  # else ignoring case would let "ſep" through
    for form in (*formats, None):
        unread = np.flatnonzero(np.isnat(parsed) & is_ascii)
        if not len(unread):
            break
        if form is None:
            parsed[unread] = _iso_instants(texts.take(unread), kind)
        else:
            parsed[unread] = _instants_by_pattern(texts.take(unread), format_pattern(form, True))
    return parsed


def _iso_instants(texts: Any, kind: ColumnType) -> Array:
    """Arrow's own parser is ten times as fast, but one text such as 30 February stops it."""
    fits = pc.match_substring_regex(texts, f"(?i){iso_pattern(kind)}")
    with suppress(pa.ArrowInvalid):
        timestamps = pc.if_else(fits, texts, None).cast(pa.timestamp("us", kind.zone))
        return np.asarray(timestamps.to_numpy(zero_copy_only=False))
    return _instants_by_pattern(texts, iso_pattern(kind, named=True))


def _instants_by_pattern(texts: Any, named_pattern: str) -> Array:
    parsed = np.full(len(texts), "NaT", "M8[us]")
    groups = pc.extract_regex(texts, f"(?i){named_pattern}")
    parsed[np.asarray(groups.is_valid())] = _Fields(groups.drop_null()).instants()
    return parsed


class _Fields:
    """The groups that one pattern matched in some texts. An absent or empty field counts as 0."""

    def __init__(self, groups: Any) -> None:
        self.texts = {field.name: groups.field(field.name) for field in groups.type}
        self.zeros = np.zeros(len(groups), np.int64)

    def instants(self) -> Array:
        months = ((self._year() - 1970) * 12 + self._month() - 1).astype("M8[M]")
        days = months.astype("M8[D]")
        if "d" in self.texts:
            days = days + (self._number("d") - 1).astype("m8[D]")
        is_real_day = days.astype("M8[M]") == months  # 30 February has run into March

        minutes = self._hour() * 60 + self._number("M") - self._offset_minutes()
        seconds = minutes * 60 + self._number("S")
        microseconds = seconds * 10**6 + self._microseconds()
        in_utc = days + microseconds.astype("m8[us]")
        return np.where(is_real_day, in_utc, np.datetime64("NaT", "us"))

    def _number(self, letter: str) -> Array:
        return _integers(self.texts[letter]) if letter in self.texts else self.zeros

    def _microseconds(self) -> Array:
        if "f" not in self.texts:
            return self.zeros
        return _integers(pc.utf8_rpad(self.texts["f"], 6, "0"))

    def _year(self) -> Array:
        if "y" in self.texts:
            return _FIRST_TWO_DIGIT_YEAR + (self._number("y") - _FIRST_TWO_DIGIT_YEAR) % 100
        return self._number("Y")

    def _month(self) -> Array:
        names = self.texts.get("b", self.texts.get("B"))
        if names is None:
            return self._number("m")
        short_names = pc.utf8_slice_codeunits(pc.ascii_lower(names), 0, 3)
        return np.asarray(pc.index_in(short_names, pa.array(_SHORT_MONTHS))) + 1

    def _hour(self) -> Array:
        if "p" not in self.texts:
            return self._number("H")
        is_afternoon = np.asarray(pc.equal(pc.ascii_lower(self.texts["p"]), "pm"))
        return self._number("I") % 12 + np.where(is_afternoon, 12, 0)

    def _offset_minutes(self) -> Array:
        """Read offsets from UTC, such as `+01`, `-0330` and `+05:30`."""
        if "z" not in self.texts:
            return self.zeros
        offsets = self.texts["z"]
        digits = pc.utf8_rpad(pc.replace_substring_regex(offsets, "[-+:]", ""), 4, "0")
        hours, minutes = np.divmod(_integers(digits), 100)
        size = hours * 60 + minutes
        return np.where(np.asarray(pc.starts_with(offsets, "-")), -size, size)


def _integers(digits: Any) -> Array:
    """Parse an Arrow array of digits. An empty text is 0."""
    return np.asarray(pc.ascii_lpad(digits, 1, "0").cast(pa.int64()))
