import numpy as np
import pytest
from helpers import annotation, dataset, figure, result, run_of

from oks_plugin.metrics.matching import accept_in_order
from oks_plugin.metrics.similarity import Pairs


def test_ap_of_a_hand_worked_oks_matrix():
    truth = dataset([annotation(figure(), 1), annotation(figure(300), 2)])
    results = [result(figure(), score) for score in (0.9, 0.8, 0.7)]
    evaluation = run_of(truth, results).diagnosis.evaluation
    oks = np.array([[0.8, 0], [0.6, 0.3], [0, 0.9]])
    pairs = Pairs(np.repeat([0, 1, 2], 2), np.tile([1, 0], 3), oks[:, ::-1].ravel())
    ap = evaluation.matches(pairs).curves.ap_by_threshold
    assert ap[[0, 5, 7, 9]] == pytest.approx([253 / 303, 253 / 303, 17 / 101, 0], abs=1e-12)


def test_oks_of_two_hand_worked_points():
    points = np.array([[10.0, 10], [20, 20]])
    truth = dataset([annotation(points, 1, area=100)], names='ab')
    run = run_of(truth, [result(points + np.array([[1, 2], [0, 0]]))], sigmas=0.05)
    assert run.diagnosis.evaluation.pairs.oks == pytest.approx([0.541], abs=5e-4)


@pytest.mark.parametrize('seed', range(10))
def test_rounds_give_what_one_pass_in_order_gives(seed):
    rng = np.random.default_rng(seed)
    left, right = rng.integers(12, size=(2, 80))
    offered = rng.integers(1024, size=80).astype(np.uint16)
    taken, expected = np.zeros((2, 12), np.uint16), []
    for a, b, bits in zip(left, right, offered):
        expected.append(bits & ~taken[0, a] & ~taken[1, b])
        taken[[0, 1], [a, b]] |= expected[-1]
    assert accept_in_order(left, right, offered).tolist() == expected
