#apart = #norm.passes<sums = #norm.stream<lanes = 1, vectors = 2, threads = 16, rows = 4, columns = true>,
                      rest = #norm.stream<lanes = 4, vectors = 1, threads = 32>>
#held = #norm.cases<limits = [64], schedules = [#norm.sweep<lanes = 4, vectors = 2, threads = 8, rows = 4, parts = 3>, #apart]>
!x = tensor<?x?xf32>
!v = tensor<?xf32>
func.func @gradient(%dy: !x, %x: !x, %rstd: !v) -> (!x, !v) {
  %d:2 = norm.rms_norm_grad %dy, %x rstd(%rstd) axes = [1]
      {norm.schedule = #norm.aligned<multiple = 4, schedule = #held, otherwise = #apart>} : (!x, !x, !v) -> (!x, !v)
  return %d#0, %d#1 : !x, !v
}
