"""Sets text, tables and pictures on A4 pages, and writes them as a PDF."""

import io
from collections.abc import Iterable, Sequence

import pydyf
from PIL import Image

from pulmo.report.dicom.text import plain, wrapped

Rgb = tuple[int, ...]
INK, MUTED, ACCENT, BAD, LINE = (22, 34, 46), (86, 101, 115), (11, 100, 128), (179, 38, 30), (217, 224, 230)

_WIDTH_PT, _HEIGHT_PT, _MARGIN_PT = 595, 842, 40
_TEXT_WIDTH_PT = _WIDTH_PT - 2 * _MARGIN_PT
_TOP_PT, _BOTTOM_PT = 62, _HEIGHT_PT - 56  # of the body, from the top of the page
_LEADING = 1.35
_PICTURES_A_ROW = 3
# Every PDF reader has these fonts. Lines are measured in Pillow's, so each comes with how much wider it may run.
_FONTS = {"Helvetica": 1.04, "Helvetica-Bold": 1.14}


class Paper:
    """Each call adds below what is there, and begins a new page when it must."""

    def __init__(self, header: str, footer: Sequence[str]) -> None:
        self._header, self._footer = header, footer
        self._pdf, self._images = pydyf.PDF(), pydyf.Dictionary()
        self._pages: list[pydyf.Stream] = []
        self._new_page()

    def paragraphs(self, texts: Iterable[str], size: float = 9.5, colour: Rgb = INK, bold: bool = False) -> None:
        for text in texts:
            for line in _lines(text, _TEXT_WIDTH_PT, size, bold):
                self._text(0, self._take(_LEADING * size), line, size, colour, bold)
            self._y += size / 4

    def heading(self, text: str) -> None:
        self._y = self._take(60) + 9  # never the last thing on a page
        self.paragraphs([text.upper()], 9, ACCENT, bold=True)

    def table(self, rows: list[list[str]]) -> None:
        """The first row holds the headings, and stays on a page with the rest."""
        top = self._take(14.5 * len(rows) + 4)
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                self._text(column * _TEXT_WIDTH_PT / 4, top + 14.5 * number, cell, 9.5, INK if number else MUTED)
            self._box(0, top + 14.5 * number + 13, _TEXT_WIDTH_PT, 0.5, LINE)

    def pictures(self, captioned: Sequence[tuple[str, Image.Image]]) -> None:
        width = (_TEXT_WIDTH_PT + 4) / _PICTURES_A_ROW - 4
        for start in range(0, len(captioned), _PICTURES_A_ROW):
            row = [(_lines(caption, width, 8), image) for caption, image in captioned[start : start + _PICTURES_A_ROW]]
            height = width * row[0][1].height / row[0][1].width
            top = self._take(height + 8 + 10 * max(len(lines) for lines, _ in row)) + 4
            for column, (lines, image) in enumerate(row):
                self._image(column * (width + 4), top, width, height, image)
                for number, line in enumerate(lines):
                    self._text(column * (width + 4), top + height + 1 + 10 * number, line, 8, MUTED)

    def legend(self, colours: dict[str, Rgb]) -> None:
        top = self._take(14)
        for column, (name, colour) in enumerate(colours.items()):
            self._box(85 * column, top + 2, 6, 6, colour)
            self._text(85 * column + 9, top, name, 8, MUTED)

    def pdf(self, title: str) -> bytes:
        entries = {"Type": "/Font", "Subtype": "/Type1", "Encoding": "/WinAnsiEncoding"}
        fonts = pydyf.Dictionary({name: pydyf.Dictionary(entries | {"BaseFont": f"/{name}"}) for name in _FONTS})
        for number, content in enumerate(self._pages, 1):
            self._page = content
            self._text(_TEXT_WIDTH_PT - 40, _BOTTOM_PT + 10, f"Page {number} of {len(self._pages)}", 7.5, MUTED)
            self._pdf.add_object(content)
            page = {
                "Type": "/Page",
                "Parent": self._pdf.pages.reference,
                "MediaBox": pydyf.Array([0, 0, _WIDTH_PT, _HEIGHT_PT]),
                "Contents": content.reference,
                "Resources": pydyf.Dictionary({"Font": fonts, "XObject": self._images}),
            }
            self._pdf.add_page(pydyf.Dictionary(page))
        self._pdf.info["Title"] = pydyf.String(title)
        self._pdf.write(written := io.BytesIO(), version=b"1.4")
        return written.getvalue()

    def _new_page(self) -> None:
        self._page, self._y = pydyf.Stream(compress=True), float(_TOP_PT)
        self._pages.append(self._page)
        self._text(0, 32, "Pulmo", 14, ACCENT, bold=True)
        self._text(70, 36.5, _lines(self._header, _TEXT_WIDTH_PT - 70, 9.5)[0], 9.5, INK)
        self._box(0, 52, _TEXT_WIDTH_PT, 1.2, ACCENT)
        for number, line in enumerate(self._footer):
            self._text(0, _BOTTOM_PT + 10 + 10 * number, line, 7.5, MUTED, bold=not number)

    def _take(self, height: float) -> float:
        """Set aside so much of a page, and return its top."""
        if self._y + height > _BOTTOM_PT:
            self._new_page()
        self._y += height
        return self._y - height

    def _text(self, x: float, top: float, text: str, size: float, colour: Rgb, bold: bool = False) -> None:
        self._page.set_color_rgb(*(each / 255 for each in colour))
        self._page.begin_text()
        self._page.set_font_size(list(_FONTS)[bold], size)
        self._page.move_text_to(_MARGIN_PT + x, _HEIGHT_PT - top - size)
        self._page.show_text_string(plain(text))
        self._page.end_text()

    def _box(self, x: float, top: float, width: float, height: float, colour: Rgb) -> None:
        self._page.set_color_rgb(*(each / 255 for each in colour))
        self._page.rectangle(_MARGIN_PT + x, _HEIGHT_PT - top - height, width, height)
        self._page.fill()

    def _image(self, x: float, top: float, width: float, height: float, image: Image.Image) -> None:
        image.save(jpeg := io.BytesIO(), "JPEG", quality=85, subsampling=0)
        entries = {"Type": "/XObject", "Subtype": "/Image", "Filter": "/DCTDecode", "ColorSpace": "/DeviceRGB"}
        size = {"Width": image.width, "Height": image.height, "BitsPerComponent": 8}
        self._pdf.add_object(stream := pydyf.Stream([jpeg.getvalue()], entries | size))
        self._images[name := f"Image{stream.number}"] = stream.reference
        self._page.push_state()
        self._page.set_matrix(width, 0, 0, height, _MARGIN_PT + x, _HEIGHT_PT - top - height)
        self._page.draw_x_object(name)
        self._page.pop_state()


def _lines(text: str, width_pt: float, size: float, bold: bool = False) -> list[str]:
    return wrapped(text, width_pt / size / list(_FONTS.values())[bold])
