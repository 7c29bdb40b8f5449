#!/usr/bin/env bash
# Installs the wheel of `make wheel` into a new virtual environment outside the
# checkout, and runs pytest there.
#
# Usage: test-wheel.sh <python> <requirements> [<argument of pytest>...]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=$1
requirements=$(realpath -e "$2")
shift 2

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
echo "Installing the wheel and $requirements into $home: 5 GB, until this ends"
"$python" -m venv "$home/venv"
pip=("$home/venv/bin/pip" install -q --disable-pip-version-check --no-compile)
"${pip[@]}" --no-index --no-deps --find-links "$root/build/wheels" norm-dialect
# Naming the package again brings its dependencies.
"${pip[@]}" -r "$requirements" norm-dialect

cd "$root/python/tests"
# Each rank and subprocess would otherwise compile PyTorch's modules again.
export PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=$home/bytecode
# Inductor would start a process per core, for a few small kernels.
TORCHINDUCTOR_COMPILE_THREADS=1 OMP_NUM_THREADS=1 "$home/venv/bin/pytest" -q \
  -p no:cacheprovider --basetemp "$home/tests" "$@"
