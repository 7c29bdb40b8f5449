//===- Heap.cpp - Temporaries that the workspace cannot serve -------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The frame lists its blocks, so that a call which fails frees them too.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CodeABI.h"
#include "Runtime/Support.h"

using namespace normrt;

/// Lies in front of a temporary.
struct alignas(max_align_t) normrt::HeapBlock {
  HeapBlock *next;
  /// What points to this block.
  HeapBlock **link;
};

NormStatus normrt::normrt_allocate(Frame *frame, int64_t bytes, void **data) {
  void *memory = bytes < 0 ? nullptr : malloc(sizeof(HeapBlock) + bytes);
  if (!memory)
    return failOutOfHostMemory();
  auto *block = static_cast<HeapBlock *>(memory);
  *block = {frame->heap, &frame->heap};
  if (block->next)
    block->next->link = &block->next;
  frame->heap = block;
  *data = block + 1;
  return NORM_SUCCESS;
}

void normrt::normrt_free(void *data) {
  HeapBlock *block = static_cast<HeapBlock *>(data) - 1;
  *block->link = block->next;
  if (block->next)
    block->next->link = block->link;
  free(block);
}

void normrt::freeHeap(Frame &frame) {
  for (HeapBlock *block = frame.heap, *next; block; block = next) {
    next = block->next;
    free(block);
  }
  frame.heap = nullptr;
}
