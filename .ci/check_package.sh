#!/usr/bin/env bash
# Installs a wheel, an sdist or a git URL as users do, and uses it from an empty folder.
# Usage: bash .ci/check_package.sh full|lite PYTHON PACKAGE (absolute paths)
#   full  PYTHON has MMPose and the full mmcv, and the package is installed into it.
#   lite  PYTHON has MMPose and mmcv-lite, and is left as it is.
set -euo pipefail
kind=$1 python=$2 package=$3
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
"$python" "$root/tools/draw_scenes.py" data/synthetic/val --count 30
annotations=data/synthetic/val/annotations.json

if [[ $kind == full ]]; then
  echo "Beside MMPose, under MMPose's own tools/test.py:"
  stack() { "$python" -m pip list --format freeze | grep -iE '^(torch|numpy|mm)'; }
  before=$(stack)
  "$python" -m pip uninstall --quiet --yes oks-plugin
  "$python" -m pip install --quiet "$package"
  diff <(echo "$before") <(stack)

  cp "$root"/configs/demo/hrnet-tiny_synthetic-128x96.{py,pth} .
  mmpose=$("$python" -c 'import mmpose; print(mmpose.__path__[0])')
  run() { "$python" "$mmpose/.mim/tools/test.py" hrnet-*.py hrnet-*.pth --cfg-options "$@"; }
  run test_evaluator.report_dir=report test_evaluator.images=data/synthetic/val/images |
    grep 'Largest loss'
  grep -q 'data:image/jpeg' report/report.html
  sed -i '/custom_imports/d; s/OKSDiagnosisMetric/CocoMetric/' hrnet-*.py
  run default_hooks.diagnosis.type=oks_plugin.DiagnosisHook | grep -o 'diagnosis/loss_miss: [0-9.]*'
  exit
fi

echo 'Beside mmcv-lite, through the registry and with nothing from tools/:'
"$python" -m pip install --quiet --disable-pip-version-check --no-deps --target site "$package"
PYTHONPATH=site "$python" - $annotations <<'PYTHON' | grep 'Largest loss'
import json, os, sys

import numpy as np
from mmpose.registry import METRICS

import oks_plugin

assert oks_plugin.__file__.startswith(os.path.abspath('site')), oks_plugin.__file__
config = dict(ann_file=sys.argv[1], nms=dict(type='OKSNMS'), report_dir='report', outfile_prefix='kept')
metric = METRICS.build(dict(type='OKSDiagnosisMetric', **config))
metric.dataset_meta = dict(dataset_name='demo', sigmas=np.full(17, 0.05))
rng, labels = np.random.default_rng(0), json.load(open(sys.argv[1]))['annotations'] * 2
for i, label in enumerate(labels):
    points = np.reshape(label['keypoints'], (1, 17, 3))[..., :2] + rng.normal(0, 2, (1, 17, 2))
    pose = dict(keypoints=points, keypoint_scores=rng.random((1, 17)))
    metric.process(None, [dict(id=i, img_id=label['image_id'], pred_instances=pose)])
metric.evaluate(len(labels))
PYTHON

echo 'With Ultralytics:'
PYTHONPATH=site:$root/tests "$python" - <<'PYTHON' | grep 'OKS diagnosis'
import os

from PIL import Image
from tiny_yolo import tiny_yolo

import oks_plugin

assert oks_plugin.__file__.startswith(os.path.abspath('site')), oks_plugin.__file__
os.makedirs('kites/images')
Image.new('RGB', (64, 64)).save('kites/images/a.png')
os.makedirs('kites/labels')
open('kites/labels/a.txt', 'w').write('0 .5 .5 .5 .5 .4 .4 2 .6 .6 2')
open('kites/data.yaml', 'w').write('{train: images, val: images, nc: 1, kpt_shape: [2, 3]}')
model = oks_plugin.add_yolo_callbacks(tiny_yolo(2, sure=True), rerun=0)
model.val(data='kites/data.yaml', imgsz=64, plots=False, project=os.path.abspath('runs'))
PYTHON

echo 'With NumPy 2 and no torch, on the command line:'
"$python" -m venv --without-pip bare
"$python" -m pip --python bare/bin/python install --quiet --disable-pip-version-check --no-compile \
  'numpy>=2' "$package"
on_labels() { bare/bin/oks-plugin "$1" $annotations "${@:2}" --sigmas 0.05; }
on_labels diagnose kept.keypoints.json --json bare.json --html bare.html \
  --images data/synthetic/val/images | grep 'Largest loss'
grep -q 'data:image/jpeg' bare.html
on_labels check kept.keypoints.json | tail -n 1
on_labels compare report/predictions.json kept.keypoints.json | tail -n 1
on_labels audit report/predictions.json | grep '^Audit'
on_labels tune report/predictions.json --json tune.json 2>/dev/null | grep 'held-out images:'
bare/bin/oks-plugin postprocess report/predictions.json --settings tune.json --out tuned.json
on_labels sigmas | tail -n 2
bare/bin/python - <<'PYTHON'
import importlib.util, json

assert importlib.util.find_spec('torch') is None
metric, bare = (json.load(open(path))['metrics'] for path in ('report/diagnosis.json', 'bare.json'))
assert metric['AP'] > 0.3 and abs(bare['AP'] - metric['AP']) < 1e-9, (metric, bare)

import numpy as np

import oks_plugin

pose = dict(keypoints=[[[10, 10], [90, 60]]])
evaluator = oks_plugin.Evaluator(['head', 'tail'], 0.05)
evaluator.update([pose], [pose])
assert evaluator.compute().scalars['AP'] > 0.99
labels = oks_plugin.Annotations.from_arrays(pose['keypoints'], ['a.png'], names=['head', 'tail'])
report = oks_plugin.diagnose(labels, model=lambda image: pose, images='kites/images', sigmas=0.05)
assert np.isclose(report.metrics['AP'], 1)
PYTHON
