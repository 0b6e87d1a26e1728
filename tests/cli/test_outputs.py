"""No output is lost, and none destroys another file."""

import json
import os
import signal
import subprocess
import sys
from functools import partial

import pytest
import writers
from helpers import ROOT, load, people

from oks_plugin import InputError, estimate_sigmas
from oks_plugin.cli import main

TRUTH, RESULTS = people(3)


@pytest.fixture
def files(save):
    return save(TRUTH, 'a.json'), save(RESULTS, 'p.json')


def start(*arguments, **streams):
    command = [sys.executable, '-m', 'oks_plugin', *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, **streams)


@pytest.mark.parametrize('name', ['/dev/stdout', '/dev/fd/1', 'link'])
def test_a_log_that_is_appended_to_keeps_its_start(files, tmp_path, name):
    (tmp_path / 'log').write_text('earlier\n')
    (tmp_path / 'link').symlink_to('/dev/stdout')
    with (tmp_path / 'log').open('a') as log:
        assert start('check', *files, '--json', tmp_path / name, stdout=log).wait() == 0
    text, _, document = (tmp_path / 'log').read_text().partition('{')
    assert text.startswith('earlier\nData:')
    assert json.loads('{' + document)['format_version'] == 1


def test_links_are_written_through_and_modes_kept(files, tmp_path):
    for name in ('real', 'twin'):
        (tmp_path / name).touch(0o640)
    (tmp_path / 'soft').symlink_to('real')
    os.link(tmp_path / 'twin', tmp_path / 'hard')
    assert (
        main(['diagnose', *files, '--json', f'{tmp_path}/soft', '--csv', f'{tmp_path}/hard']) == 0
    )
    assert (tmp_path / 'soft').is_symlink()
    assert load(tmp_path / 'real')['verdict'] is not None
    assert (tmp_path / 'real').stat().st_mode & 0o777 == 0o640
    assert b'image_id' in (tmp_path / 'twin').read_bytes()


@pytest.mark.parametrize(
    'flags, message',
    [
        ('--html x --csv ./x', 'also the output of --csv'),
        ('--json alias', 'is an input'),
        ('--csv second_name', 'is an input'),
        ('--nms settings.json --json settings.json', 'is an input'),
        ('--json a.json/x', 'Cannot write in'),
        ('--json .', 'is a folder'),
        ('--html x --images nowhere', 'not a folder'),
    ],
)
def test_unsafe_outputs_are_refused_before_any_work(
    files, tmp_path, monkeypatch, capsys, flags, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr('oks_plugin.jobs.diagnose.read_inputs', None)
    (tmp_path / 'alias').symlink_to('p.json')
    os.link('a.json', 'second_name')
    before = sorted(tmp_path.iterdir())
    assert main(['diagnose', *files, *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert sorted(tmp_path.iterdir()) == before


def test_the_files_of_a_folder_that_is_read_are_inputs_too(tmp_path, capsys):
    description, poses = writers.yolo(tmp_path)
    for victim in (poses / '0001.txt', tmp_path / 'labels/val/0001.txt'):
        content = victim.read_bytes()
        assert main(['diagnose', str(description), str(poses), '--csv', str(victim)]) == 2
        assert 'is an input' in capsys.readouterr().err
        assert victim.read_bytes() == content


def test_the_reports_of_a_training_are_inputs_too(tmp_path, capsys):
    report = writers.write(tmp_path / 'why/epoch_1/diagnosis.json', dict(metrics=dict(AP=0.5)))
    assert main(['compare', str(tmp_path / 'why'), '--json', str(report)]) == 2
    assert 'is an input' in capsys.readouterr().err
    assert load(report) == dict(metrics=dict(AP=0.5))


def test_a_split_beside_the_labels_is_an_input_too(tmp_path, capsys):
    files = map(str, writers.deeplabcut(tmp_path))
    split = writers.write(tmp_path / 'split.json', dict(test=['img001.png']))
    assert main(['diagnose', *files, '--json', str(split)]) == 2
    assert 'is an input' in capsys.readouterr().err


def test_yolos_list_of_photos_is_an_input_too(tmp_path, capsys):
    files = map(str, writers.yolo(tmp_path, entry='val: val.txt'))
    listed = writers.write(tmp_path / 'val.txt', 'images/val/0001.jpg')
    assert main(['diagnose', *files, '--csv', str(listed)]) == 2
    assert 'is an input' in capsys.readouterr().err


def test_a_metainfo_file_is_never_replaced(files, tmp_path, capsys):
    edited = writers.write(tmp_path / 'mouse.py', '# Edited by hand.')
    assert main(['sigmas', files[0], '--out', str(edited)]) == 2
    assert 'edits made by hand' in capsys.readouterr().err
    with pytest.raises(InputError, match='edits made by hand'):
        estimate_sigmas(files[0]).write_metainfo(edited)
    assert edited.read_text() == '# Edited by hand.'


def test_a_closed_pipe_is_quiet_and_the_files_are_written(files, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    program = start('diagnose', *files, '--json', tmp_path / 'out.json', stdout=writer)
    assert program.communicate()[1] == ''
    assert program.returncode == 141
    assert load(tmp_path / 'out.json')


@pytest.mark.skipif(
    not os.path.exists('/dev/full'), reason='There is no device that is always full.'
)
def test_a_full_disk_gets_one_line(files):
    with open('/dev/full', 'w') as full:
        for program in (
            start('check', *files, stdout=full),
            start('check', *files, '--json', '/dev/full', stdout=subprocess.DEVNULL),
        ):
            (line,) = program.communicate()[1].splitlines()
            assert program.returncode == 2
            assert 'No space left' in line


def test_ctrl_c_gets_one_line_and_leaves_the_old_file(files, tmp_path):
    os.mkfifo(tmp_path / 'slow.json')
    (tmp_path / 'out.json').write_text('old')
    # A shell's background jobs, and so their children, ignore the signal.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    arguments = files[0], tmp_path / 'slow.json', '--json', tmp_path / 'out.json'
    program = start('diagnose', *arguments, preexec_fn=listen)
    with (tmp_path / 'slow.json').open('w'):  # This returns once the program is reading.
        program.send_signal(signal.SIGINT)
        assert program.communicate()[1] == 'oks-plugin: interrupted\n'
        assert program.returncode == 130
    assert (tmp_path / 'out.json').read_text() == 'old'
