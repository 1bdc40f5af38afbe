"""Each detector on the phantom: its own finding, and the things that look like it."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.signs.insertion import INSERTS, insert
from benchmarks.signs.real import read_signs
from harness.masks import mapped, relabelled
from pulmo.labels import Lesion, Side
from pulmo.measure.signs import inspect
from pulmo.measure.volumes import measure
from pulmo.scan.phantom import make_phantom
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan

LOCAL = "paving", "septa", "stripe", "honeycomb", "bronchogram", "vessel", "cavity", "nodule", "pleural nodule", "mass"


def present(scan, masks):
    return {key: sign for key, sign in read_signs(scan, masks)[1].items() if sign.status == "present"}


def test_a_clear_phantom_has_no_sign_and_keeps_its_masks():
    scan, masks = make_phantom(())
    assert not present(scan, masks)
    np.testing.assert_equal(inspect(scan, masks).segmentation.maps, masks.maps)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("key", LOCAL)
def test_a_finding_is_named_and_shown_where_it_is(drawn, key, seed):
    scan, masks, site = drawn(key, seed)
    found = present(scan, masks)
    sign, spacing = found[INSERTS[key].sign], scan.spacing
    image = sign.key_image
    apart = np.subtract((image.slice, image.row, image.column), site[:3])
    assert np.linalg.norm(apart * (spacing.slice_mm, spacing.row_mm, spacing.column_mm)) < INSERTS[key].reach_mm
    assert sign.sides == (Side(site.side).key,)
    assert sign.place.startswith(Side(site.side).key)
    assert sign.basis == "rule-based"
    assert not {"pneumothorax", "emphysema", "nodule_or_mass"} & set(found) - {INSERTS[key].sign}


@pytest.mark.parametrize(("key", "size_mm", "word"), [("nodule", 12, "nodule"), ("mass", 40, "mass")])
def test_a_nodule_is_sized_and_counted_once(drawn, key, size_mm, word):
    sign = present(*drawn(key)[:2])["nodule_or_mass"]
    assert sign.size_mm == pytest.approx(size_mm, rel=0.2)
    assert sign.count == 1
    assert word in sign.extent


def test_a_single_slice_in_hu_is_read_on_its_own(drawn):
    scan, masks, site = drawn("nodule")
    one = np.s_[site.slice : site.slice + 1]
    found = present(Scan(scan.axial[one].T, scan.affine), mapped(masks, lambda mask: mask[one]))
    assert found["nodule_or_mass"].size_mm == pytest.approx(12, rel=0.2)


def test_a_mass_is_found_when_the_lung_mask_leaves_it_out(drawn, clear):
    scan, masks, _ = drawn("mass")
    masks = relabelled(masks, scan.axial - clear[0].axial > 300, lungs=0)
    assert "nodule_or_mass" in present(scan, masks)


@pytest.mark.parametrize("slope", [0, 0.4])
@pytest.mark.parametrize(("draw", "sign"), [("solid", "nodule_or_mass"), ("hollow", "cavity")])
def test_a_tube_through_the_slices_is_neither_nodule_nor_cavity(clear, draw, sign, slope):
    def tube(space):
        off_mm = np.hypot(space.inward - slope * space.up, space.across)
        return (space.within(off_mm, 5), 0) if draw == "solid" else (space.within(off_mm, 10), space.within(off_mm, 6))

    finding = INSERTS["nodule"]._replace(draw=tube, reach_mm=60, wall_mm=(25, 30), clearance_mm=22)
    assert sign not in present(insert(*clear, finding, 0).scan, clear[1])


def test_a_thin_walled_cyst_is_no_cavity(clear):
    cyst = INSERTS["cavity"]._replace(draw=lambda space: (space.ball(22, 0), space.ball(20, 0)))
    assert "cavity" not in present(insert(*clear, cyst, 0).scan, clear[1])


def test_the_phantoms_pneumonia_is_described_and_is_no_mass():
    found = present(*make_phantom())
    assert set(found) == {"ground_glass", "consolidation", "bilateral", "peripheral", "multifocal"}
    assert found["consolidation"].sides == ("left",)
    assert found["ground_glass"].basis == "validated on labelled patients"
    assert all(sign.extent and sign.place and sign.key_image for sign in found.values())


def test_crazy_paving_takes_its_label_from_the_opacities_alone(drawn):
    scan, before, _ = drawn("paving")
    found, masks = present(scan, before), inspect(scan, before).segmentation
    assert Lesion.CRAZY_PAVING not in before.lesions
    paving = masks.lesions == Lesion.CRAZY_PAVING
    assert paving.sum() > 0.4 * (before.lesions > 0).sum()
    assert np.array_equal(masks.lesions > 0, before.lesions > 0)
    assert found["crazy_paving"].volume_ml == pytest.approx(scan.spacing.voxel_ml @ paving.sum(axis=(1, 2)), abs=0.01)
    assert found["ground_glass"].volume_ml > found["crazy_paving"].volume_ml


def test_noise_in_ground_glass_is_no_crazy_paving(drawn):
    scan, masks, _ = drawn("vessel")
    noise = np.random.default_rng(0).normal(0, 90, scan.hu.shape).astype(np.int16)
    found = present(replace(scan, hu=scan.hu + noise), masks)
    assert not {"crazy_paving", "honeycombing", "septal_thickening", "pneumothorax", "emphysema"} & set(found)


@pytest.mark.parametrize("is_masked_as_lung", [True, False])
@pytest.mark.parametrize("key", ["pneumothorax", "large pneumothorax", "collapse"])
def test_a_pneumothorax_is_urgent_and_is_neither_lung_nor_emphysema(drawn, clear, key, is_masked_as_lung):
    scan, masks, site = drawn(key)
    air = (scan.axial < -960) & (clear[0].axial > -940) & (masks.lungs > 0)
    if not is_masked_as_lung:
        masks = relabelled(masks, air, lungs=0)
    found, masks = present(scan, masks), inspect(scan, masks).segmentation
    assert found["pneumothorax"].urgent
    assert found["pneumothorax"].sides == (Side(site.side).key,)
    assert found["pneumothorax"].volume_ml == pytest.approx(scan.spacing.voxel_ml @ air.sum(axis=(1, 2)), rel=0.3)
    assert np.mean(masks.lungs[air] > 0) < 0.12
    assert "emphysema" not in found
    assert measure(scan, masks).lungs.emphysema_percent < 1


@pytest.mark.parametrize("lungs", ["emphysema", "lifted by scatter"])
def test_a_pneumothorax_is_found_where_air_and_lung_differ_less(drawn, clear, lungs):
    host = drawn("emphysema")[0] if lungs == "emphysema" else clear[0]
    scan = insert(host, clear[1], INSERTS["large pneumothorax"], 0).scan
    scan = scan if lungs == "emphysema" else replace(scan, hu=scan.hu + np.int16(35))
    assert "pneumothorax" in present(scan, clear[1])


def test_emphysema_is_no_pneumothorax_cavity_or_honeycombing(drawn):
    scan, masks, _ = drawn("emphysema")
    found = present(scan, masks)
    assert set(found) == {"emphysema"}
    assert found["emphysema"].place == "both lungs"


def test_gas_behind_a_wall_is_no_pneumothorax(clear):
    def bowel(space):
        return space.within(space.wall_mm, 26) * space.ball(110, 0), space.within(space.wall_mm, 20) * space.ball(98, 0)

    scan = insert(*clear, INSERTS["pneumothorax"]._replace(draw=bowel), 0).scan
    masks = relabelled(clear[1], abs(scan.axial - clear[0].axial) > 60, lungs=0)
    assert "pneumothorax" not in present(scan, masks)


def test_signs_do_not_depend_on_how_the_array_lies(drawn):
    scan, masks, _ = drawn("nodule")
    turned = Scan(scan.hu.transpose(2, 0, 1)[::-1], scan.affine[:, [2, 0, 1, 3]] * [-1, 1, 1, 1])
    assert read_signs(turned, masks)[1] == read_signs(scan, masks)[1]


def test_sizes_hold_when_pixels_are_not_square(drawn):
    scan, masks, _ = drawn("nodule")
    fine = Scan(scan.axial.repeat(2, axis=2).T, scan.affine * [0.5, 1, 1, 1])
    sign = present(fine, mapped(masks, lambda mask: mask.repeat(2, axis=2)))["nodule_or_mass"]
    assert sign.size_mm == pytest.approx(present(scan, masks)["nodule_or_mass"].size_mm, rel=0.1)


@pytest.mark.parametrize("seed", range(12))
def test_any_masks_on_any_grid_get_an_answer(drawn, seed):
    """Crude engines, cropped scans and single slices."""
    rng = np.random.default_rng(seed)
    scan, masks, _ = drawn(rng.choice(["mass", "paving", "large pneumothorax"]))
    start, (top, left) = rng.integers(0, 30), rng.integers(0, 130, 2)
    part = np.s_[start : start + rng.choice([1, 2, 9]), top : top + 200, left : left + 200]
    lungs = np.roll(masks.lungs, rng.integers(-9, 10, 2), (1, 2))[part].copy()
    lesions = rng.integers(0, 4, (len(lungs), 10, 10), np.uint8).repeat(20, 1).repeat(20, 2) * (lungs > 0)
    small = Scan(scan.axial[part].T, scan.affine * [*rng.uniform(0.3, 1.8, 2), rng.uniform(0.2, 4), 1])
    for finding in inspect(small, Segmentation(lungs, lesions)).found.values():
        image = finding.key_image
        assert all(0 <= at < size for at, size in zip((image.slice, image.row, image.column), lungs.shape, strict=True))
