// RUN: norm-opt %s --norm-host-declare-entries --norm-host-emit-loops=remarks --verify-diagnostics \
// RUN:   | FileCheck %s

// CHECK: norm.generic
#all = affine_map<(n) -> (n)>
func.func @bits(%x: tensor<64xf16>) -> tensor<64xi16> {
  %y = norm.generic domain = [64] ins(%x) input_maps = [#all] result_maps = [#all] {
  ^bb0(%a: f16):
    // expected-remark @below {{runs as scalar loops on one thread: this arith.bitcast has no vector form}}
    %b = arith.bitcast %a : f16 to i16
    norm.yield %b : i16
  } : (tensor<64xf16>) -> tensor<64xi16>
  return %y : tensor<64xi16>
}
