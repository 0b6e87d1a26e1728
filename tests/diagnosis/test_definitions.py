"""The diagnosis against its definitions, written as plain loops with xtcocotools for AP."""

import copy

import numpy as np
import pytest
from helpers import SIGMAS, reference_ap, xtcocotools
from simulate import simulate

from oks_plugin import diagnose

MIRROR = [0, *(k + 1 if k % 2 else k - 1 for k in range(1, 17))]


def points(record):
    return np.array(record['keypoints']).reshape(-1, 3)


def ks(offset, k, area):
    return np.exp(-(offset @ offset) / (2 * area * (2 * SIGMAS[k]) ** 2))


def oks(pose, truth):
    offsets, labelled = points(pose)[:, :2] - points(truth)[:, :2], points(truth)[:, 2] > 0
    return np.mean([ks(offsets[k], k, truth['area']) for k in np.flatnonzero(labelled)])


def in_same_group(record, records):
    place = record['image_id'], record['category_id']
    return [each for each in records if (each['image_id'], each['category_id']) == place]


def non_ignored(annotations):
    return [each for each in annotations if each['num_keypoints'] and not each['iscrowd']]


def judge(point, k, truth, others, swap_scale):
    """The class of a keypoint, and where its correction puts it."""
    true = points(truth)[k, :2]
    own = ks(point - true, k, truth['area'])

    def landing(level):
        distance = 2 * SIGMAS[k] * np.sqrt(-2 * np.log(level + 1e-9) * truth['area'])
        return true + (point - true) * distance / np.linalg.norm(point - true)

    if own >= 0.5:
        return ('good', point) if own >= 0.85 else ('jitter', landing(0.85))
    for name, objects, sides in (
        ('inversion', [truth], [MIRROR[k]]),
        ('swap', others, [k, MIRROR[k]]),
    ):
        candidates = [
            (
                ks(point - target[:2], k, (each if swap_scale == 'target' else truth)['area']),
                *target[:2],
            )
            for each in objects
            for target in points(each)[sides]
            if target[2] > 0
        ]
        if candidates and max(candidates)[0] >= 0.5:
            return name, true + point - max(candidates)[1:]
    return 'miss', landing(0.5)


def moves(annotations, results, association, swap_scale):
    taken = set()
    for i, pose in enumerate(results):
        near = [
            (oks(pose, a), a['id'], a)
            for a in in_same_group(pose, non_ignored(annotations))
            if a['id'] not in taken
        ]
        if near and max(near)[0] >= 0.1:
            truth = max(near)[2]
            taken.add(truth['id'] if association == 'greedy' else None)
            others = [each for each in in_same_group(pose, annotations) if each is not truth]
            for k in np.flatnonzero(points(truth)[:, 2]):
                yield (i, k, *judge(points(pose)[k, :2], k, truth, others, swap_scale))


def moved(results, chosen):
    results = copy.deepcopy(results)
    for i, k, _, point in chosen:
        results[i]['keypoints'][3 * k : 3 * k + 2] = point.tolist()
    return results


def with_oracle_scores(annotations, results):
    waiting = [
        {
            **pose,
            'score': max(
                [oks(pose, a) for a in in_same_group(pose, non_ignored(annotations))], default=0
            ),
        }
        for pose in results
    ]
    done = []
    while waiting:
        done.append(waiting.pop(int(np.argmax([pose['score'] for pose in waiting]))))
        for pose in in_same_group(done[-1], waiting):
            area = np.mean(
                [np.ptp(points(each)[:, :2], axis=0).prod() for each in (pose, done[-1])]
            )
            pose['score'] *= np.exp(-(oks(pose, {**done[-1], 'area': area}) ** 2) / 0.5)
    return done


def without_detection_errors(truth, results, steps):
    """AP by threshold, with the false positives removed and the undetected ignored."""
    evaluation, annotations = xtcocotools(truth, results), non_ignored(truth['annotations'])
    related = [
        (p, a['id']) for p in results for a in in_same_group(p, annotations) if oks(p, a) >= 0.1
    ]
    if 'undetected' in steps:
        detected = {id for _, id in related}
        kept = [a for a in truth['annotations'] if a['id'] in detected or a not in annotations]
        truth = {**truth, 'annotations': kept}
    ap = []
    for t, threshold in enumerate(evaluation.params.iouThrs):
        errors = set()
        for image in evaluation.evalImgs:
            if image and image['aRng'] == evaluation.params.areaRng[0]:
                similarities = evaluation.ious[image['image_id'], image['category_id']]
                for row in np.flatnonzero(image['dtMatches'][t] < 0):
                    index = image['dtIds'][row] - 1
                    if len(similarities) and similarities[row].max() >= threshold:
                        kind = 'duplicate'
                    else:
                        kind = (
                            'imprecise'
                            if any(p is results[index] for p, _ in related)
                            else 'background'
                        )
                    errors.add(index if kind in steps else None)
        ap.append(reference_ap(truth, [p for i, p in enumerate(results) if i not in errors])[t])
    return ap


@pytest.mark.parametrize(
    'seed, association, swap_scale',
    [(0, 'greedy', 'target'), (1, 'best', 'own'), (2, 'greedy', 'own')],
)
def test_every_step(seed, association, swap_scale):
    truth, results = simulate(
        seed, 12, categories=1 + seed % 2, objects=(1, 5), poses_per_object=(0, 4)
    )
    results.sort(key=lambda pose: -pose['score'])
    annotations = truth['annotations']
    diagnosis = diagnose(
        truth, results, sigmas=SIGMAS, association=association, swap_scale=swap_scale
    )
    every = list(moves(annotations, results, association, swap_scale))
    assert diagnosis.counts == {
        name: [m[2] for m in every].count(name) for name in diagnosis.counts
    }
    assert all(diagnosis.counts.values())

    def check(ours, expected):
        assert ours == pytest.approx(expected, abs=1e-9)

    corrected = results
    for step in ('miss', 'swap', 'inversion', 'jitter'):
        chosen = [move for move in every if move[2] == step]
        corrected = moved(corrected, chosen)
        check(diagnosis.alone[step], reference_ap(truth, moved(results, chosen)))
        check(diagnosis.cumulative[step], reference_ap(truth, corrected))
    for k in (0, 9):
        after = reference_ap(truth, moved(results, [move for move in every if move[1] == k]))
        check(diagnosis.to_dict()['keypoints'][k]['gain'], np.mean(after - diagnosis.baseline))

    corrected = with_oracle_scores(annotations, corrected)
    check(diagnosis.alone['score'], reference_ap(truth, with_oracle_scores(annotations, results)))
    check(diagnosis.cumulative['score'], reference_ap(truth, corrected))
    steps = ('duplicate', 'background', 'undetected')
    for i, step in enumerate(steps):
        check(diagnosis.alone[step], without_detection_errors(truth, results, [step]))
        check(
            diagnosis.cumulative[step], without_detection_errors(truth, corrected, steps[: i + 1])
        )
