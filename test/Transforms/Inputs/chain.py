"""Prints a norm after a chain of ops, on tensors or in the body of one op."""

import sys

kind, length = sys.argv[1], int(sys.argv[2])
print("!m = tensor<8x8xf32>")
print("func.func @chain(%x: !m) -> !m {")
if kind == "tensors":
    print("%v0 = math.tanh %x : !m")
    for i in range(length):
        print(f"%v{i + 1} = arith.addf %v{i}, %v{i} : !m")
    print(f"%last = math.tanh %v{length} : !m")
else:
    print("%last = linalg.map ins(%x : !m) outs(%x : !m) (%v0: f32, %out: f32) {")
    for i in range(length):
        print(f"%v{i + 1} = arith.addf %v{i}, %v{i} : f32")
    print(f"linalg.yield %v{length} : f32 }}")
print("%y:2 = norm.rms_norm %last axes = [1] epsilon = 0.5")
print("    : (!m) -> (!m, tensor<8xf32>)")
print("return %y#0 : !m }")
