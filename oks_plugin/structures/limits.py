"""The largest inputs that are taken. `tools/benchmark.py` measures each."""

from .findings import InputError

MAX_KEYPOINTS = 2_000
MAX_INSTANCES_PER_IMAGE = 5_000
MAX_SLICES = 1_000
# Pairs of a pose and a label at OKS 0.5, in an image where more than 100 poses are scored.
MAX_MATCHING_PAIRS = 50_000
# What a byte costs in time and memory depends on the format.
MAX_BYTES = dict(
    json=1_000_000_000, binary=500_000_000, csv=100_000_000, image=20_000_000, yaml=1_000_000
)
# What a file unpacks to, over what it stores.
MAX_EXPANSION = 100
MAX_SLEAP_INSTANCES = 100_000
MAX_EMBEDDED_PIXELS = 60_000_000


def refuse_too_many_keypoints(count: int, source: str) -> None:
    if count > MAX_KEYPOINTS:
        raise InputError(
            f'{source} has {count:,} keypoints a pose, and the limit is {MAX_KEYPOINTS:,}. '
            'Evaluate a subset of them.'
        )
