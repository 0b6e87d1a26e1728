"""What a `data.yaml` says, and where its photos are on this machine."""

# msgspec evaluates these annotations, so they are written as Python 3.8 understands them.
import os
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional, Tuple, Union

import msgspec

from ...structures.file_names import split_path
from ...structures.findings import InputError, option
from ..files import read_head, read_text, read_yaml, reading_as
from ..photos import photos_below

_VALIDATION = ('val', 'valid', 'validation')


class Description(msgspec.Struct):
    kpt_shape: Tuple[int, int]
    names: Union[List[Any], Dict[int, Any], None] = None
    nc: int = 1
    flip_idx: Optional[List[int]] = None
    kpt_names: Union[Dict[Any, List[Any]], List[Any], None] = None
    kpt_oks_sigmas: Optional[List[float]] = None

    @property
    def classes(self) -> Dict[int, str]:
        names = self.names or [f'class_{i}' for i in range(min(self.nc, 10_000))]
        by_id = names if isinstance(names, dict) else dict(enumerate(names))
        return {key: str(by_id[key]) for key in sorted(by_id)}


def descriptions_in(folder: Path) -> List[Path]:
    return [path for path in sorted(folder.glob('[!.]*.y*ml')) if 'kpt_shape' in read_head(path)]


def read_dataset(path: Path, split: Optional[str]) -> Tuple[Description, List[Path], List[Path]]:
    """The description, the photos of a split (by default `val`), and any files that list them."""
    content = read_yaml(path)
    if not isinstance(content, dict) or 'kpt_shape' not in content:
        raise InputError(
            f'{path} has no `kpt_shape`, so it is not the data.yaml of a YOLO pose dataset. Give '
            'the file that `data` named in training.'
        )
    with reading_as('YOLO data.yaml', path):
        description = msgspec.convert(content, Description, strict=False)
    count, width = description.kpt_shape
    if count < 1 or width not in (2, 3):
        raise InputError(
            f'`kpt_shape` in {path} must be [keypoints, 2 or 3], not {[count, width]}.'
        )

    keys = _VALIDATION if split in (None, *_VALIDATION) else (str(split),)
    entries = next((content[key] for key in keys if content.get(key)), None)
    if entries is None:
        raise InputError(
            f'{path} has no `{keys[0]}` entry. Add it, or name another with {option("split")}.'
        )
    with reading_as('YOLO data.yaml', path, (OSError, ValueError)):  # A path may be impossible.
        root = str(content.get('path') or '.')
        listed = entries if isinstance(entries, list) else [entries]
        places = {
            entry: _first_existing(_places(entry, path.parent, root)) for entry in map(str, listed)
        }
        photos = {photo for each in places.items() for photo in _photos(*each, path)}
    return (
        description,
        sorted(photos),
        [each for each in places.values() if each and each.is_file()],
    )


def label_path(photo: Path) -> Path:
    """The last folder called `images` becomes `labels`. Without one, labels lie beside photos."""
    parts = list(photo.with_suffix('.txt').parts)
    if 'images' in parts:
        parts[len(parts) - 1 - parts[::-1].index('images')] = 'labels'
    return Path(*parts)


def _photos(entry: str, found: Optional[Path], description: Path) -> List[Path]:
    home = description.parent
    if found is not None and found.is_file():
        lines = filter(None, map(str.strip, read_text(found, 'image').splitlines()))
        listed = {line: _first_existing(_places(line, found.parent, str(home))) for line in lines}
        if absent := [line for line, photo in listed.items() if photo is None]:
            raise InputError(f'{found} lists {absent[0]}, which is not here. Copy the photos too.')
        return list(filter(None, listed.values()))
    if found and (photos := list(photos_below(found))):
        # Ultralytics follows a link to the split first, and looks for the labels where it leads.
        resolved = [found.resolve() / photo.relative_to(found) for photo in photos]
        return resolved if any(label_path(photo).exists() for photo in resolved) else photos
    raise InputError(
        f'{description} names {entry!r}, but no photo is there or near it. YOLO labels are '
        "fractions of the photos' sizes, so the photos are needed. Correct `path`, or copy them."
    )


def _places(entry: str, home: Path, root: str) -> Iterator[Path]:
    """An entry is sought as written and in `home`, as the file often comes from another machine."""
    parts = [part for part in split_path(entry) if part not in ('', '.', '..')]
    entry = entry.replace('\\', '/')
    yield home / root / entry
    if root != '.':  # Ultralytics keeps its datasets in a folder of that name, in or by a project.
        for project in (home, home / '..', Path(), Path('..')):
            yield project / 'datasets' / root / entry
    yield home / entry
    # A lone `images` or `val` at the end of a longer path could be any split's.
    for start in range(max(1, len(parts) - 1)):
        for spelling in (None, *_VALIDATION):
            rest = [spelling if spelling and p in _VALIDATION else p for p in parts[start:]]
            yield home.joinpath(*rest)
            yield home.joinpath(split_path(root.rstrip('/\\'))[-1], *rest)
    yield Path(root, entry)


def _first_existing(places: Iterator[Path]) -> Optional[Path]:
    return next((Path(os.path.abspath(p)) for p in places if os.path.exists(p)), None)
