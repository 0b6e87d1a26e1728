"""A model's folder of Lightning Pose, which has predictions for each file of labels."""

from __future__ import annotations

from pathlib import Path

from ..recognition import one_of

_PREFIX = 'predictions'


def is_model_folder(folder: Path) -> bool:
    return (folder / 'image_preds').is_dir() or any(folder.glob(f'{_PREFIX}*.csv'))


def predictions_for(labels: Path, folder: Path) -> Path | None:
    """Find those of one view or one test set, such as `predictions_top_test.csv`."""
    name = 'CollectedData.csv' if labels.is_dir() else labels.name
    if (own := folder / 'image_preds' / name / f'{_PREFIX}.csv').is_file():
        return own
    tables = {each.stem[len(_PREFIX) :]: each for each in sorted(folder.glob(f'{_PREFIX}*.csv'))}
    if endings := [each for each in tables if f'_{Path(name).stem}'.endswith(each)]:
        return tables[max(endings, key=len)]
    poses = [path for ending, path in tables.items() if '_error' not in ending]
    return one_of(poses, folder, 'predictions') if poses else None
