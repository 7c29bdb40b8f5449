"""Times the chains around a norm in today's models, through `torch.compile`."""
