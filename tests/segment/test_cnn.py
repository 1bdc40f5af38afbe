"""The bundled network on patients that it never saw, and the engine with another network."""

import numpy as np

from benchmarks.segmentation import score
from pulmo.labels import OPACITIES, Lesion
from pulmo.scan.segmentation import is_any
from pulmo.segment import cnn
from pulmo.segment.network import BUNDLED, Network


def test_held_out_patients_keep_their_dice(data):
    scores = score(cnn.segment).set_index("source")
    volumes = scores.loc[["coronacases", "radiopaedia"]]
    assert volumes.lung.min() > 0.97
    assert scores.lung["finding-lungs"].min() > 0.93  # air in front of the chest is no lung
    assert volumes.lesion[volumes.true_share > 0.1].mean() > 0.75


def test_a_network_declares_its_channels_in_any_order_and_may_mark_more_classes(chest):
    class Other(Network):
        def run(self, image):
            own = BUNDLED.named(BUNDLED.run(image))
            return np.stack([own.get(name, 1 - own["left"]) for name in self.channels])  # paving on the right

    expected = cnn.segment(chest)
    reordered = cnn.segment(chest, Other(BUNDLED.file, BUNDLED.channels[::-1]))
    np.testing.assert_equal(reordered.maps, expected.maps)
    richer = cnn.segment(chest, Other(BUNDLED.file, (*BUNDLED.channels, "crazy_paving")))
    assert (expected.blind_to, richer.blind_to) == ((Lesion.CRAZY_PAVING,), ())
    assert Lesion.CRAZY_PAVING in richer.lesions
    assert np.array_equal(is_any(richer.lesions, OPACITIES), is_any(expected.lesions, OPACITIES))
