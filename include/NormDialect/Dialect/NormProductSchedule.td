//===- NormProductSchedule.td - The schedule that takes a product ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMPRODUCTSCHEDULE_TD
#define NORMDIALECT_DIALECT_NORMPRODUCTSCHEDULE_TD

include "NormDialect/Dialect/NormBase.td"
include "mlir/IR/AttrTypeBase.td"

def Norm_ProductScheduleAttr : AttrDef<Norm_Dialect, "ProductSchedule"> {
  let mnemonic = "product";
  let summary = "One kernel computes a matrix product and normalizes its rows";
  let description = [{
    For an op whose statistics run along the rows of a product in `f16` or
    `bf16`, on sm_90a. The product stays in registers.

    A cluster of `blocks` blocks takes `rows` whole rows at a time. Each block
    has `passes` times `columns` of their columns. With 128 `rows` its two
    computing warpgroups share a tile, and with 64 they take tiles in turn.

    The factors come through a ring of `stages` buffers. With `resident`, the
    weight is loaded once and stays. Other full-size operands pass through
    `slots` buffers per warpgroup.

    If the number of rows is dynamic, a call is left to `otherwise` if it has
    fewer than `from_rows`, or is in one of the ranges of `except`, which lists
    the first and the last number of each. `otherwise` is another
    `#norm.product`, or a schedule that runs behind cuBLASLt.
  }];
  let parameters = (ins
      "int64_t":$rows, "int64_t":$columns,
      DefaultValuedParameter<"int64_t", "1">:$passes,
      DefaultValuedParameter<"int64_t", "1">:$blocks,
      "int64_t":$stages, "int64_t":$slots,
      DefaultValuedParameter<"bool", "false">:$resident,
      DefaultValuedParameter<"int64_t", "0">:$from_rows,
      OptionalParameter<"::mlir::Attribute">:$otherwise,
      OptionalParameter<"::mlir::DenseI64ArrayAttr">:$except);
  let builders = [
    AttrBuilder<(ins "int64_t":$rows, "int64_t":$columns, "int64_t":$passes,
                     "int64_t":$blocks, "int64_t":$stages, "int64_t":$slots,
                     "bool":$resident, "int64_t":$from_rows,
                     "::mlir::Attribute":$otherwise), [{
      return $_get($_ctxt, rows, columns, passes, blocks, stages, slots,
                   resident, from_rows, otherwise, ::mlir::DenseI64ArrayAttr());
    }]>
  ];
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

#endif // NORMDIALECT_DIALECT_NORMPRODUCTSCHEDULE_TD
