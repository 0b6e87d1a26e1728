"""Tells from file names which images are frames of one video."""

from __future__ import annotations

import re
from typing import Sequence

from .file_names import split_path, without_suffix

_VIDEO_WORD = re.compile(
    r'(?<![a-z])(frames?|clips?|vid|videos?|seq|sequences?|mp4|avi|mov|mkv|labeled-data)(?![a-z])'
)
_SPLIT_WORD = re.compile(r'(?<![a-z])(train|val|test|dev|images?|imgs?|photos?)')
_NUMBER_AFTER_FRAME = re.compile(r'(?<![a-z])frame[ _-]?(\d{1,18})')
_LAST_NUMBER = re.compile(r'(?<!\d)(\d{1,18})\D*$')
_ROBOFLOW_SUFFIX = re.compile(r'_[a-z]+\.rf\.[0-9a-z]+$')


def videos_in_names(file_names: Sequence[str]) -> list[str | None]:
    """The video of each image that is plainly a frame, and None for the others.

    A frame has a number, and either a path that speaks of video, as `clip_03_frame17.png` does, or
    no more than that number in one of several folders, as `walk/000017.jpg` has. Numbered photos
    in one folder, or in folders such as `train` and `val`, are not frames.
    """
    numbered = [_without_frame_number(name) for name in file_names]
    distinct = {(folder, stem) for folder, stem, number in numbered if number is not None}
    videos = {each for each in distinct if _VIDEO_WORD.search(_last_parts(*each))}
    bare = {
        (folder, stem)
        for folder, stem in distinct
        if folder and stem in ('', 'img') and not _SPLIT_WORD.search(folder.rpartition('/')[2])
    }
    if len(bare) > 1:
        videos |= bare
    return [
        f'{folder}/{stem}' if number is not None and (folder, stem) in videos else None
        for folder, stem, number in numbered
    ]


def frame_number(file_name: str) -> int | None:
    return _without_frame_number(file_name)[2]


def _without_frame_number(file_name: str) -> tuple[str, str, int | None]:
    """The folder, the stem less its frame number, and that number."""
    *folders, name = split_path(file_name.lower())
    folder, stem = '/'.join(folders), _ROBOFLOW_SUFFIX.sub('', without_suffix(name))
    found = _NUMBER_AFTER_FRAME.search(stem) or _LAST_NUMBER.search(stem)
    if found is None:
        return folder, stem, None
    return folder, stem[: found.start(1)] + stem[found.end(1) :], int(found[1])


def _last_parts(folder: str, stem: str) -> str:
    """Folders further up tell where the data is kept, and not what it is."""
    return '/'.join([*folder.split('/')[-2:], stem])
