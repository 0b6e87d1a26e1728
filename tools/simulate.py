"""Seeded synthetic annotations and results in COCO format, for the benchmark and the tests."""

from __future__ import annotations

from typing import Any

import numpy as np

WIDTH, HEIGHT = 640, 480


def simulate(
    seed: int = 0,
    images: int = 30,
    keypoints: int = 17,
    categories: int = 1,
    objects: tuple[int, int] = (0, 6),
    poses_per_object: tuple[int, int] = (0, 6),
    score_decimals: int = 12,
    zoom: float = 1,
    swaps_nearby: bool = False,
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Scenes with crowds and unlabelled objects, and a model that errs in every way.

    Args:
        seed: The same seed gives the same data.
        images: How many.
        keypoints: Of the skeleton. The first stands alone, and the rest are left-right pairs.
        categories: How many.
        objects: The fewest and the most in an image.
        poses_per_object: The fewest and the most predictions near an object.
        score_decimals: Few decimals give tied scores.
        zoom: How much wider and taller than usual the images are, with objects of the usual size.
        swaps_nearby: Whether a swap lands on the nearest object, and not on any in the image.
    """
    rng = np.random.default_rng(seed)
    names = ['head', *(f'{("right", "left")[k % 2]}_{(k + 1) // 2}' for k in range(1, keypoints))]
    dataset: dict[str, Any] = dict(
        images=[],
        annotations=[],
        categories=[
            dict(id=c + 1, name=f'kind_{c + 1}', keypoints=names) for c in range(categories)
        ],
    )
    results, canvas = [], np.array([WIDTH, HEIGHT]) * zoom
    for image_id in rng.permutation(images).tolist():
        image = dict(
            id=image_id + 1,
            file_name=f'{image_id}.jpg',
            width=round(canvas[0]),
            height=round(canvas[1]),
        )
        dataset['images'].append({**image, 'crowdIndex': rng.random()})
        count = rng.integers(objects[0], objects[1] + 1)
        scales = np.exp(rng.uniform(np.log(20), np.log(260), (count, 1)))
        sizes = scales * rng.uniform(0.6, 1, (count, 2))
        corners = rng.random((count, 2)) * (canvas - sizes)
        truth = corners[:, None] + rng.random((count, keypoints, 2)) * sizes[:, None]
        for points, box in zip(truth, np.c_[corners, sizes]):
            place = dict(image_id=image_id + 1, category_id=int(rng.integers(categories)) + 1)
            number = len(dataset['annotations']) + 1
            dataset['annotations'].append(dict(id=number, **place, **_annotation(points, box, rng)))
            for _ in range(rng.integers(poses_per_object[0], poses_per_object[1] + 1)):
                other = rng.integers(count)
                if swaps_nearby:
                    other = np.argsort(abs(corners - box[:2]).sum(axis=1))[:2][-1]
                result = _result(points, truth[other], box, rng)
                results.append({**place, **result, 'score': round(result['score'], score_decimals)})
    return dataset, results


def _annotation(points: np.ndarray, box: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    kind = rng.choice(['labelled', 'unlabelled', 'crowd'], p=[0.8, 0.12, 0.08])
    visibility = rng.choice(3, len(points), p=[0.2, 0.15, 0.65]) * (kind == 'labelled')
    return dict(
        keypoints=np.c_[points.round(2) * (visibility[:, None] > 0), visibility].ravel().tolist(),
        num_keypoints=int(np.count_nonzero(visibility)),
        bbox=box.round(2).tolist(),
        area=float(box[2] * box[3] * rng.uniform(0.4, 0.66)),
        iscrowd=int(kind == 'crowd'),
    )


def _result(
    points: np.ndarray, neighbour: np.ndarray, box: np.ndarray, rng: np.random.Generator
) -> dict[str, Any]:
    count = len(points)
    size = np.sqrt(box[2] * box[3])
    sloppiness = rng.random()
    mirror = np.minimum((np.arange(count) - 1 ^ 1) + 1, count - 1).clip(0)
    sources = np.stack(
        [points, points[mirror], neighbour, points + rng.normal(0, size, (count, 2))]
    )
    source = rng.integers(1, 4, count) * (rng.random(count) < 0.3 * sloppiness)
    shift = rng.normal(0, 2 * size, 2) * (rng.random() < 0.1)
    predicted = sources[source, np.arange(count)] + shift
    predicted += rng.normal(0, 0.06 * size * sloppiness, (count, 2))
    confidence = rng.uniform(0.1, 1 - 0.4 * sloppiness, count)
    box_score = float(rng.uniform(0.05, 1))
    return dict(
        keypoints=np.c_[predicted.round(2), confidence.round(4)].ravel().tolist(),
        bbox=(box + np.r_[shift, 0, 0] + rng.normal(0, 0.04 * size, 4)).round(2).tolist(),
        bbox_score=box_score,
        score=box_score * float(confidence.mean()),
    )


def as_samples(results: list[dict[str, Any]], crop_aspect: float = 0.75) -> list[dict[str, Any]]:
    """Results as the data samples of a top-down model on detector boxes, in float32."""
    keypoints = np.array([r['keypoints'] for r in results], np.float32).reshape(
        len(results), 1, -1, 3
    )
    boxes = np.array([r['bbox'] for r in results], np.float32)[:, None]
    scores = np.array([r.get('bbox_score', r['score']) for r in results], np.float32)[:, None]
    width = 1.25 * np.maximum(boxes[..., 2], boxes[..., 3] * crop_aspect)
    crops = np.stack([width, width / crop_aspect], axis=-1)
    boxes[..., 2:] += boxes[..., :2]
    return [
        dict(
            id=i,
            img_id=result['image_id'],
            category_id=result['category_id'],
            gt_instances=dict(bbox_scales=crops[i]),
            pred_instances=dict(
                keypoints=keypoints[i, ..., :2].copy(),
                keypoint_scores=keypoints[i, ..., 2].copy(),
                bboxes=boxes[i],
                bbox_scores=scores[i],
            ),
        )
        for i, result in enumerate(results)
    ]


def as_labelled_samples(
    truth: dict[str, Any], results: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """The samples of a top-down model on labelled boxes, given one result for each annotation."""
    samples = as_samples(results)
    for sample, record in zip(samples, truth['annotations']):
        triples = np.array(record['keypoints'], np.float32).reshape(1, -1, 3)
        x, y, w, h = record['bbox']
        sample.update(id=record['id'], raw_ann_info=dict(record), ori_shape=(HEIGHT, WIDTH))
        sample['gt_instances'].update(
            keypoints=triples[..., :2],
            keypoints_visible=triples[..., 2].clip(max=1),
            bboxes=np.array([[x, y, x + w, y + h]], np.float32),
            head_size=np.array([[0.2 * h]]),
        )
    return [sample for sample in samples if sample['raw_ann_info']['num_keypoints']]
