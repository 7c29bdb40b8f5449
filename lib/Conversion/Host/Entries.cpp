//===- Entries.cpp - Which functions get the C ABI, and under what name ---===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/Host/HostPasses.h"
#include "Conversion/Host/Signature.h"
#include "Dialect/Norm/GenericBuilder.h"
#include "Dialect/Norm/Precision.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSet.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::norm;

namespace mlir::norm {
#define GEN_PASS_DEF_HOSTCOPYRESULTSPASS
#define GEN_PASS_DEF_HOSTDECLAREENTRIESPASS
#include "Conversion/Host/HostPasses.h.inc"
} // namespace mlir::norm

//===----------------------------------------------------------------------===//
// Inlining
//===----------------------------------------------------------------------===//

namespace {
/// Inlines every call. Upstream's inliner is an optimization: it passes over a
/// call that it cannot take, and canonicalizes away what must still be checked.
class CallFlattener {
public:
  explicit CallFlattener(ModuleOp module) : symbols(module) {}

  LogicalResult flatten(func::FuncOp function) {
    active.insert(function);
    WalkResult result = function.walk(
        [&](func::CallOp call) -> WalkResult { return inlineCall(call); });
    active.erase(function);
    return failure(result.wasInterrupted());
  }

private:
  LogicalResult inlineCall(func::CallOp call);

  SymbolTable symbols;
  DenseSet<Operation *> active;
};
} // namespace

LogicalResult CallFlattener::inlineCall(func::CallOp call) {
  auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
  auto refuse = [&](StringRef reason) {
    return call.emitError() << "cannot compile a call of '" << call.getCallee()
                            << "': " << reason;
  };
  if (!callee || callee.isExternal())
    return refuse("it has no body");
  if (active.contains(callee))
    return refuse("it is recursive");
  if (!callee.getBody().hasOneBlock())
    return refuse("it has several blocks; use scf for control flow");
  if (failed(flatten(callee)))
    return failure();

  if (callee->hasAttr(kBatchInvariantAttrName))
    setBatchInvariant(call->getParentOfType<func::FuncOp>());
  OpBuilder builder(call);
  IRMapping mapping;
  mapping.map(callee.getArguments(), call.getOperands());
  for (Operation &op : callee.front().without_terminator())
    builder.clone(op, mapping);
  for (auto [result, returned] : llvm::zip_equal(
           call.getResults(), callee.front().getTerminator()->getOperands()))
    result.replaceAllUsesWith(mapping.lookup(returned));
  call.erase();
  return success();
}

static bool isPublicDefinition(func::FuncOp function) {
  return function.isPublic() && !function.isExternal();
}

/// Leaves only the public functions, without calls.
static LogicalResult inlineAllCalls(ModuleOp module) {
  CallFlattener flattener(module);
  for (auto function : module.getOps<func::FuncOp>())
    if (isPublicDefinition(function) && failed(flattener.flatten(function)))
      return failure();
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!isPublicDefinition(function))
      function.erase();
  return success();
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

/// Exporting such a name would replace the C library's function in the whole
/// program, and even in the generated code.
static bool isDefinedByLibc(const std::string &name) {
  // A search of libm covers libc, on which it depends.
  static void *const libm = dlopen("libm.so.6", RTLD_LAZY);
  return dlsym(libm ? libm : RTLD_DEFAULT, name.c_str());
}

/// A header could not declare such a name beside those of the C library.
static bool isDeclaredByLibc(StringRef name) {
  static constexpr StringLiteral kSortedNames[] = {
#include "Conversion/Host/CNames.inc"
  };
  return llvm::binary_search(kSortedNames, name);
}

/// Reserves `symbol` and what is exported beside it, unless one is not free.
static bool claimSymbol(const std::string &symbol, llvm::StringSet<> &taken) {
  std::string names[] = {symbol, symbol + kWorkspaceBytesSuffix.str(),
                         symbol + kResultShapesSuffix.str(),
                         symbol + kPrepareSuffix.str(),
                         symbol + kSignatureSuffix.str()};
  if (llvm::any_of(names, [&](const std::string &name) {
        return taken.contains(name) || isReservedInC(name) ||
               isDefinedByLibc(name) || isDeclaredByLibc(name);
      }))
    return false;
  taken.insert(std::begin(names), std::end(names));
  return true;
}

/// Returns each function's name in C, which is its own wherever that is safe.
static SmallVector<std::string>
chooseSymbols(ModuleOp module, ArrayRef<func::FuncOp> functions) {
  llvm::StringSet<> taken;
  for (auto symbol : module.getOps<SymbolOpInterface>())
    taken.insert(symbol.getName());
  for (func::FuncOp function : functions)
    taken.erase(function.getName());

  SmallVector<std::string> symbols;
  for (func::FuncOp function : functions) {
    std::string name = replaceNonIdentifierChars(function.getName());
    bool keep = name == function.getName() && claimSymbol(name, taken);
    symbols.push_back(keep ? name : "");
  }
  for (size_t index : llvm::seq(functions.size())) {
    if (!symbols[index].empty())
      continue;
    std::string name =
        replaceNonIdentifierChars(func::FuncOp(functions[index]).getName());
    std::string symbol = name;
    for (int attempt = 0; !claimSymbol(symbol, taken); ++attempt)
      symbol = "fn_" + name + (attempt ? "_" + std::to_string(attempt) : "");
    symbols[index] = symbol;
  }
  return symbols;
}

static std::string getArgumentName(BlockArgument argument) {
  if (auto named = dyn_cast<NameLoc>(argument.getLoc()))
    return named.getName().str();
  return "arg" + std::to_string(argument.getArgNumber());
}

//===----------------------------------------------------------------------===//
// Declaring entries
//===----------------------------------------------------------------------===//

static bool isABITensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() &&
         getABIElementType(tensor.getElementType());
}

/// Returns why C cannot call `function`, or nothing if it can.
static std::string findObstacle(func::FuncOp function) {
  std::string obstacle;
  llvm::raw_string_ostream stream(obstacle);
  StringRef elements = " of f16, bf16, f32, f64, f8E4M3FN, f8E5M2, f8E8M0FNU, "
                       "i1, i8, i16, i32, i64 or index";
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
    if (isABITensor(type) || getABIElementType(type) || isa<CommType>(type))
      continue;
    stream << "argument " << index << " is " << type
           << ", but must be a ranked tensor or a scalar" << elements
           << ", or a !norm.comm";
    return obstacle;
  }
  for (auto [index, type] : llvm::enumerate(function.getResultTypes())) {
    if (isABITensor(type))
      continue;
    stream << "result " << index << " is " << type
           << ", but must be a ranked tensor" << elements;
    return obstacle;
  }
  if (!function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(function.front().getTerminator()))
    return "its body must be one block that returns; use scf for control flow";
  return obstacle;
}

static void declareEntry(func::FuncOp function, StringRef symbol) {
  OpBuilder builder(function);
  SmallVector<Attribute> names, attrs;
  for (BlockArgument argument : function.getArguments()) {
    names.push_back(builder.getStringAttr(getArgumentName(argument)));
    attrs.push_back(
        builder.getDictionaryAttr(function_interface_impl::getArgAttrs(
            function, argument.getArgNumber())));
  }
  host::EntryOp::create(builder, function.getLoc(), function.getName(), symbol,
                        function.getFunctionType(), builder.getArrayAttr(names),
                        builder.getArrayAttr(attrs), symbol, /*plan=*/nullptr);
  // Kernels are named after their function, and PTX is as strict as C.
  function.setName(symbol);
}

namespace {
struct DeclareEntriesPass
    : norm::impl::HostDeclareEntriesPassBase<DeclareEntriesPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (wholeFunctions && failed(inlineAllCalls(module)))
      return signalPassFailure();

    SymbolTableCollection tables;
    SymbolUserMap users(tables, module);
    SmallVector<func::FuncOp> functions;
    for (auto function : module.getOps<func::FuncOp>()) {
      if (!isPublicDefinition(function))
        continue;
      std::string obstacle = users.useEmpty(function)
                                 ? findObstacle(function)
                                 : "another op refers to it";
      if (obstacle.empty()) {
        functions.push_back(function);
      } else if (wholeFunctions) {
        emitError(function.getLoc())
            << "cannot compile '" << function.getName() << "': " << obstacle;
        return signalPassFailure();
      }
    }
    if (wholeFunctions && functions.empty()) {
      emitError(module.getLoc()) << "the module has no public function";
      return signalPassFailure();
    }
    for (auto [function, symbol] :
         llvm::zip_equal(functions, chooseSymbols(module, functions)))
      declareEntry(function, symbol);
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// Results that are views
//===----------------------------------------------------------------------===//

static bool isReshape(Operation *op) {
  return isa_and_nonnull<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp>(op);
}

static bool isArgumentOrSlice(Value tensor) {
  while (isReshape(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return isa<BlockArgument>(tensor) ||
         tensor.getDefiningOp<tensor::ExtractSliceOp>();
}

namespace {
struct CopyResultsPass : norm::impl::HostCopyResultsPassBase<CopyResultsPass> {
  void runOnOperation() override {
    for (Entry entry : getEntries(getOperation())) {
      Operation *terminator = entry.function.front().getTerminator();
      OpBuilder builder(terminator);
      for (OpOperand &result : terminator->getOpOperands())
        if (isArgumentOrSlice(result.get()))
          result.set(createCopy(builder, terminator->getLoc(), result.get()));
    }
  }
};
} // namespace
