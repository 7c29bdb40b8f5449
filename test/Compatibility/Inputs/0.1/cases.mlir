!x = tensor<?x64xf16>
func.func @cases(%x: !x) -> !x {
  %y:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5
      {norm.schedule = #norm.cases<limits = [128, 65536], schedules = [
        #norm.slab<lanes = 8, vectors = 4, threads = 8, rows = 32>,
        #norm.grid<lanes = 8, vectors = 4, threads = 8, rows = 64, parts = 128, kept = 2, columns = true>,
        #norm.split<lanes = 8, vectors = 4, threads = 8, rows = 32, parts = 512, columns = true>]>}
      : (!x) -> (!x, tensor<64xf32>, tensor<64xf32>)
  return %y#0 : !x
}
