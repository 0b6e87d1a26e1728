#!/usr/bin/env bash
# Runs the test suite. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
bash tools/setup_env.sh
# Two processes with a thread each are quicker than one with two.
OMP_NUM_THREADS=${OMP_NUM_THREADS:-1} exec .venv/bin/python -m pytest \
  -n 2 --dist loadfile --no-loadscope-reorder "$@"
