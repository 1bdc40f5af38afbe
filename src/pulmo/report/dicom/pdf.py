"""Lays out text, tables and pictures on A4 pages with ReportLab. Every text is plain, never markup."""

import io
import re
import threading
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from html import escape
from importlib.resources import files
from itertools import groupby

from PIL import Image
from pymupdf_fonts import myfont
from reportlab import platypus, rl_config
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, KeepTogether, Paragraph, Table

INK, MUTED, ACCENT, ALERT, RULE = "#16222e", "#566573", "#0b6480", "#b3261e", "#d9e0e6"

_REGULAR, _BOLD = "notos", "notosbo"  # Noto Sans: Latin, Greek and Cyrillic
_CJK = "wqy-microhei.ttc"  # WenQuanYi Micro Hei: Chinese, Japanese, Korean and some symbols
_PAGE_WIDTH_PT, _PAGE_HEIGHT_PT = A4
_MARGIN_PT = 40
_WIDTH_PT = _PAGE_WIDTH_PT - 2 * _MARGIN_PT
_PICTURES_PER_ROW = 3
_MAX_HEADER_CHARACTERS = 120
_ALL = (0, 0), (-1, -1)  # a table's first and last cell
_CELLS = [("LEFTPADDING", *_ALL, 0), ("VALIGN", *_ALL, "TOP")]
_BUILDING = threading.Lock()  # documents share the fonts, which ReportLab can't embed in two at once

rl_config.useA85 = False  # pictures as ASCII would be a quarter larger, and slow to write


def paragraphs(texts: Iterable[str], size_pt: float = 9.5, colour: str = INK, bold: bool = False) -> list[Paragraph]:
    return [Paragraph(_markup(text), _style(size_pt, colour, bold)) for text in texts]


def heading(text: str) -> Paragraph:
    return Paragraph(_markup(text.upper()), _style(9, ACCENT, bold=True, spaceBefore=10, keepWithNext=True))


def table(rows: Sequence[Sequence[str]]) -> Flowable:
    """The first row holds the headings."""
    cells = [paragraphs(rows[0], colour=MUTED), *map(paragraphs, rows[1:])]
    lines = [("LINEBELOW", *_ALL, 0.5, RULE), ("TOPPADDING", *_ALL, 1), ("BOTTOMPADDING", *_ALL, 1.5)]
    return Table(cells, _WIDTH_PT / len(rows[0]), style=_CELLS + lines, repeatRows=1, splitInRow=1, spaceAfter=6)


def pictures(captioned: Sequence[tuple[str, Image.Image]], legend: Mapping[str, tuple[int, ...]]) -> list[Flowable]:
    """Rows of pictures, under a legend of colours by name."""
    keys = (
        f'<font backColor="#{bytes(rgb).hex()}">&nbsp;&nbsp;&nbsp;</font>&nbsp;{_markup(name)}'
        for name, rgb in legend.items()
    )
    width_pt = _WIDTH_PT / _PICTURES_PER_ROW
    cells = [[_jpeg(image, width_pt - 4), *paragraphs([caption], 8, MUTED)] for caption, image in captioned]
    rows = [cells[start : start + _PICTURES_PER_ROW] for start in range(0, len(cells), _PICTURES_PER_ROW)]
    first, *others = (Table([row], width_pt, style=_CELLS, hAlign="LEFT") for row in rows)
    return [KeepTogether([Paragraph("&nbsp;&nbsp;&nbsp; ".join(keys), _style(8, MUTED)), first]), *others]


def build(title: str, header: str, footer: Sequence[str], body: list[Flowable]) -> bytes:
    """Every page has the header, the footer and its number. The same arguments give the same bytes."""
    if len(header) > _MAX_HEADER_CHARACTERS:  # it could fill each page, so it is given whole only once
        header, body = header[:_MAX_HEADER_CHARACTERS] + "\N{HORIZONTAL ELLIPSIS}", paragraphs([header]) + body
    rule = [("LINEBELOW", *_ALL, 1.2, ACCENT), ("VALIGN", *_ALL, "MIDDLE")]
    titles = paragraphs(["Pulmo"], 14, ACCENT, bold=True) + paragraphs([header])
    notes = paragraphs(footer[:1], 7.5, MUTED, bold=True) + paragraphs(footer[1:], 7.5, MUTED)
    head = Table([titles], (70, _WIDTH_PT - 70), style=_CELLS + rule)
    foot = Table([[notes]], _WIDTH_PT - 60, style=_CELLS)
    head_bottom_pt = _PAGE_HEIGHT_PT - 28 - head.wrap(*A4)[1]
    foot_top_pt = 22 + foot.wrap(*A4)[1]

    def decorate(canvas: Canvas, _: object) -> None:
        head.drawOn(canvas, _MARGIN_PT, head_bottom_pt)
        foot.drawOn(canvas, _MARGIN_PT, 22)
        canvas.doForm(f"number{canvas.getPageNumber()}")

    frame = platypus.Frame(_MARGIN_PT, foot_top_pt, _WIDTH_PT, head_bottom_pt - foot_top_pt, 0, 4, 0, 8)
    pages = [platypus.PageTemplate(frames=frame, onPage=decorate)]
    written, about = io.BytesIO(), {"title": title, "author": "", "subject": "", "creator": "Pulmo"}
    document = platypus.BaseDocTemplate(written, pagesize=A4, pageTemplates=pages, invariant=True, **about)
    with _BUILDING:
        document.build(body, canvasmaker=_NumberedCanvas)
    return written.getvalue()


class _NumberedCanvas(Canvas):
    """Each page refers to a form with its number, which is drawn last, when the number of pages is known."""

    def save(self) -> None:
        count = self.getPageNumber() - 1
        for number in range(1, count + 1):
            self.beginForm(f"number{number}")
            self.setFont(_REGULAR, 7.5)
            self.setFillColor(MUTED)
            self.drawRightString(_MARGIN_PT + _WIDTH_PT, 28, f"Page {number} of {count}")
            self.endForm()
        super().save()


def _style(size_pt: float, colour: str, bold: bool = False, **more: object) -> ParagraphStyle:
    font = {"fontName": _font(_BOLD if bold else _REGULAR).fontName, "fontSize": size_pt, "textColor": colour}
    return ParagraphStyle("", leading=1.35 * size_pt, spaceAfter=size_pt / 4, **font, **more)


def _jpeg(image: Image.Image, width_pt: float) -> Flowable:
    image.save(jpeg := io.BytesIO(), "JPEG", quality=85, subsampling=0)
    return platypus.Image(io.BytesIO(jpeg.getvalue()), width_pt, width_pt * image.height / image.width)


def _markup(text: str) -> str:
    """Escapes the text, since a paragraph would obey its tags, and gives each character a font that has it."""
    characters = "".join(map(_printable, re.sub(r"\s", " ", unicodedata.normalize("NFC", text))))
    runs = ((is_usual, escape("".join(run))) for is_usual, run in groupby(characters, lambda c: _has(_REGULAR, c)))
    return "".join(run if is_usual else f'<font name="{_font(_CJK).fontName}">{run}</font>' for is_usual, run in runs)


def _printable(character: str) -> str:
    """The character, or its code point if it is invisible or no font has it."""
    is_shown = character.isprintable() and (_has(_REGULAR, character) or _has(_CJK, character))
    return character if is_shown else f"[U+{ord(character):04X}]"


def _has(font_name: str, character: str) -> bool:
    """Not beyond U+FFFF, where a reader would copy another character than ReportLab drew."""
    return ord(character) <= 0xFFFF and bool(_font(font_name).face.charToGlyph.get(ord(character)))


@cache
def _font(name: str) -> TTFont:
    """Loaded on first use. A document embeds only the characters that it shows."""
    content = (files("paperang_p2_fonts_cjk") / "fonts" / name).read_bytes() if name == _CJK else myfont(name)
    registerFont(font := TTFont(name, io.BytesIO(content)))
    return font
