"""Chooses what goes to the compiler with each operator of an ATen graph."""
