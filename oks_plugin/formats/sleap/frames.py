"""The frames of an `.slp` file, or of those in a model's folder."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ...structures.file_names import split_path
from ...structures.findings import InputError
from ...structures.limits import MAX_SLEAP_INSTANCES
from ...structures.sources import TEST, TRAIN, VALIDATION
from ..expansion import refuse_hdf5_expansion
from ..files import HDF5_DAMAGE, FilePath, optional_library, read_head, reading_as

# Training comes first, as a frame that is in two parts was trained on.
_SPLITS = dict(train=TRAIN, val=VALIDATION, test=TEST)
# As sleap-nn 0.0 calls these files.
_EARLY_NAMES = dict(labels_gt='labels_{}_gt_*.slp', labels_pr='pred_{}*.slp')
_CENTROID_HEAD = re.compile(r'"centroid":\s*\{|^ +centroid:\s*\n +confmaps:', re.MULTILINE)


class Frame(NamedTuple):
    """`video` is a path with `/`, and `content` the `LabeledFrame` of sleap-io."""

    video: str
    number: int
    split: str | None
    content: Any


def read_frames(source: FilePath, prefix: str) -> list[Frame]:
    """Each frame is read once.

    A folder has files like `<prefix>.val.slp` or `<prefix>.val.0.slp`.
    """
    path = Path(source)
    if not path.is_dir():
        return _frames_in(path, None)
    if prefix == 'labels_pr':
        _refuse_centroids(path)
    files = [
        (file, split)
        for word, split in _SPLITS.items()
        for pattern in (f'{prefix}.{word}*.slp', _EARLY_NAMES[prefix].format(word))
        for file in sorted(path.glob(pattern))
    ]
    if not files:
        raise InputError(f'{path} has no {prefix}.val.slp, which a finished training writes there.')
    distinct: dict[tuple[str, int], Frame] = {}
    for frame in (frame for each in files for frame in _frames_in(*each)):
        distinct.setdefault((frame.video, frame.number), frame)
    return list(distinct.values())


def _refuse_centroids(folder: Path) -> None:
    for path in folder.glob('training_config.*'):
        # SLEAP's config is JSON and sleap-nn's is YAML. Both list all heads, the unused as null.
        if _CENTROID_HEAD.search(read_head(path)):
            others = sorted(
                each.name for each in folder.absolute().parent.glob('*centered_instance*')
            )
            raise InputError(
                f'{folder} is of a centroid model, which only finds the animals. Give the folder '
                f'of its centered-instance model{f", such as {others[-1]}" if others else ""}.'
            )


def _frames_in(path: Path, split: str | None) -> list[Frame]:
    """Video by video, as SLEAP goes through them. That order decides between equal scores."""
    project = _load(path)
    paths = list(map(_original_path, project.videos))
    uses = Counter(paths)
    names = [name if uses[name] == 1 else f'{name}#{place}' for place, name in enumerate(paths)]
    place = {id(video): i for i, video in enumerate(project.videos)}
    frames = sorted(project.labeled_frames, key=lambda frame: place[id(frame.video)])
    return [Frame(names[place[id(each.video)]], each.frame_idx, split, each) for each in frames]


def _original_path(video: Any) -> str:
    while video.source_video is not None:  # A package holds frames of the original.
        video = video.source_video
    path = video.filename[0] if isinstance(video.filename, list) else video.filename
    return '/'.join(split_path(path))


def _load(source: FilePath) -> Any:
    sleap_io, h5py = (
        optional_library(name, 'sleap', f'Reading {source}') for name in ('sleap_io', 'h5py')
    )
    with reading_as('SLEAP data', source, HDF5_DAMAGE), h5py.File(source, 'r') as file:
        _refuse_too_large(file, Path(source))
    with reading_as('SLEAP data', source):
        # An absolute path is never taken for a URL.
        return sleap_io.load_slp(str(Path(source).absolute()), open_videos=False)


def _refuse_too_large(file: Any, path: Path) -> None:
    tables: dict[str, Any] = {}
    file.visititems(tables.__setitem__)
    # A package's size is mostly its photos, which are not read.
    refuse_hdf5_expansion(
        path,
        [t for name, t in tables.items() if hasattr(t, 'dtype') and not name.endswith('/video')],
    )
    for name, table in tables.items():
        is_of_objects = name in ('frames', 'instances') or name.endswith('_json')
        if is_of_objects and table.size > MAX_SLEAP_INSTANCES:
            raise InputError(
                f'{path} has {table.size:,} {name.replace("_json", "")}, and the limit is '
                f'{MAX_SLEAP_INSTANCES:,}. Predict only the labelled frames.'
            )
    for owner, part, count in (
        ('frames', 'instance', len(file['instances'])),
        ('instances', 'point', len(file['points']) + len(file['pred_points'])),
    ):
        rows = file[owner][()]
        spans = rows[f'{part}_id_end'].astype(float) - rows[f'{part}_id_start']
        if abs(spans).sum() > count:
            raise InputError(
                f'The {owner} of {path} refer to more {part}s than it has. Save it again in SLEAP.'
            )
