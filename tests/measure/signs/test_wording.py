import pytest
from PIL import Image

from benchmarks.signs.real import read_signs
from harness.masks import mapped, relabelled
from pulmo.labels import Lesion
from pulmo.measure.signs import Sign, inspect, overrule, signs
from pulmo.measure.volumes import measure
from pulmo.scan.phantom import Patch, make_phantom
from pulmo.scan.reading import read_scan
from pulmo.scan.types import Scan
from pulmo.signs import SIGNS

BEYOND = {"lymph_nodes", "embolism", "oedema", "asthma"}


@pytest.fixture(scope="module")
def seen(drawn):
    scan, masks, _ = drawn("nodule")
    return inspect(scan, masks), measure(scan, masks)


def not_assessed(answers):
    assert all(bool(sign.reason) == (sign.status == "not assessed") == (not sign.basis) for sign in answers.values())
    return {key for key, sign in answers.items() if sign.status == "not assessed"}


def test_every_sign_is_answered_and_survives_json(seen):
    answers = signs(*seen)
    assert list(answers) == list(SIGNS)
    assert not_assessed(answers) == BEYOND
    assert all(Sign.model_validate_json(sign.model_dump_json()) == sign for sign in answers.values())


def test_the_reader_overrules_and_the_programs_answer_is_kept(seen):
    entered = {"nodule_or_mass": False, "pneumothorax": True, "asthma": True, "embolism": False}
    answers = overrule(signs(*seen), entered)
    nodule, air, asthma, embolism = (answers[key] for key in ("nodule_or_mass", "pneumothorax", "asthma", "embolism"))
    assert (nodule.status, nodule.overruled, nodule.key_image, nodule.extent) == ("not detected", "present", None, None)
    assert (air.status, air.overruled, air.urgent) == ("present", "not detected", True)
    assert (asthma.status, asthma.overruled, asthma.reason, asthma.urgent) == ("present", None, None, False)
    assert (embolism.status, embolism.urgent) == ("not detected", False)
    assert {sign.basis for sign in (nodule, air, asthma, embolism)} == {"entered by the reader"}


def test_a_reader_who_agrees_keeps_the_measurements(seen):
    own, agreed = signs(*seen)["nodule_or_mass"], overrule(signs(*seen), {"nodule_or_mass": True})["nodule_or_mass"]
    assert (agreed.size_mm, agreed.key_image, agreed.overruled) == (own.size_mm, own.key_image, None)


def test_a_reader_can_enter_a_sign_that_a_stored_result_lacks(seen):
    older = {key: sign for key, sign in signs(*seen).items() if key != "embolism"}
    assert overrule(older, {"embolism": True})["embolism"].urgent


def test_an_unknown_entry_is_refused(seen):
    with pytest.raises(ValueError, match="no such sign: nodules"):
        overrule(signs(*seen), {"nodules": True})


def test_thick_slices_leave_fine_signs_unassessed_and_unlabelled(drawn):
    scan, masks, _ = drawn("paving")
    thick = mapped(masks, lambda mask: mask[::3])
    findings, answers = read_signs(Scan(scan.axial[::3].T, scan.affine * [1, 1, 3, 1]), thick)
    fine = {"crazy_paving", "septal_thickening", "honeycombing", "air_bronchogram", "vessel_thickening"}
    assert not_assessed(answers) == BEYOND | fine
    assert "7.5 mm" in answers["honeycombing"].reason
    assert Lesion.CRAZY_PAVING not in findings.segmentation.lesions


def test_one_central_patch_is_not_bilateral_peripheral_or_multifocal():
    _, answers = read_signs(*make_phantom([Patch(Lesion.GROUND_GLASS, (65, 10, -55), 22)], size_px=192))
    assert [key for key, sign in answers.items() if sign.status == "present"] == ["ground_glass"]
    assert answers["ground_glass"].place == "right upper zone"


def test_an_effusion_has_its_side_and_volume(clear):
    scan, masks = clear
    fluid = masks.lungs == 2
    fluid[:, :235] = False
    masks = relabelled(masks, fluid, lungs=0, lesions=Lesion.PLEURAL_EFFUSION)
    sign = read_signs(scan, masks)[1]["pleural_effusion"]
    assert sign.place == "left side"
    assert sign.volume_ml == pytest.approx(fluid.sum() * scan.spacing.voxel_ml[0], abs=0.01)
    assert fluid[sign.key_image.slice, sign.key_image.row, sign.key_image.column]


def test_an_engines_own_crazy_paving_is_reported():
    scan, masks = make_phantom(size_px=288, slices=60)
    masks = relabelled(masks, masks.lesions == Lesion.GROUND_GLASS, lesions=Lesion.CRAZY_PAVING)
    assert read_signs(scan, masks)[1]["crazy_paving"].status == "present"


@pytest.mark.parametrize(("key", "name"), [("nodule", "nodule_or_mass"), ("large pneumothorax", "pneumothorax")])
def test_pictures_get_signs_but_no_millimetres(drawn, tmp_path, key, name):
    scan, masks, site = drawn(key)
    Image.fromarray(((scan.axial[site.slice].clip(-1200, 300) + 1200) / 6).astype("uint8")).save(tmp_path / "one.png")
    _, answers = read_signs(read_scan(tmp_path), mapped(masks, lambda mask: mask[site.slice][None]))
    sign = answers[name]
    assert (sign.extent, sign.size_mm, sign.volume_ml, sign.zones) == ("on 1 picture", None, None, ())
    assert not_assessed(answers) == BEYOND | {"emphysema"}
