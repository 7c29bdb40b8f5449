//===- norm-sim.cpp - Simulates hand-written kernels ----------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests the simulator itself. Each kernel of the file is launched on arguments
// of type memref<Nxf32> that hold 0, 1, 2 and so on, and then its last argument
// is printed. These attributes describe the launch: `sim.blocks`,
// `sim.threads`, `sim.cluster`, `sim.shared_bytes` and `sim.cooperative`.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Kernel/KernelOps.h"
#include "Simulator/Lowering.h"
#include "Simulator/Machine.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include <numeric>

using namespace mlir;
using namespace mlir::norm::sim;
namespace orc = llvm::orc;

static llvm::ExitOnError check("error: ");

namespace {
struct Test {
  std::string name;
  KernelLaunch launch;
  SmallVector<int64_t> sizes;
};
} // namespace

static Test describeTest(gpu::GPUFuncOp kernel) {
  auto get = [&](StringRef name, int64_t otherwise) {
    auto value = kernel->getAttrOfType<IntegerAttr>(name);
    return value ? value.getInt() : otherwise;
  };
  Test test;
  test.name = kernel.getName();
  test.launch.grid[0] = get("sim.blocks", 1);
  test.launch.block[0] = get("sim.threads", 1);
  test.launch.cluster[0] = get("sim.cluster", 1);
  test.launch.sharedBytes = get("sim.shared_bytes", 0);
  test.launch.cooperative = kernel->hasAttr("sim.cooperative");
  for (Type type : kernel.getArgumentTypes())
    test.sizes.push_back(cast<MemRefType>(type).getNumElements());
  return test;
}

static std::unique_ptr<orc::LLJIT> load(ModuleOp module) {
  auto context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> code =
      translateModuleToLLVMIR(module, *context);
  if (!code)
    return nullptr;
  std::unique_ptr<orc::LLJIT> jit = check(orc::LLJITBuilder().create());
  orc::SymbolMap hooks;
  for (const auto &[name, address] : getHookSymbols())
    hooks[jit->mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                         llvm::JITSymbolFlags::Exported};
  check(jit->getMainJITDylib().define(orc::absoluteSymbols(hooks)));
  check(jit->addIRModule({std::move(code), std::move(context)}));
  return jit;
}

static void runTest(Test &test, orc::LLJIT &jit) {
  std::vector<std::vector<float>> arrays;
  std::vector<Buffer> buffers;
  for (auto [number, size] : llvm::enumerate(test.sizes)) {
    std::vector<float> &array = arrays.emplace_back(size);
    std::iota(array.begin(), array.end(), 0.0F);
    buffers.push_back({"argument " + std::to_string(number),
                       reinterpret_cast<char *>(array.data()),
                       int64_t(size * sizeof(float)),
                       /*writable=*/number + 1 == test.sizes.size()});
  }
  SmallVector<void *> parameters;
  for (Buffer &buffer : buffers)
    parameters.push_back(&buffer.begin);

  test.launch.kernel =
      check(jit.lookup(getEntrySymbol(test.name))).toPtr<void(void **)>();
  test.launch.parameters = parameters.data();
  test.launch.buffers = buffers;
  llvm::outs() << test.name << ":";
  if (llvm::Error error = runInBothOrders(test.launch))
    llvm::outs() << " " << toString(std::move(error));
  else if (!arrays.empty())
    for (float value : arrays.back())
      llvm::outs() << llvm::format(" %g", value);
  llvm::outs() << "\n";
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  llvm::cl::opt<std::string> path(llvm::cl::Positional, llvm::cl::Required);
  llvm::cl::ParseCommandLineOptions(argc, argv);
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();

  DialectRegistry registry;
  registry.insert<arith::ArithDialect, gpu::GPUDialect, memref::MemRefDialect,
                  norm::kernel::KernelDialect, scf::SCFDialect,
                  vector::VectorDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler handler(sources, &context);
  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>(path, sources, &context);
  if (!module)
    return EXIT_FAILURE;

  std::vector<Test> tests;
  module->walk(
      [&](gpu::GPUFuncOp kernel) { tests.push_back(describeTest(kernel)); });
  if (failed(lowerKernels(*module)))
    return EXIT_FAILURE;
  std::unique_ptr<orc::LLJIT> jit = load(*module);
  if (!jit)
    return EXIT_FAILURE;
  for (Test &test : tests)
    runTest(test, *jit);
  return EXIT_SUCCESS;
}
