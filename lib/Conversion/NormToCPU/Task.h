//===- Task.h - Functions that the runtime's threads call -----------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_LIB_CONVERSION_NORMTOCPU_TASK_H
#define NORMDIALECT_LIB_CONVERSION_NORMTOCPU_TASK_H

#include "Conversion/Host/HostBuilder.h"
#include "Support/ControlFlow.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::norm::cpu {

/// Elements of `element` in memory. They are read and written as carriers.
struct Array {
  /// Reads `vectorWidth` elements that lie `stride` apart. If that is the
  /// constant 0, or with one element, the result is a scalar.
  Expr load(Expr offset, Expr stride, int64_t vectorWidth) const;
  void store(Expr offset, Expr stride, int64_t vectorWidth, Expr value) const;

  /// Likewise for adjacent elements.
  Expr load(Expr offset, int64_t vectorWidth = 1) const;
  void store(Expr offset, int64_t vectorWidth, Expr value) const;

  /// Asks the cache for `count` adjacent elements, which need not exist.
  void prefetch(Expr offset, int64_t count) const;

  /// Sets the first element, as other threads may at the same time.
  void publish(Expr value) const;

  Value pointer;
  Type element;
};

class TaskTable;

/// The body of a task under construction. It computes a range of items.
class Task {
public:
  explicit Task(HostBuilder &host);

  /// Calls `body` with each item of the range.
  void forEachItem(function_ref<void(Expr)> body);

  Expr constant(int64_t number) { return Expr::index(builder, number); }

  /// These give the task something of the host's.
  Expr import(Value value);
  Array import(const Operand &buffer);
  Expr evaluate(const SymbolicSize &product);

  /// Returns room on the stack.
  Array allocate(Type element, int64_t count);

  /// Returns `compute(value)`, whose code goes into a function in `table`.
  Expr callOutOfLine(TaskTable &table, Expr value,
                     function_ref<Expr(Expr)> compute);

  ImplicitLocOpBuilder builder;

private:
  friend class Launcher;

  HostBuilder &host;
  std::unique_ptr<Block> block = std::make_unique<Block>();
  /// The host's values, in the order of the arguments behind the range.
  llvm::SetVector<Value> imported;
  SmallVector<std::pair<SymbolicSize::Symbol, Expr>> symbols;
  /// For each type, where such calls find their argument and leave their
  /// result.
  DenseMap<Type, Array> slots;
};

/// The tasks of a module, of which equal ones share a function.
class TaskTable {
public:
  explicit TaskTable(ModuleOp module) : symbols(module) {}

  /// A subroutine is a function that tasks call.
  FlatSymbolRefAttr define(std::unique_ptr<Block> body, Location loc,
                           bool isSubroutine = false);

private:
  SymbolTable symbols;
  DenseMap<llvm::hash_code, SmallVector<Operation *, 1>> functions;
  int64_t count = 0;
};

/// Collects tasks, and runs them in one `norm_host.parallel`.
class Launcher {
public:
  Launcher(HostBuilder &host, TaskTable &table) : host(host), table(table) {}

  /// `items` and `work` are the host's values, and count per group.
  void add(Task &task, Expr items, Expr work);

  /// Runs the tasks that have been added since the last time, if any.
  void launch(Expr groups);

  /// Runs `task` ahead of those, as a single group.
  void launchAlone(Task &task, Expr items, Expr work);

private:
  HostBuilder &host;
  TaskTable &table;
  SmallVector<Attribute> names;
  SmallVector<SmallVector<Value>> arguments;
};

} // namespace mlir::norm::cpu

#endif // NORMDIALECT_LIB_CONVERSION_NORMTOCPU_TASK_H
