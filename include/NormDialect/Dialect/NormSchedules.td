//===- NormSchedules.td - GPU schedules -----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMSCHEDULES_TD
#define NORMDIALECT_DIALECT_NORMSCHEDULES_TD

include "NormDialect/Dialect/NormBase.td"
include "mlir/IR/AttrTypeBase.td"

class Norm_Schedule<string name, string scheduleMnemonic>
    : AttrDef<Norm_Dialect, name # "Schedule"> {
  let mnemonic = scheduleMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Norm_PointwiseScheduleAttr : Norm_Schedule<"Pointwise", "pointwise"> {
  let summary = "Each thread computes a few vectors on its own";
  let description = [{
    For an op without statistics. A block has `threads` threads, each of which
    takes `vectors` vectors of `lanes` elements.
  }];
  let parameters = (ins "int64_t":$lanes, "int64_t":$vectors,
                        "int64_t":$threads);
}

def Norm_RowScheduleAttr : Norm_Schedule<"Row", "row"> {
  let summary = "A team of threads holds a row in registers";
  let description = [{
    A *row* is the set of elements that share their statistics. It is read once
    and spread over `blocks` blocks of a cluster, with `threads` threads in each
    and `vectors` vectors of `lanes` elements per thread; these must cover the
    row. A block holds `rows` rows.

    `threads` is a power of two up to 32, for a warp or a part of one, or else a
    multiple of 32. A cluster needs whole warps, one row per block, and sm_90.
  }];
  let parameters = (ins "int64_t":$lanes, "int64_t":$vectors,
                        "int64_t":$threads,
                        DefaultValuedParameter<"int64_t", "1">:$rows,
                        DefaultValuedParameter<"int64_t", "1">:$blocks);
}

def Norm_StreamScheduleAttr : Norm_Schedule<"Stream", "stream"> {
  let summary = "A team of threads reads a row twice";
  let description = [{
    For rows of any width, dynamic included. `threads` threads walk along a row,
    each taking `vectors` vectors of `lanes` elements per step: once for the
    statistics and once for the results. A block works on `rows` rows.
  }];
  let parameters = (ins "int64_t":$lanes, "int64_t":$vectors,
                        "int64_t":$threads,
                        DefaultValuedParameter<"int64_t", "1">:$rows);
}

#endif // NORMDIALECT_DIALECT_NORMSCHEDULES_TD
