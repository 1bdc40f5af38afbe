"""Rebuild the bundled Hopfield model: python -m training.hopfield"""

import argparse
from pathlib import Path

import numpy as np

from pulmo import models
from pulmo.segment.hopfield.model import MODEL, Model, Rule
from pulmo.writing import write_file
from training.hopfield.patterns import with_covid_patterns
from training.hopfield.rule import diagnosis_index, read_patient, with_call
from training.hopfield.settings import FLAT_PATTERNS, choose_degree, choose_thresholds, learn_shapes
from training.hopfield.slices import framed_with_labels, training_stacks

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=models.FOLDER / MODEL)
options = parser.parse_args()

rng = np.random.default_rng(0)
stacks = training_stacks()
unfitted = Rule(ill=(), covid19=None)
model = Model(shapes=learn_shapes(stacks), degree=None, thresholds_hu=(0, 0, 0), patterns=FLAT_PATTERNS, rule=unfitted)
model = model.model_copy(update={"degree": choose_degree(stacks, model)})
framed = list(framed_with_labels(stacks, model))
model = model.model_copy(update={"thresholds_hu": choose_thresholds(framed, model)})
model, panel = with_covid_patterns(model, framed, rng)
patients = [read_patient(name, model) for name in diagnosis_index().index]
model = with_call(model, patients, panel, rng)
write_file(options.out, model.model_dump_json(indent=1).encode() + b"\n")
