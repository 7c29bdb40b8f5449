//===- Space.cpp - The positions that an expression ranges over -----------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Raising/Space.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace mlir::norm;
using namespace mlir::norm::raising;

Position raising::flatten(ArrayRef<Position> access) {
  Position all;
  for (const Position &position : access)
    llvm::append_range(all, position);
  return all;
}

bool raising::containsAll(ArrayRef<Counter> counters,
                          ArrayRef<Counter> wanted) {
  return llvm::all_of(
      wanted, [&](Counter c) { return llvm::is_contained(counters, c); });
}

bool raising::containsAny(ArrayRef<Counter> counters,
                          ArrayRef<Counter> wanted) {
  return llvm::any_of(
      wanted, [&](Counter c) { return llvm::is_contained(counters, c); });
}

bool raising::isDistinct(ArrayRef<Counter> counters) {
  return llvm::all_of(counters,
                      [&](Counter c) { return llvm::count(counters, c) == 1; });
}

Position Space::create(const SymbolicSize &extent) {
  if (extent.isOne())
    return {};
  counters.push_back({extent});
  return {static_cast<Counter>(counters.size() - 1)};
}

Access Space::create(ArrayRef<SymbolicSize> shape) {
  return llvm::map_to_vector<4>(
      shape, [&](const SymbolicSize &extent) { return create(extent); });
}

Position Space::resolve(ArrayRef<Counter> position) const {
  Position leaves;
  for (Counter counter : position) {
    if (counters[counter].parts.empty())
      leaves.push_back(counter);
    else
      llvm::append_range(leaves, resolve(counters[counter].parts));
  }
  return leaves;
}

Access Space::resolve(const Access &access) const {
  return llvm::map_to_vector<4>(
      access, [&](const Position &position) { return resolve(position); });
}

Position Space::subtract(ArrayRef<Counter> position,
                         ArrayRef<Counter> others) const {
  Position excluded = resolve(others);
  return llvm::filter_to_vector<4>(resolve(position), [&](Counter counter) {
    return !llvm::is_contained(excluded, counter);
  });
}

std::optional<SymbolicSize> Space::getExtent(ArrayRef<Counter> position) const {
  std::optional<SymbolicSize> product = SymbolicSize(1);
  for (Counter counter : resolve(position))
    product = product ? multiply(*product, getExtent(counter)) : product;
  return product;
}

void Space::split(Counter whole, ArrayRef<SymbolicSize> extents) {
  Position parts = flatten(create(extents));
  for (Counter part : parts)
    counters[part].isVariable = counters[whole].isVariable;
  counters[whole].parts = parts;
}

LogicalResult Space::equate(Counter lhs, Counter rhs) {
  if (lhs == rhs)
    return success();
  if (!counters[lhs].isVariable)
    std::swap(lhs, rhs);
  if (!counters[lhs].isVariable)
    return failure();
  if (counters[lhs].extent.isStatic())
    counters[rhs].extent = counters[lhs].extent;
  counters[lhs].parts = {rhs};
  return success();
}

LogicalResult Space::equate(Position lhs, Position rhs) {
  // Each round pairs two counters, or splits one so that the next round can.
  for (size_t rounds = 4 * (resolve(lhs).size() + resolve(rhs).size()) + 1;
       rounds > 0; --rounds) {
    lhs = resolve(lhs);
    rhs = resolve(rhs);
    if (lhs.size() > rhs.size())
      std::swap(lhs, rhs);
    if (lhs.empty())
      return success(rhs.empty());

    SymbolicSize left = getExtent(lhs.back()), right = getExtent(rhs.back());
    if (rhs.size() == 1 || left == right) {
      if (failed(equate(lhs.pop_back_val(), rhs.pop_back_val())))
        return failure();
    } else if (lhs.size() == 1) {
      // The products are equal, whatever is known of the extents.
      split(lhs.front(), llvm::map_to_vector(rhs, [&](Counter counter) {
              return getExtent(counter);
            }));
    } else if (std::optional<SymbolicSize> rest = divide(left, right)) {
      split(lhs.back(), {*rest, right});
    } else if (std::optional<SymbolicSize> rest = divide(right, left)) {
      split(rhs.back(), {*rest, left});
    } else if (getExtent(lhs.front()) == getExtent(rhs.front()) &&
               succeeded(equate(lhs.front(), rhs.front()))) {
      lhs.erase(lhs.begin());
      rhs.erase(rhs.begin());
    } else {
      return failure();
    }
  }
  return failure();
}

LogicalResult Space::solve(ArrayRef<Equation> equations,
                           ArrayRef<Counter> variables) {
  auto holds = [&](const Equation &equation) {
    return resolve(equation.first) == resolve(equation.second);
  };
  if (llvm::all_of(equations, holds))
    return success();

  SmallVector<Entry> before = counters;
  for (Counter variable : resolve(variables))
    counters[variable].isVariable = true;
  for (const Equation &equation : equations) {
    if (failed(equate(equation.first, equation.second))) {
      counters = std::move(before);
      return failure();
    }
  }
  for (Entry &entry : counters)
    entry.isVariable = false;
  return success();
}

FailureOr<Access> Space::reshape(ArrayRef<Position> access,
                                 ArrayRef<SymbolicSize> shape) {
  Access reshaped = create(shape);
  Position unknowns = flatten(reshaped);
  if (failed(solve({{unknowns, flatten(access)}}, unknowns)))
    return failure();
  return resolve(reshaped);
}
