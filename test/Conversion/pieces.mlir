// Concatenations, pads and siblings cost no pass of their own. Accuracy/Inputs/pieces.mlir checks the values.
// RUN: norm-opt %s --norm-to-gpu | FileCheck %s --implicit-check-not=gpu.launch_func \
// RUN:   --implicit-check-not=tensor.concat --implicit-check-not=tensor.pad --implicit-check-not=unrealized

// CHECK-LABEL: func.func @skip
// CHECK: gpu.launch_func
!x = tensor<?x64x96xf16>
func.func @skip(%a: tensor<?x64x64xf16>, %b: tensor<?x64x32xf16>) -> !x {
  %x = tensor.concat dim(2) %a, %b : (tensor<?x64x64xf16>, tensor<?x64x32xf16>) -> !x
  %y:3 = norm.group_norm %x groups = 4 channel_axis = 2 epsilon = 1.0e-5
      {norm.schedule = #norm.slab<lanes = 8, vectors = 4, threads = 12, rows = 16>}
      : (!x) -> (!x, tensor<?x4xf32>, tensor<?x4xf32>)
  return %y#0 : !x
}

// Scales for DeepGEMM: transposed, with the rows padded to 4. Only the border takes another kernel.
// CHECK-LABEL: func.func @padded_scales
// CHECK: gpu.launch_func {{.*}}_row
// CHECK: gpu.launch_func {{.*}}_pointwise
!rows = tensor<30x1024xf32>
func.func @padded_scales(%x: !rows) -> (!rows, tensor<8x32xf32>) {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-6 : (!rows) -> (!rows, tensor<30xf32>)
  %blocks = tensor.expand_shape %y#0 [[0], [1, 2]] output_shape [30, 8, 128] : !rows into tensor<30x8x128xf32>
  %zeros = arith.constant dense<0.0> : tensor<30x8xf32>
  %top = linalg.reduce { arith.maximumf } ins(%blocks : tensor<30x8x128xf32>) outs(%zeros : tensor<30x8xf32>) dimensions = [2]
  %empty = tensor.empty() : tensor<8x30xf32>
  %turned = linalg.transpose ins(%top : tensor<30x8xf32>) outs(%empty : tensor<8x30xf32>) permutation = [1, 0]
  %zero = arith.constant 0.0 : f32
  %scales = tensor.pad %turned low[0, 0] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<8x30xf32> to tensor<8x32xf32>
  return %y#0, %scales : !rows, tensor<8x32xf32>
}

// CHECK-LABEL: func.func @siblings
// CHECK: gpu.launch_func
// CHECK-NOT: tensor.extract_slice
// CHECK: return
!packed = tensor<64x12x128xbf16>
!q = tensor<64x8x128xbf16>
!k = tensor<64x2x128xbf16>
!w = tensor<128xbf16>
func.func @siblings(%qkv: !packed, %wq: !w, %wk: !w) -> (!q, !k) {
  %q = tensor.extract_slice %qkv[0, 0, 0] [64, 8, 128] [1, 1, 1] : !packed to !q
  %k = tensor.extract_slice %qkv[0, 8, 0] [64, 2, 128] [1, 1, 1] : !packed to !k
  %yq:2 = norm.rms_norm %q scale(%wq) axes = [2] epsilon = 1.0e-6 : (!q, !w) -> (!q, tensor<64x8xf32>)
  %yk:2 = norm.rms_norm %k scale(%wk) axes = [2] epsilon = 1.0e-6 : (!k, !w) -> (!k, tensor<64x2xf32>)
  return %yq#0, %yk#0 : !q, !k
}

// Far from any norm, a concatenation is another compiler's.
// CHECK-LABEL: func.func @foreign
// CHECK: tensor.concat
func.func @foreign(%a: !q, %b: !k) -> tensor<64x10x128xbf16> {
  %x = tensor.concat dim(1) %a, %b : (!q, !k) -> tensor<64x10x128xbf16>
  return %x : tensor<64x10x128xbf16>
}
