"""`diagnose(model=function)`, on photos of coloured dots that a few lines can find."""

import numpy as np
import pytest
from helpers import words
from PIL import Image, ImageDraw

from oks_plugin import Annotations, InputError, diagnose

RNG = np.random.default_rng(0)
POINTS = np.array([[20, 12], [50, 40], [14, 52]]) + RNG.integers(0, 9, (60, 3, 2))
FILES = [f'a{i}.png' for i in range(60)]


@pytest.fixture(scope='module')
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp('photos')
    for name, points in zip(FILES, POINTS):
        photo = Image.new('RGB', (96, 72))
        for (x, y), colour in zip(points, ('red', 'lime', 'blue')):
            ImageDraw.Draw(photo).rectangle([x - 3, y - 3, x + 3, y + 3], colour)
        photo.save(folder / name)
    return folder


def predict(image, step=1):
    """Each dot is the middle of its channel's bright pixels, but for the lattice that is read."""
    found = [np.argwhere(image[::step, ::step, channel] > 128) * step for channel in range(3)]
    points = [each.mean(axis=0)[::-1] if len(each) else [1, 1] for each in found]
    return dict(keypoints=[points], scores=[points[0][0] / 100])


def run(model, photos, **options):
    labels = Annotations.from_arrays(POINTS, FILES, names=['red', 'green', 'blue'])
    return diagnose(labels, model=model, images=photos, sigmas=0.05, **options)


def test_a_sound_function_gets_no_fault_and_all_is_checked(photos, capsys):
    report = run(predict, photos, settings=dict(step=[1, 2]))
    assert (report.metrics['AP'], report.explanations, report.not_checked) == (
        pytest.approx(1),
        [],
        [],
    )
    assert '60/60' in capsys.readouterr().err


def test_the_other_channel_order_is_tried_unasked(photos):
    (fault,) = run(lambda image: predict(image[..., ::-1]), photos).explanations
    assert 'given BGR in place of RGB' in fault.message
    assert (fault.basis, fault.gain, fault.settings) == ('rerun', pytest.approx(1), {})


def test_turned_photos_are_tried_unasked(photos):
    def only_upright(image):
        return predict(image) if image.shape[0] > image.shape[1] else predict(image, 11)

    (fault,) = run(only_upright, photos).explanations
    assert 'turned by 90 degrees' in fault.message


def test_a_winning_setting_is_told_and_wins(photos):
    report = run(predict, photos, settings=dict(step=[11, 9, 1]))
    assert report.explanations[0].settings == dict(step=1)
    assert 'Try: step=1' in words(report)
    assert run(predict, photos, settings=report.explanations[0].settings).metrics[
        'AP'
    ] == pytest.approx(1)


def test_only_an_error_on_the_users_own_settings_is_raised(photos):
    with pytest.raises(ValueError, match='slice step cannot be zero'):
        run(predict, photos, settings=dict(step=[0, 1]))
    (skipped,) = run(predict, photos, settings=dict(step=[1, 0])).not_checked
    assert (skipped['subject'], skipped['reason']) == ('`step`', 'a value raised ValueError')


def test_without_time_nothing_is_run_again(photos):
    calls = []
    report = run(lambda image: calls.append(1) or predict(image), photos, rerun=0)
    assert len(calls) == len(FILES)
    assert {each['reason'] for each in report.not_checked} == {'no time; raise `rerun`'}


@pytest.mark.parametrize(
    'model, options, message',
    [
        (
            lambda image: np.zeros((3, 2)),
            {},
            r'a0\.png: Expected a dict with `keypoints` of \(N, 3,',
        ),
        (5, {}, 'must be a file or a function, not int'),
        (predict, dict(settings=dict(step=[])), 'must give each keyword its values'),
        (predict, dict(predictions=[]), 'not both'),
        (None, dict(settings=dict(step=1)), 'Add `model='),
    ],
)
def test_bad_input_is_named(photos, model, options, message):
    with pytest.raises(InputError, match=message):
        run(model, photos, **options)


def test_a_model_needs_the_photos():
    with pytest.raises(InputError, match='The model needs the photos'):
        run(predict, None)
