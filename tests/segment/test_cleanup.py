import numpy as np
import pytest

from pulmo.segment.cleanup import HALF, clean_up, remove_external_air
from pulmo.segment.framing import network_input
from pulmo.segment.network import BUNDLED

LUNG, LEFT, OPACITY, EFFUSION = map(BUNDLED.channels.index, ("lung", "left", "opacity", "pleural_effusion"))


@pytest.fixture
def answers():
    """A large right lung and a small left one."""
    answers = np.zeros((20, len(BUNDLED.channels), 40, 60), np.uint8)
    answers[4:, LUNG, 5:30, 2:25] = answers[12:, LUNG, 10:20, 40:50] = 255
    answers[:, LEFT, :, 30:] = 255
    return answers


def test_bowel_gas_goes_and_a_small_lung_stays(answers):
    lungs = answers[:, LUNG].copy()
    answers[:2, [LUNG, OPACITY], 20:24, 44:48] = 255
    clean_up(answers, BUNDLED)
    assert np.array_equal(answers[:, LUNG], lungs)
    assert not answers[:, OPACITY].any()


def test_dense_lesions_are_lung(answers):
    answers[8:12, OPACITY, 30:35, 5:20] = 255
    clean_up(answers, BUNDLED)
    assert (answers[8:12, LUNG, 30:35, 5:20] >= HALF).all()


def test_only_fluid_that_touches_a_lung_is_pleural(answers):
    answers[5:9, EFFUSION, 30:34, 5:20] = answers[:3, EFFUSION, 30:38, 40:58] = 255
    clean_up(answers, BUNDLED)
    assert np.flatnonzero(answers[:, EFFUSION].any(axis=(1, 2))).tolist() == [5, 6, 7, 8]


def test_a_film_on_the_diaphragm_goes_and_a_basal_lesion_stays(answers):
    answers[4, OPACITY, 6:12, 4:20] = answers[4:9, OPACITY, 20:28, 4:20] = 255
    clean_up(answers, BUNDLED, slice_mm=5)
    assert np.flatnonzero(answers[:, OPACITY].any(axis=(0, 2))).tolist() == list(range(20, 28))


def test_air_in_front_of_the_chest_is_no_lung_but_a_cropped_lung_is():
    hu = np.full((80, 80), 40)
    hu[:20, :40] = hu[40:70, 5:35] = hu[:50, 45:75] = -900
    answer = np.zeros((len(BUNDLED.channels), 40, 40), np.float32)
    answer[LUNG, 2:9, 2:18] = answer[LUNG, 20:35, 3:17] = answer[LUNG, :25, 23:37] = 1
    remove_external_air(network_input(hu), answer, BUNDLED)
    assert answer[LUNG, [5, 25, 2], [10, 10, 30]].tolist() == [0, 1, 1]
