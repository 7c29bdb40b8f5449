#!/bin/sh
# Usage: fakes.sh CXX DIRECTORY [FLAG]...
# Builds the fake driver and the fake cuBLASLt.
set -eu
inputs=$(dirname "$0")
runtime=$inputs/../../../runtime
cxx=$1 out=$2
shift 2
mkdir -p "$out"
set -- -std=c++17 -g -shared -fPIC -I"$runtime/include" -I"$runtime/lib" "$@"
"$cxx" "$@" "$inputs/FakeDriver.cpp" -Wl,-soname,libcuda.so.1 \
  -o "$out/libcuda.so.1"
"$cxx" "$@" "$inputs/FakeBlas.cpp" "$out/libcuda.so.1" \
  -Wl,-soname,libcublasLt.so.13 -o "$out/libcublasLt.so.13"
