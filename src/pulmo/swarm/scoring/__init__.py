"""Cross-validated scores for many candidates, by the fastest path that gives scikit-learn's answer."""

from pulmo.swarm.scoring.general import Scorer, Task, WeightedAccuracy, nothing_scored
from pulmo.swarm.scoring.kernel import KernelScorer, KernelTuningScorer, TuningScorer
from pulmo.swarm.scoring.linear import DiscriminantScorer, NaiveBayesScorer
from pulmo.swarm.scoring.neighbors import NeighborsScorer
from pulmo.swarm.scoring.race import Race

__all__ = ["Race", "Scorer", "Task", "WeightedAccuracy", "nothing_scored", "subset_scorer", "tuning_scorer"]


def subset_scorer(task: Task) -> Scorer:
    """A scorer of masks over the columns of X."""
    paths = (NaiveBayesScorer, DiscriminantScorer, NeighborsScorer, KernelScorer)
    return next(filter(None, (path.for_task(task) for path in paths)), None) or Scorer(task)


def tuning_scorer(task: Task) -> Scorer:
    """A scorer of log2 C and log2 gamma."""
    return KernelTuningScorer.for_task(task) or TuningScorer(task)
