"""Linear layers with their neighbours, in our kernel and behind cuBLASLt."""
