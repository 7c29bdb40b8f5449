// What the simulator cannot see, because it lies in the lowering to NVVM.
// RUN: norm-compile %s --target=sm_90a --emit=ptx -o %t.ptx
// RUN: FileCheck %s --input-file=%t.ptx

// LLVM widens the loads of neighbouring groups' statistics, which faults unless
// the array is declared as aligned. A dependent kernel waits before its first
// load, and has no load that the assembler may move in front of that.
// CHECK-LABEL: .entry norm_slab_slab
// CHECK-NOT: .shared .align {{4|8}}
// CHECK: .shared .align 16
// CHECK-NOT: {{.shared .align (4|8)|ld.global}}
// CHECK: griddepcontrol.wait
// CHECK-NOT: ld.global.nc
// CHECK: st.async
// CHECK: mbarrier.try_wait{{.*}}.cluster
// CHECK: ld.shared.v4
func.func @slab(%x: tensor<64x32xf32>) -> tensor<64x32xf32> {
  %y:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5
      {norm.schedule = #norm.slab<lanes = 4, vectors = 2, threads = 4, rows = 16, blocks = 2>}
      : (tensor<64x32xf32>) -> (tensor<64x32xf32>, tensor<32xf32>, tensor<32xf32>)
  return %y#0 : tensor<64x32xf32>
}

// Only the second walk evicts.
// CHECK-LABEL: .entry norm_evict_stream
// CHECK: ld.global.v4
// CHECK: ld.global.cs.v4
// CHECK: st.global.cs.v4
func.func @evict(%x: tensor<8x65536xf32>) -> tensor<8x65536xf32> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.stream<lanes = 4, vectors = 2, threads = 64, evict = true>}
      : (tensor<8x65536xf32>) -> (tensor<8x65536xf32>, tensor<8xf32>)
  return %y#0 : tensor<8x65536xf32>
}

// A result in f32 keeps the division that the IR asks for.
// CHECK-LABEL: .entry norm_single_pointwise
// CHECK: div.rn.f32
func.func @single(%x: tensor<64xf32>, %y: tensor<64xf32>) -> tensor<64xf32> {
  %quotient = arith.divf %x, %y : tensor<64xf32>
  return %quotient : tensor<64xf32>
}

// CHECK-LABEL: .entry norm_half_pointwise
// CHECK-NOT: div.rn
// CHECK: div.full.f32
func.func @half(%x: tensor<64xf16>, %y: tensor<64xf16>) -> tensor<64xf16> {
  %quotient = arith.divf %x, %y : tensor<64xf16>
  return %quotient : tensor<64xf16>
}

// Each kernel of a split reads only after its own wait.
// CHECK-LABEL: .entry norm_split_partials
// CHECK-NOT: {{ld.global|launch_dependents}}
// CHECK: griddepcontrol.wait
// CHECK: griddepcontrol.launch_dependents
// CHECK-LABEL: .entry norm_split_merge
// CHECK-NOT: ld.global
// CHECK: griddepcontrol.wait
// CHECK-LABEL: .entry norm_split_apply
// CHECK-NOT: {{ld.global|st.global}}
// CHECK: griddepcontrol.wait
// CHECK-COUNT-2: ld.global.v4
// CHECK: ld.global.b32
func.func @split(%x: tensor<2x65536xf32>) -> tensor<2x65536xf32> {
  %y:2 = norm.rms_norm %x axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.split<lanes = 4, vectors = 2, threads = 64, parts = 16>}
      : (tensor<2x65536xf32>) -> (tensor<2x65536xf32>, tensor<2xf32>)
  return %y#0 : tensor<2x65536xf32>
}

// The parameters are asked for at once, and no load waits for the arithmetic.
// CHECK-LABEL: .entry norm_parameters_row
// CHECK-COUNT-2: prefetch.L2
// CHECK: griddepcontrol.wait
// CHECK-COUNT-6: ld.global.v4
// CHECK-NOT: shfl
// CHECK: pmevent
// CHECK-NOT: ld.global
// CHECK: ret;
!x = tensor<65536x512xf16>
!p = tensor<512xf16>
func.func @parameters(%x: !x, %g: !p, %b: !p) -> !x {
  %y:3 = norm.layer_norm %x scale(%g) bias(%b) axes = [1] epsilon = 1.0e-5
      {norm.schedule = #norm.row<lanes = 8, vectors = 2, threads = 32, preload = true>}
      : (!x, !p, !p) -> (!x, tensor<65536xf32>, tensor<65536xf32>)
  return %y#0 : !x
}

// LLVM's own conversion of a float to i1 tests for equality with 0, which is the opposite.
// CHECK-LABEL: .entry norm_truth_pointwise
// CHECK-NOT: setp.eq.b32 %p{{[0-9]+}}, %r{{[0-9]+}}, 0;
// CHECK: abs.f32
// CHECK-NEXT: setp.ge.f32 %p{{[0-9]+}}, %r{{[0-9]+}}, 0f3F800000;
func.func @truth(%x: tensor<1xf32>) -> tensor<1xi1> {
  %y = arith.fptoui %x : tensor<1xf32> to tensor<1xi1>
  return %y : tensor<1xi1>
}
