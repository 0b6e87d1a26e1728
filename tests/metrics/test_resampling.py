import numpy as np
import pytest
from check_intervals import Scenario, coverage, keypoint_claims, stars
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
@pytest.mark.parametrize('videos', [None, 4, pytest.param(36, marks=pytest.mark.exhaustive)])
def test_a_resample_is_the_dataset_with_images_repeated(score_decimals, categories, videos):
    truth, results = simulate(
        2, 72, categories=categories, objects=(1, 2), score_decimals=score_decimals
    )
    for image in truth['images'] if videos else ():
        image['video'] = image['id'] % videos
    diagnosis = run_of(truth, results).diagnosis
    image_ids = diagnosis.evaluation.annotations.catalogue.image_ids
    for index in (0, 1, -1):
        counts = diagnosis.resampling.image_draws[index]
        assert counts.min() == 0
        assert (counts.max() > 1) == (videos != 4)
        resample = with_images_repeated(truth, results, image_ids, counts)
        assert diagnosis.resampled_score[index] == pytest.approx(
            reference_ap(*resample).mean(), abs=1e-9
        )
        again = run_of(*resample).diagnosis
        assert diagnosis.resampled_shares[index] == pytest.approx(list(again.shares.values()))
        gain = diagnosis.resampling.ap(diagnosis.gains.alone['miss']) - diagnosis.resampled_score
        assert gain[index] == pytest.approx(again.gains.gain_alone['miss'])


def test_interval_on_real_results(data):
    report = diagnose(data / 'coco538/annotations.json', data / 'coco538/rle_predictions.json')
    assert np.array(report.to_dict()['interval']['AP']) == pytest.approx([0.468, 0.519], abs=0.003)


FIVE_VIDEOS = Scenario(videos=(40,) * 5)


@pytest.mark.parametrize(
    'scenario, trials',
    [
        (Scenario(25), 200),
        (FIVE_VIDEOS, 200),
        pytest.param(Scenario(200), 100, marks=pytest.mark.exhaustive),
        pytest.param(Scenario(1000, categories=50), 40, marks=pytest.mark.exhaustive),
    ],
    ids=['25 images', '5 videos', '200 images', '50 categories'],
)
def test_the_interval_holds_the_mean_ap(scenario, trials):
    assert coverage(scenario, trials) >= 0.9


def test_equal_models_on_five_videos_are_rarely_starred():
    assert stars(FIVE_VIDEOS, 150)[0] <= 0.1


@pytest.mark.parametrize('scenario', [FIVE_VIDEOS, Scenario(40)], ids=['5 videos', '40 images'])
def test_between_equal_models_a_keypoint_is_rarely_called_better(scenario):
    assert keypoint_claims(scenario, 150) <= 0.1


@pytest.mark.slow
def test_a_real_difference_of_three_points_is_found():
    found, delta = stars(Scenario(500), 20, better_by=0.27)
    assert delta == pytest.approx(0.03, abs=0.005)
    assert found >= 0.8


def test_the_interval_is_centred_with_small_categories():
    (diagnosis,) = Scenario(300, categories=30).draw(np.random.default_rng(0), 0)
    assert diagnosis.resampled_score.mean() > diagnosis.score + 0.005
    assert diagnosis.interval.mean() == pytest.approx(diagnosis.score)


def test_the_jackknife_of_a_mean_gives_students_interval():
    from scipy import stats

    (diagnosis,) = FIVE_VIDEOS.draw(np.random.default_rng(0), 0)
    values, resampling = np.random.default_rng(1).normal(size=(200, 1)), diagnosis.resampling
    means = resampling.means(np.arange(200), values, np.ones((200, 1)))
    by_video = values.reshape(5, 40).mean(axis=1)
    expected = stats.t.interval(0.95, 4, by_video.mean(), stats.sem(by_video))
    assert resampling.interval(values.mean(), means)[0] == pytest.approx(expected)
