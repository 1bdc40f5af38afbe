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
class ScoreCard:
    """What is known of a candidate: an upper bound on each fold's score, and the work that would make them exact."""

    candidate: np.ndarray
    scores: list[float]
    pending: deque[tuple[int, Any]]
    failure: Exception | None = None

    def can_beat(self, needed: float) -> bool:
        return sum(self.scores) / len(self.scores) > needed + TOLERANCE


def _advance(scorer: Scorer, card: ScoreCard, needed: float) -> ScoreCard:
    while card.pending and card.can_beat(needed):
        fold, unsettled = card.pending.popleft()
        try:
            card.scores[fold], unsettled = scorer.score(card.candidate, fold, unsettled)
        except Exception as failure:  # as in scikit-learn's searches, a candidate that can't be fitted just loses
            card.scores[fold], card.failure, unsettled = np.nan, failure.with_traceback(None), None
        if unsettled is not None:
            card.pending.append((fold, unsettled))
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
        self.cards: dict[bytes, ScoreCard] = {}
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
        self._add_cards({key: row for row, key in enumerate(keys) if key not in self.cards}, candidates)
        unfinished: dict[bytes, float] = {}
        for key, need in zip(keys, needs, strict=True):
            if self.cards[key].pending and self.cards[key].can_beat(need):
                unfinished[key] = min(need, unfinished.get(key, np.inf))
        self.cards.update(
            zip(unfinished, self._run([self.cards[key] for key in unfinished], [*unfinished.values()]), strict=True)
        )

        cards = [self.cards[key] for key in keys]
        if first_call:
            self._after_first_generation(cards)
        totals = [sum(card.scores) if card.can_beat(need) else -np.inf for card, need in zip(cards, needs, strict=True)]
        return np.array(totals) / len(self.fold_order)

    def fold_scores(self, candidate: np.ndarray) -> np.ndarray:
        """The scores of a candidate that has beaten what it needed to."""
        return np.array(self.cards[candidate.tobytes()].scores)

    def _add_cards(self, rows: dict[bytes, int], candidates: np.ndarray) -> None:
        if not rows:
            return
        new = candidates[list(rows.values())]
        bounds, exact = self.scorer.screen(new)
        for key, candidate, scores, known in zip(rows, new, bounds.tolist(), exact.tolist(), strict=True):
            self.cards[key] = ScoreCard(
                candidate, scores, deque((fold, None) for fold in self.fold_order if not known[fold])
            )

    def _run(self, cards: list[ScoreCard], needs: list[float]) -> list[ScoreCard]:
        advance = partial(_advance, self.scorer)
        if self.threads and len(cards) > 1:
            return list(self.threads.map(advance, cards, needs))
        # Any other estimator gets processes: it may hold the GIL, or share state between threads as liblinear does.
        is_long = time.perf_counter() - self.started > PROCESSES_AFTER_S
        if is_long and len(cards) > 1 and self.n_jobs > 1 and not isinstance(self.scorer, FastScorer):
            return Parallel(self.n_jobs)(map(delayed(_advance), [self.scorer] * len(cards), cards, needs))
        return list(map(advance, cards, needs))

    def _after_first_generation(self, cards: list[ScoreCard]) -> None:
        """After the first generation: stop if nothing could be scored, else put the hardest folds first."""
        scored = [card.scores for card in cards if card.can_beat(-np.inf)]
        if not scored:
            raise nothing_scored(card.failure for card in cards if card.failure)
        self.fold_order = np.mean(scored, axis=0).argsort().tolist()
