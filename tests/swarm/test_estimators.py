"""What all three estimators promise: scikit-learn's conventions, whole patients in folds, and clear errors."""

import random

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneGroupOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from pulmo.swarm import ClassifierSelector, SwarmSVC, WhaleFeatureSelector

ESTIMATORS = {
    "whale": WhaleFeatureSelector(GaussianNB(), n_whales=5, n_iterations=3, cv=3),
    "whale with svm": WhaleFeatureSelector(SVC(), n_whales=4, n_iterations=2, cv=3),
    "whale in general": WhaleFeatureSelector(LogisticRegression(), n_whales=3, n_iterations=1, cv=3),
    "svc": SwarmSVC(n_particles=4, n_iterations=2, cv=3),
    "chooser": ClassifierSelector(cv=3),
}
X, y = make_classification(90, 6, n_informative=3, n_clusters_per_class=1, class_sep=2, random_state=0)
PATIENTS = np.array([f"p{row // 3}" for row in range(90)])


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return clone(ESTIMATORS[request.param]).set_params(random_state=0)


def in_pipeline(estimator):
    last = [] if is_classifier(estimator) else [("classify", GaussianNB())]
    return Pipeline([("scale", StandardScaler()), ("swarm", estimator), *last])


def outcome(fitted):
    return fitted.predict_proba(X) if is_classifier(fitted) else fitted.selection_frequencies_


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_passes_every_check_of_scikit_learn(estimator, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it the array API check is skipped
    assert {result["status"] for result in check_estimator(estimator)} == {"passed"}
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_works_in_a_pipeline_under_nested_cross_validation(estimator):
    search = GridSearchCV(in_pipeline(estimator), {"swarm__cv": [2, 3]}, cv=2, error_score="raise")
    assert cross_val_score(search, X, y, cv=2, error_score="raise").mean() > 0.85


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_inner_folds_of_a_nested_pipeline(estimator, routing):
    seen = []

    class Recording(GroupKFold):
        def split(self, X, y=None, groups=None):
            seen.append(groups.tolist())
            return super().split(X, y, groups)

    outer, model = GroupKFold(2), in_pipeline(estimator.set_params(cv=Recording(2)))
    handed = (
        {"params": {"groups": PATIENTS}} if routing else {"groups": PATIENTS, "params": {"swarm__groups": PATIENTS}}
    )
    with config_context(enable_metadata_routing=routing):
        cross_val_score(model, X, y, cv=outer, error_score="raise", **handed)
    assert seen == [PATIENTS[train].tolist() for train, _ in outer.split(X, y, PATIENTS)]


def test_a_number_of_folds_keeps_each_patient_on_one_side(estimator):
    """Labels are noise and a patient's rows are alike, so only a leak can score well."""
    rng = np.random.default_rng(0)
    patients = np.tile(np.arange(60), 3)
    rows, labels = rng.normal(size=(60, 80))[patients], patients % 2

    def best(fitted):
        return max(fitted.scores_.values()) if hasattr(fitted, "scores_") else fitted.best_score_

    assert best(estimator.fit(rows, labels, groups=patients)) < 0.72 < best(estimator.fit(rows, labels))


def test_warns_of_a_splitter_that_divides_patients(estimator):
    with pytest.warns(UserWarning, match="group on both sides"):
        estimator.set_params(cv=list(KFold(3, shuffle=True, random_state=0).split(X))).fit(X, y, groups=PATIENTS)


def test_takes_any_form_of_cv(estimator):
    sites = np.arange(90) % 3
    by_splitter = clone(estimator).set_params(cv=LeaveOneGroupOut()).fit(X, y, groups=pd.Series(sites))
    by_generator = estimator.set_params(cv=LeaveOneGroupOut().split(X, y, sites)).fit(X, y)
    assert np.array_equal(outcome(by_splitter), outcome(by_generator))


@pytest.mark.parametrize("seed", [None, 3, np.random.default_rng(3), np.random.RandomState(3)], ids=type)
def test_leaves_global_random_state_alone(estimator, seed):
    def state():
        return random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2:]  # noqa: NPY002

    before = state()
    outcome(estimator.set_params(random_state=seed).fit(X, y))
    assert state() == before


def test_a_seed_fixes_the_result_and_the_input_is_not_changed(estimator):
    frozen = X.copy()
    frozen.flags.writeable = False
    assert np.array_equal(outcome(clone(estimator).fit(frozen, y)), outcome(estimator.fit(X, y)))


@pytest.mark.filterwarnings("error")
def test_constant_and_duplicate_columns_just_work(estimator):
    padded = np.c_[np.zeros(90), X, np.full(90, 0.1), X[:, :2]]
    assert in_pipeline(estimator).fit(padded, np.array(["well", "ill"])[y]).predict(padded).tolist().count("ill") > 35


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_of_one_row_is_no_obstacle(estimator):
    labels = np.r_[2, y[1:]]
    model = in_pipeline(estimator).fit(X, labels)
    assert model.score(X, labels) > 0.85
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(np.ones(90))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.where(X > 3, np.nan, X), y), "NaN, which .* can't take. Put an imputer"),
        ((np.where(X > 3, np.inf, X), y), "infinity"),
        ((X, np.ones(90)), "one class"),
        ((X, X[:, 0]), "continuous"),
        ((X, y, np.arange(90) % 2), r"3 folds need at least 3 groups \(patients\), but there are 2"),
        ((X[:2], [0, 1]), "3 folds need at least 3 rows"),
        ((X, y, np.where(y, 0, np.arange(90) % 5 + 1)), "training fold holds one class"),
        ((X, y, PATIENTS[:50]), "inconsistent numbers of samples"),
        ((X, y, [None, *PATIENTS[1:]]), "groups has missing values"),
        ((X, y, np.r_[np.nan, np.arange(89)]), "groups has missing values"),
        ((X, y, pd.Series([None, *PATIENTS[1:]], dtype="string")), "groups has missing values"),
    ],
)
def test_bad_data_gets_a_clear_error(estimator, arguments, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*arguments)


@pytest.mark.parametrize("scoring", ["acuracy", ["accuracy", "f1"]])
def test_bad_scoring_gets_a_clear_error(estimator, scoring):
    with pytest.raises(ValueError, match="scoring"):
        estimator.set_params(scoring=scoring).fit(X, y)
