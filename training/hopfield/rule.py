"""Learns the other-pneumonia patterns and the three-way rule from patients of the diagnosis set."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple
from zlib import crc32

import cv2
import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from harness.paths import DATA
from pulmo import read_scan
from pulmo.diagnose.hopfield_call import burden, mixture
from pulmo.scan.greys import approximate_hu
from pulmo.segment.hopfield.lesions import COUNTED_PX, cues, pattern_network
from pulmo.segment.hopfield.model import Model, Rule
from training.hopfield.patterns import SLOTS, Judges, Windows, candidates, choose, whole_windows
from training.hopfield.slices import framed_stack

_C = 0.1  # on standardised features


class Patient(NamedTuple):
    label: str
    pictures: list[NDArray[np.uint8]]  # masked levels
    recaptured: list[NDArray[np.uint8]]  # the same, as another screenshot tool might have saved them
    windows: list[Windows]  # that could be patterns


@cache
def diagnosis_index() -> pd.DataFrame:
    return pd.read_csv(DATA / "diagnosis" / "index.csv", index_col="patient")


def read_patient(name: str, model: Model) -> Patient:
    """Nothing here depends on the model's patterns or rule."""
    label = diagnosis_index().label[name]
    scan, rng = read_scan(DATA / "diagnosis" / label / name), np.random.default_rng(crc32(name.encode()))
    originals = [scan.axial[stack] for stack in scan.stacks]
    views = [
        [framed for hu in stacks if (framed := framed_stack(name, hu, model))]
        for stacks in (originals, _recaptured(originals, rng))
    ]
    pictures, recaptured = (
        [
            frames.masked(at, frames.levels(at, model.thresholds_hu))
            for _, frames, *_ in view
            for at in range(len(frames.lung))
        ]
        for view in views
    )
    windows = [part for framed in views[0] for part in whole_windows(framed, model)] if label == "other" else []
    return Patient(label, pictures, recaptured, windows)


def recalls(pictures: list[NDArray[np.uint8]], model: Model) -> NDArray[np.int64]:
    network, each = _network(model.patterns), [cues(masked, COUNTED_PX) for masked in pictures]
    recalled = np.split(network.identify(np.concatenate(each)), np.cumsum([len(part) for part in each])[:-1])
    return np.array([np.bincount(part, minlength=len(model.patterns)) for part in recalled])


_network = cache(pattern_network)


def with_call(model: Model, patients: Sequence[Patient], panel: Judges, rng: Generator) -> Model:
    """Keep the model's healthy and COVID-19 patterns, and learn the others and the rule from these patients alone."""
    kept = [pattern for pattern in model.patterns if pattern.diagnosis != "other"]
    pools = candidates((part for patient in patients for part in patient.windows), "other", rng)
    model = model.model_copy(update={"patterns": tuple(choose(kept, SLOTS["other"], pools, panel, rng))})

    counted = [recalls(view, model) for patient in patients for view in (patient.pictures, patient.recaptured)]
    labels = np.repeat([patient.label for patient in patients], 2)
    weights = len(patients) / 3 / pd.Series(labels).map(pd.Series(labels).value_counts()).to_numpy()  # an equal prior
    burdens, mixtures = (np.array([each(counts, model.patterns) for counts in counted]) for each in (burden, mixture))
    ill = labels != "normal"
    rule = Rule(
        ill=_fit(burdens, ill, weights, 1), covid19=_fit(mixtures[ill], labels[ill] == "covid19", weights[ill], _C)
    )
    return model.model_copy(update={"rule": rule})


def _fit(features: NDArray, answers: NDArray[np.bool_], weights: NDArray, c: float) -> tuple[float, ...]:
    scaler = StandardScaler().fit(features)
    fitted = LogisticRegression(C=c).fit(scaler.transform(features), answers, weights)
    slopes = fitted.coef_[0] / scaler.scale_
    return tuple(np.append(slopes, fitted.intercept_[0] - slopes @ scaler.mean_).round(5).tolist())


def _recaptured(stacks: list[NDArray[np.int16]], rng: Generator) -> list[NDArray[np.int16]]:
    """With a random resolution, sharpness, window and compression, which in this set nearly give away the class."""
    scale, sharpening, gamma, quality = rng.uniform((0.6, -0.5, 0.9, 55), (1.3, 1, 1.1, 95))

    def recapture(hu: NDArray[np.int16]) -> NDArray[np.uint8]:
        grey = cv2.resize(np.float32((hu + 1200) / 1400).clip(0, 1) ** gamma, None, fx=scale, fy=scale)
        grey += sharpening * (grey - cv2.GaussianBlur(grey, (0, 0), 1))
        _, jpeg = cv2.imencode(
            ".jpg", cv2.convertScaleAbs(grey.clip(0, 1), alpha=255), (cv2.IMWRITE_JPEG_QUALITY, int(quality))
        )
        return cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)

    return [approximate_hu(np.stack([recapture(plane) for plane in hu])) for hu in stacks]
