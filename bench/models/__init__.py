"""Whole models under `torch.compile`: our backend against plain Inductor."""
