//===- Passes.td - Passes out of the norm dialect -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_CONVERSION_PASSES_TD
#define NORMDIALECT_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def NormToLinalgPass : Pass<"norm-to-linalg"> {
  let summary = "Lower norm ops to linalg on tensors";
  let description = [{
    Rewrites named and structured ops with upstream dialects alone. Sums are
    compensated and a mean is corrected in a second pass, so the result is as
    accurate in serial loops as the GPU's kernels are.

    A `!norm.comm` becomes an `i64`, the address of a `NormComm` in host memory.
    A collective becomes calls of `norm_comm_num_ranks` and
    `norm_comm_all_gather`, and a `cf.assert` of the status. To declare those,
    the pass must run on the module.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::func::FuncDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::norm::host::HostDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"
  ];
}

def NormEmitKernelsPass : Pass<"norm-emit-kernels", "::mlir::ModuleOp"> {
  let summary = "Replace scheduled ops by kernels and their launches";
  let description = [{
    The kernels go into one `gpu.module`. Only the operands of the structured
    ops are bufferized: the rest of a function keeps its tensors. A grid is
    empty where a dynamic extent is 0, and must then not be launched.
  }];
  let dependentDialects = [
    "::mlir::bufferization::BufferizationDialect", "::mlir::gpu::GPUDialect",
    "::mlir::LLVM::LLVMDialect",
    "::mlir::memref::MemRefDialect", "::mlir::norm::host::HostDialect",
    "::mlir::norm::kernel::KernelDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
  let options = [
    Option<"chip", "chip", "std::string", [{"sm_90a"}], "The target GPU">,
    Option<"useEpilogues", "use-epilogues", "bool", "true",
           "Let cuBLASLt apply a bias and a ReLU that are all that follows a "
           "matrix product">
  ];
}

def NormDeduplicateKernelsPass
    : Pass<"norm-deduplicate-kernels", "::mlir::ModuleOp"> {
  let summary = "Keep one of each set of identical kernels";
  let description = [{
    The layers of a model give the same kernels over and over. The first keeps
    its name, and all launches refer to it. Other `gpu.module`s stay as they are.
  }];
  let statistics = [
    Statistic<"numKept", "kept", "Distinct kernels">,
    Statistic<"numRemoved", "removed", "Copies of those">
  ];
}

def NormKernelsToNVVMPass : Pass<"norm-kernels-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Lower the emitted kernels to the LLVM and NVVM dialects";
  let description = [{
    Buffers become bare pointers. Host code and other `gpu.module`s stay as they
    are.
  }];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::NVVM::NVVMDialect"
  ];
  let options = [
    Option<"chip", "chip", "std::string", [{"sm_90a"}], "The target GPU">
  ];
}

#endif // NORMDIALECT_CONVERSION_PASSES_TD
