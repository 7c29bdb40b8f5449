#!/usr/bin/env bash
# On a machine that has a GPU but no CUDA toolkit, lays out the parts that the
# project needs as a toolkit in <directory>, from NVIDIA's PyPI packages.
#
# Usage: fetch-cuda.sh <directory> <python>
set -euo pipefail
home=$1
python=$2

for ptxas in ptxas "${CUDA_HOME:-$home}/bin/ptxas" "$home/bin/ptxas"; do
  command -v "$ptxas" >/dev/null && exit 0
done
driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader \
  2>/dev/null) || exit 0
[[ $driver =~ ^[0-9]+ ]] || exit 0

if ((BASH_REMATCH[0] >= 580)); then
  version=13 compiler=cu13 libraries=cu13
elif ((BASH_REMATCH[0] >= 525)); then
  version=12 compiler=cuda_nvcc libraries=cublas
else
  echo "warning: driver ${BASH_REMATCH[0]} is too old for CUDA 12;" \
    "only the CPU target will run" >&2
  exit 0
fi

echo "This machine has a GPU but no CUDA toolkit. Fetching ptxas, libdevice" \
  "and cuBLASLt for CUDA $version from PyPI into $home"
"$python" -m pip install -q --disable-pip-version-check --no-deps --upgrade \
  --target "$home/packages" -r "$(dirname "$0")/../requirements/cuda$version.txt"
ln -sfn "packages/nvidia/$libraries/lib" "$home/lib64"
ln -sfn "packages/nvidia/$compiler/nvvm" "$home/nvvm"
# Last, because it marks the toolkit as complete.
ln -sfn "packages/nvidia/$compiler/bin" "$home/bin"
