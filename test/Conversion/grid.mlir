// RUN: norm-opt %s --norm-to-gpu | FileCheck %s
// RUN: norm-compile %s --target=sm_90a --emit=ptx -o %t.ptx
// RUN: FileCheck %s --check-prefix=PTX --input-file=%t.ptx

// The second kernel runs with the cooperative one, and a split in place of both.
// CHECK: launch_func @norm_kernels::@norm_f_grid {{.*}} dynamic_shared_memory_size {{.*}}norm_host.cooperative
// CHECK: scf.if
// CHECK: launch_func @norm_kernels::@norm_f_partials
// CHECK: launch_func @norm_kernels::@norm_f_merge
// CHECK: launch_func @norm_kernels::@norm_f_apply
// CHECK-NEXT: } else {
// CHECK-NEXT: launch_func @norm_kernels::@norm_f_sequel

// The stash would overlap the static arrays unless it is external. What other
// blocks have written must not be read through the read-only cache.
// PTX: .extern .shared .align 16
// PTX-LABEL: .entry norm_f_grid
// PTX: st.shared.v4
// PTX: atom.add.release.gpu
// PTX: ld.acquire.gpu
// PTX-NOT: ld.global.nc
// PTX: ld.shared.v4
// PTX: .entry
!x = tensor<4096x64xf16>
func.func @f(%x: !x) -> !x {
  %y:3 = norm.batch_norm %x axes = [0] epsilon = 1.0e-5
      {norm.schedule = #norm.grid<lanes = 8, vectors = 2, threads = 8, rows = 16, parts = 8,
                                  kept = 1, stashed = 2, cached = 1, columns = true>}
      : (!x) -> (!x, tensor<64xf32>, tensor<64xf32>)
  return %y#0 : !x
}
