//===- ExternalModels.h - Upstream interfaces for the norm ops ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These are external models, so that the dialect's own library does not depend
// on linalg or on bufferization. `registerDialects` includes them all. An op
// that has a communicator can be inlined, and is left as it is by the others.
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_INTERFACES_EXTERNALMODELS_H
#define NORMDIALECT_INTERFACES_EXTERNALMODELS_H

namespace mlir {
class DialectRegistry;

namespace norm {

/// Lets functions that hold norm ops be inlined.
void registerInlinerExtension(DialectRegistry &registry);

/// `linalg::AggregatedOpInterface`: an op decomposes into what
/// `norm-to-linalg` gives.
void registerDecompositionInterfaceExternalModels(DialectRegistry &registry);

/// `BufferizableOpInterface`: an op only reads its operands, and becomes linalg
/// ops that write new buffers. Those need the models of `linalg` and `tensor`.
void registerBufferizableOpInterfaceExternalModels(DialectRegistry &registry);

/// `TilingInterface`, along the axes that nothing is reduced over. The loops of
/// a named op are the axes of its input, and those of a `norm.generic` are its
/// domain.
void registerTilingInterfaceExternalModels(DialectRegistry &registry);

/// All of the above.
void registerExternalModels(DialectRegistry &registry);

} // namespace norm
} // namespace mlir

#endif // NORMDIALECT_INTERFACES_EXTERNALMODELS_H
