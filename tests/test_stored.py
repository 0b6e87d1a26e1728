"""What each release stored still opens whole.

A folder of `tests/stored` holds what that commit wrote for the synthetic `labels.json` beside it.
"""

from pathlib import Path

import numpy as np
import pytest
from helpers import load

from oks_plugin import OKSNMS, compare, diagnose, postprocess_results

STORED = Path(__file__).with_name('stored')
LABELS = STORED / 'labels.json'
each_release = pytest.mark.parametrize('release', ['a75f69c', 'b6a9c5e', 'ecf0b33'])


@each_release
def test_a_runs_predictions_give_its_ap(release):
    folder = STORED / release
    expected = load(folder / 'epoch_1/diagnosis.json')['metrics']['AP']
    assert diagnose(LABELS, folder / 'epoch_1').metrics['AP'] == pytest.approx(expected, abs=1e-9)
    assert compare(folder).metrics[1]['AP'] == expected


@each_release
def test_a_report_keeps_all_its_keys(release):
    stored = load(STORED / release / 'epoch_1/diagnosis.json')
    today = diagnose(LABELS, STORED / release / 'epoch_1').to_dict()
    assert set(stored) <= set(today)
    assert today['format_version'] == stored['format_version']
    assert today['counts'] == stored['counts']


@each_release
def test_tuned_settings_give_the_ap_that_they_were_tuned_to(release):
    folder = STORED / release
    poses, settings = folder / 'epoch_1/predictions.json', folder / 'tune.json'
    expected = pytest.approx(load(settings)['all_images_ap'], abs=1e-6)
    assert diagnose(LABELS, poses, nms=settings).metrics['AP'] == expected
    kept = postprocess_results(poses, settings, metainfo='coco').predictions
    assert diagnose(LABELS, kept).metrics['AP'] == expected
    assert OKSNMS.from_settings(settings).mode == load(settings)['config']['nms'].get(
        'mode', 'hard'
    )


def test_stored_cutoffs_are_applied_as_they_were_advised():
    folder = STORED / 'ecf0b33'
    stored = load(folder / 'cutoffs.json')
    kept = postprocess_results(folder / 'epoch_1', folder / 'cutoffs.json').predictions
    assert np.min(kept.confidence[kept.confidence > 0]) >= stored[stored['advised']]['threshold']
    assert np.all(kept.confidence.any(axis=0))
