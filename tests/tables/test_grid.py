import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulmo.errors import InputError
from pulmo.tables import cells, sheets
from pulmo.tables.grid import read_grid

CLEAN = "path,label,size\na/1,covid,1.5\nb/2,normal,20\n"


def content(grid):
    return grid.header, grid.texts(0), grid.texts(1), grid.numbers(2).values.tolist()


EXPECTED = ("path", "label", "size"), ["a/1", "b/2"], ["covid", "normal"], [1.5, 20]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Export, March 2020\n\n" + CLEAN + ",,\n  \n",
        "Export,,\nRows,2,\n" + CLEAN.replace("\nb", "\n,,\nb"),
        CLEAN.replace("\n", ",\n"),
        CLEAN + "Total,,21.5\nEnd of report\n",
        '[{"path": "a/1", "label": "covid", "size": 1.5}, {"size": 20, "path": "b/2", "label": "normal"}]',
        '{"rows": [{"path": "a/1", "label": "covid", "size": "1.5"}, {"path": "b/2", "label": "normal", "size": 2e1}]}',
    ],
)
def test_every_way_of_saving_gives_the_same_grid(saved, text):
    assert content(read_grid(saved(text))) == EXPECTED


def test_known_names_find_a_header_below_a_title_as_wide(saved):
    grid = read_grid(saved("Files,Truth,Other\n" + CLEAN), lambda name: name in ("path", "label"))
    assert content(grid) == EXPECTED
    assert grid.place(1, 2) == "row 4, column 'size'"


def workbook(path, **named_rows):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in named_rows.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_gives_its_table_wherever_it_lies(tmp_path):
    rows = [["Title"], [], [None, "path", "label", "size"], [None, "a/1", "covid", 1.5], [None, "b/2", "normal", 20]]
    grid = read_grid(workbook(tmp_path / "t.xlsx", Notes=[["Read me"]], Data=rows))
    assert content(grid) == EXPECTED
    assert list(grid.row_numbers) == [4, 5]
    assert grid.notes == ("Sheet 'Data' was read, and not 'Notes'.",)


def test_a_typed_number_is_never_taken_for_thousands(tmp_path):
    grid = read_grid(workbook(tmp_path / "t.xlsx", Data=[["a", "b"], [1.125, "3,5"]]))
    assert [grid.numbers(column).values[0] for column in (0, 1)] == [1.125, 3.5]


def test_a_stray_distant_cell_is_refused_before_it_takes_all_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="pass the limits"):
        read_grid(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9", "row 3 has 3 cells where the header has 2"),
        ("a,b,c\n1,2,3\n4,5", "row 3 has 2 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "row 3 has a stray or unclosed quotation mark"),
        ('[{"a": {"b": 1}}]', "'a' of object 1 holds a list or an object"),
        ('{"a":' * 100_000, "not JSON"),
        ("PK\x03\x04 and no more", "not an xlsx workbook"),
        (",".join(["a"] * (sheets.MAX_COLUMNS + 1)) + "\n1", "pass the limits"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_their_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_grid(saved(text))


def test_other_encodings_and_missing_files_are_refused(tmp_path):
    (tmp_path / "t.csv").write_bytes("a,b\n1,Müller\n".encode("cp1252"))
    with pytest.raises(InputError, match="line 2 is not UTF-8"):
        read_grid(tmp_path / "t.csv")
    with pytest.raises(InputError, match="no such file"):
        read_grid(tmp_path / "none.csv")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a;b\n1,250;x\n3,5;x", [1.25, 3.5]),
        ("a;b\n1.250;3,5\n230;1", [1250, 230]),
        ("a;b\n1,250;3.5\n230;1", [1250, 230]),
        ("a,b\n1.250,x\n230,x", [1.25, 230]),
        ("a;b\n1\N{NO-BREAK SPACE}250,5;x\n1.250;x", [1250.5, 1250]),
        ("a;b\n<0,1;x\n≥ 20;x\nn/a;x\n;x\n95%;x", [0.1, 20, np.nan, np.nan, 95]),
    ],
)
def test_the_decimal_mark_comes_from_the_column_or_else_the_table(saved, text, values):
    assert read_grid(saved(text)).numbers(0).values == pytest.approx(values, rel=1e-4, nan_ok=True)


@pytest.mark.parametrize("text", ["a;b\n1.250;x\n230;x", 'a,b\n"1,250",x\n230,x', "a;b\n1,250;x\n2.5;x\n3,5;x"])
def test_an_ambiguous_mark_is_not_guessed(saved, text):
    with pytest.raises(InputError, match=r"row 2, column 'a'.*decimals or for thousands"):
        read_grid(saved(text)).numbers(0)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=6),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.booleans(),
)
def test_numbers_survive_every_convention(hundredths, marks, grouped):
    written = [f"{each / 100:{',' * grouped}.2f}".translate(str.maketrans(",.", marks)) for each in hundredths]
    assert cells.numbers(written, lambda: None).values == pytest.approx(np.array(hundredths) / 100)
