"""Nested cross-validation: every fold's models are chosen, tuned and calibrated without its test patients."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from pulmo.datasets.dataset import Columns, Dataset
from pulmo.learn.folds import Split
from pulmo.learn.model import Model
from pulmo.learn.pipelines import Trainer
from pulmo.threads import thread_count


@dataclass(frozen=True, eq=False)
class Validation:
    """What one method gave."""

    model: Model  # fitted to all rows
    fold_models: list[Model]
    evidence: np.ndarray  # each row's, from the fold that tested it
    seconds: float  # of processor time, over all folds


def validate(
    data: Dataset, methods: Sequence[str], splits: list[Split], seed: int, progress: Callable[[str], object]
) -> dict[str, Validation]:
    trainings = [np.arange(len(data.labels)), *(train for train, _ in splits)]
    jobs = (delayed(_fit)(data.rows(rows), data.labels[rows], data.groups[rows], methods, seed) for rows in trainings)
    fits = []
    progress("Fitting")
    # Without `max_nbytes`, large tables would reach the workers through temporary files.
    for fitted in Parallel(min(thread_count(), len(trainings)), return_as="generator", max_nbytes=None)(jobs):
        fits.append(fitted)
        progress(f"Fitted {len(fits)} of {len(trainings)}: the model, and one for each fold")

    validations = {}
    for method in methods:
        (model, *fold_models), seconds = zip(*(fitted[method] for fitted in fits), strict=True)
        evidence = np.zeros((len(data.labels), len(model.classes)))
        for fold_model, (_, test) in zip(fold_models, splits, strict=True):
            evidence[test] = fold_model.evidence(data.rows(test))
        validations[method] = Validation(model, fold_models, evidence, sum(seconds))
    return validations


def _fit(
    features: Columns, labels: np.ndarray, groups: np.ndarray, methods: Sequence[str], seed: int
) -> dict[str, tuple[Model, float]]:
    with threadpool_limits(1):  # the matrices are small, and the other cores have folds of their own
        trainer, fitted = Trainer(features, labels, groups, seed=seed), {}
        for method in methods:
            start = time.process_time()
            fitted[method] = trainer.fit(method), time.process_time() - start
    return fitted
