//===- Core.cpp - The compiler, as the Python package needs it ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Core.h"
#include "Compiler/CodeGen.h"
#include "NormDialect/Dialect/NormOps.h"
#include "NormDialect/Pipelines/Registration.h"
#include "NormDialect/Transforms/Passes.h"
#include "Pipelines/Pipelines.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Host.h"

#include <link.h>

using namespace mlir;
using namespace mlir::norm;

/// Returns "line:column: message", and a line for each note.
static constexpr StringLiteral kSourceName = "the source";

static std::string describe(Diagnostic &diagnostic) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (auto position =
          diagnostic.getLocation()->findInstanceOf<FileLineColLoc>()) {
    if (position.getFilename() != kSourceName)
      stream << position.getFilename().getValue() << ':';
    stream << position.getLine() << ':' << position.getColumn() << ": ";
  }
  stream << diagnostic;
  for (Diagnostic &note : diagnostic.getNotes())
    stream << "\n  " << describe(note);
  return text;
}

static DialectRegistry getRegistry() {
  DialectRegistry registry;
  registerDialects(registry);
  return registry;
}

namespace {
/// A context that collects its diagnostics.
struct Session {
  Session() { context.printOpOnDiagnostic(false); }

  /// A pool of threads would not survive a fork of the interpreter.
  MLIRContext context{getRegistry(), MLIRContext::Threading::DISABLED};
  normpy::Compiled compiled;
  ScopedDiagnosticHandler handler{
      &context, [this](Diagnostic &diagnostic) {
        bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
        (isError ? compiled.errors : compiled.remarks)
            .push_back(describe(diagnostic));
      }};
};
} // namespace

normpy::Compiled normpy::compile(const Request &request) {
  Session session;
  Compiled &compiled = session.compiled;
  OwningOpRef<ModuleOp> module =
      parseModule(request.source, kSourceName, session.context);
  if (!module)
    return compiled;

  CompileOptions options;
  options.target = request.target;
  options.schedule = request.schedule;
  options.fuse = request.fuse;
  options.batchInvariant = request.batchInvariant;
  options.remarks = true;
  options.ptxas = request.ptxas;
  options.libdevice = request.libdevice;
  compiled.object = compileToObject(*module, options, Loader::JIT).value_or("");
  return compiled;
}

/// Runs `visit` on each op that is left after the passes of `addPasses`.
static void walkAfter(std::string_view source, std::string &error,
                      function_ref<void(PassManager &)> addPasses,
                      function_ref<void(Operation *)> visit) {
  Session session;
  OwningOpRef<ModuleOp> module =
      parseModule(source, kSourceName, session.context);
  PassManager passes(&session.context, ModuleOp::getOperationName(),
                     PassManager::Nesting::Implicit);
  addPasses(passes);
  if (module && succeeded(passes.run(*module)))
    module->walk(visit);
  else
    error = llvm::join(session.compiled.errors, "\n");
}

std::vector<unsigned> normpy::listAfterFusion(std::string_view source,
                                              std::string &error) {
  std::vector<unsigned> lines;
  auto fuse = [](PassManager &passes) { passes.addPass(createNormFusePass()); };
  walkAfter(source, error, fuse, [&](Operation *op) {
    if (isa<GenericOp, linalg::LinalgOp, tensor::ConcatOp>(op) &&
        !op->use_empty())
      lines.push_back(op->getLoc()->findInstanceOf<FileLineColLoc>().getLine());
  });
  return lines;
}

std::vector<std::string> normpy::listSchedules(std::string_view source,
                                               const std::string &target,
                                               std::string &error) {
  std::vector<std::string> schedules;
  auto select = [&](PassManager &passes) {
    GPUPipelineOptions options;
    options.chip = target;
    options.wholeFunctions = true;
    buildSchedulingPipeline(passes, options);
  };
  walkAfter(source, error, select, [&](Operation *op) {
    if (Attribute schedule = op->getAttr(NormDialect::kScheduleAttrName))
      schedules.push_back(debugString(schedule));
  });
  return schedules;
}

std::shared_ptr<const NormLibrary> normpy::load(std::string_view object,
                                                std::string &error) {
  auto loaded = Executable::load(object);
  if (!loaded) {
    error = llvm::toString(loaded.takeError());
    return nullptr;
  }
  std::shared_ptr<Executable> executable = std::move(*loaded);
  return {executable, &executable->getLibrary()};
}

/// The linker defines this as the start of the file that refers to it.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr)
    __ehdr_start; // NOLINT(readability-identifier-naming)

/// Returns this library's notes, one of which is the hash of its contents.
static std::string readNotes() {
  const char *base = reinterpret_cast<const char *>(&__ehdr_start);
  ArrayRef segments(
      reinterpret_cast<const ElfW(Phdr) *>(base + __ehdr_start.e_phoff),
      __ehdr_start.e_phnum);
  std::string notes;
  for (const auto &segment : segments)
    if (segment.p_type == PT_NOTE)
      notes.append(base + segment.p_vaddr, segment.p_memsz);
  return notes;
}

std::string normpy::describeGPU(int ordinal, std::string &error) {
  std::string target;
  error = toString(mlir::norm::describeGPU(ordinal).moveInto(target));
  return target;
}

std::string normpy::getFingerprint() {
  SmallVector<std::string> parts;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    if (feature.second)
      parts.push_back(feature.first().str());
  llvm::sort(parts);
  parts.push_back(llvm::sys::getHostCPUName().str());
  parts.push_back(llvm::toHex(readNotes()));
  return llvm::join(parts, " ");
}

const char *normpy::getLastError() { return norm_last_error(); }

int normpy::setNumThreads(int count) { return norm_set_num_threads(count); }
