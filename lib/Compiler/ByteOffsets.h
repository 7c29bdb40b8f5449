//===- ByteOffsets.h - Addresses that LLVM compares rightly ---------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// To find the distance between `p[ext(a)]` and `p[ext(b)]`, LLVM 22's
// LoadStoreVectorizer multiplies `b - a` by the element's size in the type of
// `a`, where that may wrap. The optimizer narrows a small remainder to i8, so
// two doubles that lie 32 elements apart then become one load.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_COMPILER_BYTEOFFSETS_H
#define NORMDIALECT_LIB_COMPILER_BYTEOFFSETS_H

#include "llvm/IR/LegacyPassManager.h"

namespace mlir::norm {

/// Takes a back end's passes, and turns such indices into offsets in bytes just
/// before the vectorizer. The back end's earlier passes make new ones.
class BackEndPasses : public llvm::legacy::PassManager {
public:
  void add(llvm::Pass *pass) override;
};

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_COMPILER_BYTEOFFSETS_H
