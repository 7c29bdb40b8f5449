//===- NormInterfaces.td - Op interfaces ----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMINTERFACES_TD
#define NORMDIALECT_DIALECT_NORMINTERFACES_TD

include "mlir/IR/OpBase.td"

def Norm_NamedOpInterface : OpInterface<"NamedOpInterface"> {
  let cppNamespace = "::mlir::norm";
  let description = [{
    A normalization layer, or its gradient, by name. Its first operand and its
    first result have the shape of the layer's input.
  }];
  let extraSharedClassDeclaration = [{
    /// Returns f64 if any operand is f64, and f32 otherwise.
    ::mlir::FloatType getComputeType() {
      return ::mlir::norm::detail::getComputeType($_op);
    }
  }];
}

def Norm_DomainOpInterface : OpInterface<"DomainOpInterface"> {
  let cppNamespace = "::mlir::norm";
  let description = [{
    An op in the body of a `norm.generic` that refers to dimensions of its
    domain. A rewrite that renumbers or splits dimensions updates all such ops
    through this interface.
  }];
  let methods = [
    InterfaceMethod<"Returns the dimensions that the op works along.",
                    "::llvm::ArrayRef<int64_t>", "getDims">,
    InterfaceMethod<"Replaces the dimensions that the op works along.",
                    "void", "setDims", (ins "::llvm::ArrayRef<int64_t>":$dims)>
  ];
  let verify = [{ return ::mlir::norm::detail::verifyDomainOp($_op); }];
}

#endif // NORMDIALECT_DIALECT_NORMINTERFACES_TD
