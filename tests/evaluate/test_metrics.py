import numpy as np
import pytest
from sklearn import metrics

from pulmo.evaluate.metrics import Truth, score
from pulmo.evaluate.permutation import shuffle_and_refit, shuffle_predictions
from pulmo.evaluate.shortcuts import check_shortcut
from pulmo.learn.folds import group_folds
from pulmo.learn.model import softmax
from pulmo.stats import auc


def predictions(n_classes, n_rows=150, seed=0, skill=1.0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=n_rows)
    chances = softmax((skill * np.eye(n_classes)[labels] + rng.normal(size=(n_rows, n_classes))).round())
    return Truth(tuple("abcd"[:n_classes]), labels, np.arange(n_rows)), chances


def scored(truth, chances, is_risk=True):
    return score(truth, chances, chances.argmax(axis=1), is_risk=is_risk)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_figures_agree_with_scikit_learn(n_classes):
    truth, chances = predictions(n_classes)
    scores, called = scored(truth, chances), chances.argmax(axis=1)

    def close(value):
        return pytest.approx(value, abs=6e-4)

    assert scores.confusion == metrics.confusion_matrix(truth.labels, called).tolist()
    assert scores.accuracy.value == close(metrics.accuracy_score(truth.labels, called))
    assert scores.balanced_accuracy.value == close(metrics.balanced_accuracy_score(truth.labels, called))
    assert scores.brier == close(metrics.brier_score_loss(truth.labels, chances, scale_by_half=True))
    for label, each in enumerate(scores.classes):
        true, said, above = truth.labels == label, called == label, chances[:, label] >= 0.3
        sensitivity, specificity = metrics.recall_score(true, said), metrics.recall_score(~true, ~said)
        assert each.auc.value == close(metrics.roc_auc_score(true, chances[:, label]))
        assert np.trapezoid(*np.array(each.roc).T[::-1]) == pytest.approx(each.auc.value, abs=0.005)
        assert (each.sensitivity.value, each.specificity.value) == close((sensitivity, specificity))
        assert each.g_mean.value == close(np.sqrt(sensitivity * specificity))
        assert each.precision.value == close(metrics.precision_score(true, said))
        assert each.f_score.value == close(metrics.f1_score(true, said))
        row = next(row for row in each.thresholds if row.threshold == 0.3)
        expected = metrics.precision_score(true, above), metrics.precision_score(~true, ~above), np.mean(true == above)
        assert (row.ppv, row.npv, row.accuracy) == close(expected)


def test_intervals_are_as_wide_as_the_spread_between_samples():
    samples = [predictions(2, seed=seed) for seed in range(200)]
    spread = np.std([auc(chances[:, 1], truth.labels == 1) for truth, chances in samples])
    interval = scored(*samples[0]).auc
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * spread, rel=0.25)


def test_more_slices_of_the_same_patients_do_not_narrow_an_interval():
    truth, chances = predictions(2)
    repeated = Truth(truth.classes, np.repeat(truth.labels, 5), np.repeat(truth.patients, 5))
    assert scored(repeated, np.repeat(chances, 5, axis=0)).auc == scored(truth, chances).auc


def test_a_perfect_score_on_few_patients_keeps_an_interval():
    truth = Truth(("a", "b"), np.repeat([0, 1], 5), np.arange(10))
    scores = scored(truth, np.eye(2)[truth.labels] * 0.8 + 0.1)
    assert (scores.auc.value, scores.auc.low) == (1, 0.478)
    assert scores.calibration_error == 0.1
    assert scores.classes[0].thresholds[-1].ppv is None


def test_equal_prior_probabilities_are_calibrated_against_equal_classes():
    truth, halves = Truth(("a", "b"), np.repeat([0, 1], [90, 10]), np.arange(100)), np.full((100, 2), 0.5)
    assert scored(truth, halves, is_risk=False).calibration_error == 0
    assert scored(truth, halves, is_risk=True).calibration_error == 0.4


def test_an_absent_class_has_no_scores_and_spoils_no_other():
    truth, chances = predictions(3)
    scores = scored(Truth(truth.classes, truth.labels % 2, truth.patients), chances)
    assert scores.classes[2].auc is scores.classes[2].sensitivity is None
    assert scores.auc.value == pytest.approx((scores.classes[0].auc.value + scores.classes[1].auc.value) / 2, abs=0.001)


def test_permutation_p_is_uniform_on_noise_although_patients_repeat():
    ps = []
    for seed in range(30):
        patients = np.repeat(np.arange(24), 2)
        truth = Truth(("a", "b"), patients % 2, patients)
        values = np.random.default_rng(seed).normal(size=(24, 10))[patients]
        ps.append(shuffle_and_refit(truth, values, group_folds(truth.labels, patients, 3)).p)
    assert 0.35 < np.mean(ps) < 0.65
    assert np.mean(np.array(ps) <= 0.05) < 0.15


def test_permutation_p_is_least_on_signal():
    truth, chances = predictions(3, skill=2)
    assert shuffle_predictions(truth, chances).p == 0.001
    assert shuffle_and_refit(truth, chances, group_folds(truth.labels, truth.patients, 5)).p == 0.001


def test_a_shortcut_is_told_from_a_harmless_and_a_constant_column():
    truth, chances = predictions(3, skill=3)
    splits, rng = group_folds(truth.labels, truth.patients, 3), np.random.default_rng(1)
    widths = {
        "telling": np.where((truth.labels == 1) & (rng.random(150) < 0.8), 512, rng.choice([320, 768], 150)),
        "harmless": rng.choice([320, 512, 768], 150),
        "constant": np.full(150, 512),
    }
    telling, harmless, constant = (check_shortcut(n, {"w": w}, truth, splits, chances) for n, w in widths.items())
    assert (telling.predicts, telling.label, harmless.predicts, constant.auc) == (True, "b", False, None)
    assert telling.model_auc_against_it > 0.9
