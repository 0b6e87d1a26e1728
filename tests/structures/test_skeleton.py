import pytest

from oks_plugin import InputError
from oks_plugin.structures.skeleton import COCO_PERSON, infer_mirror


@pytest.mark.parametrize(
    'left, right',
    [
        ('left_x', 'right_x'),
        ('Left Eye', 'Right Eye'),
        ('L_x', 'R_x'),
        ('Lsho', 'Rsho'),
        ('wristLeft', 'wristRight'),
        ('paw.l', 'paw.r'),
        ('L_F_Paw', 'R_F_Paw'),
        ('front_left_leg', 'front_right_leg'),
        ('Lelb', 'Relb'),
    ],
)
def test_mirror_pairs_are_inferred(left, right):
    assert infer_mirror([right, 'tail', left]).tolist() == [2, 1, 0]


def test_other_names_stay_unpaired():
    assert infer_mirror(['left_eye', 'leg', 'rump', '1', '2']).tolist() == [0, 1, 2, 3, 4]


def test_sigmas_are_overridden_by_number_list_or_name():
    assert COCO_PERSON.with_sigmas(0.05).sigmas.tolist() == [0.05] * 17
    assert COCO_PERSON.with_sigmas([0.1, 0.2] * 8 + [0.3]).sigmas[-2:].tolist() == [0.2, 0.3]
    by_name = COCO_PERSON.with_sigmas(dict(left_eye=0.5))
    assert by_name.sigmas[:3] == pytest.approx([0.026, 0.5, 0.025])


@pytest.mark.parametrize(
    'sigmas, message',
    [
        (0, 'above 0'),
        ([0.1, -1], 'above 0'),
        ('wide', 'above 0'),
        (dict(tail=0.1), "'tail'.*'nose'"),
    ],
)
def test_bad_sigmas_are_refused(sigmas, message):
    with pytest.raises(InputError, match=message):
        COCO_PERSON.with_sigmas(sigmas)
