"""Draws the demo's synthetic scenes: images, COCO annotations and a simulated detector's boxes."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np

WIDTH, HEIGHT = 400, 300
SIDED = ('eye', 'ear', 'shoulder', 'elbow', 'wrist', 'hip', 'knee', 'ankle')
NAMES = ['nose'] + [f'{side}_{part}' for part in SIDED for side in ('left', 'right')]
ARMS, LEGS = ((5, 7, 9), (6, 8, 10)), ((11, 13, 15), (12, 14, 16))
HEAD_RADIUS = 0.085  # of a figure's height, like every length here


def heading(angle: float) -> np.ndarray:
    """The unit vector at `angle` from straight down."""
    return np.array([np.sin(angle), np.cos(angle)])


def random_pose(rng: np.random.Generator) -> np.ndarray:
    """COCO's 17 keypoints for a figure of height 1, centred on its hips."""
    points = np.zeros((17, 2))
    lean = rng.normal(0, 0.2)
    up, left = -heading(lean), heading(lean + np.pi / 2)
    breadth = rng.uniform(0.45, 1) * rng.choice([1, -1], p=[0.85, 0.15])
    neck, head = 0.3 * up, 0.43 * up + rng.normal(0, 0.012, 2)
    points[0] = head - 0.02 * up
    for side, sign in enumerate((np.sign(breadth), -np.sign(breadth))):
        points[1 + side] = head + 0.025 * up + sign * 0.035 * left
        points[3 + side] = head + sign * HEAD_RADIUS * left
        limbs = ((ARMS, neck, 0.12, 0.16, 0.9), (LEGS, 0 * up, 0.075, 0.23, 0.35))
        for chains, origin, half_width, length, swing in limbs:
            root, middle, end = chains[side]
            angle = lean + sign * swing / 2 + rng.normal(0, swing)
            points[root] = origin + sign * abs(breadth) * half_width * left
            points[middle] = points[root] + length * heading(angle)
            points[end] = points[middle] + length * heading(angle + rng.normal(0, 1.2 * swing))
    return points


def pixel(point: np.ndarray) -> tuple[int, int]:
    return round(float(point[0])), round(float(point[1]))


def colour(rng: np.random.Generator, low: int = 0, high: int = 256) -> list[int]:
    return rng.integers(low, high, 3).tolist()


def draw_figure(points: np.ndarray, height: float, rng: np.random.Generator) -> np.ndarray:
    """A BGRA layer with one figure. Its left limbs are a little warmer than its right ones."""
    layer = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    shirt = colour(rng, 40, 216)
    trousers = colour(rng, 40, 216)
    skin = colour(rng, 160, 240)
    thickness, warmth = round(0.055 * height), rng.uniform(0, 40)
    dark = (20, 20, 20, 255)
    torso = points[[5, 6, 12, 11]].round().astype(np.int32)
    cv2.fillPoly(layer, [torso], (*shirt, 255))
    cv2.polylines(layer, [torso], True, (*shirt, 255), thickness)
    for chains, cloth in ((LEGS, trousers), (ARMS, shirt)):
        for chain, sign in zip(chains, (1, -1)):
            limb = [points[list(chain)].round().astype(np.int32)]
            tinted = (cloth[0] - sign * warmth, cloth[1], cloth[2] + sign * warmth, 255)
            cv2.polylines(layer, limb, False, dark, thickness + 2)
            cv2.polylines(layer, limb, False, tinted, thickness)
            cv2.circle(layer, pixel(points[chain[2]]), round(0.6 * thickness), (*skin, 255), -1)
    cv2.circle(layer, pixel(points[3:5].mean(0)), round(HEAD_RADIUS * height), (*skin, 255), -1)
    for index, ink in enumerate([(60, 60, 200, 255), dark, dark]):
        cv2.circle(layer, pixel(points[index]), max(1, round(0.014 * height)), ink, -1)
    return layer


def draw_background(rng: np.random.Generator) -> np.ndarray:
    wash = rng.integers(60, 220, (3, 4, 3)).astype(np.uint8)
    image = cv2.resize(wash, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    for _ in range(10):
        start = rng.uniform(0, (WIDTH, HEIGHT))
        end = start + rng.normal(0, 35, 2)
        cv2.line(image, pixel(start), pixel(end), colour(rng), int(rng.integers(2, 9)))
    return image


def draw_scene(rng: np.random.Generator) -> tuple[np.ndarray, list[dict[str, Any]]]:
    """One image and its annotations, without ids."""
    image = draw_background(rng)
    owner = np.full((HEIGHT, WIDTH), -1)
    poses = []
    centre = rng.uniform((70, 120), (WIDTH - 70, HEIGHT - 100))
    for index in range(rng.integers(1, 5)):
        height = rng.uniform(95, 220)
        poses.append(centre + height * random_pose(rng))
        layer = draw_figure(poses[-1], height, rng)
        drawn = layer[..., 3] > 0
        image[drawn], owner[drawn] = layer[drawn, :3], index
        step = rng.choice([-1, 1]) * rng.uniform(35, 130)
        centre = np.array([40 + (centre[0] + step - 40) % (WIDTH - 80), rng.uniform(120, 200)])
    for _ in range(rng.integers(0, 3)):
        x, y, w, h = rng.integers((0, 0, 15, 15), (WIDTH, HEIGHT, 60, 60))
        image[y : y + h, x : x + w] = colour(rng)
        owner[y : y + h, x : x + w] = -1
    people = [annotate(pose, owner == index) for index, pose in enumerate(poses)]
    return image, [person for person in people if person]


def annotate(points: np.ndarray, segment: np.ndarray) -> dict[str, Any] | None:
    """Label a figure as COCO does: area and box of what shows, v = 1 where a point is hidden."""
    if segment.sum() < 300:
        return None
    inside = ((points >= 0) & (points < (WIDTH - 1, HEIGHT - 1))).all(1)
    columns, rows = np.where(inside[:, None], points, 0).round().astype(int).T
    keypoints = np.column_stack([points.round(1), 1 + segment[rows, columns]]) * inside[:, None]
    return {
        'category_id': 1,
        'iscrowd': 0,
        'area': int(segment.sum()),
        'bbox': list(cv2.boundingRect(segment.astype(np.uint8))),
        'num_keypoints': int(inside.sum()),
        'keypoints': keypoints.ravel().tolist(),
    }


def detect(people: list[dict[str, Any]], rng: np.random.Generator) -> list[dict[str, Any]]:
    """Boxes as a detector gives them: noisy, repeated, sometimes missing or on nobody."""
    found = []
    for person in people:
        box = np.array(person['bbox'], float)
        for repeat in range(rng.choice(4, p=[0.03, 0.42, 0.35, 0.2])):
            noise = rng.normal(0, 0.04 + 0.05 * repeat, 4) * box[[2, 3, 2, 3]]
            found.append((box + noise, rng.uniform(0.6, 1) * 0.7**repeat))
    if rng.random() < 0.5:
        found.append((rng.uniform((0, 0, 40, 80), (300, 150, 100, 150)), rng.uniform(0.1, 0.9)))
    return [
        {'category_id': 1, 'bbox': box.round(1).tolist(), 'score': round(score, 4)}
        for box, score in found
    ]


def write_scenes(folder: Path, count: int, seed: int) -> None:
    """Write `images/`, `annotations.json` and `boxes.json` into `folder`."""
    rng = np.random.default_rng(seed)
    (folder / 'images').mkdir(parents=True, exist_ok=True)
    images, annotations, boxes = [], [], []
    for image_id in range(1, count + 1):
        image, people = draw_scene(rng)
        name = f'{image_id:06d}.jpg'
        cv2.imwrite(str(folder / 'images' / name), image)
        images.append({'id': image_id, 'file_name': name, 'width': WIDTH, 'height': HEIGHT})
        annotations += [{'image_id': image_id, **person} for person in people]
        boxes += [{'image_id': image_id, **box} for box in detect(people, rng)]
    dataset = {
        'info': {'description': 'Synthetic scenes'},
        'images': images,
        'annotations': [{'id': index, **each} for index, each in enumerate(annotations, 1)],
        'categories': [{'id': 1, 'name': 'person', 'keypoints': NAMES}],
    }
    (folder / 'annotations.json').write_text(json.dumps(dataset))
    (folder / 'boxes.json').write_text(json.dumps(boxes))


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('folder', type=Path)
    parser.add_argument('--count', type=int, default=150, help='number of images')
    parser.add_argument('--seed', type=int, default=0)
    write_scenes(**vars(parser.parse_args()))
