import planting as plant
import pytest
from helpers import run_of

from oks_plugin.explain.detectors.generalisation import compare


def case_with(noise, count, seed):
    model = plant.synthetic(count, seed, noise)
    return run_of(model.truth, model.results).case()


@pytest.mark.parametrize(
    'training_noise, count, code',
    [(0.015, 200, 'overfit'), (0.05, 200, 'underfit'), (0.035, 200, None), (0.015, 10, None)],
)
def test_training_against_validation(training_noise, count, code):
    found = compare(case_with(training_noise, count, 1), case_with(0.05, count, 2))
    assert (found and found.detector.code) == code
