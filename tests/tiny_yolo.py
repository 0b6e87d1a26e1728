"""A real Ultralytics model that is small enough for the tests, and needs no download."""

import os
import tempfile
from pathlib import Path

import pytest
import yaml

# Ultralytics reads these when it is imported. It must neither use the network nor the user's files.
os.environ.update(YOLO_OFFLINE='1', YOLO_AUTOINSTALL='0', YOLO_CONFIG_DIR=tempfile.mkdtemp())


def tiny_yolo(keypoints, sure=False):
    """If it is `sure`, it sees an object everywhere, though it is untrained."""
    ultralytics = pytest.importorskip('ultralytics')
    # It would fetch a font for each dataset that it opens.
    pytest.importorskip('ultralytics.data.utils').check_font = lambda *_: None
    backbone = [[-1, 1, 'Conv', [width, 3, 2]] for width in (8, 16, 32, 32)]
    backbone += [[-1, 1, 'Conv', [32, 3, 1]]]
    head = [[[2, 4], 1, 'Pose', ['nc', 'kpt_shape']]]
    path = Path(tempfile.mkdtemp(), 'tiny-pose.yaml')
    path.write_text(
        yaml.safe_dump(dict(nc=1, kpt_shape=[keypoints, 3], backbone=backbone, head=head))
    )
    model = ultralytics.YOLO(path, task='pose')
    for branch in model.model.model[-1].cv3 if sure else ():
        branch[-1].bias.data[:] = 5
    return model
