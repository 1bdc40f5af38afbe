"""Speed of the Hopfield engine: python -m benchmarks.hopfield_speed"""

import tempfile
from functools import partial

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import print_table, python_s, seconds
from harness.paths import DATA
from pulmo import Scan, read_scan
from pulmo.segment.hopfield import detect
from pulmo.segment.hopfield.filtering import frames
from pulmo.segment.hopfield.lesions import cues, pattern_network
from pulmo.segment.hopfield.lungs import find_lungs
from pulmo.segment.hopfield.model import bundled

STUDY = DATA / "studies" / "covid-siemens-dicom"
_LOOPED_WINDOWS = 4000  # an even sample: the loop would take too long over all


def plain_recall(weights: NDArray, cue: NDArray) -> NDArray:
    """One window against the whole weight matrix, until nothing changes."""
    state = cue.astype(weights.dtype)
    while not np.array_equal(state, following := np.where(weights @ state >= 0, 1.0, -1.0)):
        state = following
    return state


def recall_row(scan: Scan) -> tuple[str, ...]:
    model = bundled()
    framed = frames(scan.axial, find_lungs(scan.axial, scan.spacing, model.shape_network, model.degree), True)
    windows = np.concatenate(
        [cues(framed.masked(at, framed.levels(at, model.thresholds_hu))) for at in range(len(framed.lung))]
    )
    sample = windows[:: len(windows) // _LOOPED_WINDOWS]
    network = pattern_network(model.patterns)
    weights = network.weights

    def loop() -> list[int]:
        return [(network.patterns @ plain_recall(weights, cue)).argmax() for cue in sample]

    if network.identify(sample).tolist() != loop():
        raise SystemExit("The batch and the loop disagree.")
    batch_us = 1e6 * seconds(lambda: network.identify(windows), 3) / len(windows)
    loop_us = 1e6 * seconds(loop, 2) / len(sample)
    name = f"Recall of {len(windows):,} windows, against a loop over the weight matrix"
    return name, f"{batch_us:.2f} µs each", f"{loop_us:.0f} µs each", f"{loop_us / batch_us:.0f} times faster"


def process_row() -> tuple[str, ...]:
    with tempfile.TemporaryDirectory() as out:
        command = "-m", "pulmo", "analyze", STUDY, "--out", out, "--engine"
        ours, default = (python_s(*command, engine, repeats=3) for engine in ("hopfield", "cnn"))
    name = "`pulmo analyze` on 133 slices, against the default engine"
    return name, f"{ours:.2f} s", f"{default:.2f} s", f"{ours / default:.2f} of its time"


def scaling_row(scan: Scan) -> tuple[str, ...]:
    longer = Scan(scan.hu.repeat(10, axis=scan.orientation.axes[0]), scan.affine)
    large, usual = seconds(partial(detect, longer)), seconds(partial(detect, scan), 3)
    return (
        "`detect` on 1,330 slices, against 133",
        f"{large:.2f} s",
        f"{usual:.2f} s",
        f"{large / usual:.1f} times its time",
    )


def main() -> None:
    scan = read_scan(STUDY)
    print_table(("What", "Time", "Compared with", "Ratio"), [recall_row(scan), process_row(), scaling_row(scan)])


if __name__ == "__main__":
    main()
