#!/bin/sh
# Compiles the norms of a program for the GPU, and has stock MLIR compile the
# rest for the CPU. docs/embedding.md says how to link and call the object.
#
# Usage: finish_stage.sh INPUT.mlir OUTPUT.o
set -eu
norm-opt "$1" --norm-to-nvvm=chip=sm_90a -o "$2.staged.mlir"
mlir-opt "$2.staged.mlir" -o "$2.llvm.mlir" --convert-elementwise-to-linalg \
  --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops \
      function-boundary-type-conversion=identity-layout-map" \
  --buffer-deallocation-pipeline --convert-bufferization-to-memref \
  --convert-linalg-to-loops --llvm-request-c-wrappers \
  --expand-strided-metadata --lower-affine --convert-scf-to-cf \
  --finalize-memref-to-llvm=use-generic-functions \
  --convert-to-llvm --reconcile-unrealized-casts
mlir-translate "$2.llvm.mlir" --mlir-to-llvmir -o "$2.ll"
llc "$2.ll" -O2 --relocation-model=pic --filetype=obj -o "$2"
