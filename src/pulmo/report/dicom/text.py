"""Text for the objects and their pictures."""

import unicodedata
from functools import cache

from PIL import ImageFont

_SPELLINGS = str.maketrans({"\N{EN DASH}": "-", "\N{MINUS SIGN}": "-", "\N{MULTIPLICATION SIGN}": "x", "\\": "/"})


def plain(text: str) -> str:
    """Printable ASCII, which every DICOM character set holds: the objects keep their source's, for its names."""
    letters = unicodedata.normalize("NFKD", text.translate(_SPELLINGS))
    return "".join(each if " " <= each <= "~" else "?" for each in letters if not unicodedata.combining(each))


@cache
def font(size_px: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size_px)


@cache
def _letter_width(letter: str) -> float:
    return font(100).getlength(letter) / 100


def wrapped(text: str, width_em: float) -> list[str]:
    """Breaks at spaces, and within a word that is longer than a line."""
    lines, line, used_em = [], "", 0.0
    for letter in plain(text):
        line, used_em = line + letter, used_em + _letter_width(letter)
        if used_em > width_em:
            full, _, line = line.rpartition(" ") if " " in line else (line[:-1], "", letter)
            lines.append(full)
            used_em = sum(map(_letter_width, line))
    return [*lines, line] if line or not lines else lines
