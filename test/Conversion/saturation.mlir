// The hardware's conversion saturates, so it stands only for a clamp within the range and a rounding.
// RUN: norm-compile %s --target=sm_90a --emit=ptx -o %t.ptx
// RUN: FileCheck %s --input-file=%t.ptx --implicit-check-not=satfinite
// RUN: norm-compile %s --target=sm_80 --emit=ptx -o %t.old.ptx
// RUN: not grep satfinite %t.old.ptx

!x = tensor<2xf32>

// CHECK-LABEL: .entry norm_whole_range
// CHECK-NOT: {{(min|max)}}.NaN
// CHECK: cvt.rn.satfinite.e4m3x2.f32
func.func @whole_range(%x: !x) -> tensor<2xf8E4M3FN> {
  %low = arith.constant dense<-448.0> : !x
  %high = arith.constant dense<448.0> : !x
  %above = arith.maximumf %x, %low : !x
  %within = arith.minimumf %above, %high : !x
  %q = arith.truncf %within : !x to tensor<2xf8E4M3FN>
  return %q : tensor<2xf8E4M3FN>
}

// CHECK-LABEL: .entry norm_part_of_it
// CHECK: min.NaN
// CHECK: cvt.rn.satfinite.e5m2x2.f32
func.func @part_of_it(%x: !x) -> tensor<2xf8E5M2> {
  %low = arith.constant dense<-448.0> : !x
  %high = arith.constant dense<448.0> : !x
  %above = arith.maximumf %x, %low : !x
  %within = arith.minimumf %above, %high : !x
  %q = arith.truncf %within : !x to tensor<2xf8E5M2>
  return %q : tensor<2xf8E5M2>
}

// CHECK-LABEL: .entry norm_one_side
func.func @one_side(%x: !x) -> tensor<2xf8E4M3FN> {
  %high = arith.constant dense<448.0> : !x
  %below = arith.minimumf %x, %high : !x
  %q = arith.truncf %below : !x to tensor<2xf8E4M3FN>
  return %q : tensor<2xf8E4M3FN>
}
