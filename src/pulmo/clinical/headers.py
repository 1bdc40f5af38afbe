"""What a column's header means, as in `CRP (mg/dL)`, `crp_mg_l` or `LYM%`."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

from pulmo.clinical.quantities import CODED, QUANTITIES, TEXTS, WHITE_CELLS
from pulmo.tables.cells import key

# PCT is also plateletcrit, and PCR is a swab in English but CRP in Romance languages. Only a unit tells which.
_ONLY_WITH_UNIT = {"pct": "procalcitonin", "pcr": "crp"}
_FILLER = re.compile(r"\b(?:(?:at |on )?admission|baseline|initial|serum|plasma|total|level|value|result|count)\b")
_COUNTED = re.compile(r"#|\b(?:abs|absolute)\b")
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")


class Meaning(NamedTuple):
    name: str
    unit: str | None = None  # a key of the quantity's `units`
    unknown_unit: str | None = None  # what stood in brackets, if it is no unit of the quantity
    counted: bool = False  # white cells said to be a count, not a percentage
    rank: int = 0  # the place of its spelling among the synonyms; of two columns, the lower wins


def header_key(text: str) -> str:
    """`key`, with one spelling for micro and for powers of ten."""
    return key(_words(text).replace("μ", "u").replace("mcg", "ug").replace("mcl", "ul")).replace("x10", "10")


@cache
def meaning(header: str) -> Meaning | None:
    """None for a column that Pulmo doesn't know."""
    text = _words(header)
    counted = bool(_COUNTED.search(text) or re.search(r"\b(?:count|anc|alc)\b", text))
    text = _FILLER.sub(" ", _COUNTED.sub(" ", text))
    if leading := re.match(r"\s*(%|percent|log10)(.+)", text):
        text = f"{leading[2]} {leading[1]}"
    name = header_key(_BRACKETS.sub("", text))
    # A bracket may hold a second name, as in "White cells (WBC)".
    first = _split(name)
    text = _BRACKETS.sub(lambda part: "" if first and _is_name(part[1], first.name) else part[0], text)
    if found := _split(header_key(text)):
        return found._replace(counted=counted)
    if first and name != "pct":
        return first._replace(unknown_unit=", ".join(_BRACKETS.findall(header)))
    return None


def _words(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:200]).casefold().replace("_", " ")


def _is_name(text: str, name: str) -> bool:
    return _names().get(header_key(text), ("",))[0] == name and header_key(text) not in _units(name)


def _split(whole: str) -> Meaning | None:
    """Splits a header's key into the longest known name and one of that name's units."""
    for length in range(len(whole), 0, -1):
        start, rest = whole[:length], whole[length:]
        if start in _ONLY_WITH_UNIT and (unit := _units(_ONLY_WITH_UNIT[start]).get(rest)):
            return Meaning(_ONLY_WITH_UNIT[start], unit)
        if start in _names():
            name, rank = _names()[start]
            if not rest:
                return Meaning(name, rank=rank)
            for each in (name, f"{name}_percent") if name in WHITE_CELLS else (name,):
                if unit := _units(each).get(rest):
                    return Meaning(each, unit)
    return None


@cache
def _names() -> dict[str, tuple[str, int]]:
    synonyms = {name: quantity.synonyms for name, quantity in QUANTITIES.items() if not name.endswith("_percent")}
    synonyms |= {name: spellings for name, (spellings, _) in CODED.items()} | TEXTS
    return {
        header_key(spelling): (name, rank)
        for name, spellings in synonyms.items()
        for rank, spelling in enumerate([name, *spellings.split("|")])
        if spelling
    }


@cache
def _units(name: str) -> dict[str, str]:
    units = QUANTITIES[name].units if name in QUANTITIES else ()
    return {header_key(spelling): unit for unit in units for spelling in unit.split("|") if spelling}
