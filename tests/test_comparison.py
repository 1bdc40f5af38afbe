import json
from itertools import permutations

import numpy as np
import pytest
from PIL import Image

from harness.builders import pulmo, windowed, write_nifti
from pulmo import InputError, Scan, analyze, compare, load_result, read_scan, save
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


def slab(chest, slices):
    return analyze(Scan(chest.hu[:, :, slices], chest.affine)).result


@pytest.mark.parametrize(
    ("first", "second"), [(np.s_[12:20], np.s_[14:22]), (np.s_[:18], np.s_[13:]), (np.s_[:17], np.s_[:20])]
)
def test_two_slabs_of_one_scan_give_no_trend(chest, first, second):
    change = compare(slab(chest, first), slab(chest, second))
    assert "different parts of the lungs" in change.not_comparable_because
    assert {change.trend, *(each.trend for each in change.by_side.values())} == {None}


def test_no_two_slabs_of_a_real_scan_show_a_change(data):
    scan = read_scan(data / "studies" / "covid-ge.nii.gz")
    spacing = scan.spacing
    upright = Scan(scan.axial.T, np.diag([-spacing.column_mm, -spacing.row_mm, spacing.slice_mm, 1]))
    slabs = [slab(upright, each) for each in (np.s_[:], np.s_[20:], np.s_[24:], np.s_[:40], np.s_[18:36], np.s_[26:44])]
    assert {compare(*pair).trend for pair in permutations(slabs, 2)} <= {None, "stable"}


def test_two_scans_that_lack_the_same_part_still_show_a_change(chest):
    milder = make_phantom(PNEUMONIA[2:], slices=30, size_px=192)[0]
    before, after = slab(milder, np.s_[:22]), slab(chest, np.s_[:22])
    assert (after.coverage.cut_off, compare(before, after).trend) == (("top",), "progressing")


def test_results_that_know_different_signs_and_classes_are_compared_on_what_both_know(tmp_path, analysis, milder):
    save(milder, tmp_path / "other")
    stored = json.loads((tmp_path / "other/result.json").read_text())
    stored["signs"]["tree_in_bud"] = stored["signs"].pop("cavity") | {"name": "Tree-in-bud", "status": "present"}
    classes = stored["involvement"]["by_class"]
    classes["fibrosis"] = classes.pop("crazy_paving")
    (tmp_path / "other/result.json").write_text(json.dumps(stored))
    save(analysis, tmp_path / "own")
    for before, after in permutations((tmp_path / "other", tmp_path / "own")):
        assert pulmo("compare", before, after, "--out", tmp_path).returncode == 0
        change = json.loads((tmp_path / "comparison.json").read_text())
        assert set(change["by_class"]) == {"ground_glass", "consolidation"}
        assert not {"cavity", "tree_in_bud"} & {*change["new_signs"], *change["gone_signs"]}
