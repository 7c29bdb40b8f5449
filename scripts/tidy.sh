#!/usr/bin/env bash
# Runs clang-tidy on the given sources, or else on all of them. The latter needs
# what `make lint-tidy` prepares. TIDY_BATCH=1 reads each source on its own.
#
# Usage: tidy.sh <clang-tidy> <jobs> [<source>...]
set -euo pipefail
cd "$(dirname "$0")/.."
tidy=$1
jobs=$2
shift 2

if (($# == 0)); then
  mapfile -t sources < <(find bundle examples lib python runtime test tools \
    -name '*.cpp' -o -name '*.c' | sort)
  set -- "${sources[@]}"
fi

flags=(-Wall -Wextra -Wno-unused-parameter -Ipython/core)
# For the sources that CMake does not build here.
for directory in build/tidy/include build/tidy/cuda \
  test/Compatibility/Inputs/0.1 \
  build/venv/lib/python3*/site-packages/nanobind/include \
  "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')"; do
  flags+=("-isystem$directory")
done
for flag in $(mpicc -show 2>/dev/null); do
  [[ $flag != -I* ]] || flags+=("-isystem${flag#-I}")
done

exec python3 scripts/run_tidy.py --tidy "$tidy" --jobs "$jobs" \
  ${TIDY_BATCH:+--batch "$TIDY_BATCH"} --database build/compile_commands.json \
  "${flags[@]/#/--flag=}" "$@"
