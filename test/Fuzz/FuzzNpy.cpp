//===- FuzzNpy.cpp - A libFuzzer target for the reader of .npy files ------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runner/Npy.h"
#include "llvm/ADT/Sequence.h"
#include <cmath>

using namespace mlir;
using namespace mlir::norm;

static void require(bool condition, const char *what) {
  if (!condition)
    llvm::report_fatal_error(what);
}

static void readAs(StringRef file, NumberType type) {
  int64_t overflows = 0;
  llvm::Expected<HostTensor> tensor = readNpy(file, type, &overflows);
  if (!tensor)
    return require(!llvm::toString(tensor.takeError()).empty(),
                   "an error has no message");
  require(static_cast<size_t>(tensor->size()) < file.size(),
          "there are more elements than bytes");

  std::string written;
  llvm::raw_string_ostream stream(written);
  writeNpy(*tensor, stream);
  HostTensor again = llvm::cantFail(readNpy(written, type));
  require(again.getShape() == tensor->getShape(), "writing changed the shape");
  for (int64_t index : llvm::seq(again.size())) {
    Real before = tensor->get(index), after = again.get(index);
    require(before == after || (std::isnan(before) && std::isnan(after)),
            "writing changed an element");
  }
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  StringRef file(reinterpret_cast<const char *>(data), size);
  for (NumberType type : {kF16, kBF16, kF32, kF64})
    readAs(file, type);
  for (unsigned bits : {1, 8, 32, 64})
    readAs(file, {NumberType::Integer, bits});
  return 0;
}
