import numpy as np

from pulmo.tables.writing import Decimals, as_csv


def test_text_is_never_a_formula_whatever_its_column_is_called():
    table = {"p_note": ["=1+1", "a,b"], "gain_note": ["-2", "@x"]}
    assert as_csv(table) == b"p_note,gain_note\r\n'=1+1,'-2\r\n\"a,b\",'@x\r\n"


def test_numbers_keep_their_sign_and_gaps_are_empty():
    table = {"change": Decimals(np.array([-0.25, np.nan, 1])), "other": [None, 1, 1.0]}
    assert as_csv(table) == b"change,other\r\n-0.2500,\r\n,1\r\n1.0000,1.0\r\n"
