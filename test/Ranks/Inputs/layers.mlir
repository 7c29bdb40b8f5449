// The functions that processes.py calls.

!x = tensor<?x?x?xf32>
!p = tensor<?xf32>

func.func @forward(%x: !x, %comm: !norm.comm, %m: !p {norm.inplace = 3}, %v: !p {norm.inplace = 4})
    -> (!x, !p, !p, !p, !p) {
  %r:5 = norm.sync_batch_norm %x across(%comm) running(%m, %v)
      axes = [0, 2] epsilon = 1.0e-5 momentum = 0.25 unbiased
      : (!x, !norm.comm, !p, !p) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#1, %r#2, %r#3, %r#4 : !x, !p, !p, !p, !p
}

func.func @backward(%dy: !x, %x: !x, %comm: !norm.comm, %mean: !p, %rstd: !p) -> (!x, !p, !p) {
  %d:3 = norm.sync_batch_norm_grad %dy, %x across(%comm) mean(%mean) rstd(%rstd) axes = [0, 2]
      : (!x, !x, !norm.comm, !p, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

!wide = tensor<?xf64>
func.func @wide(%x: tensor<?x?x?xf64>, %comm: !norm.comm,
                %m: !wide {norm.inplace = 0}, %v: !wide {norm.inplace = 1}) -> (!wide, !wide) {
  %r:5 = norm.sync_batch_norm %x across(%comm) running(%m, %v)
      axes = [0, 2] epsilon = 1.0e-5 momentum = 0.25
      : (tensor<?x?x?xf64>, !norm.comm, !wide, !wide) -> (tensor<?x?x?xf64>, !wide, !wide, !wide, !wide)
  return %r#3, %r#4 : !wide, !wide
}

// Three forward collectives, on %a, %a and %b. The first is unused, the second
// repeats it, and its consumer comes after the third.
func.func @lazy(%a: !x, %b: !x, %comm: !norm.comm) -> !x {
  %unused:3 = norm.sync_batch_norm %a across(%comm) axes = [0, 2] epsilon = 1.0e-5
      : (!x, !norm.comm) -> (!x, !p, !p)
  %used:3 = norm.sync_batch_norm %a across(%comm) axes = [0, 2] epsilon = 1.0e-5
      : (!x, !norm.comm) -> (!x, !p, !p)
  %last:3 = norm.sync_batch_norm %b across(%comm) axes = [0, 2] epsilon = 1.0e-5
      : (!x, !norm.comm) -> (!x, !p, !p)
  %y = arith.negf %used#0 : !x
  return %y : !x
}

// A step of a norm whose rows are shared among the ranks.
!rows = tensor<?x?xf32>
func.func @shared_rows(%dy: !rows, %x: !rows, %comm: !norm.comm) -> (!rows, !p, !rows) {
  %y, %mean, %rstd = norm.layer_norm %x across(%comm) axes = [1] epsilon = 1.0e-5
      : (!rows, !norm.comm) -> (!rows, !p, !p)
  %d:3 = norm.layer_norm_grad %dy, %x mean(%mean) rstd(%rstd) across(%comm) axes = [1]
      : (!rows, !rows, !p, !p, !norm.comm) -> (!rows, !p, !p)
  return %y, %rstd, %d#0 : !rows, !p, !rows
}
