//===- NormSchedules.td - GPU schedules -----------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMSCHEDULES_TD
#define NORMDIALECT_DIALECT_NORMSCHEDULES_TD

include "NormDialect/Dialect/NormProductSchedule.td"
include "NormDialect/Dialect/NormScheduleBase.td"

def Norm_Parts : Norm_Number<"kMaxSplits">;
def Norm_Blocks : Norm_Count<"kMaxClusterBlocks">;
defvar Norm_Hints = (ins Norm_FlagHint:$evict, Norm_FlagHint:$fence,
                         Norm_FlagHint:$compact, Norm_Hint<"32">:$occupancy);

// This is the list of schedules. Selection takes the first that proposes
// itself; see lib/Scheduling/Schedule.h.

def Norm_PointwiseScheduleAttr : Norm_Schedule<"Pointwise", "pointwise", 
    (ins Norm_Flag:$columns)> {
  let summary = "Each thread computes a few vectors on its own";
  let description = [{
    For an op without statistics. With `columns` a thread keeps to its channels,
    so it reads their parameters once; a window needs that layout.
  }];
}

def Norm_SweepScheduleAttr : Norm_Schedule<"Sweep", "sweep", 
    (ins Norm_Parts:$parts, Norm_Flag:$preload, Norm_Flag:$compensate)> {
  let summary = "A team of threads takes row after row, and sums its columns";
  let description = [{
    For an op that also sums across its rows, as the gradient of a LayerNorm
    does for its parameters. The threads are laid out as in `#norm.row`, keep to
    their columns, and hold those sums in registers. A second kernel adds up the
    blocks' sums, in a fixed order.

    There are `parts` blocks. Where a team would then take more than 32 rows,
    there is a multiple of that, unless it is to `compensate` the rounding of its
    sums. With `preload` a team loads each row while it works on the one before.
    Both take more registers.

    Sums may also keep the leading dimensions, as a modulation's gradient keeps
    the samples. Each sample then gets its share of the blocks.
  }];
}

def Norm_RowScheduleAttr : Norm_Schedule<"Row", "row", !con(
    (ins Norm_Blocks:$blocks, Norm_Flag:$preload, Norm_Flag:$reverse),
    Norm_Hints)> {
  let summary = "A team of threads holds a row in registers";
  let description = [{
    A *row* is the set of elements that share their statistics. It is read once
    and spread over `blocks` blocks of a cluster, with `threads` threads in each
    and `vectors` vectors of `lanes` elements per thread; these must cover the
    row. A block holds `rows` rows.

    `threads` divides 32, for a warp or a part of one, or is a multiple of 32.
    A cluster has one row per block, and needs sm_90.

    `preload` reads all inputs before the reduction, which spends registers to
    save a trip to memory. `reverse` takes the last rows first, since those of
    an input that was just written are still in the cache.

    The rest are *hints*, which schedule selection decides where they are left
    out. `evict` has the cache give up first what the kernel reads and writes.
    `fence` keeps ptxas from moving loads down to their uses. `compact` keeps
    only the values that are live across the reduction, in their narrowest type.
    `occupancy` caps the registers so that this many blocks fit on an SM.
  }];
  let builders = [
    AttrBuilder<(ins "int64_t":$lanes, "int64_t":$vectors, "int64_t":$threads,
                     "int64_t":$rows, "int64_t":$blocks, "bool":$preload,
                     "bool":$reverse), [{
      return $_get($_ctxt, lanes, vectors, threads, rows, blocks, preload,
                   reverse, std::nullopt, std::nullopt, std::nullopt,
                   std::nullopt);
    }]>
  ];
}

def Norm_SlabScheduleAttr : Norm_Schedule<"Slab", "slab", 
    !con((ins Norm_Blocks:$blocks, Norm_Flag:$preload), Norm_Hints)> {
  let summary = "A block or a cluster holds a slab of columns in registers";
  let description = [{
    For statistics that run down the columns of a matrix, as they do with the
    channels last. A *slab* is `threads * lanes` adjacent channels, which must
    be whole groups, by all the pixels. Each of `blocks` blocks takes
    `rows * vectors` pixels of it. `preload` and the hints are as in
    `#norm.row`.
  }];
  let extraClassDeclaration = "bool getColumns() const { return true; }";
  let layout = "true";
  let builders = [
    AttrBuilder<(ins "int64_t":$lanes, "int64_t":$vectors, "int64_t":$threads,
                     "int64_t":$rows, "int64_t":$blocks, "bool":$preload), [{
      return $_get($_ctxt, lanes, vectors, threads, rows, blocks, preload,
                   std::nullopt, std::nullopt, std::nullopt, std::nullopt);
    }]>
  ];
}

def Norm_GridScheduleAttr : Norm_Schedule<"Grid", "grid", 
    (ins Norm_Parts:$parts, Norm_Count<"kMaxSplits / parts">:$units,
         Norm_Count<"kMaxVectorsPerThread / vectors", 0>:$kept,
         Norm_Count<"kMaxSharedBytes / (threads * rows)", 0>:$stashed,
         Norm_Count<"INT32_MAX", 0>:$cached, Norm_Flag:$columns,
         Norm_Flag:$evict, Norm_Flag:$remerge)> {
  let summary = "The whole GPU holds the groups, in one cooperative kernel";
  let description = [{
    A `#norm.split` whose three steps are one kernel, with barriers across the
    grid between them. It works on `units` slabs, or sets of `rows` rows, at a
    time, with `parts` blocks for each.

    A *tile* is what a block takes in one step. It holds its first `kept` tiles
    in registers and the next `stashed` in shared memory, and reads only the
    rest twice. The groups must have a static size, or a limit in `#norm.cases`.

    With `cached`, a block reads only that many of its last tiles again, and has
    the cache prefer them. The tiles in between are left to a second kernel,
    whose short-lived blocks draw more bandwidth.

    On a GPU that cannot run all the blocks at once, the kernels of a
    `#norm.split` run instead.
  }];
  let ownChecks = [{
    if (cached != 0 && remerge)
      return error() << "'cached' and 'remerge' exclude each other";
  }];
}

def Norm_StreamScheduleAttr : Norm_Schedule<"Stream", "stream", 
    (ins Norm_Blocks:$blocks, Norm_Flag:$columns, Norm_Flag:$evict)> {
  let summary = "A team of threads reads its groups twice";
  let description = [{
    For any size, dynamic included. The threads are laid out as in `#norm.row`,
    or as in `#norm.slab` if `columns` is set. They walk their groups in steps:
    forwards for the statistics, then backwards for the results.

    With `evict`, the cache gives up first what the second walk has read or
    written, and so keeps more of what that walk has yet to read.
  }];
}

def Norm_SplitScheduleAttr : Norm_Schedule<"Split", "split", 
    (ins Norm_Parts:$parts, Norm_Flag:$columns, Norm_Flag:$evict,
         Norm_Flag:$remerge)> {
  let summary = "Separate kernels for partial statistics, merge and apply";
  let description = [{
    For groups that are too few to fill the GPU. The threads are laid out as in
    `#norm.stream`, and `parts` blocks share each group. Their partial results
    go through the workspace, and are merged in a fixed order.

    With `remerge` there are two kernels: each block of the last merges the
    parts of its own groups. That needs groups of a static, positive size.
    `evict` is as in `#norm.stream`.
  }];
}

def Norm_CasesScheduleAttr : AttrDef<Norm_Dialect, "CasesSchedule"> {
  let mnemonic = "cases";
  let summary = "Each call takes one of several schedules, by a dynamic size";
  let description = [{
    The size is that of a group if it is dynamic, and else the number of groups.
    A call takes the first of `schedules` whose limit is not below the size.
    The last schedule has no limit, and also takes a size of 0. Without
    statistics, a group is the innermost points that every operand walks evenly,
    such as a plane of an image.

    A group of a dynamic size that has a limit can be held like a static one.
    So those cases may be any schedule that fits their limit, except a grid with
    `cached`.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$limits,
                        ArrayRefParameter<"::mlir::Attribute">:$schedules);
  let assemblyFormat = [{
    `<` `limits` `=` `[` $limits `]` `,` `schedules` `=` `[` $schedules `]` `>`
  }];
  let genVerifyDecl = 1;
}

def Norm_AlignedScheduleAttr : AttrDef<Norm_Dialect, "AlignedSchedule"> {
  let mnemonic = "aligned";
  let summary = "Each call takes one of two schedules, by what divides a size";
  let description = [{
    The size is that of the innermost points of a group that every operand walks
    evenly: the width of a row, or the pixels of a plane. It must be dynamic.

    A call takes `schedule` if the size is a multiple of `multiple`, a power of
    two. That schedule needs to fit only such sizes, so its vectors need no
    masks. Other calls take `otherwise`. Both may be `#norm.cases`.
  }];
  let parameters = (ins "int64_t":$multiple, "::mlir::Attribute":$schedule,
                        "::mlir::Attribute":$otherwise);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Norm_PassesScheduleAttr : AttrDef<Norm_Dialect, "PassesSchedule"> {
  let mnemonic = "passes";
  let summary = "The parameter gradients take a pass of their own";
  let description = [{
    For a case that cannot carry them, beside cases that can. `sums` computes
    them as if they were the op's only statistics, and then `rest` computes the
    other results. They must all sum along the same dimensions, and depend on no
    other statistic.
  }];
  let parameters = (ins "::mlir::Attribute":$sums, "::mlir::Attribute":$rest);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

#endif // NORMDIALECT_DIALECT_NORMSCHEDULES_TD
