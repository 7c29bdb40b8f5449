#!/usr/bin/env bash
# Runs a command with the toolkit that fetch-cuda.sh laid out, if there is one.
#
# Usage: with-cuda.sh <directory> <command>...
set -euo pipefail
home=$1
shift
if [[ -x $home/bin/ptxas && ! -x ${CUDA_HOME:-}/bin/ptxas ]] &&
  ! command -v ptxas >/dev/null; then
  home=$(realpath "$home")
  export CUDA_HOME=$home
  export LD_LIBRARY_PATH=$home/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi
exec "$@"
