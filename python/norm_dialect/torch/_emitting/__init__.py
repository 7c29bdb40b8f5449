"""Writes MLIR: one op for each of PyTorch's. What fuses is the compiler's choice."""
