"""The bundled classifier: one for the named features, one for the encoder's, and their evidence averaged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pulmo.diagnose.features import recipe
from pulmo.learn.model import Model
from pulmo.learn.pipelines import Trainer
from training.diagnosis.cohort import Version

METHOD = "logistic+pso-svm"  # the winner of benchmarks/diagnosis.py


def fit(versions: Sequence[Version], methods: Sequence[str] = (METHOD,)) -> dict[str, Model]:
    """A patient's altered versions are further rows, so that what they change gets no weight.

    Fitted together, the encoder's hundreds of channels would drown the named features.
    """
    labels, patients = [each.label for each in versions], [each.patient for each in versions]
    views = (
        [{name: value for name, value in each.features.items() if (":" in name) == is_encoder} for each in versions]
        for is_encoder in (False, True)
    )
    trainers = [Trainer(view, labels, patients) for view in views]
    return {
        method: replace(average([trainer.fit(method) for trainer in trainers]), kind=recipe()) for method in methods
    }


def average(models: Sequence[Model]) -> Model:
    """The mean of these models' evidence. They may read different features."""
    if len({(model.kind, model.classes) for model in models}) != 1:
        raise ValueError("Only models of one kind and the same classes can be averaged.")
    features = tuple(dict.fromkeys(name for model in models for name in model.features))
    n_members = sum(len(model.members) for model in models)
    members = []
    for model in models:
        places = np.array([features.index(name) for name in model.features])
        weighted = model.recalibrated(n_members / len(model.members) / len(models))
        members += [replace(member, columns=places[member.columns]) for member in weighted.members]
    prevalence = tuple(np.mean([model.prevalence for model in models], axis=0).tolist())
    return replace(models[0], features=features, prevalence=prevalence, members=tuple(members))
