import gc
import json
import logging
from collections import Counter
from pathlib import Path

import pytest
import stack_compat

stack_compat.enable()

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope='session')
def data():
    folder = ROOT.parent / 'shared' / 'data'
    if not folder.is_dir():
        pytest.skip('The real data in ../shared/data is not distributed with the project.')
    return folder


@pytest.fixture
def save(tmp_path):
    """Writes JSON to a new file and returns its path."""

    def write(content, name=None):
        path = tmp_path / (name or f'{len(list(tmp_path.iterdir()))}.json')
        path.write_text(json.dumps(content))
        return str(path)

    return write


@pytest.fixture
def cli(capsys, tmp_path):
    """Runs a command, and returns its status, its output on one line, and its JSON."""
    from oks_plugin.cli import main

    def run(*arguments):
        output = tmp_path / 'output.json'
        output.unlink(missing_ok=True)
        status = main([*map(str, arguments), '--json', str(output)])
        text = ' '.join(' '.join(capsys.readouterr()).split())
        return status, text, json.loads(output.read_bytes()) if output.exists() else None

    return run


@pytest.fixture
def log(request):
    """Returns what has been sent to MMEngine's logger since the test began."""
    from mmengine.logging import MessageHub, MMLogger

    MessageHub.get_instance(request.node.nodeid)
    messages = []
    handler = logging.Handler(logging.INFO)
    handler.emit = lambda record: messages.append(record.getMessage())
    MMLogger.get_instance(request.node.nodeid).addHandler(handler)
    return lambda: '\n'.join(messages)


@pytest.fixture(scope='session')
def scenes(tmp_path_factory):
    """A folder that holds a few of the demo's scenes where its config looks for them."""
    from draw_scenes import write_scenes

    folder = tmp_path_factory.mktemp('scenes')
    write_scenes(folder / 'data/synthetic/train', 6, 1)
    write_scenes(folder / 'data/synthetic/val', 12, 0)
    return folder


@pytest.fixture(autouse=True)
def detectors_may_not_fail(monkeypatch):
    """For a user, one that fails is only a warning, which would hide its faults from the tests."""
    monkeypatch.setattr('oks_plugin.explain.search._SURVIVED', ())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # The files with most slow tests start first, so that no process is left to finish alone.
    slow = Counter(item.path for item in items if item.get_closest_marker('slow'))
    items.sort(key=lambda item: -slow[item.path])
    for item in items:
        if item.get_closest_marker('exhaustive'):
            item.add_marker('slow')
    # Or else each collection of garbage would walk through all of torch.
    gc.freeze()
