"""Secondary captures, which every PACS can show: a summary, then the key pictures."""

import highdicom as hd
import numpy as np
from PIL import Image, ImageDraw
from pydicom.dataset import Dataset

from pulmo.report import wording
from pulmo.report.dicom import digest
from pulmo.report.dicom.filing import Filing
from pulmo.report.dicom.pictures import LEGEND, Picture
from pulmo.report.dicom.text import font, plain, wrapped
from pulmo.result import Result

_STRIP_PX = 84  # under each picture, for its caption, the legend and the notice
_MARGIN_PX = 16
_SUMMARY = "Summary"
_INK, _MUTED, _URGENT = "#ffffff", "#aab7c2", "#ff6b5e"


def captures(result: Result, pictures: list[Picture], filing: Filing) -> list[Dataset]:
    summary = Picture(_SUMMARY, _summary(result, *pictures[0].image.size), "P")
    return [_capture(number, picture, result, filing) for number, picture in enumerate([summary, *pictures], 1)]


def _capture(number: int, picture: Picture, result: Result, filing: Filing) -> Dataset:
    capture = hd.sc.SCImage(
        np.asarray(_with_strip(picture, result)),
        hd.PhotometricInterpretationValues.RGB,
        bits_allocated=8,
        coordinate_system=hd.CoordinateSystemNames.PATIENT,
        patient_orientation=("L", picture.down),
        study_instance_uid=filing.study_uid,
        **filing.arguments("images", number),
    )
    capture.ConversionType, capture.BodyPartExamined = "WSD", "CHEST"
    capture.ImageComments = plain(picture.caption)
    capture.BurnedInAnnotation = "NO"  # which means: nothing in the pixels identifies the patient
    capture.LossyImageCompression = "01"  # a view is a JPEG
    return capture


def _with_strip(picture: Picture, result: Result) -> Image.Image:
    width, height = picture.image.size
    image = Image.new("RGB", (width, height + _STRIP_PX))
    image.paste(picture.image)
    draw, x = ImageDraw.Draw(image), float(_MARGIN_PX)
    draw.text((x, height + 6), plain(picture.caption), _INK, font(20))
    draw.text((x, height + 60), result.notice, _MUTED, font(14))
    for name, rgb in LEGEND.items() if picture.caption != _SUMMARY else ():
        words = name.replace("_", " ")
        draw.rectangle((x, height + 39, x + 11, height + 50), rgb)
        draw.text((x + 17, height + 34), words, _INK, font(16))
        x += 40 + font(16).getlength(words)
    return image


def _summary(result: Result, width: int, height: int) -> Image.Image:
    image = Image.new("RGB", (width, height))
    draw, y = ImageDraw.Draw(image), _MARGIN_PX

    def write(texts: list[str], size_px: int, colour: str = _INK) -> None:
        nonlocal y
        for line in (line for text in texts for line in wrapped(text, (width - 4 * _MARGIN_PX) / size_px)):
            draw.text((_MARGIN_PX, y), line, colour, font(size_px))
            y += round(1.3 * size_px)
        y += 10 * bool(texts)

    write(wording.alerts(result), 22, _URGENT)
    write([digest.headline(result)], 30)
    write([wording.description(result)], 18)
    write([" ".join(wording.pattern(result, digest.mark(result)))], 18)
    for row in digest.amounts(result):
        for column, cell in enumerate(row):
            colour = _INK if column and row[0] else _MUTED
            draw.text((_MARGIN_PX + column * width // 4.3, y), plain(cell), colour, font(18))
        y += 26
    y += 10
    write(digest.partial(result), 16)
    # The warnings themselves can quote file names, which must not be burned into pixels.
    count = len(result.warnings)
    notes = [f"The report has {count} warning{'s' * (count > 1)} about this scan: read it too."] if count else []
    write([*notes, digest.UNCHECKED], 16, _MUTED)
    return image
