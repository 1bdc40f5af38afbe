from itertools import pairwise

import pytest

from harness.builders import dicom_series, write_dicom
from pulmo import analyze
from pulmo.batch.cohort import MOST_ROWS_SHOWN, Cohort
from pulmo.batch.rows import failed_row, result_row
from pulmo.ranking import UNSURE_WAIT_S


@pytest.fixture
def row(analysis):
    def make(covid, percent, urgent=False):
        result = analysis.result
        chances = {"covid19": covid, "other": 1 - covid, "normal": 0.0}
        changes = {
            "diagnosis": result.diagnosis.model_copy(update={"probabilities": chances, "withheld_because": None}),
            "involvement": result.involvement.model_copy(update={"percent": percent}),
            "signs": {
                key: sign.model_copy(update={"urgent": urgent and key == "pneumothorax"})
                for key, sign in result.signs.items()
            },
        }
        return result_row(result.model_copy(update=changes))

    return make


def test_urgent_then_failed_then_by_probability_and_severity(row):
    expected = [row(0.1, 1, urgent=True), failed_row("damaged"), row(0.9, 60), row(0.9, 10), row(0.1, 10), row(0.1, 1)]
    assert all(first.order < second.order for first, second in pairwise(expected))
    assert expected[0].reason.startswith("URGENT: possible pneumothorax")


def test_the_page_stays_small_and_the_table_whole(row):
    files = Cohort([row(0.5, 10)] * 10 * MOST_ROWS_SHOWN, False, []).files()
    assert files["cohort.csv"].count(b"\n") == 10 * MOST_ROWS_SHOWN + 1
    assert files["cohort.html"].count(b"/report.html") == MOST_ROWS_SHOWN
    assert b"A dot for one study in 3" in files["cohort.html"]
    assert b'<th>10 to 25%</th><td class="count">5,000</td>' in files["cohort.html"]
    assert b"These are the first 500 of 5,000" in files["cohort.html"]


def test_a_batch_flags_missing_slices_as_the_worklist_does(tmp_path, chest):
    series = dicom_series(chest)
    whole = result_row(analyze(write_dicom(tmp_path / "whole", series)).result)
    gapped = result_row(analyze(write_dicom(tmp_path / "gap", series[:14] + series[16:])).result)
    assert "Incomplete" not in whole.reason
    assert "Incomplete: slices are missing." in gapped.reason
    assert gapped.order[1] <= UNSURE_WAIT_S
