"""Runs norm layers on our kernels in eager mode, without Dynamo or Inductor."""
