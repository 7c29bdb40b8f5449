//===- Registration.h - Registers the dialects and passes -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_PIPELINES_REGISTRATION_H
#define NORMDIALECT_PIPELINES_REGISTRATION_H

namespace mlir {
class DialectRegistry;

namespace norm {

/// Adds the norm dialect, the upstream dialects that its pipelines read or
/// produce, and the interfaces that they need.
void registerDialects(DialectRegistry &registry);

/// Makes every `norm-` pass and pipeline available by name.
void registerPasses();

} // namespace norm
} // namespace mlir

#endif // NORMDIALECT_PIPELINES_REGISTRATION_H
