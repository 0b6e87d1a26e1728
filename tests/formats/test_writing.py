import os
from pathlib import Path

import pytest

from oks_plugin.formats.writing import write_file


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    path = tmp_path / 'report.json'
    write_file(path, 'old')

    def disk_full(self, content):
        self.write_text('ne')
        raise OSError(28, 'No space left on device')

    monkeypatch.setattr(Path, 'write_bytes', disk_full)
    with pytest.raises(OSError, match=r'No space left.*report.json'):
        write_file(path, 'new')
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == 'old'


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / 'pipe')
    reader = os.open(tmp_path / 'pipe', os.O_RDONLY | os.O_NONBLOCK)
    write_file(tmp_path / 'pipe', 'text')
    assert os.read(reader, 10) == b'text'
    assert (tmp_path / 'pipe').is_fifo()
