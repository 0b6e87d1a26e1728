"""Sound models get no fault, and what is free in them is named."""

import numpy as np
import planting as plant
import pytest
from helpers import load, people, words
from simulate import simulate

from oks_plugin import Annotations, Predictions, diagnose

DEEPLABCUT = (
    'deeplabcut/CollectedData_og.h5',
    'deeplabcut/DLC_resnet50_r_tm_sideOct25shuffle2_500000-snapshot-500000.h5',
)


def faults_of(report):
    return [each.message for each in report.explanations if each.kind in ('fault', 'clue')]


def rigid_set(rng, count, noise, has_fixed_camera):
    """One shape stands still, or else moves and changes its size. Its labels are a little off."""
    shape = rng.uniform(-60, 60, (rng.choice([4, 8]), 2)) + np.zeros((count, 1, 1))
    if not has_fixed_camera:
        shape = shape * rng.uniform(0.7, 1.5, (count, 1, 1)) + rng.normal(0, 80, (count, 1, 2))
    labels, poses = (400 + shape + rng.normal(0, each, shape.shape) for each in (2, noise / 2))
    names, images = [f'corner{k}' for k in range(shape.shape[1])], np.arange(count)
    return diagnose(
        Annotations.from_arrays(labels, images, names=names),
        Predictions.from_arrays(poses, images, scores=rng.random(count)),
        sigmas=0.05,
    )


def sound_set(seed):
    """From 2 to 120 objects, and from nearly exact to nearly useless."""
    rng = np.random.default_rng(seed)
    count, noise = rng.choice([2, 4, 6, 10, 16, 30, 60, 120]), rng.choice([0.5, 2, 5, 8, 12, 20])
    if seed % 5 == 0:
        return rigid_set(rng, count, noise, has_fixed_camera=seed % 2)
    if seed % 3 == 0:
        return diagnose(*people(count, 2, seed, noise))
    if seed % 3 == 1:
        return plant.synthetic(count, seed, noise / 100, rng.choice([1, 3])).diagnose()
    keypoints, categories = int(rng.choice([1, 3, 5, 17, 40])), int(rng.choice([1, 3]))
    files = simulate(seed, 3 + count // 2, keypoints, categories, (1, 4), (1, 3))
    return diagnose(*files, sigmas=rng.choice([0.02, 0.05, 0.1]))


@pytest.mark.slow
def test_at_most_one_of_a_hundred_sound_sets_gets_a_fault():
    faults = [found for seed in range(1000, 1100) if (found := faults_of(sound_set(seed)))]
    assert len(faults) <= 1, faults


@pytest.mark.parametrize(
    'labels, poses',
    [
        ('coco538/annotations.json', 'coco538/rle_predictions.json'),
        ('bottom_up/annotations.json', 'bottom_up/model_a.json'),
        *(
            ('rides/annotations.json', f'rides/{model}.json')
            for model in ('hrnet_w32', 'rtmpose_l', 'rtmpose_t', 'finetuned')
        ),
    ],
)
def test_real_models_get_no_fault(data, labels, poses):
    assert faults_of(diagnose(data / labels, data / poses)) == []


def test_offsets_whose_interval_spans_0_are_not_advised(data):
    assert (
        diagnose(data / 'rides/annotations.json', data / 'rides/rtmpose_l.json').explanations == []
    )


@pytest.mark.parametrize('model', ['hrnet_w32', 'rtmpose_l', 'rtmpose_t', 'finetuned'])
def test_one_video_proves_no_fault(data, model):
    truth, results = (load(data / f'rides/{name}.json') for name in ('annotations', model))
    for video in {each['video'] for each in truth['images']}:
        images = {each['id']: each for each in truth['images'] if each['video'] == video}
        labels, poses = (
            [r for r in each if r['image_id'] in images] for each in (truth['annotations'], results)
        )
        own = dict(truth, images=list(images.values()), annotations=labels)
        assert faults_of(diagnose(own, poses, sigmas=0.025)) == []


def test_ap_100_is_not_the_end_of_it(data):
    report = diagnose(data / 'rides/annotations.json', data / 'rides/finetuned.json')
    assert 'Keypoints are 9.95 px off on average, which is too little for AP to show' in words(
        report
    )


def test_deeplabcuts_offset_is_fitted_on_its_training_frames(data):
    report = diagnose(*(data / name for name in DEEPLABCUT), cutoff=0.6)
    (offset,) = report.explanations
    assert (offset.code, offset.kind) == ('crop-mapping', 'gain')
    assert 'from 2.60 to 1.99 px' in offset.message
    assert report.offset['measure'] == 'pixel_error'
    assert report.offset['gain'] == offset.gain


def test_sleaps_tied_scores_are_told_in_its_own_words(data):
    pytest.importorskip('sleap_io')
    files = data / 'sleap/labels_gt.val.slp', data / 'sleap/labels_pr.val.slp'
    report = diagnose(*files)
    (scoring,) = report.explanations
    assert (scoring.code, scoring.cfg_options) == ('scoring', {})
    rescored = diagnose(*files, score_mode='keypoint').metrics['AP']
    assert report.metrics['AP'] + scoring.gain == pytest.approx(rescored)
    assert rescored == pytest.approx(0.648, abs=0.0005)
