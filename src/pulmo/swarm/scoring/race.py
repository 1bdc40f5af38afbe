"""Scores candidates fold by fold, never twice, and only for as long as they can still win."""

import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import check_scalar
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from pulmo.swarm.scoring.fast import FastScorer
from pulmo.swarm.scoring.general import Scorer, nothing_scored

TOLERANCE = 1e-10  # scores closer than this are equal, whichever way they were summed
PROCESSES_AFTER_S = 3.0  # starting worker processes takes about a second, so short searches go without


@dataclass(slots=True)
class Card:
    """What is known of a candidate: an upper bound on each fold's score, and the work that would make them exact."""

    candidate: np.ndarray
    scores: list[float]
    pending: deque[tuple[int, Any]]
    failure: Exception | None = None

    def can_beat(self, needed: float) -> bool:
        return sum(self.scores) / len(self.scores) > needed + TOLERANCE


def _advance(scorer: Scorer, card: Card, needed: float) -> Card:
    while card.pending and card.can_beat(needed):
        fold, doubt = card.pending.popleft()
        try:
            card.scores[fold], doubt = scorer.score(card.candidate, fold, doubt)
        except Exception as failure:  # as in scikit-learn's searches, a candidate that can't be fitted just loses
            card.scores[fold], card.failure, doubt = np.nan, failure.with_traceback(None), None
        if doubt is not None:
            card.pending.append((fold, doubt))
    return card


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class Race:
    """Mean cross-validated scores for a search. Use it in a `with` block, which holds its threads."""

    def __init__(self, scorer: Scorer, n_jobs: int | None) -> None:
        if n_jobs is not None:
            check_scalar(n_jobs, "n_jobs", Integral)
        self.scorer = scorer
        self.n_jobs = effective_n_jobs(n_jobs)
        self.cards: dict[bytes, Card] = {}
        self.fold_order = list(range(len(scorer.task.splits)))
        self.threads: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        self.resources, self.started = ExitStack(), time.perf_counter()
        if self.scorer.threaded and self.n_jobs > 1:
            self.resources.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self.threads = self.resources.enter_context(ThreadPoolExecutor(self.n_jobs))
        return self

    def __exit__(self, *exception: object) -> None:
        self.resources.close()

    def scores(self, candidates: np.ndarray, needed: np.ndarray) -> np.ndarray:
        """Each candidate's score if it is above `needed`, otherwise minus infinity."""
        first_call = not self.cards
        keys, needs = [candidate.tobytes() for candidate in candidates], needed.tolist()
        self._enter({key: row for row, key in enumerate(keys) if key not in self.cards}, candidates)
        runners: dict[bytes, float] = {}
        for key, need in zip(keys, needs, strict=True):
            if self.cards[key].pending and self.cards[key].can_beat(need):
                runners[key] = min(need, runners.get(key, np.inf))
        self.cards.update(
            zip(runners, self._run([self.cards[key] for key in runners], [*runners.values()]), strict=True)
        )

        cards = [self.cards[key] for key in keys]
        if first_call:
            self._review(cards)
        totals = [sum(card.scores) if card.can_beat(need) else -np.inf for card, need in zip(cards, needs, strict=True)]
        return np.array(totals) / len(self.fold_order)

    def fold_scores(self, candidate: np.ndarray) -> np.ndarray:
        """The scores of a candidate that has beaten what it needed to."""
        return np.array(self.cards[candidate.tobytes()].scores)

    def _enter(self, rows: dict[bytes, int], candidates: np.ndarray) -> None:
        if not rows:
            return
        newcomers = candidates[list(rows.values())]
        bounds, exact = self.scorer.screen(newcomers)
        for key, candidate, scores, known in zip(rows, newcomers, bounds.tolist(), exact.tolist(), strict=True):
            self.cards[key] = Card(
                candidate, scores, deque((fold, None) for fold in self.fold_order if not known[fold])
            )

    def _run(self, cards: list[Card], needs: list[float]) -> list[Card]:
        advance = partial(_advance, self.scorer)
        if self.threads and len(cards) > 1:
            return list(self.threads.map(advance, cards, needs))
        # An unknown estimator may hold the GIL or share state between threads, as liblinear's generator does.
        is_long = time.perf_counter() - self.started > PROCESSES_AFTER_S
        if is_long and len(cards) > 1 and self.n_jobs > 1 and not isinstance(self.scorer, FastScorer):
            return Parallel(self.n_jobs)(map(delayed(_advance), [self.scorer] * len(cards), cards, needs))
        return list(map(advance, cards, needs))

    def _review(self, cards: list[Card]) -> None:
        """After the first generation: stop if nothing could be scored, else put the hardest folds first."""
        scored = [card.scores for card in cards if card.can_beat(-np.inf)]
        if not scored:
            raise nothing_scored(card.failure for card in cards if card.failure)
        self.fold_order = np.mean(scored, axis=0).argsort().tolist()
