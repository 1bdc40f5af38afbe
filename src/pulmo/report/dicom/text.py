"""Text for DICOM tags, and for drawing into pictures."""

import textwrap
import unicodedata
from functools import cache

from PIL import ImageFont

_SPELLINGS = str.maketrans({"\N{EN DASH}": "-", "\N{MINUS SIGN}": "-", "\N{MULTIPLICATION SIGN}": "x", "\\": "/"})


def plain(text: str) -> str:
    """As printable ASCII. The objects keep the source's character set, and only ASCII is in all of them."""
    letters = unicodedata.normalize("NFKD", text.translate(_SPELLINGS))
    return "".join(each if " " <= each <= "~" else "?" for each in letters if not unicodedata.combining(each))


@cache
def font(size_px: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size_px)


def wrapped(text: str, width_em: float) -> list[str]:
    """Wraps at the most characters a line with which every line fits. Few letters are narrower than 0.4 em."""
    attempts = (textwrap.wrap(plain(text), characters) or [""] for characters in range(int(width_em / 0.4), 0, -1))
    return next(lines for lines in attempts if all(font(100).getlength(line) <= 100 * width_em for line in lines))
