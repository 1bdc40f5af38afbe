"""Turns out-of-fold scores into log-likelihoods."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax


@dataclass(frozen=True, eq=False)
class Calibration:
    """`slope * scores + bias` is evidence: adding the log of any prior gives that prior's log-probabilities."""

    slope: float
    bias: np.ndarray
    loss: float  # log loss at the training class mix


def calibrate(scores: np.ndarray, labels: np.ndarray) -> Calibration:
    """One slope, never negative, and a bias for each class. Labels count from 0.

    Labels are smoothed as in Platt's method, so that a few well separated rows never yield certainty.
    """
    counts = np.bincount(labels, minlength=scores.shape[1])
    smoothing = 1 / (counts[labels, None] + 2)
    targets = np.where(labels[:, None] == np.arange(len(counts)), 1 - smoothing, smoothing / (len(counts) - 1))
    scores = scores - scores.mean(axis=1, keepdims=True)
    centre = scores.mean(axis=0)
    spread = float((scores - centre).std()) or 1.0
    scaled = (scores - centre) / spread

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(parameters[0] * scaled + parameters[1:], axis=1)
        errors = (np.exp(logs) - targets) / len(labels)
        return -(targets * logs).sum() / len(labels), np.append((errors * scaled).sum(), errors.sum(axis=0))

    log_mix = np.log(counts / counts.sum())
    bounds = [(0, None), *[(None, None)] * len(counts)]
    best = minimize(loss, np.append(1.0, log_mix), jac=True, bounds=bounds, method="L-BFGS-B")
    slope = float(best.x[0] / spread)
    return Calibration(slope, best.x[1:] - slope * centre - log_mix, float(best.fun))
