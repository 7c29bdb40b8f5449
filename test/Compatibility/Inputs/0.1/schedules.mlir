#map = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @subwarp_1(%arg0: tensor<64x64xf16>) -> tensor<64x64xf16> {
    %0 = norm.generic domain = [64, 64] ins(%arg0) input_maps = [#map] result_maps = [#map] attributes {norm.schedule = #norm.row<lanes = 8, vectors = 2, threads = 4, rows = 8>} {
    ^bb0(%arg1: f16):
      %1 = arith.extf %arg1 : f16 to f32
      %mean, %variance = norm.moments %1 over [1] : f32
      %cst = arith.constant 5.000000e-01 : f32
      %2 = arith.addf %variance, %cst : f32
      %3 = math.rsqrt %2 : f32
      %4 = arith.subf %1, %mean : f32
      %5 = arith.mulf %4, %3 : f32
      %6 = arith.truncf %5 : f32 to f16
      norm.yield %6 : f16
    } : (tensor<64x64xf16>) -> tensor<64x64xf16>
    return %0 : tensor<64x64xf16>
  }
  func.func @block_1(%arg0: tensor<64x4096xf16>) -> tensor<64x4096xf16> {
    %0 = norm.generic domain = [64, 4096] ins(%arg0) input_maps = [#map] result_maps = [#map] attributes {norm.schedule = #norm.row<lanes = 8, vectors = 2, threads = 256, preload = true>} {
    ^bb0(%arg1: f16):
      %1 = arith.extf %arg1 : f16 to f32
      %mean, %variance = norm.moments %1 over [1] : f32
      %cst = arith.constant 5.000000e-01 : f32
      %2 = arith.addf %variance, %cst : f32
      %3 = math.rsqrt %2 : f32
      %4 = arith.subf %1, %mean : f32
      %5 = arith.mulf %4, %3 : f32
      %6 = arith.truncf %5 : f32 to f16
      norm.yield %6 : f16
    } : (tensor<64x4096xf16>) -> tensor<64x4096xf16>
    return %0 : tensor<64x4096xf16>
  }
  func.func @cluster_1(%arg0: tensor<8x65536xf16>) -> tensor<8x65536xf16> {
    %0 = norm.generic domain = [8, 65536] ins(%arg0) input_maps = [#map] result_maps = [#map] attributes {norm.schedule = #norm.row<lanes = 8, vectors = 4, threads = 256, blocks = 8, preload = true>} {
    ^bb0(%arg1: f16):
      %1 = arith.extf %arg1 : f16 to f32
      %mean, %variance = norm.moments %1 over [1] : f32
      %cst = arith.constant 5.000000e-01 : f32
      %2 = arith.addf %variance, %cst : f32
      %3 = math.rsqrt %2 : f32
      %4 = arith.subf %1, %mean : f32
      %5 = arith.mulf %4, %3 : f32
      %6 = arith.truncf %5 : f32 to f16
      norm.yield %6 : f16
    } : (tensor<8x65536xf16>) -> tensor<8x65536xf16>
    return %0 : tensor<8x65536xf16>
  }
  func.func @stream_1(%arg0: tensor<8x65536xf16>) -> tensor<8x65536xf16> {
    %0 = norm.generic domain = [8, 65536] ins(%arg0) input_maps = [#map] result_maps = [#map] attributes {norm.schedule = #norm.stream<lanes = 8, vectors = 4, threads = 256, blocks = 2>} {
    ^bb0(%arg1: f16):
      %1 = arith.extf %arg1 : f16 to f32
      %mean, %variance = norm.moments %1 over [1] : f32
      %cst = arith.constant 5.000000e-01 : f32
      %2 = arith.addf %variance, %cst : f32
      %3 = math.rsqrt %2 : f32
      %4 = arith.subf %1, %mean : f32
      %5 = arith.mulf %4, %3 : f32
      %6 = arith.truncf %5 : f32 to f16
      norm.yield %6 : f16
    } : (tensor<8x65536xf16>) -> tensor<8x65536xf16>
    return %0 : tensor<8x65536xf16>
  }
  func.func @split_1(%arg0: tensor<8x65536xf16>) -> tensor<8x65536xf16> {
    %0 = norm.generic domain = [8, 65536] ins(%arg0) input_maps = [#map] result_maps = [#map] attributes {norm.schedule = #norm.split<lanes = 8, vectors = 4, threads = 256, parts = 8, remerge = true>} {
    ^bb0(%arg1: f16):
      %1 = arith.extf %arg1 : f16 to f32
      %mean, %variance = norm.moments %1 over [1] : f32
      %cst = arith.constant 5.000000e-01 : f32
      %2 = arith.addf %variance, %cst : f32
      %3 = math.rsqrt %2 : f32
      %4 = arith.subf %1, %mean : f32
      %5 = arith.mulf %4, %3 : f32
      %6 = arith.truncf %5 : f32 to f16
      norm.yield %6 : f16
    } : (tensor<8x65536xf16>) -> tensor<8x65536xf16>
    return %0 : tensor<8x65536xf16>
  }
  func.func @slab_0(%arg0: tensor<512x256xf16>) -> tensor<512x256xf16> {
    %0 = norm.generic domain = [512, 256] ins(%arg0) input_maps = [#map] result_maps = [#map] attributes {norm.schedule = #norm.slab<lanes = 8, vectors = 2, threads = 4, rows = 64, blocks = 4, preload = true>} {
    ^bb0(%arg1: f16):
      %1 = arith.extf %arg1 : f16 to f32
      %mean, %variance = norm.moments %1 over [0] : f32
      %cst = arith.constant 5.000000e-01 : f32
      %2 = arith.addf %variance, %cst : f32
      %3 = math.rsqrt %2 : f32
      %4 = arith.subf %1, %mean : f32
      %5 = arith.mulf %4, %3 : f32
      %6 = arith.truncf %5 : f32 to f16
      norm.yield %6 : f16
    } : (tensor<512x256xf16>) -> tensor<512x256xf16>
    return %0 : tensor<512x256xf16>
  }
  func.func @split_0(%arg0: tensor<65536x64xf16>) -> tensor<65536x64xf16> {
    %0 = norm.generic domain = [65536, 64] ins(%arg0) input_maps = [#map] result_maps = [#map] attributes {norm.schedule = #norm.split<lanes = 8, vectors = 4, threads = 8, rows = 32, parts = 512, columns = true>} {
    ^bb0(%arg1: f16):
      %1 = arith.extf %arg1 : f16 to f32
      %mean, %variance = norm.moments %1 over [0] : f32
      %cst = arith.constant 5.000000e-01 : f32
      %2 = arith.addf %variance, %cst : f32
      %3 = math.rsqrt %2 : f32
      %4 = arith.subf %1, %mean : f32
      %5 = arith.mulf %4, %3 : f32
      %6 = arith.truncf %5 : f32 to f16
      norm.yield %6 : f16
    } : (tensor<65536x64xf16>) -> tensor<65536x64xf16>
    return %0 : tensor<65536x64xf16>
  }
  func.func @pointwise(%arg0: tensor<64x64xf16>) -> tensor<64x64xf16> {
    %0 = norm.generic domain = [64, 64] ins(%arg0) input_maps = [#map] result_maps = [#map] attributes {norm.schedule = #norm.pointwise<lanes = 8, vectors = 4, threads = 128>} {
    ^bb0(%arg1: f16):
      %1 = arith.negf %arg1 : f16
      norm.yield %1 : f16
    } : (tensor<64x64xf16>) -> tensor<64x64xf16>
    return %0 : tensor<64x64xf16>
  }
}

