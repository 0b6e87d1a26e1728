#!/usr/bin/env bash
# Creates .venv with MMPose and this plugin, unless it is there and up to date.
# With the argument `demo`, it leaves out what only the tests need. PYTHON chooses the interpreter.
set -euo pipefail
cd "$(dirname "$0")/.."

requirements=(-r tools/requirements.txt)
[[ ${1:-} == demo ]] || requirements+=(-r tools/requirements-dev.txt)
recipe=$(cat tools/setup_env.sh tools/requirements*.txt pyproject.toml | cksum)
# A whole environment serves the demo too.
grep -qsxF -e "$recipe all" -e "$recipe ${1:-all}" .venv/recipe && exit 0

is_supported() {
  "$1" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 12))' 2>/dev/null
}

python=
for candidate in ${PYTHON:-python3 python3.11 python3.10 python3.12 python}; do
  if is_supported "$candidate"; then
    python=$candidate
    break
  fi
done
if [[ -z $python ]]; then
  echo "The pinned MMPose stack needs Python 3.10, 3.11 or 3.12, and ${PYTHON:-python3} is:" >&2
  ${PYTHON:-python3} --version >&2 || true
  echo "Install one of them and name it, for example: PYTHON=python3.11 bash tools/demo.sh" >&2
  exit 1
fi

echo "Setting up .venv with $("$python" --version). This takes a few minutes, once." >&2
[[ -x .venv/bin/python ]] || "$python" -m venv .venv
install() { .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }
install --no-compile "${requirements[@]}"
# Python 3.12 has no wheel, and the build needs the NumPy and Cython from above.
install --no-build-isolation xtcocotools==1.14.3
# MMPose lists chumpy, which no longer builds and which it never imports.
install --no-deps mmpose==1.3.2
install --constraint tools/requirements.txt --no-warn-conflicts --editable .

# OpenCV's default wheel needs libGL, which servers often lack. This one has the same module.
if ! .venv/bin/python -c 'import cv2' 2>/dev/null; then
  install --no-deps --force-reinstall opencv-python-headless==4.11.0.86
fi
echo "$recipe ${1:-all}" >.venv/recipe
