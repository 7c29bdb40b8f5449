// The values of numbers.mlir behind a product, whose kernel has statistics of its
// own. A weight of zeros lets them through unrounded, from the product's init.
// test/Tools/CaseFile.h has the format.

// A large offset in f32; and a small one in rows that leave lanes of a tile idle.
// FOR: N,T,MEAN,NOISE = 1000,f32,1.0e4,1.0 1000,f32,1.0e10,0.0 8,f16,10.0,1.0 200,f16,1234.0,0.0
!x = tensor<67x${N}x${T}>
!a = tensor<67x8xf16>
!w = tensor<8x${N}xf16>
!s = tensor<67xf32>
func.func @product_offset(
    %a: !a, %w: !w {test.data = {values = array<f64: 0.0>}},
    %x: !x {test.data = {mean = ${MEAN}, deviation = ${NOISE}, spread = ${NOISE}}})
    -> (!x, !s, !s) {
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%x : !x) -> !x
  %r:3 = norm.layer_norm %product axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// Squares, sums and differences overflow f16.
!x = tensor<3x512xf16>
!a = tensor<3x8xf16>
!w = tensor<8x512xf16>
!s = tensor<3xf32>
func.func @product_near_f16_limit(%a: !a, %w: !w {test.data = {values = array<f64: 0.0>}},
                                  %x: !x {test.data = {values = array<f64: 60000.0, -60000.0>}})
    -> (!x {test.expect = array<f64: 1.0, -1.0>}) {
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%x : !x) -> !x
  %r:3 = norm.layer_norm %product axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s)
  return %r#0 : !x
}

// -----
// One massive column; and a NaN, which the ReLU keeps and the tile's other rows
// never see.
// FOR: VALUE,ROW = 8000.0,-1 0x7FF8000000000000,4
!x = tensor<9x264xf16>
!a = tensor<9x8xf16>
!w = tensor<8x264xf16>
!s = tensor<9xf32>
func.func @product_outlier(
    %a: !a, %w: !w, %x: !x {test.data = {outlier = ${VALUE} : f64, at = array<i64: ${ROW}, 5>}})
    -> (!x, !s) {
  %zeros = arith.constant dense<0.0> : !x
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%x : !x) -> !x
  %before = arith.maximumf %product, %zeros : !x
  %r:2 = norm.rms_norm %before axes = [1] epsilon = 1.0e-6 : (!x) -> (!x, !s)
  %after = arith.maximumf %r#0, %zeros : !x
  return %after, %r#1 : !x, !s
}

// -----
// More rows than a grid has blocks along y or z.
!x = tensor<70001x8xbf16>
!w = tensor<8x8xbf16>
!s = tensor<70001xf32>
func.func @product_of_many_rows(%a: !x, %w: !w, %x: !x) -> (!x, !s, !s)
    attributes {test.schedules = ["product"]} {
  %product = linalg.matmul ins(%a, %w : !x, !w) outs(%x : !x) -> !x
  %r:4 = norm.layer_norm %product axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !s, !s, !s)
  return %r#0, %r#1, %r#3 : !x, !s, !s
}

// -----
// Squares that leave the range of f32: in all rows, and in one element.
// FOR: N = 200 1000
// FOR: T,NOISE,OUTLIER,EPS = bf16,1.0e30,0.0,1.0e-5 bf16,1.0,-3.0e38,1.0e-5 f32,1.0e-30,1.0,0.0
!x = tensor<67x${N}x${T}>
!a = tensor<67x8xbf16>
!w = tensor<8x${N}xbf16>
!s = tensor<67xf32>
func.func @product_range(
    %a: !a, %w: !w {test.data = {values = array<f64: 0.0>}},
    %x: !x {test.data = {deviation = ${NOISE}, spread = ${NOISE}, outlier = ${OUTLIER}, at = array<i64: 9, 199>}})
    -> (!x, !s, !s) {
  %product = linalg.matmul ins(%a, %w : !a, !w) outs(%x : !x) -> !x
  %r:3 = norm.layer_norm %product axes = [1] epsilon = ${EPS} : (!x) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}
