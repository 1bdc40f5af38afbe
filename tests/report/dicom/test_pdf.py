import io
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from pulmo.report.dicom import pdf

SCRIPTS = [
    "Иванов Ёж",
    "Ψυχή",
    "Łódź Nguyễn Științe Əliyev",
    "肺炎 繁體 简体",
    "ひらがな カタカナ",
    "홍길동",
    "≥ 5 µm²",
]
PICTURE = Image.new("RGB", (60, 50), "grey")


def everywhere(text):
    """A document with the text in seven places."""
    body = [
        *pdf.paragraphs([text]),
        *pdf.paragraphs([text], 19, bold=True),
        pdf.table([["", "Right", "Left", "Both"], [text, "1"]]),
        *pdf.pictures([(text, PICTURE)], {text: (255, 0, 0)}),
    ]
    return pdf.build("Title", text, ["Notice", text], body)


def alone(text):
    return pdf.build("Title", "", [], pdf.paragraphs([text], 19))


@pytest.fixture
def poppler(program):
    def run(tool, content, *arguments):
        done = subprocess.run([program(tool), *arguments], input=content, capture_output=True, check=True)
        assert not done.stderr
        return done.stdout

    return run


@pytest.fixture
def text_of(poppler):
    return lambda content, *options: " ".join(poppler("pdftotext", content, *options, "-", "-").decode().split())


@pytest.mark.parametrize("text", SCRIPTS)
def test_each_script_can_be_extracted_from_every_place(text, text_of):
    assert text_of(everywhere(text), "-raw").count(text) == 7


def test_each_letter_is_drawn_and_unlike_the_others(poppler):
    letters = " ЖЯψήțễ肺體简ひカ홍길"
    pages = [poppler("pdftoppm", alone(letter), "-gray", "-r", "40", "-") for letter in letters]
    assert len({np.asarray(Image.open(io.BytesIO(page))).tobytes() for page in pages}) == len(letters)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Mu\N{COMBINING DIAERESIS}ller", "Müller"),
        ("one\ttwo\nthree\N{IDEOGRAPHIC SPACE}four", "one two three four"),
        ("\N{HEBREW LETTER ALEF}\N{ARABIC LETTER BEH}\N{DEVANAGARI LETTER KA}", "[U+05D0][U+0628][U+0915]"),
        ("\N{GRINNING FACE}\U00010400\udcff", "[U+1F600][U+10400][U+DCFF]"),
        ("1\0\N{SOFT HYPHEN}\N{RIGHT-TO-LEFT OVERRIDE}2", "1[U+0000][U+00AD][U+202E]2"),
    ],
)
def test_a_character_that_can_t_be_printed_is_named(text, shown, text_of):
    assert shown in text_of(alone(text))


@pytest.mark.parametrize(
    "text", ["<b>x</b>", "&amp; &#65; &", "</font>肺<para>", '<img src="a.png"/>', "<a href='b'>c</a>"]
)
def test_markup_stays_text(text, text_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PICTURE.save("a.png")
    content = everywhere(text)
    assert text_of(content, "-raw").count(text) == 7
    assert content.count(b"/Subtype /Image") == 1
    assert b"/Annot" not in content


@pytest.mark.parametrize("word", ["W", "肺", "Wж肺", "W "])
def test_long_text_flows_over_numbered_pages_and_keeps_to_the_margins(word, text_of):
    body = [
        pdf.heading("Long"),
        *pdf.paragraphs([word * 5000]),
        pdf.table([["", "a", "b", "c"], [word * 1000, "1"], *[[word, "2"]] * 80]),
        *pdf.pictures([("slice", PICTURE)] * 20, {f"{word} {number}": (0, 0, 0) for number in range(60)}),
    ]
    content = pdf.build("Title", word * 3000, ["Notice"], body)
    text = text_of(content, "-raw")
    pages = re.findall(r"Page (\d+) of (\d+)", text)
    assert len(pages) > 3
    assert pages == [(str(number), str(len(pages))) for number in range(1, len(pages) + 1)]
    assert text.count("Pulmo") == text.count("Notice") == len(pages)
    assert text.count(word[0]) == 5000 + 1000 + 80 + 60 + 3000 + len(pages) * 120 // len(word)
    boxes = np.array(
        re.findall(r'xMin="(.+?)" yMin="(.+?)" xMax="(.+?)" yMax="(.+?)"', text_of(content, "-bbox")), float
    )
    assert (boxes >= (39, 20, 39, 20)).all()
    assert (boxes <= (557, 822, 557, 822)).all()


def test_the_same_content_gives_the_same_bytes_in_any_thread():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(everywhere, SCRIPTS * 2)) == [everywhere(text) for text in SCRIPTS] * 2
