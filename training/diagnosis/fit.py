"""The bundled classifier: one for the named features, one for the encoder's, and their evidence averaged."""

from collections.abc import Sequence
from dataclasses import replace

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
        method: replace(Model.average([trainer.fit(method) for trainer in trainers]), kind=recipe())
        for method in methods
    }
