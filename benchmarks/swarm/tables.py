"""The feature-selection tables and classifiers of the swarm benchmarks. mealpy's environment imports this too."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from harness.paths import DATA

NAMES = sorted(path.stem for path in (DATA / "uci").glob("*.csv"))
CLASSIFIERS = {
    "naive Bayes": GaussianNB(),
    "LDA": LinearDiscriminantAnalysis(),
    "5-NN": KNeighborsClassifier(),
    "SVM": SVC(),
}


def load(name):
    rows = np.loadtxt(DATA / "uci" / f"{name}.csv", delimiter=",")
    return rows[:, :-1], rows[:, -1].astype(int)


def folds(seed, count=5):
    return StratifiedKFold(count, shuffle=True, random_state=seed)
