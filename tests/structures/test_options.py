"""Every option, found from its declaration, refuses what is odd or takes it for what it means."""

import inspect
from dataclasses import MISSING, fields
from typing import Optional

import numpy as np
import pytest
from helpers import build_metric, people, validate
from mmengine.config import ConfigDict
from simulate import as_samples

from oks_plugin import OKSNMS, DiagnosisHook, InputError, OKSDiagnosisMetric, diagnose
from oks_plugin.cli.commands import parse
from oks_plugin.structures.options import Flag, Options, declarations

KINDS = Options.__subclasses__()
EVERY = [(kind, name) for kind in KINDS for name in declarations(kind)]
TRUTH, RESULTS = people(2, noise=4)
NEVER_MEANT = [
    np.nan,
    np.inf,
    -np.inf,
    [np.nan],
    [[np.nan] * 6],
    {'score': np.nan},
    {'nose': []},
    [[]],
    object(),
    b'x',
    1j,
]
ODD = [
    *(
        None,
        True,
        False,
        0,
        1,
        -1,
        2,
        0.5,
        1.5,
        1e-300,
        1e300,
        10**30,
        np.int64(3),
        np.float32(0.5),
        np.bool_(True),
    ),
    *(
        '',
        'x',
        'no',
        '1',
        [],
        (),
        {},
        ['nose'],
        ['nose', 'nose'],
        [0.5],
        (0.5, 0.5),
        (0.3, 0.9),
        np.array([0.3, 0.9]),
    ),
    *({'a': [0, 0]}, {'a': ('nose', np.int64(1))}, {'nose': 0.1}, ConfigDict(score=1), {1: 2}),
]


def make(kind, **given):
    required = {each.name: 0.5 for each in fields(kind) if each.default is MISSING}
    return kind(**{**required, **given})


def use(kind, name, value, ann_file):
    """Gives the option to a public function or class that takes it, and returns the numbers."""
    options = {name: value}
    if kind.__name__ == 'NMSSettings':
        return diagnose(TRUTH, RESULTS, nms=OKSNMS(**options)).metrics
    if kind.__name__ in ('InputOptions', 'ErrorDefinitions', 'Postprocessing') and name != 'photos':
        return diagnose(TRUTH, RESULTS, **options).metrics
    if kind.__name__ in ('StockOptions', 'MetricOutputs') and name not in (
        'report_dir',
        'outfile_prefix',
        'ann_file',
    ):
        return validate(build_metric(ann_file=ann_file, **options), as_samples(RESULTS))
    make(kind, **options)
    return {}


def plainly(value):
    value = value.tolist() if hasattr(value, 'tolist') else value
    if isinstance(value, dict):
        return {key: plainly(each) for key, each in value.items()}
    return list(map(plainly, value)) if isinstance(value, (list, tuple)) else value


@pytest.mark.parametrize(
    'kind, name', EVERY, ids=[f'{kind.__name__}.{name}' for kind, name in EVERY]
)
def test_odd_values(kind, name, save, log):
    ann_file, default = save(TRUTH), getattr(make(kind), name)
    is_flag = declarations(kind)[name] in (Flag, Optional[Flag])
    for value in NEVER_MEANT:
        with pytest.raises(InputError, match=f'`{name}`'):
            use(kind, name, value, ann_file)

    accepted = []
    for value in ODD:
        try:
            held = getattr(make(kind, **{name: value}), name)
        except InputError as error:
            assert f'`{name}`' in str(error)
            continue
        accepted.append(value)
        assert plainly(held) == plainly(value) or value is None
        assert not isinstance(plainly(value), bool) or is_flag or name in ('nms', 'report_dir')
        assert not is_flag or plainly(value) in (0, 1, default)
    for i in np.random.default_rng(0).permutation(len(accepted))[: 4 + 30 * (name == 'nms')]:
        try:
            assert np.isfinite(list(use(kind, name, accepted[i], ann_file).values())).all()
        except InputError as error:
            assert str(error).endswith('.')


def test_every_argument_of_a_public_callable_is_declared():
    declared = {name for _, name in EVERY}
    for entry in (OKSDiagnosisMetric, DiagnosisHook, OKSNMS, diagnose):
        assert set(inspect.signature(entry).parameters) - declared <= {
            'annotations',
            'predictions',
            'diagnosis',
        }


@pytest.mark.parametrize(
    'call, message',
    [
        (
            lambda: diagnose(TRUTH, RESULTS, use_area='no'),
            "`use_area` must be True or False, not 'no'",
        ),
        (
            lambda: diagnose(TRUTH, RESULTS, max_dets=True),
            '`max_dets` must be a whole number from 1',
        ),
        (lambda: diagnose(TRUTH, RESULTS, groups=dict(a=[0, 'nose'])), 'more than once'),
        (lambda: diagnose(TRUTH, RESULTS, sigmas={0: 0.1, 'nose': 0.2}), 'more than once'),
        (lambda: diagnose(TRUTH, RESULTS, slice_by=['id', 'id']), 'more than once'),
        (lambda: diagnose(TRUTH, RESULTS, max_det=3), "'max_dets'.*not 'max_det'"),
        (lambda: build_metric(nms=dict(treshold=0.5)), "A key of `nms` .*not 'treshold'"),
        (lambda: build_metric(nms=dict(type='NMS')), 'The `type` of `nms`'),
        (lambda: build_metric(diagnosis='paper'), '`diagnosis` must be a dict'),
        (lambda: build_metric(max_det=3), "not 'max_det'"),
        (lambda: OKSNMS(treshold=0.5), "not 'treshold'"),
        (lambda: DiagnosisHook(reports='x'), "not 'reports'"),
    ],
)
def test_the_message_names_the_option_and_what_it_takes(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_repeated_flag_adds_to_its_list():
    flags = '--groups a=0 --groups b=1,nose --sigmas 0.1 --sigmas 0.2 --slice-by x --slice-by y z'
    given = parse(['diagnose', 'A', 'P', *flags.split()])
    assert given['groups'] == dict(a=[0], b=[1, 'nose'])
    assert (given['sigmas'], given['slice_by']) == ([0.1, 0.2], ['x', 'y', 'z'])
    with pytest.raises(SystemExit):
        parse(['diagnose', 'A', 'P', '--groups', 'a=0', '--groups', 'a=1'])
