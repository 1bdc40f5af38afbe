import numpy as np
import pytest

from harness.masks import relabelled
from pulmo import read_scan
from pulmo.diagnose.hopfield_call import call, call_from
from pulmo.segment.hopfield import Detection, detect
from pulmo.segment.hopfield.model import bundled
from pulmo.segment.plausibility import segment_chest
from training.hopfield.rule import read_patient, recalls

MODEL = bundled()
USERS = MODEL.model_copy(update={"rule": MODEL.rule.model_copy(update={"covid19": None})})


def counts(lesion_windows, diagnosis="covid19", model=MODEL):
    """Ten slices of 500 windows."""
    chosen = np.array([pattern.diagnosis == diagnosis for pattern in model.patterns])
    healthy = np.array([pattern.kind == "healthy" for pattern in model.patterns])
    return np.tile(chosen * lesion_windows / chosen.sum() + healthy * (500 - lesion_windows), (10, 1))


@pytest.mark.parametrize("model", [MODEL, USERS])
def test_normal_grows_less_likely_with_every_lesion(model):
    calls = [call_from(counts(windows), model) for windows in (0, 3, 12, 60, 500)]
    for each in calls:
        assert list(each) == ["covid19", "other", "normal"]
        assert sum(each.values()) == pytest.approx(1)
        assert min(each.values()) > 0
    normal = [each["normal"] for each in calls]
    assert normal == sorted(normal, reverse=True)
    assert normal[0] > 0.6
    assert normal[-2] < 0.05


@pytest.mark.parametrize("diagnosis", ["covid19", "other"])
def test_a_users_patterns_vote(diagnosis):
    assert call_from(counts(100, diagnosis), USERS)[diagnosis] > 0.8


def test_a_users_patterns_of_one_diagnosis_cannot_tell_it_from_the_other():
    model = USERS.model_copy(update={"patterns": [each for each in USERS.patterns if each.diagnosis != "other"]})
    chances = call_from(counts(100, model=model), model)
    assert chances["covid19"] == chances["other"]


def test_pictures_that_were_left_out_have_no_say():
    lungs = np.zeros((20, 4, 4), np.uint8)
    detection = Detection(lungs, lungs, recalls=np.vstack([counts(0), counts(400)]), model=MODEL)
    assert set(call(detection).values()) == {1 / 3}
    assert call(relabelled(detection, np.s_[:10], lungs=1)) == call_from(counts(0), MODEL)


@pytest.mark.parametrize(
    ("name", "ill"),
    [("covid-ge.nii.gz", True), ("pneumonia.nii.gz", True), ("covid-siemens-dicom", True), ("normal.nii.gz", False)],
)
def test_tells_pneumonia_from_normal_in_whole_studies(data, name, ill):
    chances = call(detect(read_scan(data / "studies" / name)))
    assert (chances["normal"] < 0.5) == ill


def test_training_counts_what_the_engine_counts(data):
    scan = read_scan(data / "diagnosis" / "other" / "other_01")
    detection = segment_chest(scan, detect)
    assert call_from(recalls(read_patient("other_01", MODEL).pictures, MODEL), MODEL) == pytest.approx(call(detection))
