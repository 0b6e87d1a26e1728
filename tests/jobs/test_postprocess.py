"""Tuned settings give the same poses in `tune`, from files, in the metric and at inference."""

import numpy as np
import pytest
from helpers import DEMO, SIGMAS, build_metric, codes, load, people, points_of, validate
from simulate import as_samples, simulate

from oks_plugin import OKSNMS, InputError, diagnose, postprocess_results, tune

# As the first release wrote it.
RELEASED = dict(
    format_version=1,
    baseline_ap=0.49,
    held_out_ap=0.51,
    gain_interval=[0.01, 0.03],
    config=dict(
        score_mode='bbox_rle',
        nms=dict(
            type='OKSNMS',
            threshold=0.7,
            merge_thr=0.7,
            merge_powers=[4, 0.5],
            rescore=dict(bias=-1, box_score=2, agreement=1),
        ),
    ),
    all_images_ap=0.52,
    beats_baseline=True,
)
TRUTH, RESULTS = simulate(1, 30, 5)
for each in RESULTS:
    each['keypoints'] = (points_of(each) + np.array([2, -1, 0])).ravel().tolist()


@pytest.fixture(scope='module')
def tuned():
    return tune(TRUTH, RESULTS, sigmas=[0.03, 0.05, 0.05, 0.08, 0.08])


def test_the_written_results_have_the_ap_that_tune_gave(cli, save, tmp_path, tuned):
    settings, out = save(tuned.to_dict()), tmp_path / 'out.json'
    assert cli('postprocess', save(RESULTS), '--settings', settings, '--out', out)[2][
        'kept'
    ] == len(load(out))
    sigmas, expected = tuned.config['sigmas'], tuned.to_dict()['all_images_ap']
    for poses, nms in ((out, None), (RESULTS, settings), (RESULTS, OKSNMS.from_settings(tuned))):
        assert diagnose(TRUTH, poses, sigmas=sigmas, nms=nms).metrics['AP'] == pytest.approx(
            expected, abs=1e-9
        )


def test_settings_say_when_they_meet_the_labels_that_they_were_tuned_on(tuned):
    def is_warned(truth, results, settings):
        report = diagnose(truth, results, sigmas=tuned.config['sigmas'], nms=settings)
        return 'tuned-on-these' in codes(report, 'warning')

    earlier_release = {k: v for k, v in tuned.to_dict().items() if k != 'tuned_on'}
    for settings in (tuned, earlier_release):
        assert is_warned(TRUTH, RESULTS, settings)
        assert not is_warned(*simulate(2, 30, 5), settings)
    assert is_warned({**TRUTH, 'annotations': TRUTH['annotations'][::-3]}, RESULTS, tuned)


def test_a_bias_is_found_and_taken_off(tuned):
    kept = postprocess_results(RESULTS, tuned).predictions
    points = (
        diagnose(TRUTH, kept, sigmas=tuned.config['sigmas'])
        .to_pandas('points')
        .query('distance < 6')
    )
    assert (points.dx.median(), points.dy.median()) == pytest.approx((0, 0), abs=0.4)
    assert tuned.held_out_ap > tuned.baseline_ap + 0.1
    assert f'({100 * (tuned.held_out_ap - tuned.baseline_ap):+.1f}, 95% interval' in str(tuned)


def test_whole_body_settings_write_a_whole_body_submission(tmp_path):
    _, results = simulate(0, 2, 133)
    settings = dict(RELEASED, sigmas=[0.05] * 133, iou_type='keypoints_wholebody')
    postprocess_results(results, settings).write_results(tmp_path / 'out.json')
    pose = load(tmp_path / 'out.json')[0]
    assert (len(pose['keypoints']), len(pose['face_kpts'])) == (3 * 17, 3 * 68)


def test_arrays_of_one_image_give_what_the_file_does(tuned):
    poses = [each for each in RESULTS if each['image_id'] == RESULTS[0]['image_id']]
    boxes = np.array([each['bbox'] for each in poses])
    boxes[:, 2:] += boxes[:, :2]
    nms, arrays = (
        OKSNMS.from_settings(tuned),
        (list(map(points_of, poses)), [p['bbox_score'] for p in poses]),
    )
    kept, expected = nms(*arrays, boxes=boxes), postprocess_results(poses, tuned).predictions
    assert kept.indices.tolist() == expected.position.tolist()
    assert kept.scores == pytest.approx(expected.score)
    assert kept.keypoints[..., 0] == pytest.approx(expected.x)
    with pytest.raises(InputError, match='fitted on poses with `bbox`'):
        nms(*arrays)


def test_what_the_settings_need_is_asked_for(tuned, save):
    with pytest.raises(InputError, match='fitted on poses with `bbox_score`'):
        postprocess_results([{**each, 'bbox_score': None} for each in RESULTS], tuned)
    with pytest.raises(
        InputError, match=r'5 sigmas from the settings.*17 keypoints in the predictions'
    ):
        postprocess_results(people(1)[1], tuned)
    with pytest.raises(InputError, match='hold no sigmas'):
        postprocess_results(RESULTS, RELEASED)
    with pytest.raises(InputError, match='hold no sigmas'):
        postprocess_results(people(1)[1], RELEASED)
    with pytest.raises(InputError, match='later release'):
        postprocess_results(RESULTS, {**RELEASED, 'format_version': 2})
    with pytest.raises(InputError, match="not in `oks-plugin tune`'s format"):
        postprocess_results(RESULTS, save(TRUTH))


def test_settings_of_the_first_release_give_what_the_metric_does_with_them(save):
    truth, results = simulate(2, 10)
    expected = validate(
        build_metric(ann_file=save(truth), **RELEASED['config']), as_samples(results)
    )
    kept = postprocess_results(results, save(RELEASED), metainfo='coco').predictions
    assert diagnose(truth, kept, sigmas=SIGMAS).metrics['AP'] == pytest.approx(
        expected['coco/AP'], abs=1e-6
    )


@pytest.mark.slow
def test_inference_photo_by_photo_gives_the_poses_of_the_test_run(scenes, tmp_path, monkeypatch):
    from mmengine.config import Config
    from mmengine.runner import Runner
    from mmpose.apis import inference_topdown, init_model
    from mmpose.structures import merge_data_samples

    monkeypatch.chdir(scenes)
    settings = {**RELEASED, 'needs': ['bbox', 'bbox_score']}
    config = Config.fromfile(f'{DEMO}.py')
    config.update(load_from=f'{DEMO}.pth', work_dir=str(tmp_path))
    config.test_evaluator.update(settings['config'], outfile_prefix=str(tmp_path / 'kept'))
    Runner.from_cfg(config).test()
    written, boxes = load(tmp_path / 'kept.keypoints.json'), load('data/synthetic/val/boxes.json')

    model, nms = (
        init_model(f'{DEMO}.py', f'{DEMO}.pth', device='cpu'),
        OKSNMS.from_settings(settings),
    )
    for image in load('data/synthetic/val/annotations.json')['images'][:4]:
        own = [box for box in boxes if box['image_id'] == image['id']]
        path, scores = (
            f'data/synthetic/val/images/{image["file_name"]}',
            [box['score'] for box in own],
        )
        samples = inference_topdown(model, path, np.float32([box['bbox'] for box in own]), 'xywh')
        expected = sorted(
            (p for p in written if p['image_id'] == image['id']), key=lambda p: -p['score']
        )
        # An inferencer gives all of a photo's poses in one sample.
        for given in (samples, [merge_data_samples(samples)]):
            kept = merge_data_samples(nms(given, box_scores=scores)).pred_instances
            assert kept.scores == pytest.approx([pose['score'] for pose in expected], abs=1e-4)
            assert kept.keypoints == pytest.approx(
                np.array(list(map(points_of, expected)))[..., :2], abs=0.01
            )
    with pytest.raises(InputError, match='box_scores=scores'):
        nms(samples)
    with pytest.warns(UserWarning, match='box_scores=scores'):
        OKSNMS(rescore=dict(box_score=1))(samples)
