#!/usr/bin/env bash
# Runs the test suite. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
bash tools/setup_env.sh
# Or else glibc returns each large tensor to the system, and asks for it again.
export MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=1000000000
# Two processes with a thread each are quicker than one with two.
OMP_NUM_THREADS=${OMP_NUM_THREADS:-1} exec .venv/bin/python -m pytest \
  -n 2 --dist loadfile --no-loadscope-reorder "$@"
