module {
  func.func @random(%arg0: tensor<1x8192x2xf32>, %arg1: tensor<1x8192xf32>, %arg2: tensor<1x2xf32>, %arg3: tensor<17x2xf32>, %arg4: tensor<1xi32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<1x8192x1xf32>, tensor<1x8192x1x2xi8>) {
    %0 = tensor.empty() : tensor<1x8192x2xf32>
    %cst = arith.constant 0.707106769 : f32
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<1x8192x2xf32>) -> tensor<1x8192x2xf32>
    %2 = arith.mulf %arg0, %1 : tensor<1x8192x2xf32>
    %3 = math.erf %2 : tensor<1x8192x2xf32>
    %4 = tensor.empty() : tensor<1x8192x2xf32>
    %cst_0 = arith.constant 1.000000e+00 : f32
    %5 = linalg.fill ins(%cst_0 : f32) outs(%4 : tensor<1x8192x2xf32>) -> tensor<1x8192x2xf32>
    %6 = arith.addf %3, %5 : tensor<1x8192x2xf32>
    %7 = tensor.empty() : tensor<1x8192x2xf32>
    %cst_1 = arith.constant dense<5.000000e-01> : tensor<1x8192x2xf32>
    %8 = arith.mulf %arg0, %cst_1 : tensor<1x8192x2xf32>
    %9 = arith.mulf %6, %8 : tensor<1x8192x2xf32>
    %10 = tensor.empty() : tensor<1x8192xf32>
    %transposed = linalg.transpose ins(%arg1 : tensor<1x8192xf32>) outs(%10 : tensor<1x8192xf32>) permutation = [0, 1] 
    %output, %mean, %rstd = norm.layer_norm %9 scale(%transposed) axes = [0, 1] epsilon = 1.000000e-01 : (tensor<1x8192x2xf32>, tensor<1x8192xf32>) -> (tensor<1x8192x2xf32>, tensor<2xf32>, tensor<2xf32>)
    %extracted_slice = tensor.extract_slice %output[0, 0, 0] [1, 8192, 1] [1, 1, 1] : tensor<1x8192x2xf32> to tensor<1x8192x1xf32>
    %extracted_slice_2 = tensor.extract_slice %output[0, 0, 1] [1, 8192, 1] [1, 1, 1] : tensor<1x8192x2xf32> to tensor<1x8192x1xf32>
    %11 = arith.negf %extracted_slice_2 : tensor<1x8192x1xf32>
    %concat = tensor.concat dim(2) %11, %extracted_slice : (tensor<1x8192x1xf32>, tensor<1x8192x1xf32>) -> tensor<1x8192x2xf32>
    %12 = tensor.empty() : tensor<1x8192x2xf32>
    %broadcasted = linalg.broadcast ins(%arg2 : tensor<1x2xf32>) outs(%12 : tensor<1x8192x2xf32>) dimensions = [1] 
    %13 = arith.mulf %output, %broadcasted : tensor<1x8192x2xf32>
    %14 = tensor.empty() : tensor<1x8192x2xf32>
    %15 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg4 : tensor<1xi32>) outs(%14 : tensor<1x8192x2xf32>) {
    ^bb0(%in: i32, %out: f32):
      %c8_i32 = arith.constant 8 : i32
      %34 = arith.addi %in, %c8_i32 : i32
      %35 = arith.index_cast %34 : i32 to index
      %36 = linalg.index 2 : index
      %extracted = tensor.extract %arg3[%35, %36] : tensor<17x2xf32>
      linalg.yield %extracted : f32
    } -> tensor<1x8192x2xf32>
    %16 = arith.mulf %concat, %15 : tensor<1x8192x2xf32>
    %17 = arith.addf %13, %16 : tensor<1x8192x2xf32>
    %expanded = tensor.expand_shape %17 [[0], [1], [2, 3]] output_shape [1, 8192, 1, 2] : tensor<1x8192x2xf32> into tensor<1x8192x1x2xf32>
    %18 = math.absf %expanded : tensor<1x8192x1x2xf32>
    %19 = tensor.empty() : tensor<1x8192x1xf32>
    %cst_3 = arith.constant dense<0x7F800000> : tensor<1x8192x1xf32>
    %reduced = linalg.reduce ins(%18 : tensor<1x8192x1x2xf32>) outs(%cst_3 : tensor<1x8192x1xf32>) dimensions = [3] 
      (%in: f32, %init: f32) {
        %34 = arith.minimumf %in, %init : f32
        linalg.yield %34 : f32
      }
    %20 = tensor.empty() : tensor<1x8192x1xf32>
    %cst_4 = arith.constant 0.00999999977 : f32
    %21 = linalg.fill ins(%cst_4 : f32) outs(%20 : tensor<1x8192x1xf32>) -> tensor<1x8192x1xf32>
    %22 = arith.maximumf %reduced, %21 : tensor<1x8192x1xf32>
    %23 = tensor.empty() : tensor<1x8192x1xf32>
    %cst_5 = arith.constant dense<1.200000e+02> : tensor<1x8192x1xf32>
    %24 = arith.divf %22, %cst_5 : tensor<1x8192x1xf32>
    %25 = tensor.empty() : tensor<1x8192x1x2xf32>
    %broadcasted_6 = linalg.broadcast ins(%24 : tensor<1x8192x1xf32>) outs(%25 : tensor<1x8192x1x2xf32>) dimensions = [3] 
    %26 = tensor.empty() : tensor<1x8192x1xf32>
    %transposed_7 = linalg.transpose ins(%24 : tensor<1x8192x1xf32>) outs(%26 : tensor<1x8192x1xf32>) permutation = [0, 1, 2] 
    %27 = arith.divf %expanded, %broadcasted_6 : tensor<1x8192x1x2xf32>
    %28 = tensor.empty() : tensor<1x8192x1x2xf32>
    %cst_8 = arith.constant dense<1.200000e+02> : tensor<1x8192x1x2xf32>
    %29 = arith.minnumf %27, %cst_8 : tensor<1x8192x1x2xf32>
    %30 = tensor.empty() : tensor<1x8192x1x2xf32>
    %cst_9 = arith.constant dense<-1.200000e+02> : tensor<1x8192x1x2xf32>
    %31 = arith.maxnumf %29, %cst_9 : tensor<1x8192x1x2xf32>
    %32 = math.roundeven %31 : tensor<1x8192x1x2xf32>
    %33 = arith.fptosi %32 : tensor<1x8192x1x2xf32> to tensor<1x8192x1x2xi8>
    return %mean, %rstd, %transposed_7, %33 : tensor<2xf32>, tensor<2xf32>, tensor<1x8192x1xf32>, tensor<1x8192x1x2xi8>
  }
}