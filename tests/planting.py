"""Faults to plant in sound poses. Each takes a `Model` and a size, and changes the model."""

import copy
from dataclasses import dataclass

import numpy as np

from oks_plugin import diagnose
from oks_plugin.structures.skeleton import COCO_PERSON

FIELDS = ('bbox', 'score', 'image_id', 'category_id', 'bbox_score')


@dataclass
class Model:
    """Poses as arrays: (N, K, 2) `points`, (N, K) `confidence`, (N, 4) `box`, and (N,) the rest."""

    truth: dict
    points: np.ndarray
    confidence: np.ndarray
    box: np.ndarray
    score: np.ndarray
    image: np.ndarray
    category: np.ndarray
    box_score: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(cls, truth, results, seed=0):
        triples = np.array([each['keypoints'] for each in results], float).reshape(
            len(results), -1, 3
        )
        columns = [np.array([each[field] for each in results]) for field in FIELDS]
        return cls(truth, triples[..., :2], triples[..., 2], *columns, np.random.default_rng(seed))

    def planted(self, *faults):
        """A copy with each (fault, size) in turn."""
        model = copy.deepcopy(self, {id(self.truth): self.truth})
        for fault, size in faults:
            fault(model, size)
        return model

    @property
    def centre(self):
        return (self.box[:, :2] + self.box[:, 2:] / 2)[:, None]

    @property
    def crop(self):
        """(N, 1, 1), the side of a square crop."""
        return 1.25 * self.box[:, 2:].max(axis=1)[:, None, None]

    @property
    def image_size(self):
        sizes = {each['id']: (each['width'], each['height']) for each in self.truth['images']}
        return np.array([sizes[each] for each in self.image], float)[:, None]

    @property
    def results(self):
        triples = np.dstack([self.points.round(4), self.confidence]).reshape(len(self.box), -1)
        columns = (triples, self.box, self.score, self.image, self.category, self.box_score)
        fields = ('keypoints', *FIELDS)
        return [dict(zip(fields, row)) for row in zip(*(each.tolist() for each in columns))]

    def diagnose(self, **options):
        return diagnose(self.truth, self.results, nms='none', **options)


def synthetic(count=300, seed=0, noise=0.03, categories=1, per_image=2):
    """Upright figures in many postures, and a model whose keypoint scores know its errors."""
    rng = np.random.default_rng(seed)
    side = np.array([0, *[1, -1] * 8]) * np.repeat([0, 4, 8, 15, 22, 25, 10, 11, 12], 2)[1:]
    height = np.repeat([6, 3, 6, 20, 36, 50, 54, 76, 97], 2)[1:]
    freedom = np.repeat([1, 1, 1, 2, 5, 10, 2, 5, 8], 2)[1:, None]
    size = rng.uniform(90, 260, (count, 1, 1))
    labels = (np.c_[side, height] + freedom * rng.normal(size=(count, 17, 2))) / 100 * size
    labels += rng.uniform([130, 30], [170, 150], (count, 1, 2))
    labels[..., 0] += 300 * (np.arange(count) % per_image)[:, None]
    box = np.c_[labels.min(axis=1), np.ptp(labels, axis=1)] + size[:, 0] * [
        -0.04,
        -0.04,
        0.08,
        0.08,
    ]
    area = 0.53 * box[:, 2] * box[:, 3]

    sloppiness = rng.uniform(0.3, 1.7, (count, 1))
    spread = noise * sloppiness * np.sqrt(area)[:, None] * COCO_PERSON.sigmas / 0.06
    spread = spread * np.where(rng.random((count, 17)) < 0.04 * sloppiness, 8, 1)
    points = labels + spread[..., None] * rng.normal(size=labels.shape)
    confidence = (1 - 0.3 * sloppiness + rng.normal(0, 0.1, (count, 17))).clip(0.05, 1)

    image, category = np.arange(count) // per_image + 1, rng.integers(categories, size=count) + 1
    widths = 300 * per_image + 40 * rng.integers(5, size=image[-1])
    truth = dict(
        images=[
            dict(id=i + 1, file_name=f'{i}.jpg', width=int(width), height=480)
            for i, width in enumerate(widths)
        ],
        annotations=[
            dict(
                id=i + 1,
                image_id=int(image[i]),
                category_id=int(category[i]),
                keypoints=np.c_[labels[i], np.full(17, 2)].ravel().tolist(),
                bbox=box[i].tolist(),
                area=float(area[i]),
            )
            for i in range(count)
        ],
        categories=[
            dict(id=c + 1, name=f'kind_{c + 1}', keypoints=list(COCO_PERSON.names))
            for c in range(categories)
        ],
    )
    detected = box + size[:, 0] * rng.normal(0, 0.01, box.shape)
    return Model(
        truth,
        points,
        confidence,
        detected,
        confidence.mean(axis=1),
        image,
        category,
        np.ones(count),
        rng,
    )


def shift(model, pixels):
    model.points += [pixels, -pixels / 2]


def shift_in_crop(model, share):
    model.points += share * model.crop


def stretch_from_corner(model, share):
    model.points += share * (model.points - model.centre + model.crop / 2)


def stretch_from_centre(model, share):
    model.points += share * (model.points - model.centre)


def scale_image(model, share):
    model.points *= 1 + share


def resize(model, size):
    model.points *= size / model.image_size


def letterbox(model, side):
    longer = model.image_size.max(axis=2, keepdims=True)
    model.points = (model.points + (longer - model.image_size) / 2) * side / longer


def leave_in_crop(model, side):
    model.points = ((model.points - model.centre) / model.crop + 0.5) * side


def mirror_image(model, _):
    model.points[..., 0] = model.image_size[..., 0] - model.points[..., 0]


def exchange_x_and_y(model, _):
    model.points = model.points[..., ::-1]


def bias(model, share):
    """Shoulders and hips, each its own way."""
    model.points[:, [5, 6, 11, 12]] += share * model.crop * [[0, -1], [0, -1], [0, 1], [0, 1]]


def collapse(model, keypoints):
    middle = (model.points + model.points[:, COCO_PERSON.mirror]) / 2
    model.points[:, keypoints] = middle[:, keypoints]


def exchange(model, keypoints):
    model.points[:, keypoints] = model.points[:, COCO_PERSON.mirror[keypoints]]


def reorder(model, step):
    model.points, model.confidence = (np.roll(a, step, 1) for a in (model.points, model.confidence))


def zero(model, keypoints):
    model.points[:, keypoints], model.confidence[:, keypoints] = 0, 0


def unlearn(model, keypoints):
    guess = model.centre + model.box[:, None, 2:] * model.rng.uniform(-0.5, 0.5, model.points.shape)
    model.points[:, keypoints] = guess[:, keypoints]


def one_pose(model, noise):
    pose = np.median((model.points - model.centre) / model.crop, axis=0)
    model.points = model.centre + model.crop * model.rng.normal(pose, noise, model.points.shape)


def randomise(model, _):
    unlearn(model, slice(None))


def heatmap(model, cells):
    cell = model.crop / cells
    model.points = model.centre + ((model.points - model.centre) / cell).round() * cell


def round_to(model, pixels):
    model.points = (model.points / pixels).round() * pixels


def tighten(model, share):
    """Smaller boxes, of which the network sees 1.25 times as much, at an aspect of 3 to 4."""
    centre = model.centre
    model.box = np.c_[centre[:, 0] - share * model.box[:, 2:] / 2, share * model.box[:, 2:]]
    half = (
        1.25 / 2 * np.maximum(model.box[:, 2], 0.75 * model.box[:, 3])[:, None, None] * [1, 4 / 3]
    )
    model.points = model.points.clip(centre - half, centre + half)


def tie(model, share):
    model.score[model.rng.random(len(model.score)) < share] = model.score.max()


def blur_scores(model, noise):
    model.score = model.score + noise * model.score.std() * model.rng.normal(size=len(model.score))


def duplicate(model, share):
    """Near copies that score almost as well, as without NMS."""
    rows = np.flatnonzero(model.rng.random(len(model.score)) < share)
    for name in ('points', 'confidence', 'box', 'score', 'image', 'category', 'box_score'):
        setattr(model, name, np.concatenate([getattr(model, name), getattr(model, name)[rows]]))
    copies = slice(len(model.score) - len(rows), None)
    model.points[copies] += 0.002 * model.crop[copies] * model.rng.normal(size=(len(rows), 17, 2))
    model.score[copies] *= 0.99


def renumber(model, category):
    """Each of the first so many categories takes the next one's id."""
    moved = model.category <= category
    model.category[moved] = model.category[moved] % category + 1


def confuse(model, share):
    moved = model.rng.random(len(model.category)) < share
    model.category[moved] = model.category[moved] % model.category.max() + 1
