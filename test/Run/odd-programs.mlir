// RUN: norm-run %s --target=cpu --check --entry=empty_collapse --extents=3 | FileCheck %s
// RUN: norm-run %s --target=cpu --check --entry=half_to_half | FileCheck %s
// CHECK: check passed

// A dynamic extent of 1 is not broadcast, and the call says so.
// RUN: not norm-run %s --target=cpu --entry=dynamic_add --extents=3,1 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNEQUAL
// UNEQUAL: error: {{.*}}odd-programs.mlir

func.func @empty_collapse(%x: tensor<?x0xf32>) -> tensor<?xf32> {
  %0 = tensor.collapse_shape %x [[0, 1]] : tensor<?x0xf32> into tensor<?xf32>
  %1 = math.exp %0 : tensor<?xf32>
  return %1 : tensor<?xf32>
}

func.func @half_to_half(%x: tensor<4xf16>) -> tensor<4xbf16> {
  %y = tosa.cast %x : (tensor<4xf16>) -> tensor<4xbf16>
  return %y : tensor<4xbf16>
}

func.func @dynamic_add(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %y = tosa.add %a, %b : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
