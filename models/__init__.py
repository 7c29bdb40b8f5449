"""Exports real models with torch-mlir, to test raising on. See docs/raising.md."""
