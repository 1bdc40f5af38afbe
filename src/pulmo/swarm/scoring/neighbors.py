"""Nearest neighbours: distances by a single-precision matrix product, and votes counted from distances alone."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.neighbors import KDTree, KNeighborsClassifier, NearestNeighbors

from pulmo.swarm.fitting import steps_of
from pulmo.swarm.scoring.fast import BLOCK, EPSILON, FastScorer, Fold, vote_outcomes
from pulmo.swarm.scoring.general import FoldScore, Task, unchecked

TREE_FEATURES = 15  # algorithm="auto" uses a k-d tree up to this many features (scikit-learn's user guide, 1.6.4)
SINGLE_EPSILON = float(np.finfo(np.float32).eps)


class NeighborsScorer(FastScorer):
    """Where a tie for the last neighbour could change a vote, scikit-learn's own search breaks it."""

    kind = KNeighborsClassifier
    free_parameters = frozenset({"n_neighbors", "algorithm", "leaf_size", "metric", "n_jobs"})

    @classmethod
    def supports(cls, classifier: BaseEstimator) -> bool:
        return super().supports(classifier) and classifier.metric in ("minkowski", "euclidean")

    def __init__(self, task: Task, folds: list[Fold]) -> None:
        super().__init__(task, folds)
        self.k = self.classifier.n_neighbors
        self.search_parameters = {name: getattr(self.classifier, name) for name in self.free_parameters}
        self.transformed = len(steps_of(task.estimator)) > 1
        self.threaded = self.large = len(folds[0].train) * len(folds[0].test) > BLOCK
        # Folds without a transformer share their X, and so its centred single-precision copy.
        tables = {id(fold.X): fold.X for fold in folds}
        prepared = {key: _prepare(X) for key, X in tables.items()}
        self.tables = [prepared[id(fold.X)] for fold in folds]
        self.by_class = [fold.train[np.argsort(fold.train_labels)] for fold in folds]
        self.labels = np.unique(task.y, return_inverse=True)[1].astype(np.min_scalar_type(self.n_classes))
        self.random_direction = np.random.default_rng(0).uniform(1, 2, task.X.shape[1])

    def score(self, candidate: np.ndarray, fold: int, unsettled: Any = None) -> FoldScore:
        part, columns = self.folds[fold], np.flatnonzero(candidate)
        # A scaler rounds a lone column differently, which is enough to break a tie another way.
        if self.k is None or self.k >= len(part.train) // 2 or (self.transformed and len(columns) == 1):
            return super().score(candidate, fold)
        if unsettled is not None:
            sure_score, packed_rows = unsettled
            return sure_score + self._search(columns, fold, np.flatnonzero(np.unpackbits(packed_rows))), None
        if self._uses_tree(columns) and len(part.train) > 50 * 2 ** len(columns):  # a tree is faster here
            return self._search(columns, fold, np.arange(len(part.test))), None
        may_win, must_win = vote_outcomes(*self._vote_bounds(columns, fold), part.test_labels)
        unsure = may_win != must_win
        return part.weights @ may_win, (part.weights @ must_win, np.packbits(unsure)) if unsure.any() else None

    def _uses_tree(self, columns: np.ndarray) -> bool:
        algorithm = self.classifier.algorithm
        return algorithm == "kd_tree" or (algorithm == "auto" and len(columns) <= TREE_FEATURES)

    def _vote_bounds(self, columns: np.ndarray, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """The fewest and most votes that each class may get from each test row's neighbours."""
        table, offsets, _ = self.tables[fold]
        features = table.take(columns, axis=0)
        norms = np.einsum("ij,ij->j", features, features)
        test, train, inverse = self.folds[fold].test, self.by_class[fold], slice(None)
        if self.large:
            test, train, inverse = self._without_repeats(features, test, train)
        # With a row of ones against the norms, the product is the squared distance less the test row's own norm.
        queries = np.ones((len(columns) + 1, len(test)), dtype=np.float32)
        np.multiply(features.take(test, axis=1), -2, out=queries[:-1])
        references = np.concatenate([features, norms[None]]).take(train, axis=1)
        class_ends = np.bincount(self.labels[train], minlength=self.n_classes).cumsum()
        nearest = self._nearest_by_class(queries.T, references, class_ends)

        radius = np.sort(nearest.reshape(len(test), -1), axis=1)[:, self.k - 1]
        rounding = SINGLE_EPSILON * (10 * norms[test] + 2 * radius)
        slack = (len(columns) + 4) * (rounding + np.float32(16 * EPSILON * offsets[columns].sum() + 1e-35))
        nearest = np.ascontiguousarray(nearest.transpose(2, 1, 0))
        inside, reached = (nearest < radius - slack).sum(axis=0), (nearest <= radius + slack).sum(axis=0)
        fewest = np.maximum(inside, reached + (self.k - reached.sum(axis=0)))
        return fewest[:, inverse], np.minimum(reached, inside + (self.k - inside.sum(axis=0)))[:, inverse]

    def _without_repeats(self, features: np.ndarray, test: np.ndarray, train: np.ndarray) -> tuple[Any, Any, Any]:
        """Distinct test rows; training rows with at most k copies in a class; each test row's distinct one.

        Categorical tables shrink severalfold. Equal rows are found by their projection on a random direction.
        """
        fingerprints = self.random_direction[: len(features)] @ features
        _, first, inverse = np.unique(fingerprints[test], return_index=True, return_inverse=True)
        train = train[fingerprints[train].argsort()]
        train = train[self.labels[train].argsort(kind="stable")]
        marks, labels, k = fingerprints[train], self.labels[train], self.k
        repeats = (marks[k:] == marks[:-k]) & (labels[k:] == labels[:-k])
        return test[first], np.concatenate([train[:k], train[k:][~repeats]]), inverse

    def _nearest_by_class(self, queries: np.ndarray, references: np.ndarray, class_ends: np.ndarray) -> np.ndarray:
        """Each query's k smallest distances within each class, of shape (queries, classes, k)."""
        nearest = np.full((len(queries), self.n_classes, self.k), np.inf, dtype=np.float32)
        for label, (first, end) in enumerate(zip([0, *class_ends], class_ends, strict=False)):
            step = max(16, BLOCK // max(1, end - first))
            for start in range(0, len(queries), step):
                distances = queries[start : start + step] @ references[:, first:end]
                if end - first > max(512, self.k):
                    distances.partition(self.k - 1)
                else:  # NumPy sorts short rows faster than it partitions them
                    distances.sort()
                nearest[start : start + step, label, : end - first] = distances[:, : self.k]
        return nearest

    def _search(self, columns: np.ndarray, fold: int, rows: np.ndarray) -> float:
        """What the given test rows add to the score, by the search that the classifier itself would run."""
        part, (*_, integral) = self.folds[fold], self.tables[fold]
        X = part.X.take(columns, axis=1)
        with unchecked():
            if self._uses_tree(columns):
                queries, inverse = _distinct_rows(X[part.test[rows]])
                tree = KDTree(X[part.train], self.classifier.leaf_size)
                found = tree.query(queries, self.k, return_distance=False)[inverse]
            else:
                search = NearestNeighbors(**self.search_parameters).fit(X[part.train])
                # How brute force rounds and breaks ties depends on the query's size, except in short queries of small
                # integers. Otherwise ask for all test rows, as the classifier would.
                if integral[columns].all() and len(part.test) <= min(1024, len(part.train)):
                    found = search.kneighbors(X[part.test[rows]], return_distance=False)
                else:
                    found = search.kneighbors(X[part.test], return_distance=False)[rows]
        votes = (part.train_labels[found][..., None] == np.arange(self.n_classes)).sum(axis=1)
        return part.weights[rows] @ (votes.argmax(axis=1) == part.test_labels[rows])


def _prepare(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """X centred and transposed in single precision; each column's largest square; whether it holds small integers."""
    largest_squares = np.maximum(X.max(axis=0), -X.min(axis=0)) ** 2
    integral = (np.rint(X) == X).all(axis=0) & (largest_squares < 1e12)
    return np.ascontiguousarray((X - X.mean(axis=0)).T, dtype=np.float32), largest_squares, integral


def _distinct_rows(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and where each row of X is among them."""
    _, first, inverse = np.unique(X.view(f"V{X[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return X[first], inverse
