#!/usr/bin/env bash
# Runs tools/test.py in several processes: one a GPU, or on CPUs where there is none.
set -euo pipefail
if (($# < 3)); then
  echo "Usage: bash tools/dist_test.sh CONFIG CHECKPOINT PROCESSES [options of tools/test.py]" >&2
  exit 2
fi
tools=$(dirname "$0")
python=python
if [[ -z ${VIRTUAL_ENV:-}${CONDA_PREFIX:-} && -x $tools/../.venv/bin/python ]]; then
  python=$tools/../.venv/bin/python
fi

exec "${PYTHON:-$python}" -m torch.distributed.run --nproc_per_node="$3" \
  --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" \
  --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
  "$tools/test.py" "$1" "$2" --launcher pytorch "${@:4}"
