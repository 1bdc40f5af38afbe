import json

import numpy as np
import pytest
from PIL import Image

from harness.builders import pulmo, windowed, write_nifti
from pulmo import InputError, Scan, analyze, compare, load_result, save
from pulmo.report.follow_up import matching_slices
from pulmo.report.views import Viewer
from pulmo.scan.phantom import PNEUMONIA, make_phantom
from pulmo.scan.types import Series, Source
from pulmo.stored import load_analysis


@pytest.fixture(scope="module")
def milder():
    return analyze(make_phantom(PNEUMONIA[2:], slices=40, size_px=192)[0])


def test_the_change_is_found_in_the_right_place_and_direction(analysis, milder):
    change = compare(milder.result, analysis.result)
    assert (change.trend, change.by_side["right"].trend, change.by_side["left"].trend) == ("progressing",) * 2 + (
        "stable",
    )
    assert change.by_class["ground_glass"].trend == change.by_zone["right_middle"].trend == "progressing"
    assert compare(analysis.result, milder.result).trend == "resolving"


def test_the_same_chest_scanned_otherwise_is_stable(analysis):
    again = analyze(make_phantom(slices=44, size_px=224, seed=1)[0])
    assert compare(analysis.result, again.result).trend == "stable"


def test_slices_are_matched_by_anatomy_not_by_number(analysis, milder):
    for one, other in matching_slices(Viewer(milder), Viewer(analysis)):
        assert one / 40 == pytest.approx(other / 30, abs=0.04)


def test_other_patients_and_swapped_dates_are_refused(analysis):
    def visit(patient_id, date):
        source = Source(series=Series(id="1", uid="1", description="", slices=1, date=date))
        return analysis.result.model_copy(update={"patient_id": patient_id, "source": source})

    with pytest.raises(InputError, match="two different patient ids"):
        compare(visit("A", None), visit("B", None))
    assert compare(visit("A", None), visit("B", None), same_patient=True).trend == "stable"
    with pytest.raises(InputError, match="the first study is the later one"):
        compare(visit("A", "2020-05-01"), visit("A", "2020-04-01"))


def test_half_a_chest_gives_no_trend(analysis, chest):
    assert compare(analysis.result, analyze(Scan(chest.hu[:, :, 14:], chest.affine)).result).trend is None


def test_saved_results_open_with_their_masks(tmp_path, analysis, chest):
    for index in (12, 15):
        Image.fromarray(windowed(chest.axial[index, index:])).save(tmp_path / f"{index}.png")
    for each in (analyze(tmp_path), analysis):
        save(each, tmp_path / "out")
        assert np.array_equal(load_analysis(tmp_path / "out").lesions.axial, each.lesions.axial)
    file = tmp_path / "out" / "result.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"schema_version": 2}))
    with pytest.raises(InputError, match="newer Pulmo"):
        load_result(file)


def test_the_command_takes_a_result_and_a_study(tmp_path, milder, chest):
    save(milder, tmp_path / "before")
    study = write_nifti(tmp_path / "after.nii", chest.hu, chest.affine)
    run = pulmo("compare", tmp_path / "before" / "result.json", study, "--out", tmp_path)
    assert run.stdout.startswith("Progressing"), run.stderr
    assert json.loads((tmp_path / "comparison.json").read_text())["trend"] == "progressing"
    assert (tmp_path / "comparison.html").read_text().count("<figure>") == 8
