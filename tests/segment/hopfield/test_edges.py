import numpy as np
import pytest
from scipy.optimize import linprog

from pulmo.labels import Lesion
from pulmo.scan.phantom import Patch, make_phantom
from pulmo.segment.hopfield.engine import detect_with
from pulmo.segment.hopfield.envelopes import envelopes
from pulmo.segment.hopfield.model import bundled

UNFITTED = bundled().model_copy(update={"degree": None})


@pytest.mark.parametrize("degree", [2, 4])
def test_batched_programmes_reach_the_optimum_of_each_alone(degree):
    rng = np.random.default_rng(degree)
    edges = [rng.uniform(0, 30, length) for length in rng.integers(8, 33, 60)]
    for edge, curve in zip(edges, envelopes(edges, degree), strict=True):
        powers = np.vander(np.linspace(-1, 1, len(edge)), degree + 1)
        alone = linprog(-powers.sum(axis=0), A_ub=powers, b_ub=edge, bounds=(None, None))
        assert (curve <= edge).all()
        assert curve.sum() == pytest.approx(-alone.fun, abs=1e-5)


def test_a_curve_follows_the_wall_across_a_notch_and_a_gap():
    wall = 0.01 * (np.arange(120) - 70.0) ** 2
    edge = wall.copy()
    edge[40:65] += 15
    edge[90:100] = np.inf
    assert envelopes([edge], 2)[0] == pytest.approx(wall, abs=1e-5)


@pytest.mark.parametrize("centre_mm", [(0, 76, -70), (0, 76, 70), (0, 5, -128), (0, 5, 128)])
def test_the_edge_fit_wins_back_a_pleural_consolidation(centre_mm):
    scan, truth = make_phantom([Patch(Lesion.CONSOLIDATION, centre_mm, 26)], slices=40)
    consolidation = truth.lesions > 0
    first, fitted = (detect_with(scan, model) for model in (UNFITTED, bundled()))
    assert (first.lungs[consolidation] > 0).mean() < 0.3
    assert (fitted.lungs == truth.lungs)[consolidation].mean() > 0.85
    assert (fitted.lesions[consolidation] == Lesion.CONSOLIDATION).mean() > 0.7


def test_the_edge_fit_adds_next_to_nothing_to_clear_lungs():
    scan, _ = make_phantom([], slices=40)
    first, fitted = (detect_with(scan, model).lungs for model in (UNFITTED, bundled()))
    assert np.array_equal(fitted[first > 0], first[first > 0])
    assert np.count_nonzero(fitted) < 1.002 * np.count_nonzero(first)
