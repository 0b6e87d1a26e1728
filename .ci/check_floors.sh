#!/usr/bin/env bash
# Runs every command on the oldest dependencies that pyproject.toml allows, and on .venv's.
# Usage: bash .ci/check_floors.sh PYTHON_3_8 WHEEL (absolute paths)
set -euo pipefail
old_python=$1 wheel=$2
root=$(cd "$(dirname "$0")/.." && pwd)
python=$root/.venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
floors() { grep -oE '"[a-z0-9-]+>=[0-9.]+' "$root/pyproject.toml" | tr -d '"' | sed 's/>=/==/'; }

"$old_python" -m venv old
old/bin/python -m pip install --quiet --disable-pip-version-check --no-compile "$wheel" \
  $(floors | grep -vE '^(setuptools|pytest|sleap-io|ultralytics)=')
PYTHONPATH=$root/tests:$root/tools "$python" - <<'PYTHON'
from pathlib import Path

import writers

for write in (writers.coco, writers.yolo, writers.dump, writers.deeplabcut, writers.sleap):
    write(Path())
writers.deeplabcut(Path(), '.h5')
writers.TRUTH, writers.RESULTS = writers.people(40, noise=4)
writers.coco(Path('more'))
PYTHON

every_command() {
  run() { "$1" -m oks_plugin "${@:2}" 2>>errors.log || { cat errors.log >&2; exit 1; }; }
  run "$1" diagnose more/{labels,poses}.json --slice-by iscrowd --csv out.csv --html out.html
  run "$1" diagnose labels.json dump.pkl
  run "$1" diagnose data.yaml predict/labels --html out.html --images images
  run "$1" diagnose CollectedData_me.h5 walkDLC_resnet50_shuffle1.csv --json out.json
  run "$1" check labels.json poses.json
  run "$1" compare labels.json poses.json dump.pkl --table out.tex --html out.html --figure out.svg
  run "$1" thresholds more/{labels,poses}.json --precision 0.5 --figure out.pdf
  run "$1" diff poses.json dump.pkl --html out.html
  run "$1" audit more/{labels,poses}.json --html out.html
  run "$1" tune more/{labels,poses}.json --json tune.json
  run "$1" postprocess more/poses.json --settings tune.json --out out.json
  run "$1" sigmas labels.json --predictions poses.json
  "$1" -c "import oks_plugin as o; print(o.diagnose('labels.json', 'poses.json').to_pandas().shape)"
}
every_command old/bin/python >old.txt
every_command "$python" >new.txt
diff old.txt new.txt

# sleap-io needs a newer Python.
"$python" -m pip install --quiet --disable-pip-version-check --no-deps --target sleap \
  $(floors | grep '^sleap-io=')
PYTHONPATH=sleap "$python" -m oks_plugin diagnose {labels,poses}.slp >old.txt
"$python" -m oks_plugin diagnose {labels,poses}.slp >new.txt
diff old.txt new.txt
