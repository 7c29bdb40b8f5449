// A sum holds nothing for a second read, so it gets no grid.
// RUN: norm-opt %s --norm-fuse=whole-functions --norm-select-schedule | FileCheck %s
// CHECK: #norm.split<

func.func @f(%x: tensor<15x2147483648xf32>) -> tensor<15xf32> {
  %zeros = arith.constant dense<0.0> : tensor<15xf32>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<15x2147483648xf32>)
      outs(%zeros : tensor<15xf32>) dimensions = [1]
  return %sums : tensor<15xf32>
}
