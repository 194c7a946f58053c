"""Recognise levels that are spelt in several ways, and words that say that there is no value.

Texts are one level if they differ only in case, in outer spaces, or in how Unicode composes their
accents. Case is left alone where it tells codes apart, as in the genotypes `Aa` and `aa`.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from frametree.errors import listing
from frametree.frames.text import Levels, Words
from frametree.prepare.recognise.finding import Finding, Texts, odd_spaces

# What pandas' `read_csv` takes for missing and Polars' keeps, but for `None`, often a real level.
_NO_VALUE = ("NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null")
_CAPITALS_CODE = re.compile(r"[A-Z]{2,5}")
_REGION_CODE = re.compile(r"(?!NO|OK)[A-Z]{2}|EMEA|APAC|APJ|LATAM")

_GENOTYPE = re.compile(r"(([a-z])[/|]?\2[ ;]?)+")
_CAPITAL_AFTER_LOWER = re.compile("[a-z][0-9]*[A-Z]")
_LONGEST_SYMBOL = 4  # characters, as in `mM` or `kWh`
_ANSWER_INITIALS = set("ynmftu")  # yes, no, male, false and so on, which people type in either case


class Spellings(NamedTuple):
    """The levels that some texts spell.

    Attributes:
        reading: One with no levels yet, whose `key` is the same for the spellings of a level.
        levels: Each is its commonest spelling, of those without outer spaces if there are any.
        variants: All the spellings of each level that has several.
    """

    reading: Levels
    levels: list[str]
    variants: dict[str, list[str]]


def find_words(texts: Texts, merges: bool) -> Finding | None:
    """Find cells such as `NA` and, if it `merges`, spellings such as `yes`, `Yes` and ` yes`."""
    blanks = _words_for_no_value(texts)
    if merges and (finding := _merged_spellings(texts, blanks)):
        return finding
    return Finding(Words(blanks=blanks), "") if blanks else None


def spellings_of(texts: Texts, blanks: tuple[str, ...] = (), keeps_case: bool = False) -> Spellings:
    """Group the texts that spell one level, apart from the `blanks`."""
    words = [text for text in texts.cells if text not in blanks]
    swaps = [(space, " ") for space in odd_spaces(words)]
    swaps += _composing_swaps(words)
    if not keeps_case and "ς" in "".join(words):
        swaps.append(("ς", "σ"))  # a final sigma has no capital of its own
    reading = Levels(tuple(swaps), keeps_case=keeps_case)

    # Most levels have one spelling, so only the others get a list.
    level_of_key: dict[str, str] = {}
    texts_by_key: dict[str, list[str]] = {}
    for key, text in zip(reading.keys(words), words, strict=True):
        if (first := level_of_key.setdefault(key, text)) != text:
            texts_by_key.setdefault(key, [first]).append(text)

    def preference(text: str) -> tuple[bool, float]:
        has_outer_spaces = text != text.strip()
        return has_outer_spaces, -texts.counts[text]

    variants = {}
    for key in sorted(texts_by_key, key=texts_by_key.__getitem__):
        level_of_key[key] = min(texts_by_key[key], key=preference)
        variants[level_of_key[key]] = texts_by_key[key]
    return Spellings(reading, list(level_of_key.values()), variants)


def _words_for_no_value(texts: Texts) -> tuple[str, ...]:
    blanks = [word for word in _NO_VALUE if word in texts.counts]
    if "NA" in blanks and _are_regions([text for text in texts.filled if text not in blanks]):
        blanks.remove("NA")  # it is North America or Namibia
    return tuple(blanks)


def _are_regions(levels: list[str]) -> bool:
    """Whether at least half of the levels are codes in capitals, with one such as `EU` or `GB`."""
    codes = list(filter(_CAPITALS_CODE.fullmatch, levels))
    return 2 * len(codes) >= len(levels) and any(map(_REGION_CODE.fullmatch, codes))


def _merged_spellings(texts: Texts, blanks: tuple[str, ...]) -> Finding | None:
    """Make a reading that merges the spellings of each level, if any level has several."""
    rough_keys = set(map(str.lower, map(str.strip, _composed(texts.counts))))
    if len(rough_keys) == len(texts.counts):  # this quick test spares most columns the rest
        return None
    spellings = spellings_of(texts, blanks)
    if _case_has_meaning(spellings):
        spellings = spellings_of(texts, blanks, keeps_case=True)

    if not spellings.variants:
        return None
    example, *others = spellings.variants
    variants = [text for text in spellings.variants[example] if text != example]
    note = f"{listing(variants, 3)} as {example!r}"
    if others:
        note += f", and {len(others):,} more"
    return Finding(replace(spellings.reading, blanks=blanks, levels=tuple(spellings.levels)), note)


def _case_has_meaning(spellings: Spellings) -> bool:
    """Whether, of the levels that are typed in several cases, at least half look like codes."""
    reading = spellings.reading
    trimmed_groups = [set(reading.trimmed(group)) for group in spellings.variants.values()]
    case_variants = [group for group in trimmed_groups if len(group) > 1]
    codes = sum(_are_codes(reading.key(min(variants)), variants) for variants in case_variants)
    return bool(case_variants) and 2 * codes >= len(case_variants)


def _are_codes(key: str, variants: set[str]) -> bool:
    """Whether texts that differ only in case are such as `a` and `A`, `mM` and `mm`, or `Aa`."""
    if len(key) == 1:
        return key not in _ANSWER_INITIALS
    is_symbol = len(key) <= _LONGEST_SYMBOL and any(map(_CAPITAL_AFTER_LOWER.search, variants))
    return is_symbol or bool(_GENOTYPE.fullmatch(key))


def _composed(texts: Iterable[str]) -> Iterator[str]:
    """Write each letter and its accents as one character, where Unicode has one."""
    return map(partial(unicodedata.normalize, "NFC"), texts)


def _composing_swaps(texts: list[str]) -> list[tuple[str, str]]:
    """List swaps, longest first, for letters that some rows write whole and others in parts."""
    in_parts = [text for text in texts if not unicodedata.is_normalized("NFC", text)]
    written_both_ways = set(_composed(in_parts)).intersection(texts)
    swaps = []
    for letter in sorted(set("".join(written_both_ways))):
        decomposed = unicodedata.normalize("NFD", letter)
        if decomposed != letter:
            swaps.append((decomposed, letter))
    return sorted(swaps, key=lambda swap: -len(swap[0]))
