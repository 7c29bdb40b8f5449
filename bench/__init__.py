"""Times compiled kernels against the memory floor and PyTorch."""
