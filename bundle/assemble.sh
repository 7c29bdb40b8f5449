#!/usr/bin/env bash
# Lays out the bundle in <build>/dist/normdialect.
#
# Usage: assemble.sh <build> <LLVM's bin directory>
set -euo pipefail
build=$1
llvm=$2
out=$build/dist/normdialect
cd "$(dirname "$0")/.."

rm -rf "$out"
mkdir -p "$out"/{bin,lib,libexec,output}
tar -c --exclude=__pycache__ --exclude='*.npy' --exclude=CMakeLists.txt \
  --exclude='*.in' LICENSE bench examples runtime/include test | tar -x -C "$out"
cp bundle/{README.md,run-bench,run-tests} "$out"
cp bundle/lit.site.cfg.py "$out/test"
cp "$build/lib/libNormRuntime.a" "$out/lib"
cp -r "$build"/venv/lib/python3*/site-packages/lit "$out/libexec"
find "$out/libexec" -name __pycache__ -prune -exec rm -r {} +

cp "$build/bundle/norm" "$out/bin"
for tool in $(cut -d '"' -f 2 "$build/bundle/Tools.def"); do
  ln -s norm "$out/bin/$tool"
done

# Debian's builds name libraries that they never call, and that a host may lack.
for tool in FileCheck count not split-file; do
  cp "$llvm/$tool" "$out/libexec"
  for library in $(ldd -u "$llvm/$tool" | grep -o 'libz[^/]*$'); do
    patchelf --remove-needed "$library" "$out/libexec/$tool"
  done
done

everywhere='^(ld-linux.*|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|z|zstd)\.so.*)$'
for program in "$out"/bin/norm "$out"/libexec/{FileCheck,count,not,split-file}; do
  if needed=$(patchelf --print-needed "$program" | grep -Ev "$everywhere"); then
    echo "error: $program needs ${needed//$'\n'/, }, which a host may lack" >&2
    exit 1
  fi
done
