"""The classifiers that Sheela and Arun hold their PSO-SVM against, from scikit-learn's parts.

Each function gives an unfitted classifier with `predict_proba`, for a table that may have NaN. The paper states no
architectures, so the networks have the usual small ones. `out_of_fold` scores any of them on given folds.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.neural_network import BernoulliRBM, MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from pulmo.learn.folds import Split
from pulmo.swarm import SwarmSVC

HIDDEN = (64, 32)

Layer = tuple[np.ndarray, np.ndarray]  # weights and biases


class Pretrained(ClassifierMixin, BaseEstimator):
    """A network whose hidden layers are first learnt one by one without labels, then fine-tuned with them."""

    def __init__(self, pretrain: Callable[[np.ndarray, int, int], Layer], epochs: int = 200, seed: int = 0) -> None:
        self.pretrain, self.epochs, self.seed = pretrain, epochs, seed

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_ = np.unique(y)
        network = MLPClassifier(HIDDEN, "logistic", alpha=0.01, batch_size=min(32, len(X)), learning_rate_init=0.003)
        network.set_params(random_state=self.seed).partial_fit(X, y, classes=self.classes_)  # which lays out the layers
        codes = X
        for layer, width in enumerate(HIDDEN):
            weights, biases = self.pretrain(codes, width, self.seed)
            network.coefs_[layer][:], network.intercepts_[layer][:] = weights, biases
            codes = expit(codes @ weights + biases)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.network_ = network.set_params(warm_start=True, max_iter=self.epochs).fit(X, y)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.network_.predict_proba(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.network_.predict(X)


def _boltzmann_layer(inputs: np.ndarray, width: int, seed: int) -> Layer:
    machine = BernoulliRBM(width, learning_rate=0.02, n_iter=30, random_state=seed).fit(inputs)
    return machine.components_.T, machine.intercept_hidden_


def _encoder_layer(inputs: np.ndarray, width: int, seed: int) -> Layer:
    coder = MLPRegressor(hidden_layer_sizes=(width,), activation="logistic", batch_size=min(32, len(inputs)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        coder.set_params(max_iter=50, learning_rate_init=0.003, random_state=seed).fit(inputs, inputs)
    return coder.coefs_[0], coder.intercepts_[0]


def _scaled(scaler: BaseEstimator, classifier: BaseEstimator) -> Pipeline:
    return make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), scaler, classifier)


def plain_svm(seed: int = 0) -> Pipeline:
    """An RBF SVM with scikit-learn's default C and gamma."""
    return _scaled(MinMaxScaler(), CalibratedClassifierCV(SVC(random_state=seed), ensemble=False))


def plain_pso_svm(seed: int = 0) -> Pipeline:
    """An RBF SVM tuned by a swarm without switching or delays, on all features."""
    swarm = SwarmSVC(n_particles=8, n_iterations=8, switching=False, scale=False, cv=3, n_jobs=1, random_state=seed)
    return _scaled(MinMaxScaler(), swarm)


def deep_belief_network(seed: int = 0) -> Pipeline:
    return _scaled(MinMaxScaler(clip=True), Pretrained(_boltzmann_layer, seed=seed))


def stacked_autoencoder(seed: int = 0) -> Pipeline:
    return _scaled(StandardScaler(), Pretrained(_encoder_layer, seed=seed))


RIVALS = {
    "plain SVM": plain_svm,
    "plain PSO SVM": plain_pso_svm,
    "deep belief network": deep_belief_network,
    "stacked auto-encoder": stacked_autoencoder,
}


def out_of_fold(rival: BaseEstimator, values: np.ndarray, labels: np.ndarray, splits: Sequence[Split]) -> np.ndarray:
    """Probabilities of the sorted classes, with the training class mix removed as Pulmo's are."""
    probabilities = np.zeros((len(labels), len(np.unique(labels))))
    for train, test in splits:
        counts = np.unique(labels[train], return_counts=True)[1]
        probabilities[test] = clone(rival).fit(values[train], labels[train]).predict_proba(values[test]) / counts
    return probabilities / probabilities.sum(axis=1, keepdims=True)
