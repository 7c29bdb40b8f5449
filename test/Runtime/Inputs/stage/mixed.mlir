// Constants, a scalar and a chain of norms in a loop, beside a function that
// gets the C ABI.
!x = tensor<?x4xf32>
!r = tensor<?xf32>
func.func @f(%x: !x, %shift: f32, %z: !r) -> !r {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %g = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %last = scf.for %i = %c0 to %c2 step %c1 iter_args(%in = %x) -> !x {
    %a, %m, %r = norm.layer_norm %in scale(%g) axes = [1] epsilon = 1.0e-5
        : (!x, tensor<4xf32>) -> (!x, !r, !r)
    %shifted = linalg.map ins(%a : !x) outs(%a : !x) (%v: f32, %out: f32) {
      %sum = arith.addf %v, %shift : f32
      linalg.yield %sum : f32
    }
    %b, %s = norm.rms_norm %shifted axes = [0] epsilon = 1.0e-5 : (!x) -> (!x, tensor<4xf32>)
    scf.yield %b : !x
  }
  %foreign = linalg.reduce { arith.mulf } ins(%last : !x) outs(%z : !r) dimensions = [1]
  return %foreign : !r
}

func.func @whole(%x: !x) -> !x {
  %y, %r = norm.rms_norm %x axes = [1] epsilon = 1.0e-5 : (!x) -> (!x, !r)
  return %y : !x
}
