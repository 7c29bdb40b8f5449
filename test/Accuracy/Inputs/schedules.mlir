// Schedules whose parts a small tensor only reaches when they are spelled out.
// test/Tools/CaseFile.h has the format.

// Tiles in registers, in shared memory and in neither; a second kernel; and a
// last round in which some blocks have no unit.
// FOR: KEPT,STASHED,CACHED,REMERGE,UNITS = 1,2,0,true,2 0,0,0,false,3 2,9,0,false,1 0,3,0,true,4 1,1,2,false,3 0,0,1,false,2
!x = tensor<3x150x40xf16>
!p = tensor<40xf32>
!s = tensor<3x4xf32>
func.func @grid_of_slabs(%x: !x {test.data = {mean = 30.0}}, %g: !p, %b: !p) -> (!x, !s, !s) {
  %r:3 = norm.group_norm %x scale(%g) bias(%b) groups = 4 channel_axis = 2 epsilon = 1.0e-5
      {norm.schedule = #norm.grid<lanes = 8, vectors = 2, threads = 5, rows = 4, parts = 3,
                                  units = ${UNITS}, kept = ${KEPT}, stashed = ${STASHED},
                                  cached = ${CACHED}, columns = true, evict = true,
                                  remerge = ${REMERGE}>}
      : (!x, !p, !p) -> (!x, !s, !s)
  return %r#0, %r#1, %r#2 : !x, !s, !s
}

// -----
// Rows that are not aligned, and a sum that is held in place of its terms.
// FOR: T,S,LANES = f32,f32,4 bf16,f32,8 f64,f64,1
// FOR: ROWS,CACHED,REMERGE = 1,0,true 2,0,false 1,1,false
!x = tensor<5x4099x${T}>
func.func @grid_of_rows(%x: !x, %residual: !x {norm.inplace = 0}) -> !x {
  %sum = arith.addf %x, %residual : !x
  %r:2 = norm.rms_norm %sum axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.grid<lanes = ${LANES}, vectors = 1, threads = 64, rows = ${ROWS},
                                  parts = 2, units = 2, kept = 1, stashed = 1,
                                  cached = ${CACHED}, remerge = ${REMERGE}>}
      : (!x) -> (!x, tensor<5x${S}>)
  return %r#0 : !x
}

// -----
// Running statistics advance once, whichever blocks finish them.
// FOR: REMERGE = true false
!x = tensor<700x72xf32>
!p = tensor<72xf32>
func.func @grid_of_channels(%x: !x, %m: !p {norm.inplace = 1},
                            %v: !p {norm.inplace = 2, test.data = {positive}}) -> (!x, !p, !p) {
  %r:5 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 1.0e-5 momentum = 0.5 unbiased
      {norm.schedule = #norm.grid<lanes = 4, vectors = 2, threads = 8, rows = 4, parts = 2,
                                  units = 2, kept = 1, stashed = 20, columns = true,
                                  remerge = ${REMERGE}>}
      : (!x, !p, !p) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#3, %r#4 : !x, !p, !p
}

// -----
// Every schedule that carries totals down the columns.
// FOR: KIND,MORE = slab,blocks=3 stream,blocks=2;columns=true split,parts=2;columns=true split,parts=5;columns=true;remerge=true grid,parts=2;units=2;kept=1;stashed=1;columns=true
// FOR: ROWS = 7 9
!x = tensor<3x83x40xbf16>
!p = tensor<40xf32>
!s = tensor<3x4xf32>
func.func @column_totals(%dy: !x, %x: !x, %m: !s, %r: !s {test.data = {positive}}, %g: !p)
    -> (!x, !p, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 4 channel_axis = 2
      {norm.schedule = #norm.${KIND}<lanes = 8, vectors = 4, threads = 5, rows = ${ROWS}, ${MORE}>}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Equal terms are the worst for a running sum, and each team has many of them.
// FOR: THREADS,ROWS,VECTORS = 8,4,4 64,1,1
// FOR: PRELOAD,COMPENSATE = false,false true,true
// FOR: N = 2001 ?
!x = tensor<${N}x100xf32>
!p = tensor<100xf32>
!s = tensor<${N}xf32>
func.func @sweep(%dy: !x {test.data = {shape = array<i64: 2001, 100>, values = array<f64: 0.1>}},
                 %x: !x {test.data = {shape = array<i64: 2001, 100>}},
                 %m: !s {test.data = {shape = array<i64: 2001>}},
                 %r: !s {test.data = {shape = array<i64: 2001>, positive}}, %g: !p)
    -> (!x, !p, !p) {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [1]
      {norm.schedule = #norm.sweep<lanes = 4, vectors = ${VECTORS}, threads = ${THREADS},
                                   rows = ${ROWS}, parts = 2, preload = ${PRELOAD},
                                   compensate = ${COMPENSATE}>}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Idle teams read the last row again, and idle threads the last columns. Neither
// may add them to the totals, which a single team writes through shared memory.
// FOR: THREADS,ROWS,VECTORS = 96,1,1 32,1,3 96,2,1 16,6,5
// FOR: PRELOAD = false true
!x = tensor<11x584xbf16>
!p = tensor<584xf32>
!s = tensor<11xf32>
func.func @sweep_tails(%dy: !x {test.data = {values = array<f64: 1.0>}}, %x: !x,
                       %m: !s, %r: !s {test.data = {positive}}, %g: !p)
    -> (!x, !p, !p {test.expect = array<f64: 11.0>}) {
  %d:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) axes = [1]
      {norm.schedule = #norm.sweep<lanes = 8, vectors = ${VECTORS}, threads = ${THREADS},
                                   rows = ${ROWS}, parts = 2, preload = ${PRELOAD}>}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// A vector straddles planes of 7 x 7, so its lanes belong to different groups.
// FOR: KIND,MORE = slab,vectors=7 slab,vectors=4;blocks=2 stream,vectors=2;columns=true split,vectors=2;parts=3;columns=true
// FOR: T,LANES = bf16,4 f32,2
!x = tensor<33x12x7x7x${T}>
!p = tensor<12xf32>
func.func @small_planes(%dy: !x, %x: !x, %g: !p, %m: !p, %v: !p {test.data = {positive}})
    -> (!x, !p, !p, !x, !p, !p) {
  %t:3 = norm.batch_norm_grad %dy, %x mean(%m) rstd(%v) scale(%g) axes = [0, 2, 3]
      {norm.schedule = #norm.${KIND}<lanes = ${LANES}, threads = 49, rows = 5, ${MORE}>}
      : (!x, !x, !p, !p, !p) -> (!x, !p, !p)
  %i:3 = norm.batch_norm_inference_grad %dy, %x mean(%m) variance(%v) scale(%g)
      axes = [0, 2, 3] epsilon = 1.0e-5
      {norm.schedule = #norm.${KIND}<lanes = ${LANES}, threads = 49, rows = 5, ${MORE}>}
      : (!x, !x, !p, !p, !p) -> (!x, !p, !p)
  return %t#0, %t#1, %t#2, %i#0, %i#1, %i#2 : !x, !p, !p, !x, !p, !p
}

// -----
// The elements need no statistic, so they are written during the only read.
// FOR: KIND,MORE = stream,blocks=2 split,parts=3 split,parts=3;remerge=true
// FOR: THREADS,COLUMNS = 2,true 32,false
!x = tensor<301x12xf32>
!p = tensor<12xf32>
func.func @single_pass(%dy: !x {norm.inplace = 0}, %x: !x, %m: !p,
                       %v: !p {test.data = {positive}}) -> (!x, !p, !p) {
  %d:3 = norm.batch_norm_inference_grad %dy, %x mean(%m) variance(%v) axes = [0] epsilon = 1.0e-5
      {norm.schedule = #norm.${KIND}<lanes = 4, vectors = 1, threads = ${THREADS},
                                     columns = ${COLUMNS}, ${MORE}>}
      : (!x, !x, !p, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Each case of a dynamic group size, at both ends of its range. A slab and a
// grid hold fewer pixels than they have room for.
// FOR: N = 0 1 24 25 64 65 200 201
!x = tensor<?x16xf16>
!p = tensor<16xf32>
func.func @cases_by_size(%x: !x {test.data = {shape = array<i64: ${N}, 16>}},
                         %m: !p {norm.inplace = 3}, %v: !p {test.data = {positive}})
    -> (!x, !p, !p, !p, !p) {
  %y:5 = norm.batch_norm %x running(%m, %v) axes = [0] epsilon = 1.0e-5 momentum = 0.1 unbiased
      {norm.schedule = #norm.cases<limits = [24, 64, 200], schedules = [
        #norm.slab<lanes = 8, vectors = 2, threads = 2, rows = 4, blocks = 3>,
        #norm.split<lanes = 8, vectors = 2, threads = 2, rows = 4, parts = 5, columns = true, remerge = true>,
        #norm.grid<lanes = 8, vectors = 2, threads = 2, rows = 16, parts = 3, kept = 2, stashed = 1, columns = true>,
        #norm.split<lanes = 8, vectors = 2, threads = 2, rows = 16, parts = 3, columns = true>]>}
      : (!x, !p, !p) -> (!x, !p, !p, !p, !p)
  return %y#0, %y#1, %y#2, %y#3, %y#4 : !x, !p, !p, !p, !p
}

// -----
// Registers hold a row of a dynamic width, which may be ragged.
// FOR: WIDTH = 0 1 7 120 121
!x = tensor<?x?xbf16>
!p = tensor<?xbf16>
func.func @cases_by_width(%x: !x {test.data = {shape = array<i64: 5, ${WIDTH}>}},
                          %g: !p {test.data = {shape = array<i64: ${WIDTH}>}}) -> (!x, tensor<?xf32>) {
  %y:3 = norm.layer_norm %x scale(%g) axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.cases<limits = [120], schedules = [
        #norm.row<lanes = 8, vectors = 2, threads = 8, rows = 4>,
        #norm.stream<lanes = 8, vectors = 1, threads = 32>]>}
      : (!x, !p) -> (!x, tensor<?xf32>, tensor<?xf32>)
  return %y#0, %y#2 : !x, tensor<?xf32>
}

// -----
// Each case of a dynamic number of groups has totals of its own.
// FOR: N = 0 1 2 3 5
!x = tensor<?x83x40xbf16>
!p = tensor<40xf32>
!s = tensor<?x4xf32>
func.func @cases_by_count(%dy: !x {test.data = {shape = array<i64: ${N}, 83, 40>}},
                          %x: !x {test.data = {shape = array<i64: ${N}, 83, 40>}},
                          %m: !s {test.data = {shape = array<i64: ${N}, 4>}},
                          %r: !s {test.data = {shape = array<i64: ${N}, 4>, positive}}, %g: !p)
    -> (!x, !p, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 4 channel_axis = 2
      {norm.schedule = #norm.cases<limits = [4, 12], schedules = [
        #norm.slab<lanes = 8, vectors = 4, threads = 5, rows = 7, blocks = 3>,
        #norm.grid<lanes = 8, vectors = 4, threads = 5, rows = 7, parts = 2, units = 2, kept = 1, columns = true>,
        #norm.stream<lanes = 8, vectors = 4, threads = 5, rows = 7, columns = true>]>}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Every schedule that carries totals along rows, by segments: those of a part of
// a warp, of a warp, and of several vectors of each warp.
// FOR: KIND,MORE = row,blocks=3 stream,blocks=2 split,parts=2 grid,parts=2;units=3;kept=1;stashed=1
// FOR: PIXELS = 176 384 512
!x = tensor<2x12x${PIXELS}xf32>
!p = tensor<12xf32>
!s = tensor<2x4xf32>
func.func @segment_totals(%dy: !x, %x: !x, %m: !s, %r: !s {test.data = {positive}}, %g: !p)
    -> (!x, !p, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 4 channel_axis = 1
      {norm.schedule = #norm.${KIND}<lanes = 4, vectors = 2, threads = 64, ${MORE}>}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Several rows share a warp, and the last block has too few.
// FOR: N = 3 ?
!x = tensor<${N}x6x32xf16>
!p = tensor<6xf16>
!s = tensor<${N}x3xf32>
func.func @segments_of_short_rows(%dy: !x {test.data = {shape = array<i64: 3, 6, 32>}},
                                  %x: !x {test.data = {shape = array<i64: 3, 6, 32>}},
                                  %m: !s {test.data = {shape = array<i64: 3, 3>}},
                                  %r: !s {test.data = {shape = array<i64: 3, 3>, positive}}, %g: !p)
    -> (!x, !p, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 3 channel_axis = 1
      {norm.schedule = #norm.row<lanes = 8, vectors = 1, threads = 8, rows = 4>}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Each plane is ragged on its own. A neighbour is aligned otherwise, and the
// buffer ends within a vector or with one.
// FOR: KIND,MORE = row,blocks=2 stream,evict=true split,parts=3 grid,parts=1;kept=1;stashed=1
// FOR: C,PIXELS = 3,67 4,70
!x = tensor<5x${C}x${PIXELS}xf16>
!plane = tensor<${PIXELS}xf16>
!p = tensor<${C}xf32>
func.func @ragged_planes(%x: !x {test.data = {mean = 10.0}}, %plane: !plane) -> (!x, !p, !p) {
  %empty = tensor.empty() : !x
  %addend = linalg.broadcast ins(%plane : !plane) outs(%empty : !x) dimensions = [0, 1]
  %sum = arith.addf %x, %addend : !x
  %y:3 = norm.batch_norm %sum axes = [0, 2] epsilon = 1.0e-5
      {norm.schedule = #norm.${KIND}<lanes = 8, vectors = 1, threads = 32, ${MORE}>}
      : (!x) -> (!x, !p, !p)
  return %y#0, %y#1, %y#2 : !x, !p, !p
}

// -----
// FOR: N = 0 1 9
// FOR: C = 3 8
!x = tensor<?x${C}x9x11xbf16>
!p = tensor<${C}xf32>
func.func @ragged_planes_of_any_batch(%dy: !x {test.data = {shape = array<i64: ${N}, ${C}, 9, 11>}},
                                      %x: !x {test.data = {shape = array<i64: ${N}, ${C}, 9, 11>}},
                                      %g: !p) -> (!x, !p, !p) {
  %d:3 = norm.batch_norm_grad %dy, %x scale(%g) axes = [0, 2, 3] epsilon = 1.0e-5
      {norm.schedule = #norm.stream<lanes = 8, vectors = 2, threads = 16, rows = 2>}
      : (!x, !x, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Dynamic planes up to a case's limit, in registers and in a cluster's loop.
// FOR: KIND,MORE = row,vectors=3 row,vectors=2;blocks=2 stream,vectors=1;blocks=2 split,vectors=1;parts=3 grid,vectors=1;parts=2;kept=1
// FOR: PIXELS = 127 128 129
!x = tensor<2x8x?xbf16>
!p = tensor<8xf32>
!s = tensor<2x2xf32>
func.func @dynamic_stretches(%dy: !x {test.data = {shape = array<i64: 2, 8, ${PIXELS}>}},
                             %x: !x {test.data = {shape = array<i64: 2, 8, ${PIXELS}>}},
                             %g: !p, %m: !s, %r: !s {test.data = {positive}}) -> (!x, !p, !p) {
  %d:3 = norm.group_norm_grad %dy, %x mean(%m) rstd(%r) scale(%g) groups = 2 channel_axis = 1
      {norm.schedule = #norm.cases<limits = [512], schedules = [
        #norm.${KIND}<lanes = 8, threads = 32, ${MORE}>,
        #norm.stream<lanes = 8, vectors = 2, threads = 32>]>}
      : (!x, !x, !s, !s, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}

// -----
// Rows of a dynamic width fill their tiles exactly. They need one more if their
// start or their stride turns out to lie within a vector.
// FOR: START,STRIDE = 0,512 2,520 0,516 0,513
// FOR: KIND,MORE = stream,blocks=2 split,parts=2 grid,parts=2;kept=1
!x = tensor<?x?xf16>
func.func @whole_tiles(%all: !x {test.data = {shape = array<i64: 5, ${STRIDE}>}},
                       %g: tensor<?xf16> {test.data = {shape = array<i64: 512>}})
    -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %all, %c0 : !x
  %width = tensor.dim %g, %c0 : tensor<?xf16>
  %x = tensor.extract_slice %all[0, ${START}] [%rows, %width] [1, 1] : !x to !x
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.cases<limits = [512], schedules = [
        #norm.${KIND}<lanes = 8, vectors = 1, threads = 32, ${MORE}>,
        #norm.stream<lanes = 8, vectors = 1, threads = 32>]>}
      : (!x) -> (!x, tensor<?xf32>)
  return %y#1 : tensor<?xf32>
}

// -----
// No hint changes a result, whether or not selection would set it.
// FOR: ON,BLOCKS = true,2 false,0
!x = tensor<5x1000xbf16>
!p = tensor<1000xbf16>
!s = tensor<5xf32>
func.func @hints(%x: !x {test.data = {mean = 30.0}}, %residual: !x, %g: !p) -> (!x, !x) {
  %sum = arith.addf %x, %residual : !x
  %y:3 = norm.layer_norm %sum scale(%g) axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.row<lanes = 8, vectors = 4, threads = 32, evict = ${ON},
                                 fence = ${ON}, compact = ${ON}, occupancy = ${BLOCKS}>}
      : (!x, !p) -> (!x, !s, !s)
  %z:3 = norm.layer_norm %x axes = [0] epsilon = 1.0e-5
      {norm.schedule = #norm.slab<lanes = 8, vectors = 3, threads = 16, rows = 2, evict = ${ON},
                                  fence = ${ON}, compact = ${ON}, occupancy = ${BLOCKS}>}
      : (!x) -> (!x, tensor<1000xf32>, tensor<1000xf32>)
  return %y#0, %z#0 : !x, !x
}
