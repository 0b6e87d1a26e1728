import numpy as np
import pytest
from helpers import reference_ap, run_of
from simulate import simulate

from oks_plugin import diagnose


def with_images_repeated(truth, results, image_ids, counts):
    def copies(records, field):
        return [
            {**each, field: 100 * image_id + copy}
            for image_id, count in zip(image_ids, counts.tolist())
            for copy in range(count)
            for each in records
            if each[field] == image_id
        ]

    annotations = [{**a, 'id': i} for i, a in enumerate(copies(truth['annotations'], 'image_id'))]
    resampled = {**truth, 'images': copies(truth['images'], 'id'), 'annotations': annotations}
    return resampled, copies(results, 'image_id')


@pytest.mark.parametrize('score_decimals', [0, 1, 12])
@pytest.mark.parametrize('categories', [1, 4])
def test_a_resample_is_the_dataset_with_images_repeated(score_decimals, categories):
    truth, results = simulate(2, 12, categories=categories, score_decimals=score_decimals)
    diagnosis = run_of(truth, results).diagnosis
    image_ids = diagnosis.evaluation.annotations.catalogue.image_ids
    for index in (0, 1, -1):
        counts = diagnosis.bootstrap.draws[index]
        assert counts.sum() == 12 and counts.max() > 1
        resample = with_images_repeated(truth, results, image_ids, counts)
        assert diagnosis.resampled_score[index] == pytest.approx(
            reference_ap(*resample).mean(), abs=1e-9
        )
        again = run_of(*resample).diagnosis
        assert diagnosis.resampled_shares[index] == pytest.approx(list(again.shares.values()))
        gain = diagnosis.bootstrap.ap(diagnosis.gains.alone['miss']) - diagnosis.resampled_score
        assert gain[index] == pytest.approx(again.gains.gain_alone['miss'])


def test_interval_on_real_results(data):
    report = diagnose(data / 'coco538/annotations.json', data / 'coco538/rle_predictions.json')
    assert np.array(report.to_dict()['interval']['AP']) == pytest.approx([0.468, 0.519], abs=0.003)
