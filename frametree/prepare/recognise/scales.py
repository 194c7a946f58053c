"""Recognise classes that are points of a scale: answers such as `strongly agree`, or bands.

An answer is parsed into a *degree* and a *stem*, such as `strongly` and `agree`. Its rank is the
degree's strength times the stem's side. Only letters count, so case, spacing and a code such as
`5 - ` do not matter. One class that is neither an answer nor a known way to give none, and there is
no scale. The lists of words are this project's own.
"""

import re
from collections.abc import Collection, Iterator, Mapping

from frametree.frames.text import Levels
from frametree.frames.types import Label
from frametree.prepare.recognise.bands import find_bands
from frametree.prepare.recognise.finding import Texts

_FEWEST_POINTS = 3

# Each scale's stem for its high side, and those for its low side.
_STEMS = {
    "agree": ("disagree",),
    "satisfied": ("dissatisfied", "unsatisfied"),
    "happy": ("unhappy",),
    "likely": ("unlikely",),
    "approve": ("disapprove",),
    "support": ("oppose",),
    "favor": ("oppose",),
    "favour": ("oppose",),
}
# The weakest first. A degree may stand before its stem or after it.
_DEGREES = (
    ("slightly", "a little", "mildly"),
    ("somewhat", "tend to", "partly", "partially"),
    ("moderately", "fairly", "pretty", "quite", "rather"),
    ("mostly",),
    ("",),
    ("very", "strongly", "highly"),
    ("very strongly", "extremely"),
    ("completely", "totally", "entirely", "fully", "definitely"),
)
# Before the high side's stem, each of these gives the low side's, to some degree.
_NEGATIONS = {
    "not very": "somewhat",
    "not too": "somewhat",
    "not so": "somewhat",
    "not": "",
    "do not": "",
    "not at all": "completely",
}
_MIDDLES = ("neutral", "neither", "undecided")
_RATINGS = (
    ("terrible", "awful"),
    ("very poor", "very bad"),
    ("poor", "bad"),
    ("below average",),
    ("fair",),
    ("average", "ok", "okay", "neutral"),
    ("above average",),
    ("good",),
    ("very good",),
    ("excellent",),
)
_FREQUENCIES = (
    ("never",),
    ("almost never", "hardly ever", "very rarely"),
    ("rarely", "seldom"),
    ("occasionally",),
    ("sometimes",),
    ("often",),
    ("frequently",),
    ("very often", "very frequently"),
    ("usually", "most of the time"),
    ("almost always",),
    ("always",),
)
_AMOUNTS = (("very low",), ("low",), ("medium", "moderate"), ("high",), ("very high",))
# What people answer who give no point. It is matched against a class's letters.
_NO_ANSWER = re.compile(
    r"i?(dont|donot)know.*|dk(na|refused)?|na|notapplicable|doesnotapply|no(opinion|answer|response)"
    r"|notsure|unsure|uncertain|(cant|cannot)(say|choose)|(prefer|rather)not(to)?(say|answer)"
    r"|refused?|declined.*|skipped|unknown|missing|other|not(asked|answered|stated)"
)


def scale_among(
    class_rows: Mapping[Label, float], declared: Collection[Label] = ()
) -> list[Label] | None:
    """The classes that are points of a scale, lowest first, or None if there is no scale.

    `declared` are the levels of an ordered categorical, whose order holds. But the alphabet is only
    the order that such a type gets by default, so it gives way to that of words or bands.
    """
    texts = {label: rows for label, rows in class_rows.items() if isinstance(label, str)}
    is_text = len(texts) == len(class_rows)
    is_alphabetical = is_text and list(declared) == sorted(declared, key=str)
    points: list[Label] = [label for label in declared if not _is_no_answer(label)]
    if is_alphabetical:
        answers = {label: rows for label, rows in texts.items() if not _is_no_answer(label)}
        points = [*(_ranked_answers(answers) or _ranked_bands(answers) or points)]
    return points if len(class_rows.keys() & points) >= _FEWEST_POINTS else None


def _letters(text: str) -> str:
    return re.sub(r"[\W\d_]", "", text.casefold())


def _is_no_answer(label: Label) -> bool:
    if not isinstance(label, str):
        return False
    letters = _letters(label)
    return bool(_NO_ANSWER.fullmatch(letters)) if letters else not label.strip(" ?.")


def _ranked_bands(class_rows: Mapping[str, float]) -> list[str]:
    """The classes that are bands, lowest first, if all but one are. Each spelling is listed."""
    finding = find_bands(Texts("", class_rows))
    if finding is None:
        return []
    reading = finding.reading
    assert isinstance(reading, Levels)
    spellings = sorted(class_rows)
    levels = dict(zip(spellings, reading.spelt(spellings), strict=True))
    return [text for band in reading.levels for text in spellings if levels[text] == band]


def _ranked_answers(answers: Collection[str]) -> list[str]:
    """The answers, lowest first, if one scale has them all."""
    letters = {answer: _letters(answer) for answer in answers}
    for ranks in _SCALES:
        if all(spelling in ranks for spelling in letters.values()):
            ranked = sorted((ranks[spelling], answer) for answer, spelling in letters.items())
            if len({rank for rank, _ in ranked}) >= _FEWEST_POINTS:
                return [answer for _, answer in ranked]
    return []


def _answers_of(high: str, lows: tuple[str, ...]) -> Iterator[tuple[str, int]]:
    """Every answer on the scale with these stems, and its rank. The middle's is 0."""
    strengths = {degree: i + 1 for i, degrees in enumerate(_DEGREES) for degree in degrees}
    sides = {high: 1} | dict.fromkeys(lows, -1)
    for degree, strength in strengths.items():
        for stem, side in sides.items():
            yield degree + stem, side * strength
            yield stem + degree, side * strength
    for negation, degree in _NEGATIONS.items():
        yield negation + high, -strengths[degree]
    yield f"not {high} at all", -strengths["completely"]
    for middle in _MIDDLES:
        yield middle, 0
    for low in lows:
        for conjunction in ("nor", "or"):
            yield f"neither {high} {conjunction} {low}", 0
            yield f"neither {low} {conjunction} {high}", 0


# For each scale, the rank of each answer, by its letters.
_SCALES = [
    *({_letters(text): rank for text, rank in _answers_of(*stems)} for stems in _STEMS.items()),
    *(
        {_letters(text): rank for rank, texts in enumerate(points) for text in texts}
        for points in (_RATINGS, _FREQUENCIES, _AMOUNTS)
    ),
]
