import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PowerTransformer, scale
from sklearn.svm import SVC

from pulmo.learn.convert import convert, without_training_rows
from pulmo.learn.model import softmax


def problem(n_classes, n_rows=300, n_features=12):
    X, y = make_classification(2 * n_rows, n_features, n_informative=6, n_classes=n_classes, random_state=0)
    return scale(X)[:n_rows], y[:n_rows], scale(X)[n_rows:]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("steps", [[], [MinMaxScaler(), SelectKBest(k=8), PCA(5)]])
@pytest.mark.parametrize("classifier", [LogisticRegression(), LinearDiscriminantAnalysis(), GaussianNB()])
def test_arrays_predict_what_scikit_learn_does(classifier, steps, n_classes):
    X, y, new = problem(n_classes)
    pipeline = make_pipeline(*steps, classifier).fit(X, y)
    columns, predictor = convert(pipeline, X)
    assert len(columns) == (8 if steps else 12)
    np.testing.assert_allclose(softmax(predictor.scores(new[:, columns])), pipeline.predict_proba(new), atol=1e-9)


@pytest.mark.parametrize("gamma", ["scale", "auto", 0.7])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_exact_svm_has_libsvms_decisions(n_classes, gamma):
    X, y, new = problem(n_classes)
    pipeline = make_pipeline(MinMaxScaler(), PCA(6), SVC(gamma=gamma, decision_function_shape="ovo")).fit(X, y)
    expected = pipeline.decision_function(new).reshape(len(new), -1) * (-1 if n_classes == 2 else 1)
    predictor = convert(pipeline, X)[1]
    np.testing.assert_allclose(predictor.decisions(new), expected, atol=1e-8)
    if gamma == "scale":
        assert np.mean(predictor.scores(new).argmax(axis=1) == pipeline.predict(new)) > 0.93


@pytest.mark.parametrize(("n_features", "C", "gamma"), [(8, 1, "scale"), (8, 1000, 0.002), (200, 1, "scale")])
def test_fourier_features_imitate_the_svm_on_new_rows(n_features, C, gamma):
    X, y, new = problem(3, 150, 8)
    if n_features > 8:  # many correlated features, as an image encoder gives
        rng = np.random.default_rng(0)
        mixing = rng.normal(size=(8, n_features))
        X, new = (np.tanh((rows @ mixing + rng.normal(size=(150, n_features))) / 3) for rows in (X, new))
    exact = convert(SVC(C=C, gamma=gamma).fit(X, y), X)[1]
    imitation = without_training_rows(exact, X, np.random.default_rng(0))
    ours, theirs = softmax(imitation.scores(new)), softmax(exact.scores(new))
    assert np.abs(ours - theirs).mean() < 0.015
    assert np.mean(ours.argmax(axis=1) == theirs.argmax(axis=1)) >= 0.95


@pytest.mark.parametrize(
    "steps",
    [
        [KNeighborsClassifier()],
        [HistGradientBoostingClassifier(max_iter=1)],
        [PowerTransformer(), GaussianNB()],
        [SVC(kernel="linear")],
    ],
)
def test_what_a_file_cannot_hold_is_refused(steps):
    X, y, _ = problem(2)
    with pytest.raises(ValueError, match="model file"):
        convert(make_pipeline(*steps).fit(X, y), X)
