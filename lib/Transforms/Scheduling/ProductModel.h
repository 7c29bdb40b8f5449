//===- ProductModel.h - One kernel or two for a product and a norm --------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_TRANSFORMS_SCHEDULING_PRODUCTMODEL_H
#define NORMDIALECT_LIB_TRANSFORMS_SCHEDULING_PRODUCTMODEL_H

#include "Analysis/ProductTiling.h"

namespace mlir::norm {

struct ProductChoice {
  /// Null if the product is left to cuBLASLt.
  ProductScheduleAttr schedule;
  /// A clause that says why.
  std::string reason;
};

/// Decides whether the op takes in the product that it reads. `otherwise` is
/// its schedule if it does not. With `force`, it does wherever it can.
ProductChoice chooseProductSchedule(const Structure &structure,
                                    const Chip &chip, Attribute otherwise,
                                    bool force);

} // namespace mlir::norm

#endif // NORMDIALECT_LIB_TRANSFORMS_SCHEDULING_PRODUCTMODEL_H
