//===- LibraryCall.cpp - A plain matmul as a library call -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/NormToGPU/Gemm/LibraryCall.h"
#include "Dialect/Norm/Precision.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::norm;

/// What cuBLASLt requires.
static constexpr int64_t kScratchAlignment = 256;

/// What cuBLASLt's documentation recommends. With less, some of its kernels are
/// out of reach.
static int64_t getScratchBytes(const Chip &chip) {
  return int64_t{chip.version < 90 ? 4 : 32} << 20;
}

static OpFoldResult fold(Expr expr) { return getAsOpFoldResult(Value(expr)); }

/// Returns `operand` as a strided memref with one axis for each of `axes`.
static Value view(HostBuilder &host, const Operand &operand,
                  ArrayRef<Run> axes) {
  Expr offset = host.constant(0);
  for (const SymbolicSize &term : operand.access.offset)
    offset = offset + host.evaluate(term);

  SmallVector<OpFoldResult> sizes, strides;
  for (const Run &axis : axes) {
    sizes.push_back(fold(host.evaluate(axis.extent)));
    strides.push_back(fold(host.evaluate(axis.stride)));
  }
  return memref::ReinterpretCastOp::create(host.builder, operand.base,
                                           fold(offset), sizes, strides);
}

static Run getAxis(const Access &access, const Dims &dims) {
  // Only an empty operand has more than one run here.
  Run whole = {1, 1};
  for (const Run &run : access.getRuns(dims))
    whole = {whole.extent * run.extent, run.stride == 0 ? 1 : run.stride};
  return whole;
}

static Value viewAsMatrices(HostBuilder &host, const Operand &operand,
                            ArrayRef<Dims> axes) {
  auto runs = llvm::map_to_vector(
      axes, [&](const Dims &dims) { return getAxis(operand.access, dims); });
  return view(host, operand, runs);
}

Value norm::viewAsMatrix(HostBuilder &host, const Operand &operand,
                         const Dims &rows, const Dims &columns,
                         const SymbolicSize &rowStride) {
  Run down = {getAxis(operand.access, rows).extent, rowStride};
  return view(host, operand, {down, getAxis(operand.access, columns)});
}

static bool mayUseTF32(DotOp dot) {
  return isWithinAttr(dot, kAllowTF32AttrName) &&
         dot.getLhs().getType().isF32();
}

LibraryCall::LibraryCall(HostBuilder &host, DotOp dot, const Chip &chip,
                         bool isDeferred)
    : host(host), form(dot), allowsTF32(mayUseTF32(dot)),
      scratchBytes(getScratchBytes(chip)) {
  for (const Access &access : form.operands)
    factors.push_back(host.bindInput(access.root, access));
  auto type = cast<RankedTensorType>(dot.getParentOp().getType(0));
  matmul = host.allocate(
      Access::dense(type.getElementType(), form.getResultDims(), form.extents),
      type);
  if (!isDeferred)
    emitCall(/*isRare=*/false);
  result = host.getTensor(matmul, type);
}

void LibraryCall::emitCall(bool isRare) {
  SmallVector<Value> operands;
  for (auto [index, factor] : llvm::enumerate(factors))
    operands.push_back(
        viewAsMatrices(host, factor, form.getOperandAxes(index)));
  Value out = viewAsMatrices(host, matmul, {form.batch, form.m, form.n});
  auto scratch = memref::AllocOp::create(
      host.builder,
      MemRefType::get(isRare ? 0 : scratchBytes, host.builder.getI8Type()));
  scratch.setAlignment(kScratchAlignment);
  call = host::MatmulOp::create(host.builder, operands[0], operands[1], out,
                                scratch, /*finished=*/Value(), /*bias=*/Value(),
                                /*relu=*/false, allowsTF32, isRare);
}

void LibraryCall::feed(ReductionAnalysis &user, unsigned input) const {
  user.op.getInputsMutable()[input].set(result);
  user.inputs[input].root = result;
}

Expr LibraryCall::addEpilogue(const LibraryEpilogue &epilogue,
                              const BoundOp &user) {
  Operand finished = user.results.front();
  finished.access = Access::dense(finished.access.element, form.getResultDims(),
                                  form.extents);
  call.getFinishedMutable().assign(
      viewAsMatrices(host, finished, {form.batch, form.m, form.n}));
  if (epilogue.bias)
    call.getBiasMutable().assign(view(host, user.inputs[*epilogue.bias],
                                      getAxis(finished.access, form.n)));
  call.setRelu(epilogue.hasReLU);
  call->moveBefore(host.builder.getBlock(), host.builder.getInsertionPoint());
  return {host.builder, call.getDeclined()};
}
