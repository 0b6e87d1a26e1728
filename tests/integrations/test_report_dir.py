"""No run overwrites or mixes with the reports of another."""

import pytest
from helpers import build_metric, load, validate
from mmengine.evaluator import Evaluator
from mmengine.logging import MessageHub
from simulate import as_samples, simulate

from oks_plugin.report import Report

TRUTH, RESULTS = simulate(0, 4)
GOOD, POOR = as_samples(RESULTS), as_samples(RESULTS[:1])


@pytest.fixture
def root(tmp_path, log, monkeypatch):
    monkeypatch.setattr(Report, 'write_html', lambda self, path, *_: path.write_text('page'))
    monkeypatch.setattr('oks_plugin.integrations.mmpose.publisher._show_waterfall', lambda *_: None)
    return tmp_path / 'why'


@pytest.fixture
def new_metric(root, save):
    return lambda **more: build_metric(ann_file=save(TRUTH), report_dir=str(root), **more)


def train(metric, samples, epochs, resumes=False):
    """Validates after each of these epochs, with the message hub as MMEngine leaves it."""
    hub = MessageHub.get_current_instance()
    name = 'an_earlier_run' if resumes else hub.instance_name
    hub.update_info_dict(dict(loop_stage='val', max_iters=9, max_epochs=9, experiment_name=name))
    for epoch in epochs:
        hub.update_info('epoch', epoch - 1)
        ap = validate(metric, samples)['coco/AP']
    hub.update_info('loop_stage', 'test')
    return ap


def aps(root):
    files = root.rglob('diagnosis.json')
    return {f.parent.relative_to(root).as_posix(): load(f)['metrics']['AP'] for f in files}


def test_a_new_training_moves_the_last_aside(root, new_metric):
    good = train(new_metric(), GOOD, [1, 2, 3])
    poor = train(new_metric(), POOR, [1, 2])
    earlier = {f'earlier_1/epoch_{n}': good for n in (1, 2, 3)}
    assert aps(root) == dict(epoch_1=poor, epoch_2=poor, **earlier)


def test_a_resumed_training_keeps_its_past(root, new_metric):
    good = train(new_metric(), GOOD, [1, 2, 3])
    poor = train(new_metric(), POOR, [2], resumes=True)
    earlier = {f'earlier_1/epoch_{n}': good for n in (2, 3)}
    assert aps(root) == dict(epoch_1=good, epoch_2=poor, **earlier)


def test_a_test_moves_only_earlier_tests(root, new_metric):
    good = train(new_metric(), GOOD, [1])
    validate(new_metric(), GOOD)
    poor = validate(new_metric(), POOR)['coco/AP']
    validate(new_metric(), GOOD)
    assert aps(root) == {'.': good, 'epoch_1': good, 'earlier_1': good, 'earlier_2': poor}


def test_what_else_is_in_the_folder_stays(root, new_metric):
    others = [root / 'epoch_1.pth', root / 'epoch_7/notes.txt']
    others[1].parent.mkdir(parents=True)
    for path in others:
        path.touch()
    for _ in range(2):
        train(new_metric(), GOOD, [1])
    assert all(path.exists() for path in others)


def test_two_metrics_share_a_folder_without_loss(root, new_metric):
    evaluator = Evaluator([new_metric(prefix='all'), new_metric(prefix='one', max_dets=1)])
    evaluator.process(GOOD)
    values = evaluator.evaluate(len(GOOD))
    assert values['all/AP'] > values['one/AP']
    assert aps(root) == {'.': values['all/AP'], 'one': values['one/AP']}


def test_reports_that_cannot_be_moved_are_not_overwritten(root, new_metric, monkeypatch, log):
    good = validate(new_metric(), GOOD)['coco/AP']
    monkeypatch.setattr('oks_plugin.formats.reports.move_aside', lambda *_: 1 / 0)
    validate(new_metric(), POOR)
    assert aps(root) == {'.': good}
    assert 'no report is written' in log()
