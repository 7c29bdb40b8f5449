// Bodies that no named op has, and no GPU schedule takes.

// Statistics of statistics, along other axes, beside a transposed result.
#all = affine_map<(b, m, n) -> (b, m, n)>
!x = tensor<3x37x50xf32>
func.func @rounds(%x: !x) -> (!x, tensor<50x3x37xf32>, tensor<f32>) {
  %r:3 = norm.generic domain = [3, 37, 50] ins(%x) input_maps = [#all]
      result_maps = [#all, affine_map<(b, m, n) -> (n, b, m)>, affine_map<(b, m, n) -> ()>] {
  ^bb0(%a: f32):
    %rows, %unused = norm.moments %a over [2] : f32
    %centred = arith.subf %a, %rows : f32
    %columns, %variance = norm.moments %centred over [1] : f32
    %twice = arith.subf %centred, %columns : f32
    %total = norm.sum %variance over [0, 2] : f32
    %scaled = arith.divf %twice, %total : f32
    norm.yield %scaled, %twice, %total : f32, f32, f32
  } : (!x) -> (!x, tensor<50x3x37xf32>, tensor<f32>)
  return %r#0, %r#1, %r#2 : !x, tensor<50x3x37xf32>, tensor<f32>
}

// -----
// Windows along the vector, across it, and along several dimensions in and out
// of order; short ones, ones that take a loop, and ones wider than the axis.
// FOR: ALONG,BEFORE,AFTER = 2,3,5 2,4,5 2,100,0 1,0,8 1,9,30 1;2,2,40 2;0,1,2
#all = affine_map<(b, m, n) -> (b, m, n)>
!x = tensor<2x19x37xf32>
func.func @window_and_statistics(%x: !x) -> !x {
  %r = norm.generic domain = [2, 19, 37] ins(%x) input_maps = [#all] result_maps = [#all] {
  ^bb0(%a: f32):
    %near = norm.window_sum %a along [${ALONG}] before ${BEFORE} after ${AFTER} : f32
    %sum = norm.sum %near over [2] : f32
    %y = arith.addf %near, %sum : f32
    norm.yield %y : f32
  } : (!x) -> !x
  return %r : !x
}

// -----
// Positions, integers and truth values, and a sum of what does not vary.
#all = affine_map<(m, n) -> (m, n)>
!x = tensor<5x43xbf16>
func.func @positions(%x: !x, %p: tensor<43xf16>) -> (!x, !x, !x, tensor<43xf32>) {
  %r:4 = norm.generic domain = [5, 43] ins(%x, %p) input_maps = [#all, affine_map<(m, n) -> (n)>]
      result_maps = [#all, #all, #all, affine_map<(m, n) -> (n)>] {
  ^bb0(%a: bf16, %b: f16):
    %down = norm.index [1, 0]
    %column = norm.index [1]
    %three = arith.constant 3 : index
    %rest = arith.remui %column, %three : index
    %sum = arith.addi %down, %rest : index
    %byte = arith.index_cast %sum : index to i8
    %odd = arith.trunci %byte : i8 to i1
    %number = arith.sitofp %byte : i8 to bf16
    %y = arith.select %odd, %a, %number : bf16
    %wide = arith.extf %b : f16 to f32
    %five = norm.sum %wide over [0] : f32
    norm.yield %y, %odd, %byte, %five : bf16, i1, i8, f32
  } : (!x, tensor<43xf16>) -> (!x, tensor<5x43xi1>, tensor<5x43xi8>, tensor<43xf32>)
  %truths = arith.uitofp %r#1 : tensor<5x43xi1> to !x
  %bytes = arith.sitofp %r#2 : tensor<5x43xi8> to !x
  return %r#0, %truths, %bytes, %r#3 : !x, !x, !x, tensor<43xf32>
}

// -----
// A region sends the first op to scalar loops, whose result the second reads.
#all = affine_map<(m, n) -> (m, n)>
!x = tensor<5x43xf32>
func.func @region(%x: !x) -> !x {
  %r = norm.generic domain = [5, 43] ins(%x) input_maps = [#all] result_maps = [#all] {
  ^bb0(%a: f32):
    %sum = norm.sum %a over [0] : f32
    %zero = arith.constant 0.0 : f32
    %positive = arith.cmpf ogt, %a, %zero : f32
    %y = scf.if %positive -> f32 {
      scf.yield %sum : f32
    } else {
      scf.yield %a : f32
    }
    norm.yield %y : f32
  } : (!x) -> !x
  %y:2 = norm.rms_norm %r axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, tensor<5xf32>)
  return %y#0 : !x
}
