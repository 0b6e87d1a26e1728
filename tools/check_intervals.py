"""Measures on seeded synthetic sets how often intervals hold: the table in docs/definitions.md."""

from __future__ import annotations

import argparse
from dataclasses import dataclass

import numpy as np
from tabulate import tabulate

from oks_plugin.diagnosis.definitions import RELATED, ErrorDefinitions
from oks_plugin.diagnosis.oks import OKSDiagnosis
from oks_plugin.jobs.compare.differences import ModelRuns, ap_difference, keypoint_differences
from oks_plugin.metrics.evaluation import Evaluation
from oks_plugin.structures.annotations import Annotations
from oks_plugin.structures.instances import Catalogue
from oks_plugin.structures.predictions import Predictions
from oks_plugin.structures.protocol import Protocol
from oks_plugin.structures.skeleton import COCO_PERSON
from oks_plugin.structures.units import Units

AREA = 100.0**2


@dataclass(frozen=True)
class Scenario:
    """Sets with one object an image, and models whose scores say nothing of their errors.

    The error in pixels is `error`, times exp N(0, 0.15) for each model and video, times
    exp N(0, 0.3) for each image, which is as hard for one model as for another.

    Attributes:
        videos: The frames of each. Without any, there are `images` independent ones.
        memory: The correlation between the factors of neighbouring images.
    """

    images: int = 0
    videos: tuple[int, ...] = ()
    categories: int = 1
    error: float = 6
    memory: float = 0

    def draw(self, rng: np.random.Generator, *better_by: float) -> list[OKSDiagnosis]:
        """A new set, and on it a model for each of `better_by`, with so many pixels less error."""
        labels = self._labels(rng)
        hardness = rng.normal(0, 0.3, len(labels))
        for i in range(1, len(labels)) if self.memory else ():
            hardness[i] = self.memory * hardness[i - 1] + np.sqrt(1 - self.memory**2) * hardness[i]
        errors = [(self.error - pixels) * np.exp(hardness) for pixels in better_by]
        return [self._model(labels, error, rng) for error in errors]

    def _labels(self, rng: np.random.Generator) -> Annotations:
        count = self.images or sum(self.videos)
        video = np.repeat([f'clip_{i}' for i in range(len(self.videos))], self.videos)
        catalogue = Catalogue.of_images(
            range(count),
            category_ids=range(self.categories),
            fields=dict(video=video.astype(object)) if self.videos else {},
        )
        points = rng.uniform(0, 140, (count, len(COCO_PERSON), 2))
        category = rng.integers(self.categories, size=count)
        area = np.full(count, AREA)
        return Annotations.build(catalogue, np.arange(count), points, area=area, category=category)

    def _model(
        self, labels: Annotations, error: np.ndarray, rng: np.random.Generator
    ) -> OKSDiagnosis:
        if len(self.videos) > 1:
            error = error * np.repeat(rng.lognormal(0, 0.15, len(self.videos)), self.videos)
        x, y = rng.normal([labels.x, labels.y], error[:, None])
        poses = Predictions(
            labels.catalogue,
            labels.image,
            labels.category,
            x,
            y,
            confidence=np.ones(x.shape),
            score=rng.random(len(labels)),
            position=np.arange(len(labels)),
        )
        evaluation = Evaluation(labels, poses, COCO_PERSON, Protocol(), RELATED)
        return OKSDiagnosis(evaluation, Units.choose(labels), ErrorDefinitions())


def coverage(scenario: Scenario, trials: int) -> float:
    """How often AP's interval holds the mean AP of such sets."""
    rng = np.random.default_rng(0)
    models = (scenario.draw(rng, 0)[0] for _ in range(trials))
    ap, low, high = np.array([np.r_[each.score, each.interval] for each in models]).T
    return float(np.mean((low <= ap.mean()) & (ap.mean() <= high)))


def stars(scenario: Scenario, trials: int, better_by: float = 0) -> tuple[float, float]:
    """How often AP is starred, and its mean difference, if one model errs so many pixels less."""
    rng, differences = np.random.default_rng(1), []
    for _ in range(trials):
        pair = scenario.draw(rng, 0, better_by)
        models = [ModelRuns('', [each], [dict(AP=each.score)]) for each in pair]
        differences.append(ap_difference(models, models[1]))
    starred, delta = np.mean([(each.is_clear, each.delta) for each in differences], axis=0)
    return starred, delta


def keypoint_claims(scenario: Scenario, trials: int) -> float:
    """How often some keypoint is called better or worse between equal models."""
    rng = np.random.default_rng(2)
    tables = (keypoint_differences(*scenario.draw(rng, 0, 0)) for _ in range(trials))
    return float(np.mean([any(each.is_clear for each in table) for table in tables]))


def mean_ap(instances: int, trials: int) -> float:
    """Of one model, on categories of this size. The smaller they are, the higher it is."""
    rng = np.random.default_rng(3)
    return float(np.mean([Scenario(instances).draw(rng, 0)[0].score for _ in range(trials)]))


SCENARIOS = {
    '40 images': Scenario(40),
    '500 images': Scenario(500),
    '1,000 images in 50 categories': Scenario(1000, categories=50),
    '5 videos of 40 frames': Scenario(videos=(40,) * 5),
    'the same, of a strong model': Scenario(videos=(40,) * 5, error=2),
    '5 videos of 10 to 200 frames': Scenario(videos=(10, 20, 30, 60, 200)),
    '1 video of 200 frames, correlated by 0.9': Scenario(videos=(200,), memory=0.9),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--trials', type=int, default=400)
    trials = parser.parse_args().trials
    rows = [
        [name, coverage(each, trials), stars(each, trials)[0], keypoint_claims(each, trials)]
        for name, each in SCENARIOS.items()
    ]
    print(tabulate(rows, ['Set', 'Holds AP', 'AP starred', 'Some keypoint'], floatfmt='.1%'))
    found, delta = stars(Scenario(500), trials, better_by=0.27)
    print(f'A real difference of {100 * delta:.1f} AP on 500 images is found in {found:.1%}.')
    for instances in (10, 20, 50, 100, 5000):
        ap = 100 * mean_ap(instances, trials)
        print(f'With {instances:,} instances a category, the mean AP is {ap:.1f}.')


if __name__ == '__main__':
    main()
