#!/usr/bin/env bash
# Installs a wheel, an sdist or a git URL as users do, and uses it away from the checkout.
# Usage: bash .ci/check_package.sh PYTHON_WITH_MMPOSE_AND_FULL_MMCV PACKAGE (absolute paths)
set -euo pipefail
python=$1 package=$2
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

echo "Beside MMPose, under MMPose's own tools/test.py:"
stack() { "$python" -m pip list --format freeze | grep -iE '^(torch|numpy|mm)'; }
before=$(stack)
"$python" -m pip uninstall --quiet --yes oks-plugin
"$python" -m pip install --quiet "$package"
diff <(echo "$before") <(stack)

cp "$root"/configs/demo/hrnet-tiny_synthetic-128x96.{py,pth} .
"$python" "$root/tools/draw_scenes.py" data/synthetic/val --count 30
mmpose=$("$python" -c 'import mmpose; print(mmpose.__path__[0])')
"$python" "$mmpose/.mim/tools/test.py" hrnet-*.py hrnet-*.pth --cfg-options \
  test_evaluator.report_dir=report test_evaluator.outfile_prefix=kept >metric.log
grep 'Largest loss' metric.log
grep -q 'data:image/jpeg' report/report.html

echo 'With NumPy 2 and no torch, on the command line:'
"$root/.venv/bin/python" -m venv bare
bare/bin/pip install --quiet --disable-pip-version-check 'numpy>=2' "$package"
annotations=data/synthetic/val/annotations.json
bare/bin/oks-plugin diagnose $annotations kept.keypoints.json --json bare.json \
  --html bare.html --images data/synthetic/val/images | grep 'Largest loss'
grep -q 'data:image/jpeg' bare.html
bare/bin/oks-plugin check $annotations kept.keypoints.json | tail -n 1
bare/bin/oks-plugin compare $annotations report/predictions.json kept.keypoints.json | tail -n 1
bare/bin/oks-plugin tune $annotations report/predictions.json | grep 'held-out images:'
bare/bin/oks-plugin sigmas $annotations | tail -n 2
bare/bin/python - <<'PYTHON'
import importlib.util, json

assert importlib.util.find_spec('torch') is None
metric, bare = (json.load(open(path))['metrics'] for path in ('report/diagnosis.json', 'bare.json'))
assert metric['AP'] > 0.5 and abs(bare['AP'] - metric['AP']) < 1e-9, (metric, bare)
PYTHON
