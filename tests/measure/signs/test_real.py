"""The public studies, through the bundled network."""

from functools import cache

import numpy as np
import pytest

from benchmarks.signs.inserted import trials
from benchmarks.signs.insertion import INSERTS
from benchmarks.signs.real import signs_of

ALARMS = {"nodule_or_mass", "pneumothorax", "honeycombing", "cavity", "emphysema"}


@pytest.fixture(scope="module")
def present(data):
    @cache
    def of(name):
        (answers,) = signs_of([data / "studies" / name]).values()
        return {key: sign for key, sign in answers.items() if sign.status == "present"}

    return of


def test_nothing_fires_on_the_normal_study(present):
    assert not present("normal.nii.gz")


@pytest.mark.parametrize("name", ["covid-siemens-dicom", "covid-ge.nii.gz", "pneumonia.nii.gz"])
def test_pneumonia_raises_no_alarm(present, name):
    assert "ground_glass" in present(name)
    assert not ALARMS & set(present(name))


@pytest.mark.parametrize(
    ("name", "side", "at"),
    [
        ("nodules.nii.gz", "left", 25),
        ("cancer-sharp-kernel.nii.gz", "right", 16),
        ("mass-and-effusion.nii.gz", "right", 26),
    ],
)
def test_real_nodules_are_found(present, name, side, at):
    sign = present(name)["nodule_or_mass"]
    assert side in sign.sides
    assert abs(sign.key_image.slice - at) <= 1
    assert ALARMS & set(present(name)) == {"nodule_or_mass"}


def test_each_sign_fires_on_at_most_one_normal_patient_in_twenty(data):
    patients = signs_of((data / "diagnosis" / "normal").iterdir()).values()
    shares = {key: np.mean([own[key].status == "present" for own in patients]) for key in next(iter(patients))}
    assert max(shares.values()) <= 0.05, shares
    assert shares["pneumothorax"] == 0


@pytest.mark.parametrize("key", ["nodule", "cavity", "stripe", "pneumothorax"])
def test_most_findings_inserted_into_the_normal_study_are_found(data, key):
    results = [is_found for _, is_found in trials(INSERTS[key], [data / "studies" / "normal.nii.gz"], 4)]
    assert sum(results) >= 3
