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
    """By method: the model of all rows, each row's evidence from the fold that tested it, and what it took."""

    models: dict[str, Model]
    evidence: dict[str, np.ndarray]
    fold_models: dict[str, list[Model]]
    seconds: dict[str, float]  # of processor time, over all folds


def validate(
    data: Dataset, methods: Sequence[str], splits: list[Split], seed: int, progress: Callable[[str], object]
) -> Validation:
    trainings = [np.arange(len(data.labels)), *(train for train, _ in splits)]
    jobs = (delayed(_fit)(data.rows(rows), data.labels[rows], data.groups[rows], methods, seed) for rows in trainings)
    fits = []
    progress("Fitting")
    # Without `max_nbytes`, large tables would reach the workers through temporary files.
    for fitted in Parallel(min(thread_count(), len(trainings)), return_as="generator", max_nbytes=None)(jobs):
        fits.append(fitted)
        progress(f"Fitted {len(fits)} of {len(trainings)}: the model, and one for each fold")

    models = {method: model for method, (model, _) in fits[0].items()}
    fold_models = {method: [fitted[method][0] for fitted in fits[1:]] for method in methods}
    evidence = {method: np.zeros((len(data.labels), len(models[method].classes))) for method in methods}
    for method in methods:
        for model, (_, test) in zip(fold_models[method], splits, strict=True):
            evidence[method][test] = model.evidence(data.rows(test))
    seconds = {method: sum(fitted[method][1] for fitted in fits) for method in methods}
    return Validation(models, evidence, fold_models, seconds)


def _fit(
    features: Columns, labels: np.ndarray, groups: np.ndarray, methods: Sequence[str], seed: int
) -> dict[str, tuple[Model, float]]:
    with threadpool_limits(1):  # the matrices are small, and the other cores have folds of their own
        trainer, fitted = Trainer(features, labels, groups, seed=seed), {}
        for method in methods:
            start = time.process_time()
            fitted[method] = trainer.fit(method), time.process_time() - start
    return fitted
