"""Mistakes that no detector knows still show, and innocent data is left alone."""

import copy

import numpy as np
import planting as plant
import pytest
from helpers import codes, words
from PIL import Image

from oks_plugin import OKSNMS, Annotations, InputError, Predictions, audit, diagnose, diagnose_pck
from oks_plugin.structures.skeleton import COCO_PERSON

SOUND = plant.synthetic(400)
RNG = np.random.default_rng(0)
SQUARE = 45 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


@pytest.fixture(autouse=True)
def same_noise_in_any_order():
    RNG.bit_generator.state = np.random.default_rng(0).bit_generator.state


def spoiled(images, change=lambda points: points + RNG.normal(0, 60, points.shape), **fields):
    """The poses of these image ids are changed, and their images get the `fields`."""
    model = copy.deepcopy(SOUND)
    rows = np.isin(model.image, list(images))
    model.points[rows] = change(model.points[rows])
    for image in model.truth['images']:
        image.update(fields if image['id'] in images else dict.fromkeys(fields, 'usual'))
    return model


def causes(report):
    return [each for each in report.explanations if each.kind in ('fault', 'clue')]


def of_arrays(labels, poses, images=None, sigmas=0.05, **more):
    images = np.arange(len(labels)) if images is None else images
    names = [f'p{k}' for k in range(labels.shape[1])]
    truth = Annotations.from_arrays(labels, images, names=names, **more)
    scores = RNG.random(len(poses))
    return diagnose(
        truth, Predictions.from_arrays(poses, images[: len(poses)], scores=scores), sigmas=sigmas
    )


def test_any_field_with_few_values_is_searched():
    images = range(3, 200, 12)
    report = spoiled(images, camera='{side}').diagnose()
    (clue,) = report.explanations
    assert (clue.code, clue.kind) == ('part-fails', 'clue')
    assert report.to_dict()['explanations'][0]['part'] == dict(
        by='camera', value='{side}', image_ids=list(images)
    )
    assert '17 of 200 images score AP 0.0, and the rest 8' in clue.message


def test_a_field_of_the_annotations_is_searched():
    model = copy.deepcopy(SOUND)
    for i, each in enumerate(model.truth['annotations']):
        each['attributes'] = dict(labeller='new' if i % 7 == 0 else 'old')
    model.points[::7] += RNG.normal(0, 25, model.points[::7].shape)
    (clue,) = causes(model.diagnose())
    assert (clue.part['by'], clue.part['value']) == ('attributes.labeller', 'new')


def test_a_run_is_found_in_the_order_of_the_file():
    model = copy.deepcopy(SOUND)
    RNG.shuffle(model.truth['images'])
    ids = [each['id'] for each in model.truth['images'][60:85]]
    model.points[np.isin(model.image, ids)] += RNG.normal(0, 60, (50, 17, 2))
    (clue,) = causes(model.diagnose())
    assert clue.part == dict(by='order', value='61 to 85', image_ids=sorted(ids))


def test_a_fault_of_one_video_is_proven_there_and_names_it():
    (fault,) = (
        spoiled(range(1, 200, 3), lambda points: 0.8 * points, video='wide').diagnose().explanations
    )
    assert (fault.code, fault.kind, fault.part['value']) == ('crop-mapping', 'fault', 'wide')
    assert fault.evidence['scale_x'] == pytest.approx(0.8, abs=0.005)
    assert fault.message.startswith("Only in video 'wide' (67 images)")


def test_a_fault_of_all_images_is_not_put_down_to_a_part():
    model = spoiled(range(1, 200, 9), camera='broken')
    model.points += [6, 0]
    assert [(each.code, bool(each.part)) for each in causes(model.diagnose())] == [
        ('crop-mapping', False),
        ('part-fails', True),
    ]


def test_small_objects_are_hard_by_nature():
    size = np.exp(RNG.uniform(-1.2, 0.6, (300, 1, 1)))
    labels = size * (SQUARE + RNG.normal(0, 9, (300, 4, 2))) + 200
    images = [f'{"far" if each < 0.5 else "near"}/a{i}.jpg' for i, each in enumerate(size.ravel())]
    report = of_arrays(labels, labels + RNG.normal(0, 2, labels.shape), np.array(images))
    assert report.metrics['AP'] < 0.8
    assert causes(report) == []


def test_parts_fail_under_pck_too():
    labels = SQUARE + RNG.normal(200, 9, (200, 4, 2))
    poses = labels + RNG.normal(0, 3, labels.shape)
    poses[150:180] += RNG.normal(0, 50, (30, 4, 2))
    (clue,) = diagnose_pck(labels, poses, np.full(200, 100), 0.1).explanations
    assert clue.part['image_ids'] == list(range(150, 180))


def test_sure_poses_on_the_wrong_labels_are_a_clue_and_hide_the_gains():
    images = RNG.permutation(200)[:30] + 1
    (clue,) = spoiled(images).planted((plant.duplicate, 0.5)).diagnose().explanations
    assert clue.code == 'sure-and-wrong'
    assert 'whole images' in clue.message


def test_objects_without_a_label_are_a_clue():
    model = copy.deepcopy(SOUND)
    del model.truth['annotations'][::2]
    (clue,) = model.diagnose().explanations
    assert 'objects without a label' in clue.message


def test_labels_with_exchanged_sides_are_a_clue_and_the_audit_suspects_most():
    model, images = copy.deepcopy(SOUND), set(RNG.permutation(200)[:66] + 1)
    wrong = [each for each in model.truth['annotations'] if each['image_id'] in images]
    for each in wrong:
        each['keypoints'] = (
            np.reshape(each['keypoints'], (17, 3))[COCO_PERSON.mirror].ravel().tolist()
        )
    (clue,) = model.diagnose().explanations
    assert 'left and right exchanged, in whole images' in clue.message
    assert 'oks_plugin.audit(annotations, predictions)' in clue.fix
    suspects = [each for each in audit(model.truth, [model.results]).suspects if each['suspect']]
    found = sum(each['image_id'] in images for each in suspects)
    assert found > 0.9 * len(wrong)
    assert found > 0.8 * len(suspects)


def test_corners_that_start_elsewhere_need_no_scores():
    labels = SQUARE + RNG.normal(0, 4, (120, 4, 2)) + RNG.uniform(100, 400, (120, 1, 2))
    poses = labels + RNG.normal(0, 0.5, labels.shape)
    poses[::3] = np.roll(poses[::3], 1, axis=1)
    report = of_arrays(labels, poses)
    (clue,) = report.explanations
    assert '40 of 120 poses lie on their labels, but with their order turned by 1' in clue.message
    assert report.metrics['AP'] + clue.gain == pytest.approx(1)


def test_a_limit_on_poses_is_named():
    model = plant.synthetic(200)
    report = diagnose(model.truth, model.results[::2])
    assert [each.code for each in causes(report)] == ['pose-limit']
    assert 'No image has more than one pose, while 100 have more labels' in words(report)


def test_a_threshold_on_scores_is_named_and_lost_poses_without_one_are_not():
    results = plant.synthetic(400, per_image=4).results
    truth = plant.synthetic(400, per_image=4).truth
    (fault,) = causes(diagnose(truth, [each for each in results if each['score'] > 0.65]))
    assert fault.message.startswith('No pose scores under 0.65')
    assert causes(diagnose(truth, [each for each in results if RNG.random() > 0.3])) == []


def test_unsure_points_at_the_origin_are_named():
    model = copy.deepcopy(SOUND)
    model.points[model.confidence < 0.6] = 0
    assert causes(model.diagnose())[0].code == 'points-at-origin'


def test_a_strict_nms_is_a_fault_whose_fix_wins_what_it_promises():
    model = copy.deepcopy(SOUND)
    model.points[1::2] -= model.centre[1::2] - model.centre[::2] - [25, 0]
    for each, points in zip(model.truth['annotations'], model.points):
        each['keypoints'] = np.c_[points, np.full(17, 2)].ravel().tolist()
        each['bbox'] = [*points.min(axis=0), *np.ptp(points, axis=0)]
    strict, usual = (diagnose(model.truth, model.results, nms=OKSNMS(t)) for t in (0.02, 0.9))
    fault = causes(strict)[0]
    assert fault.code == 'nms-threshold'
    assert strict.metrics['AP'] + fault.gain == pytest.approx(usual.metrics['AP'])


def test_normalised_coordinates_with_y_first_are_not_called_alike():
    model = copy.deepcopy(SOUND)
    model.points = (model.points / model.image_size)[..., ::-1]
    (fault,) = causes(model.diagnose())
    assert 'normalised to 0..1, and y comes before x' in fault.message
    assert fault.gain == pytest.approx(SOUND.diagnose().metrics['AP'], abs=0.005)


def test_a_letterbox_that_is_undone_as_a_resize_is_named():
    model = copy.deepcopy(SOUND)
    plant.letterbox(model, 1)
    model.points *= model.image_size
    assert (
        'letterbox of the input was undone as a plain resize' in causes(model.diagnose())[0].message
    )


def test_sigmas_that_allow_a_pixel_are_named():
    (fault,) = SOUND.diagnose(sigmas=COCO_PERSON.sigmas / 10).explanations
    assert (fault.code, fault.kind) == ('sigmas-strict', 'fault')


@pytest.mark.parametrize('seed', range(6))
def test_a_rigid_object_before_a_fixed_camera_is_no_untrained_model(seed):
    rng = np.random.default_rng(seed)
    shape = rng.uniform(200, 300, (6, 2))
    labels, poses = (shape + rng.normal(0, noise, (80, 6, 2)) for noise in (7, 0.5))
    assert causes(of_arrays(labels, poses, sigmas=0.025)) == []


def test_the_corners_of_a_template_are_no_grid():
    box = 28 * np.array([[0, 0], [2, 0], [2, 2], [0, 2], [1, 1], [3, 1], [3, 3], [1, 3]])
    poses = box + RNG.uniform(100, 400, (80, 1, 2))
    assert causes(of_arrays(poses + RNG.normal(0, 5, poses.shape), poses)) == []


def test_a_warning_on_the_labels_silences_what_follows_from_it():
    model = copy.deepcopy(SOUND)
    for each in model.truth['annotations']:
        each['keypoints'][:18] = [0, 0, 2] * 6
    report = model.diagnose()
    assert (codes(report, 'warning'), report.explanations) == (['labels-at-origin'], [])
    assert report.not_checked[0]['reason'] == 'the warning comes first'


def test_what_could_not_be_checked_stands_next_to_the_verdict():
    report = SOUND.diagnose()
    assert [each['code'] for each in report.to_dict()['not_checked']] == ['photos', 'test-setting']
    assert 'channel order and other settings (no model was run)' in words(
        str(report).split('\n\n')[0]
    )


@pytest.mark.parametrize('in_pixels', [False, True])
def test_the_code_for_the_offsets_wins_what_is_promised(in_pixels):
    model = SOUND.planted((plant.bias, 0 if in_pixels else 0.05))
    model.points[:, [5, 6, 11, 12]] += in_pixels * np.array([[0, -9], [0, -9], [0, 9], [0, 9]])
    before = model.diagnose()
    bias, scope = before.explanations[0], {}
    exec(bias.snippet, scope)
    model.points = scope['without_offsets'](model.points)
    assert model.diagnose().metrics['AP'] - before.metrics['AP'] == pytest.approx(
        bias.gain, abs=0.01
    )


class TestPhotos:
    @staticmethod
    def diagnose(folder, images, save, usual=lambda photo, path: photo.save(path), change=True):
        """The photos of these image ids are saved in another way, and their poses are wrong."""
        model = plant.synthetic(60)
        for each in model.truth['images']:
            colours = np.random.default_rng(0).integers(256, size=(4, 4, 3), dtype=np.uint8)
            photo = Image.fromarray(colours).resize((each['width'], each['height']), 0)
            (save if each['id'] in images else usual)(photo, folder / each['file_name'])
        rows = np.isin(model.image, list(images)) & change
        model.points[rows] += RNG.normal(0, 40, model.points[rows].shape)
        return model.diagnose(images=folder)

    @staticmethod
    def with_tag(photo, path):
        tags = Image.Exif()
        tags[274] = 6
        photo.save(path, exif=tags)

    @pytest.mark.parametrize('images', [range(1, 31, 3), range(1, 31)])
    @pytest.mark.parametrize(
        'code, save',
        [
            ('photo-turned', with_tag.__func__),
            ('photo-size', lambda photo, path: photo.reduce(2).save(path)),
            ('photo-blank', lambda photo, path: photo.point(lambda _: 0).save(path)),
        ],
    )
    def test_a_property_is_a_fault_only_if_those_photos_fail(self, tmp_path, images, code, save):
        (fault,) = self.diagnose(tmp_path, images, save).explanations
        assert (fault.code, fault.kind) == (code, 'fault')
        assert causes(self.diagnose(tmp_path, images, save, change=False)) == []

    def test_any_other_property_is_a_clue(self, tmp_path):
        report = self.diagnose(
            tmp_path, range(1, 31, 3), lambda p, path: p.convert('CMYK').save(path)
        )
        assert (causes(report)[0].part['by'], causes(report)[0].part['value']) == (
            'pixel mode',
            'CMYK',
        )

    @pytest.mark.parametrize(
        'remark, change',
        [
            ('are grey', lambda p: p.convert('L')),
            ('No pixel is read as more than 2', lambda p: p.point(lambda v: v // 16)),
        ],
    )
    def test_grey_and_dark_photos_are_said(self, tmp_path, remark, change):
        report = self.diagnose(
            tmp_path, range(31), lambda p, path: change(p).save(path), change=False
        )
        assert causes(report) == []
        assert remark in words(str(report).split('\n\n')[0])

    def test_a_folder_without_them_is_refused(self, tmp_path):
        with pytest.raises(InputError, match=r"has none of the photos, such as '0\.jpg'"):
            SOUND.diagnose(images=tmp_path)


def test_a_parts_fault_blames_no_setting_and_must_explain_most_of_it():
    images = range(1, 200, 3)
    (fault,) = spoiled(images, lambda points: points + 25, video='a').diagnose().explanations
    assert (fault.kind, fault.snippet) == ('fault', '')
    assert fault.fix.startswith('Check how these photos and their labels were made')
    on_a_grid = spoiled(images, lambda points: points // 40 * 40, video='a').diagnose()
    assert [(each.code, each.kind) for each in on_a_grid.explanations] == [('part-fails', 'clue')]


def test_scores_that_are_upside_down_are_named():
    model = copy.deepcopy(SOUND)
    truth, poses = model.truth, model.results
    junk = [
        dict(
            each,
            score=2 + RNG.random(),
            keypoints=list((RNG.random((17, 3)) * [600, 480, 0.1]).flat),
        )
        for each in poses * 4
    ]
    first = diagnose(truth, poses + junk).explanations[0]
    assert (first.code, first.kind) == ('scoring', 'fault')
    assert first.gain > 0.8 * SOUND.diagnose().metrics['AP']


def test_labels_that_were_merged_twice_silence_all_advice():
    model = copy.deepcopy(SOUND)
    labels = model.truth['annotations']
    labels += [
        dict(each, id=-each['id'], keypoints=list(np.add(each['keypoints'], [1, 1, 0] * 17)))
        for each in labels[::3]
    ]
    report = model.diagnose()
    assert (codes(report, 'warning'), report.explanations) == (['labels-twice'], [])


@pytest.mark.parametrize(
    'step, said', [(0, 'lie elsewhere'), (2, 'another image'), (-34, 'another image')]
)
def test_poses_with_the_right_shapes_in_the_wrong_places(step, said):
    labels = RNG.uniform(0, 100, (120, 8, 2)) + RNG.uniform(0, 900, (120, 1, 2))
    poses = np.roll(labels, step, axis=0) + RNG.normal(0, 2, labels.shape)
    poses += RNG.normal(0, 300 * (step == 0), (120, 1, 2))
    (clue,) = of_arrays(labels, poses, np.arange(120) // 2).explanations
    assert (clue.code, clue.kind) == ('poses-elsewhere', 'clue')
    assert said in clue.message


def test_poses_with_other_shapes_get_no_such_clue():
    labels, poses = RNG.uniform(0, 100, (2, 120, 8, 2)) + RNG.uniform(0, 900, (2, 120, 1, 2))
    assert [each.code for each in of_arrays(labels, poses).explanations] == ['no-signal']


def test_a_few_lucky_poses_do_not_put_the_labels_in_doubt():
    report = spoiled(
        range(6, 201), lambda points: points + RNG.normal(0, 200, points.shape)
    ).diagnose()
    assert 'sure-and-wrong' not in [each.code for each in report.explanations]


def test_what_a_new_order_leaves_over_is_no_second_fault():
    model = copy.deepcopy(SOUND)
    for each in model.truth['annotations']:
        each['keypoints'] = each['keypoints'][:3] + each['keypoints'][:-3]
    assert [each.code for each in causes(model.diagnose())] == ['pairs-exchanged']


def test_labels_that_are_all_at_the_origin_are_not_called_normalised():
    model = copy.deepcopy(SOUND)
    for each in model.truth['annotations']:
        each['keypoints'] = [0, 0, 1] * 17
    report = model.diagnose()
    assert (codes(report, 'warning'), report.explanations) == (['labels-at-origin'], [])


def test_poses_that_are_squeezed_into_a_corner_are_no_untrained_model():
    model = copy.deepcopy(SOUND)
    corner, size = model.box[:, None, :2], model.box[:, None, 2:]
    model.points = corner + size / (1 + np.exp(-(model.points - corner) / size))
    assert 'poses-alike' not in [each.code for each in model.diagnose().explanations]


def test_a_large_shift_is_not_put_down_to_the_decoder():
    (fault,) = causes(spoiled(range(1, 201), lambda points: points + np.array([0, 50])).diagnose())
    assert fault.fix.startswith('Check whether the photos were cropped or padded')


def test_no_keypoint_is_blamed_for_a_model_that_fails_everywhere():
    model = copy.deepcopy(SOUND)
    model.points[:, 9:11] += RNG.normal(0, 120, model.points[:, 9:11].shape)
    assert [each.code for each in causes(model.diagnose())] == ['keypoint-unlearned']
    found = diagnose(model.truth, model.results[::8], nms='none')
    assert 'keypoint-unlearned' not in [each.code for each in found.explanations]
