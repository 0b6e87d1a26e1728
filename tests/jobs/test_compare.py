import csv
import json
import re

import numpy as np
import pytest
import scipy.stats
from helpers import inputs_of, people, words

from oks_plugin import InputError, compare, diagnose
from oks_plugin.diagnosis.definitions import ErrorDefinitions
from oks_plugin.diagnosis.oks import OKSDiagnosis
from oks_plugin.jobs.compare import differences as comparison
from oks_plugin.jobs.compare import text as rendered
from oks_plugin.metrics.evaluation import evaluate

TRUTH, GOOD = people(60, 2, noise=2)


def model(seed, noise=4):
    rng = np.random.default_rng(seed)
    return [
        {
            **each,
            'score': rng.random(),
            'keypoints': (each['keypoints'] + rng.normal(0, [noise, noise, 0] * 17)).tolist(),
        }
        for each in GOOD
    ]


@pytest.fixture(scope='module')
def three():
    return compare(TRUTH, {'simple_pose': model(0), '=x & <y>|50%': GOOD, '[same]': model(0)})


def test_three_models_in_the_order_given(three):
    first, better, same = three.to_dict()['models']
    assert [first['name'], same['name']] == [
        'simple_pose',
        '[same]',
    ]
    assert 'delta' not in three.to_dict()
    assert better['metrics'] == diagnose(TRUTH, GOOD).metrics
    assert {'AP', 'loss_jitter'} <= set(better['beyond_noise'])
    assert same['beyond_noise'] == []
    assert set(same['delta'].values()) == {0}
    assert sum(better['delta'].values()) == pytest.approx(0, abs=1e-9)
    assert re.search(
        r'is better than simple_pose \(.*\): it loses [\d.]+ less to miss', words(three)
    )


def test_more_models_widen_the_interval(three):
    of_two = np.diff(compare(TRUTH, [model(0), GOOD]).to_dict()['interval']['AP'])
    assert 1.1 < np.diff(three.to_dict()['models'][1]['interval']['AP']) / of_two < 1.35


def test_the_tables_keep_names_as_text_and_the_best_in_bold(three, tmp_path):
    for suffix in ('tex', 'md', 'csv'):
        three.write_table(tmp_path / f'table.{suffix}')
    latex, markdown = (
        (tmp_path / f'table.{suffix}').read_text('utf-8') for suffix in ('tex', 'md')
    )
    best = f'{100 * three.metrics["=x & <y>|50%"]["AP"]:.1f}'
    assert rf'=x \& \textless{{}}y\textgreater{{}}\textbar{{}}50\% & \textbf{{{best}}}' in latex
    assert re.search(r'simple\\_pose & \d', latex)
    assert '{[}same{]}' in latex
    assert r'\toprule' in latex
    assert rf'| =x \& \<y\>\|50% | **{best}** |' in words(markdown)
    rows = list(csv.DictReader((tmp_path / 'table.csv').open(encoding='utf-8-sig')))
    assert rows[1]['model'] == "'=x & <y>|50%"
    assert f'{float(rows[1]["AP"]):.1f}' == best
    with pytest.raises(InputError, match=r'\.tex, \.md or \.csv'):
        three.write_table(tmp_path / 'table.xlsx')


def test_runs_under_one_name_are_judged_against_their_spread(cli, save):
    runs = [save(model(seed, noise)) for seed, noise in enumerate([3, 6, 3.2, 4])]
    _, text, document = cli('compare', save(TRUTH), *runs, '--names', 'a', 'a', '--names', 'b', 'b')
    a, b = document['models']
    aps = [each['AP'] for each in a['runs']]
    assert (a['metrics']['AP'], a['spread']['AP']) == pytest.approx(
        (np.mean(aps), np.std(aps, ddof=1))
    )
    assert b['delta']['AP'] > 0.05
    assert not b['beyond_noise']
    assert 'the spread between runs' in text
    steady = compare(TRUTH, dict(a=[model(0, 6), model(1, 6)], b=[model(2, 3), model(3, 3)]))
    assert 'AP' in steady.to_dict()['models'][1]['beyond_noise']


@pytest.mark.exhaustive
def test_about_one_table_of_equal_models_in_twenty_claims_a_difference():
    truth, *poses = inputs_of(TRUTH, *map(model, range(100)))
    runs = [OKSDiagnosis(evaluate(truth, each), truth.units, ErrorDefinitions()) for each in poses]
    models = [comparison.ModelRuns('', [run], [dict(AP=run.score)]) for run in runs]
    rng = np.random.default_rng(0)
    tables = [[models[i] for i in rng.choice(100, 4, replace=False)] for _ in range(400)]
    claims = [any(comparison.ap_difference(t, each).is_clear for each in t[1:]) for t in tables]
    assert np.mean(claims) <= 0.07


def test_few_images_claim_nothing():
    truth, poses = people(9, noise=0)
    result = compare(truth, [poses, poses[:1]])
    assert 'too few labelled images' in words(result)
    assert 'better' not in str(result)
    assert 'worse' not in str(result)
    assert set(result.to_dict()['interval'].values()) == {None}


def test_files_are_named_by_what_tells_them_apart(save, tmp_path):
    truth, poses = people(2)
    for folder in 'ab':
        (tmp_path / folder).mkdir()

    def names(*files):
        return list(compare(truth, [save(poses, file) for file in files]).metrics)

    assert names('x.json', 'y.json') == ['x', 'y']
    assert names('a/x.json', 'b/x.json') == ['a', 'b']
    assert names('x.json', 'x.json') == ['A', 'B']
    for given, options, message in (
        ([poses], {}, 'nothing to compare'),
        (dict(a=poses, b=poses), dict(names=['c', 'd']), 'and not both'),
        ([poses] * 2, dict(names=['a']), 'each of the 2'),
    ):
        with pytest.raises(InputError, match=message):
            compare(truth, given, **options)


def test_epochs_in_order_and_those_of_the_first_release_too(cli, tmp_path):
    for epoch, noise in ((10, 2), (2, 6)):
        diagnose(TRUTH, model(0, noise)).write_json(tmp_path / f'run/epoch_{epoch}/diagnosis.json')
    (tmp_path / 'run/epoch_1').mkdir()
    (tmp_path / 'run/epoch_1/diagnosis.json').write_text(
        json.dumps(dict(format_version=1, metrics=dict(AP=0.1)))
    )
    _, text, document = cli(
        'compare', tmp_path / 'run', '--table', tmp_path / 't.csv', '--html', tmp_path / 'h.html'
    )
    assert [each['step'] for each in document['models']] == [1, 2, 10]
    assert '1 10.0 n/a' in text
    assert re.search(r'Since epoch 2, AP has changed by \+.* miss the most \(-', text)
    before, after = (each['metrics']['AP'] for each in document['models'][1:])
    assert f'changed by {100 * (after - before):+.1f},' in text
    assert 'data:image/svg' in (tmp_path / 'h.html').read_text('utf-8')
    assert (tmp_path / 't.csv').read_text('utf-8-sig').startswith('epoch,AP,loss_miss')


def judgements(table):
    return {row[0]: row[-1] for row in table.rows}


@pytest.mark.parametrize('order, word', [(1, 'better'), (-1, 'worse')])
def test_better_means_a_higher_ks_a_larger_good_share_and_less_of_an_error(order, word):
    result = compare(TRUTH, [model(0, noise=6), GOOD][::order])
    assert f'B is {word} than A' in words(result)
    by_keypoint = rendered.keypoint_difference_table(result._comparison, ('A', 'B'))
    assert judgements(by_keypoint)['nose'] == word
    overall = judgements(rendered.overall_table(result._comparison.details, ('A', 'B')))
    assert [overall[key] for key in ('good', 'jitter', 'gain_jitter')] == [word] * 3


def test_the_interval_of_a_loss_is_the_jackknifes_by_hand():
    def on_videos(videos):
        images = [{**each, 'video': (each['id'] - 1) // 6} for each in TRUTH['images']]
        images = [each for each in images if each['video'] in videos]
        ids = {each['id'] for each in images}
        annotations, *models = (
            [each for each in records if each['image_id'] in ids]
            for records in (TRUTH['annotations'], model(0), model(1))
        )
        return {**TRUTH, 'images': images, 'annotations': annotations}, models

    def difference(videos):
        truth, models = on_videos(videos)
        a, b = (diagnose(truth, each).budget['jitter'] for each in models)
        return b - a

    videos = set(range(5))
    left_out = np.array([difference(videos - {video}) for video in videos])
    error = np.sqrt(4 / 5 * np.sum((left_out - left_out.mean()) ** 2))
    margin = scipy.stats.t.ppf(1 - 0.05 / 9 / 2, 4) * error
    interval = compare(*on_videos(videos)).to_dict()['interval']['loss_jitter']
    assert interval == pytest.approx(difference(videos) + np.array([-margin, margin]))
