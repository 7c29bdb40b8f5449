#!/usr/bin/env bash
# Runs clang-tidy on the given sources, or else on all of them.
#
# Usage: tidy.sh <clang-tidy> <jobs> [<source>...]
set -euo pipefail
cd "$(dirname "$0")/.."
tidy=$1
jobs=$2
shift 2

sources() {
  if (($#)); then
    printf '%s\n' "$@"
  else
    # Those left out need the CUDA toolkit, or a header from norm-compile.
    find bundle examples lib runtime test tools -name '*.cpp' -o -name '*.c' |
      xargs grep -LE '^#include <(cuda|cublas)'
  fi
}

# A source that is built several times, as under sanitizers, is checked once.
# The precompiled header would slow the checks down, and hide missing includes.
mkdir -p build/tidy
python3 -c 'import json, sys
json.dump(list({c["file"]: c for c in reversed(json.load(sys.stdin))}.values()),
          sys.stdout)' <build/compile_commands.json |
  sed -E 's/ -Xclang -include(-pch)? -Xclang [^ ]+//g' \
    >build/tidy/compile_commands.json

# Sources that only the tests compile have no entry, so get the ABI's headers.
sources "$@" | xargs -P "$jobs" -n 1 "$tidy" -p build/tidy --quiet \
  --extra-arg="-I$PWD/runtime/include" --extra-arg="-I$PWD/runtime/lib"
