#!/usr/bin/env bash
# Tests a small trained HRNet on synthetic scenes and prints its diagnosis.
# Arguments are added to its --cfg-options.
set -euo pipefail
cd "$(dirname "$0")/.."
bash tools/setup_env.sh demo

model=configs/demo/hrnet-tiny_synthetic-128x96
echo "Drawing synthetic scenes and testing $model.pth on them."
.venv/bin/python tools/draw_scenes.py data/synthetic/val
mkdir -p work_dirs/demo
# MMEngine first prints its environment and the whole config. They stay in the log file.
.venv/bin/python -W ignore::UserWarning tools/test.py $model.py $model.pth \
  --work-dir work_dirs/demo --cfg-options test_evaluator.report_dir=work_dirs/demo \
  test_evaluator.images=data/synthetic/val/images "$@" |
  tee work_dirs/demo/output.log |
  awk '/^OKS diagnosis/ { on = 1 } (on || /Trying other/) && !/Epoch\(test\)/ { print; fflush() }'
echo "The scenes are synthetic, and the errors are the network's own."
