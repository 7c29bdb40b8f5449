//===- Compiler.cpp - Compiling text to loaded functions, from C ----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CAPI/Compiler.h"
#include "Compiler/Compiler.h"
#include "NormDialect/Pipelines/Registration.h"
#include "Support/Limits.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::norm;

static const Executable *unwrap(const NormExecutable *executable) {
  return reinterpret_cast<const Executable *>(executable);
}

/// A caller that was built with another version knows other fields.
static NormCompileOptions readOptions(const NormCompileOptions *given) {
  NormCompileOptions options = NORM_COMPILE_OPTIONS_INIT;
  if (given)
    std::memcpy(&options, given, std::min(given->size, sizeof(options)));
  options.size = given ? given->size : sizeof(options);
  return options;
}

static void printMessage(NormSeverity severity, const char *message, void *) {
  if (severity != NORM_SEVERITY_REMARK)
    llvm::errs() << message << "\n";
}

static void print(raw_ostream &os, const Diagnostic &diagnostic,
                  StringRef kind) {
  if (auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
    os << place.getFilename().getValue() << ":" << place.getLine() << ":"
       << place.getColumn() << ": ";
  os << kind << ": " << diagnostic;
}

static void report(Diagnostic &diagnostic, const NormCompileOptions &options) {
  auto [severity, kind] = [&]() -> std::pair<NormSeverity, StringRef> {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      return {NORM_SEVERITY_ERROR, "error"};
    if (diagnostic.getSeverity() == DiagnosticSeverity::Warning)
      return {NORM_SEVERITY_WARNING, "warning"};
    return {NORM_SEVERITY_REMARK, "remark"};
  }();
  std::string message;
  llvm::raw_string_ostream os(message);
  print(os, diagnostic, kind);
  for (const Diagnostic &note : diagnostic.getNotes())
    print(os << "\n", note, "note");
  options.handler(severity, message.c_str(), options.data);
}

static NormExecutable *compile(ModuleOp module,
                               const NormCompileOptions &options) {
  if (options.size < offsetof(NormCompileOptions, data) + sizeof(void *)) {
    emitError(UnknownLoc::get(module.getContext()))
        << "the options have size " << options.size
        << "; start from NORM_COMPILE_OPTIONS_INIT";
    return nullptr;
  }
  CompileOptions settings;
  settings.batchInvariant = options.batch_invariant != 0;
  if (options.target)
    settings.target = options.target;
  if (settings.target == "cuda") {
    if (llvm::Error error = describeGPU(0).moveInto(settings.target)) {
      emitError(UnknownLoc::get(module.getContext()))
          << toString(std::move(error));
      return nullptr;
    }
  }
  FailureOr<std::unique_ptr<Executable>> executable =
      Executable::compile(module, settings);
  if (failed(executable))
    return nullptr;
  return reinterpret_cast<NormExecutable *>(executable->release());
}

NormExecutable *norm::compileForC(ModuleOp module,
                                  const NormCompileOptions *given) {
  NormCompileOptions options = readOptions(given);
  MLIRContext *context = module.getContext();
  DialectRegistry registry;
  registerDialects(registry);
  context->appendDialectRegistry(registry);
  std::optional<ScopedDiagnosticHandler> handler;
  if (options.handler)
    handler.emplace(
        context, [&](Diagnostic &diagnostic) { report(diagnostic, options); });
  // The parser verifies text, but nothing has verified what a builder made.
  if (failed(verify(module)) || failed(limits::checkModule(module)))
    return nullptr;
  return compile(module, options);
}

NormExecutable *norm_compile(const char *source, size_t size,
                             const NormCompileOptions *given) {
  NormCompileOptions options = readOptions(given);
  if (!options.handler)
    options.handler = printMessage;
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  ScopedDiagnosticHandler handler(
      &context, [&](Diagnostic &diagnostic) { report(diagnostic, options); });
  if (!source) {
    emitError(UnknownLoc::get(&context)) << "the source is null";
    return nullptr;
  }

  OwningOpRef<ModuleOp> module = parseModule(
      {source, size}, options.name ? options.name : "<source>", context);
  return module ? compile(*module, options) : nullptr;
}

const NormFunction *norm_executable_function(const NormExecutable *executable,
                                             const char *name) {
  return executable && name ? unwrap(executable)->getFunction(name) : nullptr;
}

const NormLibrary *norm_executable_library(const NormExecutable *executable) {
  return executable ? &unwrap(executable)->getLibrary() : nullptr;
}

void norm_executable_destroy(NormExecutable *executable) {
  delete unwrap(executable);
}
