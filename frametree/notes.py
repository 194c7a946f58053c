"""Notes: what the library has to say about a user's columns and rows.

A note is a record until it is printed. A tree keeps some in its model, and a warning prints others.
Code that needs a part of one reads a field, and never the sentence.
"""

from dataclasses import dataclass
from typing import Literal, get_args

Kind = Literal[
    "read",  # text was read as numbers, dates or levels
    "read as missing",  # some cells could not be read
    "assumed",  # a reading had to guess, such as whether the day or the month comes first
    "kept as typed",  # a column looks like something else, but was not converted
    "columns left out",
    "rows left out",
    "columns absent",  # the rows lack a column that the tree was fitted with
    "header",  # the first rows seem to be more lines of a file's header
    "codes",  # the target's numbers may be codes for classes
    "outlying",  # some values lie far from the rest
    "leak",  # one column gives the target away
    "balance",  # how the arms of a treatment were made alike
    "advice",  # a fix with no statement, for a warning alone
    "sentence",  # saved as a whole sentence, so its kind and columns are not known
]
KINDS = get_args(Kind)


@dataclass(frozen=True)
class Note:
    """One thing to tell the user. `str(note)` is the statement, and then the fix.

    Attributes:
        kind: What sort of thing it tells.
        columns: The columns that it is about.
        statement: What was found or done, in whole sentences.
        fix: What the user can do about it, if anything. It may name options or hold code.
    """

    kind: Kind
    columns: tuple[str, ...]
    statement: str
    fix: str = ""

    def __str__(self) -> str:
        return " ".join(part for part in (self.statement, self.fix) if part)


def advice(columns: tuple[str, ...], fix: str) -> Note:
    """A note that is only a fix, for what other notes in the same warning have stated."""
    return Note("advice", columns, "", fix)


def notes_on_rows_left_out(rows: int, *lacking: str) -> list[Note]:
    """Say how many rows, if any, were left out for having no value in one of these columns."""
    if not rows:
        return []
    noun = "row" if rows == 1 else "rows"
    lacks = " or ".join(f"no {name!r}" for name in lacking)
    return [Note("rows left out", lacking, f"Left out {rows:,} {noun} with {lacks}.")]
