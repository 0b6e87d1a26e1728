"""Times oks_plugin and its peers on the same data, each in a fresh process, and compares their AP.

Jobs: `metric` is a validation from `process` to the tables, `batches` is `update` and `compute` of
`Evaluator`, `ap` is AP and AR after loading, and `files` is the whole of `oks-plugin diagnose`.
Peers that are not installed are left out. Peak
memory is read from /proc, so this needs Linux.
"""

from __future__ import annotations

import argparse
import gc
import multiprocessing
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from contenders import CONTENDERS, Data
from hard_cases import CASES
from simulate import as_samples, simulate
from tabulate import tabulate

# pycocotools' heirs keep the poses without a keypoint score above 0, which xtcocotools drops.
# `Evaluator` works out each crop's area from its box, and so rounds it otherwise than the metric.
TOLERANCE = dict(hotcoco=1e-5, faster_coco_eval=1e-5, Evaluator=1e-4)
# Above this time, one run is a good enough measurement.
SLOW_SECONDS = 10


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    ap: float


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        'files', nargs='*', metavar='ANN PRED', help="COCO files on COCO's skeleton; else synthetic"
    )
    add('--repeat', type=int, default=1, help='copies of the data, under new ids')
    add('--images', type=int, default=500, help='of synthetic data')
    add('--keypoints', type=int, default=17, help='of synthetic data')
    add('--objects', type=int, help='in every synthetic image (default: 0 to 8)')
    add('--jobs', nargs='+', choices=CONTENDERS, default=list(CONTENDERS))
    add('--ours-only', action='store_true', help='leave out the peers')
    add('--runs', type=int, default=3, help='the median is reported')
    add('--cases', nargs='*', choices=CASES, help='time `diagnose` on these hard cases, or on all')
    args = parser.parse_args()
    if len(args.files) not in (0, 2):
        parser.error('give both ANN and PRED, or neither')
    return args


def write_data(args: argparse.Namespace, folder: Path) -> Data:
    if args.files:
        from oks_plugin.structures.skeleton import COCO_PERSON

        dataset, results = (msgspec.json.decode(Path(path).read_bytes()) for path in args.files)
        for each in results:  # By these, the plugin would apply the NMS of the run that saved them.
            each.pop('oks_plugin', None)
            each.pop('crop_area', None)
        sigmas = COCO_PERSON.sigmas
    else:
        objects = (args.objects, args.objects) if args.objects else (0, 8)
        poses = (1, 3) if args.objects else (0, 16)
        dataset, results = simulate(0, args.images, args.keypoints, 1, objects, poses)
        sigmas = np.linspace(0.025, 0.1, args.keypoints)

    def copies(records: list[dict[str, Any]], *id_fields: str) -> list[list[dict[str, Any]]]:
        return [
            [{**each, **{f: each[f] * args.repeat + copy for f in id_fields}} for each in records]
            for copy in range(args.repeat)
        ]

    data = Data(folder / 'annotations.json', folder / 'results.json', folder / 'samples', sigmas)
    for section, id_fields in dict(images=['id'], annotations=['id', 'image_id']).items():
        dataset[section] = [each for copy in copies(dataset[section], *id_fields) for each in copy]
    parts = copies(results, 'image_id')
    data.annotations.write_bytes(msgspec.json.encode(dataset))
    data.results.write_bytes(msgspec.json.encode([each for part in parts for each in part]))
    with data.samples.open('wb') as file:
        for part in parts if 'metric' in args.jobs else ():
            pickle.dump(as_samples(part), file)
    print(f'{len(dataset["images"]):,} images, {len(results) * args.repeat:,} poses')
    return data


def resident_megabytes(field: str) -> float:
    return int(re.findall(rf'{field}:\s*(\d+)', Path('/proc/self/status').read_text())[0]) / 1024


def measure_here(job: str, tool: str, data: Data) -> Measurement:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    work = CONTENDERS[job][tool][1](data)
    gc.collect()  # Or the work would pay for a sweep of what was just loaded.
    Path('/proc/self/clear_refs').write_text('5')  # Resets the peak.
    before, start = resident_megabytes('VmRSS'), time.perf_counter()
    ap = work()
    return Measurement(time.perf_counter() - start, resident_megabytes('VmHWM') - before, ap)


def measure(job: str, tool: str, data: Data, runs: int) -> Measurement:
    done: list[Measurement] = []
    while len(done) < runs and not (done and done[0].seconds > SLOW_SECONDS):
        with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
            done.append(pool.submit(measure_here, job, tool, data).result())
    return sorted(done)[len(done) // 2]


def time_case(name: str) -> tuple[str, float, float]:
    """The seconds and peak megabytes of the whole command, from its start."""
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
            arguments = pool.submit(CASES[name], Path(folder)).result()
        command = [sys.executable, '-m', 'oks_plugin', 'diagnose', *map(str, arguments)]
        start = time.perf_counter()
        program = subprocess.Popen(
            [*command, '--json', f'{folder}/out.json'], stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(program.pid, 0)
        if status:
            raise SystemExit(f'The case {name} failed.')
        return name, time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> int:
    args = parse_arguments()
    if args.cases is not None:
        for name in args.cases or CASES:
            print('{:16} {:6.1f} s {:6.0f} MB'.format(*time_case(name)), flush=True)
        return 0
    rows, disagreeing = [], []
    with tempfile.TemporaryDirectory() as folder:
        data = write_data(args, Path(folder))
        # `ap` and `files` score the results as they are, and the others rescore and suppress.
        reference: dict[bool, float] = {}
        for job in args.jobs:
            tools = [tool for tool, (package, _) in CONTENDERS[job].items() if find_spec(package)]
            measured = {
                t: measure(job, t, data, args.runs) for t in tools[: 1 if args.ours_only else None]
            }
            for tool, each in measured.items():
                rows.append([job, tool, *each, each.seconds / measured[tools[0]].seconds])
                expected = reference.setdefault(job in ('metric', 'batches'), each.ap)
                if not abs(each.ap - expected) <= TOLERANCE.get(tool, 1e-9):
                    disagreeing.append(tool)
    headers = ['Job', 'Tool', 'Seconds', 'Extra MB', 'AP', 'Time / ours']
    print(tabulate(rows, headers, floatfmt=['', '', '.2f', '.0f', '.9f', '.1f']))
    print(f'The AP differs for {", ".join(disagreeing)}.' if disagreeing else 'The APs agree.')
    return int(bool(disagreeing))


if __name__ == '__main__':
    sys.exit(main())
