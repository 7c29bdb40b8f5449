//===- HostPasses.td - The steps from a function on tensors to a C function ===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These passes are private, like the norm_host dialect. They are listed in the
// order in which they run, and touch only functions that have an entry.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_HOST_HOSTPASSES_TD
#define NORMDIALECT_LIB_CONVERSION_HOST_HOSTPASSES_TD

include "mlir/Pass/PassBase.td"

def HostDeclareEntriesPass
    : Pass<"norm-host-declare-entries", "::mlir::ModuleOp"> {
  let summary = "Choose the functions that get the C ABI (private)";
  let description = [{
    Adds a `norm_host.entry` for each public function that C can call, and gives
    the function a name that is safe in C.
  }];
  let options = [
    Option<"wholeFunctions", "whole-functions", "bool", "false",
           "Inline all calls, and fail if a public function is left out">
  ];
  let dependentDialects = ["::mlir::norm::host::HostDialect"];
}

defvar Host_CheckDialects = [
  "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
  "::mlir::tensor::TensorDialect"
];

def HostCheckSourcePass : Pass<"norm-host-check-source", "::mlir::ModuleOp"> {
  let summary = "Check at run time what the program requires (private)";
  let description = [{
    Raising and folding assume that extents suit their ops, and remove those
    ops. So this comes first, and adds checks to the program as it was written.
    It also checks the divisors of scalar code.
  }];
  let dependentDialects = Host_CheckDialects;
}

def HostSkipForeignPass : Pass<"norm-host-skip-foreign", "::mlir::ModuleOp"> {
  let summary = "Leave alone the functions that are not for us (private)";
  let description = [{
    A function with no norm, and an op that cannot become GPU work without one,
    loses its entry and its checks before any other pass changes it.
  }];
}

def HostCheckShapesPass : Pass<"norm-host-check-shapes", "::mlir::ModuleOp"> {
  let summary = "Check at run time what ops require of extents (private)";
  let description = [{
    Adds what shows once norms are generalized and TOSA is lowered. The checks
    are written in terms of the arguments' extents, so they keep no intermediate
    tensor alive and do not hinder fusion.
  }];
  let dependentDialects = Host_CheckDialects;
}

def HostCopyResultsPass : Pass<"norm-host-copy-results", "::mlir::ModuleOp"> {
  let summary = "Copy the results that are arguments or slices (private)";
  let description = [{
    A result needs a dense buffer of its own. The copy is a `norm.generic`, so
    that it can fuse or become a kernel.
  }];
  let dependentDialects = ["::mlir::norm::NormDialect"];
}

def HostCheckLeftoversPass
    : Pass<"norm-host-check-leftovers", "::mlir::ModuleOp"> {
  let summary = "Find ops that did not become GPU work (private)";
  let description = [{
    Host code cannot read the GPU's memory, so a function that still has an op
    on the elements of a tensor loses its entry and its checks.
  }];
  let options = [
    Option<"wholeFunctions", "whole-functions", "bool", "false",
           "Report such an op as an error instead">
  ];
}

def HostEmitLoopsPass : Pass<"norm-host-emit-loops", "::mlir::ModuleOp"> {
  let summary = "Lower norm.generic to vector loops for the CPU (private)";
  let description = [{
    The loops are functions that a `norm_host.parallel` runs. An op stays as it
    is if it is always empty, or if its body has something that does not extend
    to vectors, such as a region. Products must have been split off.
  }];
  let options = [
    Option<"vectorBits", "vector-bits", "int64_t", "256",
           "The width of the processor's vector registers">,
    Option<"remarks", "remarks", "bool", "false", "Say why an op stays">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::bufferization::BufferizationDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::norm::host::HostDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect", "::mlir::vector::VectorDialect"
  ];
}

def HostCheckBodiesPass : Pass<"norm-host-check-bodies", "::mlir::ModuleOp"> {
  let summary = "Check positions and divisors in scalar loops (private)";
  let description = [{
    For the CPU, in the bodies of the ops that did not become vector loops.
  }];
  let dependentDialects = Host_CheckDialects;
}

def HostBufferizePass : Pass<"norm-host-bufferize", "::mlir::ModuleOp"> {
  let summary = "Bufferize functions with the layouts of the C ABI (private)";
  let options = [
    Option<"gpu", "gpu", "bool", "false", "No op that writes a tensor is left">
  ];
  let dependentDialects = [
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::memref::MemRefDialect"
  ];
}

def HostPlanMemoryPass : Pass<"norm-host-plan-memory", "::mlir::ModuleOp"> {
  let summary = "Put results and temporaries in the caller's memory (private)";
  let description = [{
    Splits a function into two routines. `plan` depends on the extents alone: it
    checks them, and computes the results' shapes and the size of each slot of
    the workspace. `run` does the work. Temporaries that are not live at the
    same time share a slot.

    On the CPU, an argument that a result may overwrite is read from a copy.
    Kernels are already safe in place.
  }];
  let options = [Option<"gpu", "gpu", "bool", "false", "Buffers are on the GPU">];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::ub::UBDialect"
  ];
}

def HostToLLVMPass : Pass<"norm-host-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lower host code to LLVM and calls of the runtime (private)";
  let description = [{
    Also defines the exported C functions and the signature table. Code for a
    GPU refers to `normrt_images`, which is defined when kernels are assembled.

    In a function without an entry, each stretch of GPU work becomes a call.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cpu\"", "`cpu`, or a chip">
  ];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::memref::MemRefDialect"
  ];
}

#endif // NORMDIALECT_LIB_CONVERSION_HOST_HOSTPASSES_TD
