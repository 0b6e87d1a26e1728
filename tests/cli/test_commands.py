import copy
import json
import re
import sys

import numpy as np
import pytest
import writers
from helpers import (
    ROOT,
    annotation,
    coco_of,
    dataset,
    figure,
    load,
    people,
    result,
    run_program,
    words,
)
from simulate import simulate

from oks_plugin import InputError, compare, diagnose, postprocess_results
from oks_plugin.cli.commands import parse

TRUTH, RESULTS = simulate(0, 14)


def as_if_from_files(document):
    """Inputs from memory have no names, and their next step is a call and not a command."""
    text = json.dumps({**document, 'inputs': None})
    return re.sub(r'oks_plugin\.(\w+)\(annotations, predictions\)', r'oks-plugin \1 ANN PRED', text)


def test_options_reach_the_diagnosis(cli, save):
    options = (
        '--rule coco-analyze --association best --swap-scale own --no-oracle-nms --no-use-area '
        '--iou-type keypoints_crowd --max-dets 5 --ks-limits 0.4 0.8 '
        '--groups top=head,1 --sigmas 0.06'
    )
    status, _, document = cli('diagnose', save(TRUTH), save(RESULTS), *options.split())
    expected = diagnose(
        TRUTH,
        RESULTS,
        rule='coco-analyze',
        association='best',
        swap_scale='own',
        oracle_nms=False,
        use_area=False,
        iou_type='keypoints_crowd',
        max_dets=5,
        ks_limits=(0.4, 0.8),
        groups=dict(top=['head', 1]),
        sigmas=0.06,
    )
    assert status == 0
    in_python = expected.to_dict()
    for each in (*document['findings'], *in_python['findings']):
        del each['message']  # It spells options as flags, or as keywords.
    assert as_if_from_files(document) == as_if_from_files(in_python)
    assert document['format_version'] == 1
    assert {'AP(H)', 'AP_top'} < set(document['metrics'])


@pytest.mark.parametrize(
    'written',
    [
        ['0.1', '0.2', '0.3'],
        ['0.1,0.2,0.3'],
        ['[0.1, 0.2, 0.3]'],
        ['head=0.1,left_1=0.2', 'right_1=0.3'],
    ],
)
def test_ways_to_write_sigmas(cli, save, written):
    assert cli('sigmas', save(simulate(0, 4, 3)[0]), '--sigmas', *written)[2]['sigmas'] == [
        0.1,
        0.2,
        0.3,
    ]


def test_paths_parsed_json_and_coco_objects_give_one_result(save):
    before = copy.deepcopy((TRUTH, RESULTS))
    coco = coco_of(TRUTH)
    with_arrays = [{**each, 'keypoints': np.array(each['keypoints'])} for each in RESULTS]
    sources = (
        (save(TRUTH), save(RESULTS)),
        (TRUTH, RESULTS),
        (TRUTH, with_arrays),
        (coco, coco.loadRes(copy.deepcopy(RESULTS))),
    )
    first, *others = (
        as_if_from_files(diagnose(*each, metainfo='coco').to_dict()) for each in sources
    )
    assert others == [first] * 3
    assert before == (TRUTH, RESULTS)


def test_an_input_is_never_overwritten(cli, save):
    files = save(TRUTH), save(RESULTS)
    status, text, _ = cli('diagnose', *files, '--sigmas', 0.05, '--csv', files[1])
    assert status == 2
    assert 'would be overwritten' in text
    assert load(files[1]) == RESULTS


def test_a_file_differs_from_itself_by_nothing(cli, save):
    _, text, document = cli(
        'compare', save(TRUTH), save(RESULTS), save(RESULTS), '--metainfo', 'coco'
    )
    assert {'AP', 'jitter', 'gain_score', 'ks_nose'} < set(document['delta'])
    assert set(document['delta'].values()) == {0}
    assert not np.any(list(document['interval'].values()))
    assert 'The difference is within noise' in text
    assert document['fixed'] == document['broken'] == []


def test_fixed_and_broken_instances(cli, save):
    truth = save(dataset([annotation(figure(), i, i) for i in range(20)]))
    a, b = (
        [result(figure(50 + 15 * (i in off)), 0.9, i) for i in range(20)]
        for off in (range(1, 16), [0])
    )
    _, text, document = cli('compare', truth, save(a), save(b))
    assert (document['fixed'], document['broken']) == (list(range(1, 16)), [0])
    assert (
        document['delta']['AP']
        == diagnose(truth, b).metrics['AP'] - diagnose(truth, a).metrics['AP']
    )
    assert 'B is better than A' in text


def test_real_models_differ_clearly(cli, data):
    _, text, document = cli(
        'compare', *(data / f'bottom_up/{n}.json' for n in ('annotations', 'model_a', 'model_b'))
    )
    low, high = document['interval']['AP']
    assert low < document['delta']['AP'] == pytest.approx(0.074 - 0.379, abs=1e-3)
    assert document['delta']['AP'] < high < 0
    assert 'B is worse than A' in text


def test_it_runs_without_mmpose_and_torch(save):
    program = (
        'import runpy, sys;'
        'sys.modules.update(dict.fromkeys(["torch", "mmpose", "mmengine"]));'
        'runpy.run_module("oks_plugin", run_name="__main__")'
    )
    assert 'Largest loss' in run_program(
        sys.executable, '-c', program, 'diagnose', save(TRUTH), save(RESULTS), '--sigmas', 0.05
    )


@pytest.mark.parametrize(
    'command',
    [
        'postprocess P --settings S --out O --groups a=0',
        'postprocess P --settings S --out O --max-dets 5',
        'compare A P Q --slice-by camera',
        'compare A P Q --cutoff 0.5',
        'audit A P --max-dets 5',
        'tune A P --groups a=0',
        'sigmas A --groups a=0',
    ],
)
def test_a_command_lacks_the_flags_that_it_would_ignore(command, capsys):
    with pytest.raises(SystemExit):
        parse(command.split())
    assert 'unrecognized arguments' in capsys.readouterr().err


def test_options_that_would_do_nothing_are_refused(cli, save, tmp_path):
    writers.write(tmp_path / 'why/epoch_1/diagnosis.json', dict(metrics=dict(AP=0.5)))
    with pytest.raises(InputError, match='`nms` would do nothing'):
        compare(tmp_path / 'why', nms='nonsense')
    with pytest.raises(InputError, match="not 'max_dets'"):
        postprocess_results(RESULTS, {}, max_dets=5)
    labels = save(TRUTH)
    assert '`sigmas` would do nothing' in cli('sigmas', labels, labels, '--sigmas', 0.1)[1]
    assert 'Add --html' in cli('audit', labels, save(RESULTS), '--images', tmp_path)[1]


def test_the_help_says_which_files_are_executed(capsys):
    with pytest.raises(SystemExit):
        parse(['diagnose', '--help'])
    assert words(capsys.readouterr().out).count('is executed') == 2


def test_a_message_names_arguments_in_python_and_flags_on_the_command_line(cli, save):
    with pytest.raises(InputError, match=r'pass `sigmas=\.\.\.` .* or `metainfo=\.\.\.` with'):
        diagnose(TRUTH, RESULTS)
    text = cli('diagnose', save(TRUTH), save(RESULTS))[1]
    assert 'pass --sigmas (0.05 is a start) or --metainfo with' in text


def test_a_page_for_the_command_line_names_flags_and_a_users_text_stays(cli, save, tmp_path):
    truth, poses = people(12)
    truth['categories'][0]['keypoints'][0] = "`nms='x'`"
    files = save(truth), save([{**each, 'score': 1} for each in poses * 2])
    text = cli('diagnose', *files, '--sigmas', 0.05, '--html', tmp_path / 'page.html')[1]
    assert "`nms='x'`" in text
    assert '--nms mmpose' in (tmp_path / 'page.html').read_text('utf-8')


def test_no_message_outside_the_command_line_names_a_flag():
    sources = set(ROOT.glob('oks_plugin/**/*.py')) - set(ROOT.glob('oks_plugin/cli/*.py'))
    sources.remove(ROOT / 'oks_plugin/render/commands.py')  # It writes whole commands.
    flags = {
        flag for path in sources for flag in re.findall(r'--[a-z][\w-]+', path.read_text('utf-8'))
    }
    assert flags == {
        '--dump',
        '--write_json',
        '--write_coco_json',
        '--help',
    }  # MMPose's, OpenPose's, and a comment.
