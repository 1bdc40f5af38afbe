import cv2
import numpy as np
import pytest

from pulmo import InputError
from pulmo.evaluate.overlap import dice
from pulmo.labels import Lesion
from pulmo.scan.phantom import make_phantom
from pulmo.segment.hopfield import detect
from pulmo.segment.hopfield.examples import LUNG_WINDOW_HU, MAX_PATTERNS, with_examples
from pulmo.segment.hopfield.model import bundled

HEALTHY_HU, HAZY_HU, DENSE_HU = -870, -560, -60


def save(path, hu, side=20):
    cv2.imwrite(path, np.interp(np.broadcast_to(hu, (side, side)), LUNG_WINDOW_HU, (0, 255)).astype(np.uint8))


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "healthy.png", HEALTHY_HU)
    save(tmp_path / "covid-ground-glass.png", HAZY_HU)
    return tmp_path


def test_three_examples_cut_from_one_chest_segment_another(tmp_path):
    scan, truth = make_phantom(slices=30, seed=1)
    for name, value in (("healthy", 0), ("ground glass", Lesion.GROUND_GLASS), ("consolidation", Lesion.CONSOLIDATION)):
        region = ((truth.lesions == value) & (truth.lungs > 0) & ((scan.axial < -700) | (value > 0))).view(np.uint8)
        depths = np.stack([cv2.distanceTransform(plane, cv2.DIST_L2, 3) for plane in region])
        z, y, x = np.unravel_index(depths.argmax(), depths.shape)
        save(tmp_path / f"{name}.png", scan.axial[z, y - 6 : y + 6, x - 6 : x + 6], 12)
    scan, truth = make_phantom(slices=40, seed=2)
    detection = detect(scan, tmp_path)
    assert detection.recalls.shape == (40, 3)
    for kind in (Lesion.GROUND_GLASS, Lesion.CONSOLIDATION):
        assert dice(detection.lesions == kind, truth.lesions == kind) > 0.7


def test_the_examples_replace_the_bundled_patterns(folder):
    assert Lesion.CONSOLIDATION not in detect(make_phantom(slices=30)[0], folder).lesions


@pytest.mark.parametrize(
    ("name", "kind", "diagnosis"),
    [
        ("COVID19_Consolidation 2.PNG", "consolidation", "covid19"),
        ("non-covid consolidation.jpg", "consolidation", "other"),
        ("CAP_CrazyPaving1.tif", "crazy paving", "other"),
        ("ggo.png", "ground glass", None),
    ],
)
def test_names_as_people_write_them(folder, name, kind, diagnosis):
    save(folder / name, DENSE_HU, 48)
    (folder / "notes.txt").write_text("from the March cases")
    (folder / "._healthy.png").write_bytes(b"a file system's own")
    (pattern,) = (each for each in with_examples(bundled(), folder).patterns if each.origin == name)
    assert (pattern.kind, pattern.diagnosis) == (kind, diagnosis)


def test_a_pattern_shown_for_both_diagnoses_votes_for_neither(folder):
    save(folder / "other-ground-glass.png", HAZY_HU)
    assert [pattern.diagnosis for pattern in with_examples(bundled(), folder).patterns] == [None, None]


@pytest.mark.parametrize(
    ("name", "hu", "side", "cause"),
    [
        ("lesion.png", DENSE_HU, 20, "its name must hold"),
        ("ggo-and-consolidation.png", DENSE_HU, 20, "its name must hold"),
        ("consolidation.png", DENSE_HU, 512, "512 x 512"),
        ("consolidation.png", HEALTHY_HU, 20, "as dark as healthy"),
        ("consolidation.png", HAZY_HU, 20, "the same as consolidation.png"),
        ("normal-2.png", DENSE_HU, 20, "too dense"),
    ],
)
def test_an_unusable_example_is_named(folder, name, hu, side, cause):
    save(folder / name, hu, side)
    with pytest.raises(InputError, match=cause) as raised:
        with_examples(bundled(), folder)
    assert name in str(raised.value)


def test_a_damaged_or_sixteen_bit_image(folder):
    (folder / "consolidation.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match="damaged"):
        with_examples(bundled(), folder)
    cv2.imwrite(folder / "consolidation.png", np.full((20, 20), 1000, np.uint16))
    with pytest.raises(InputError, match="more than 8 bits"):
        with_examples(bundled(), folder)


def test_an_unusable_folder(folder):
    with pytest.raises(InputError, match="no such folder"):
        with_examples(bundled(), folder / "missing")
    (folder / "healthy.png").unlink()
    with pytest.raises(InputError, match="needs an image of healthy lung"):
        with_examples(bundled(), folder)
    for number in range(MAX_PATTERNS):
        save(folder / f"healthy-{number}.png", HEALTHY_HU)
    with pytest.raises(InputError, match="it holds 41"):
        with_examples(bundled(), folder)
