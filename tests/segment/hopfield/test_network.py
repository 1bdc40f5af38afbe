import numpy as np
import pytest

from benchmarks.hopfield_speed import plain_recall
from pulmo.segment.hopfield.cells import UNKNOWN, encode, windows
from pulmo.segment.hopfield.lesions import pattern_network, window_sums
from pulmo.segment.hopfield.model import bundled
from pulmo.segment.hopfield.network import Network


def correlated(count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.choice((-1, 1), 800) * rng.choice((-1, 1), (count, 800), p=(0.1, 0.9))


NETWORKS = {
    "lesions": lambda: pattern_network(bundled().patterns),
    "shapes": lambda: bundled().shape_network,
    "forty correlated": lambda: Network(correlated(40)),
    "linearly dependent": lambda: Network(encode(np.arange(4, dtype=np.uint8).repeat(400).reshape(4, 20, 20))),
}


@pytest.fixture(params=NETWORKS)
def network(request):
    return NETWORKS[request.param]()


def damaged(network, count, seed=0):
    """Blends of two patterns, with cells flipped and silenced."""
    rng = np.random.default_rng(seed)
    one, other = network.patterns[rng.integers(len(network.patterns), size=(2, count))]

    def some(most):
        return rng.random(one.shape) < rng.uniform(0, most, (count, 1))

    return (np.where(some(0.6), other, one) * np.where(some(0.4), -1, 1) * ~some(0.7)).astype(np.int8)


def test_stored_patterns_are_fixed_points(network):
    assert np.array_equal(np.sign(network.patterns @ network.weights), network.patterns)
    assert np.array_equal(network.recall(network.patterns), network.patterns)
    assert network.identify(network.patterns).tolist() == list(range(len(network.patterns)))


def test_hebbian_weights_would_merge_the_bundled_patterns():
    patterns = NETWORKS["lesions"]().patterns
    assert (np.sign(patterns @ patterns.T @ patterns) == patterns).all(axis=1).sum() < len(patterns) / 2


def test_energy_never_rises_under_asynchronous_update(network):
    rng, weights = np.random.default_rng(1), network.weights
    assert np.array_equal(weights, weights.T)
    for cue in damaged(network, 3):
        state = np.where(cue >= 0, 1.0, -1.0)
        states = [state.copy()]
        for cell in rng.integers(len(state), size=2000):
            state[cell] = 1 if weights[cell] @ state >= 0 else -1
            states.append(state.copy())
        energies = -(states @ weights * states).sum(axis=1) / 2
        assert np.diff(energies).max() <= 0
        assert energies[-1] < energies[0]


def test_batched_recall_equals_a_plain_loop_over_the_weight_matrix(network):
    cues, weights = damaged(network, 300), network.weights
    looped = np.array([plain_recall(weights, cue) for cue in cues])
    assert np.array_equal(network.recall(cues), looped)
    assert np.array_equal(network.identify(cues), (looped @ network.patterns.T).argmax(axis=1))


def test_a_noisy_half_known_pattern_is_completed():
    network, rng = Network(correlated(12)), np.random.default_rng(2)
    cues = network.patterns * rng.choice((-1, 0, 1), network.patterns.shape, p=(0.01, 0.4, 0.59))
    assert np.array_equal(network.recall(cues), network.patterns)


def test_no_cues_give_no_answers(network):
    assert network.identify(network.patterns[:0]).shape == (0,)


def test_a_window_has_800_cells_and_neighbouring_levels_differ_in_one_a_pixel():
    cells = encode(np.arange(UNKNOWN + 1, dtype=np.uint8).repeat(400).reshape(-1, 20, 20))
    assert cells.shape == (5, 800)
    assert (np.abs(cells[:UNKNOWN]) == 1).all()
    assert (cells[:3] != cells[1:4]).sum(axis=1).tolist() == [400] * 3
    assert len(np.unique(cells, axis=0)) == 5
    assert not cells[UNKNOWN].any()


def test_windows_step_by_ten_pixels():
    image = np.random.default_rng(0).integers(0, 4, (50, 70), np.uint8)
    assert windows(image).shape == (4, 6, 20, 20)
    assert np.array_equal(windows(image)[2, 3], image[20:40, 30:50])
    assert np.array_equal(window_sums(image), windows(image).sum(axis=(2, 3)))
