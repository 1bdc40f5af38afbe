"""The bundled network, on patients that it never saw."""

from benchmarks.segmentation import score
from pulmo.segment import cnn


def test_held_out_patients_keep_their_dice(data):
    scores = score(cnn.segment).set_index("source")
    volumes = scores.loc[["coronacases", "radiopaedia"]]
    assert volumes.lung.min() > 0.97
    assert scores.lung["finding-lungs"].min() > 0.93  # air in front of the chest is no lung
    assert volumes.lesion[volumes.true_share > 0.1].mean() > 0.75
