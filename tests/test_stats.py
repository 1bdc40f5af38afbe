import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pulmo.stats import auc, auc_statistic, bootstrap_counts


def test_the_auc_of_a_resample_is_that_of_its_repeated_rows():
    rng = np.random.default_rng(0)
    scores, positive = rng.normal(size=60).round(1), rng.random(60) < 0.3
    counts = bootstrap_counts(positive, 5)
    expected = [roc_auc_score(positive.repeat(each), scores.repeat(each)) for each in counts]
    assert auc_statistic(scores, positive)(counts.astype(float)) == pytest.approx(expected)
    assert auc(scores, positive) == pytest.approx(expected[0])
    assert np.isnan(auc(scores, np.ones(60, bool)))


def test_a_resample_keeps_the_size_of_each_stratum():
    counts = bootstrap_counts(np.repeat([7, 2], [3, 20]), 50)
    assert (counts[:, :3].sum(axis=1) == 3).all()
    assert (counts[:, 3:].sum(axis=1) == 20).all()
    assert len(np.unique(counts, axis=0)) == 51
