"""What a quantile is called. Its *level* is the share of the rows that lie at or under it."""

from collections.abc import Sequence

from frametree.options import percentage_of

MEDIAN = 0.5
_ENDINGS = {"1": "st", "2": "nd", "3": "rd"}
_NAMES = {0: "minimum", MEDIAN: "median", 1: "maximum"}


def column_name(level: float) -> str:
    """As in `q50`, `q2.5` and `q99.9`."""
    return f"q{percentage_of(level)}"


def column_names(levels: Sequence[float]) -> list[str]:
    return [column_name(level) for level in levels]


def in_words(level: float) -> str:
    """As in "median" and "90th percentile"."""
    if level in _NAMES:
        return _NAMES[level]
    number = percentage_of(level)
    takes_th = "." in number or number in ("11", "12", "13")
    return f"{number}{'th' if takes_th else _ENDINGS.get(number[-1], 'th')} percentile"
