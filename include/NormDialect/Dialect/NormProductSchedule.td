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
  let summary = "One kernel computes an op and the matrix products it reads";
  let description = [{
    For an op that reads a product in `f16` or `bf16`, on sm_90a. The product
    stays in registers. The op has statistics along its rows, or is elementwise
    and may then read two products of the same left factor.

    A tile has `rows` rows, and `columns` columns of each product. The block's
    two computing warpgroups share it, or with `turns` take tiles in turn. They
    always do for 64 rows. With `multicast`, two blocks take tiles of the
    same columns and share the loads of the weight.

    With statistics, a cluster of `blocks` blocks takes whole rows. Each block
    has `passes` times `columns` of their columns.

    The factors come through a ring of `stages` buffers, each with `depth`
    elements along K. With `resident`, the weight is loaded once and stays.
    Other full-size operands pass through `slots` buffers per warpgroup. Without
    slots, one warpgroup computes and accesses them itself, and a tile has from 8
    to 64 rows.

    With `panels`, the left factor is the result of a norm along K that nothing
    else reads. One more warpgroup computes that norm, into that many buffers of
    `rows` whole rows, and the result is never stored.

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
      DefaultValuedParameter<"int64_t", "64">:$depth,
      DefaultValuedParameter<"bool", "false">:$turns,
      DefaultValuedParameter<"bool", "false">:$multicast,
      DefaultValuedParameter<"int64_t", "0">:$panels,
      DefaultValuedParameter<"int64_t", "0">:$from_rows,
      OptionalParameter<"::mlir::Attribute">:$otherwise,
      OptionalParameter<"::mlir::DenseI64ArrayAttr">:$except);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

#endif // NORMDIALECT_DIALECT_NORMPRODUCTSCHEDULE_TD
