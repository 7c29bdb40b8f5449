#!/usr/bin/env bash
# Makes <link> point at the headers of CUDA, cuBLASLt and NCCL, for clang-tidy:
# those of the toolkit if it has them all, or else those of NVIDIA's packages.
#
# Usage: find-cuda-headers.sh <link> <python>
set -euo pipefail
link=$1
python=$2

is_complete() {
  [[ -f $1/cuda_runtime_api.h && -f $1/cublasLt.h && -f $1/nccl.h ]]
}

is_complete "$link" && exit 0
mkdir -p "$(dirname "$link")"
ptxas=$(realpath -m "$(command -v ptxas || echo /usr/local/cuda/bin/ptxas)")
for home in "${CUDA_HOME:-}" "${ptxas%/bin/*}"; do
  if [[ $home ]] && is_complete "$home/include"; then
    ln -sfn "$(realpath "$home/include")" "$link"
    exit 0
  fi
done

echo "Fetching the CUDA headers that some sources include from PyPI (600 MB)"
packages=$link.packages
rm -rf "$packages"
"$python" -m pip install -q --disable-pip-version-check --no-deps --no-compile \
  --target "$packages" -r "$(dirname "$0")/../requirements/cuda-headers.txt"
cp -r "$packages"/nvidia/nccl/include/* "$packages/nvidia/cu13/include"
rm -rf "$link"
mv "$packages/nvidia/cu13/include" "$link"
rm -rf "$packages"
