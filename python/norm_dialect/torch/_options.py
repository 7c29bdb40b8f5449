"""What `options={"norm.NAME": ...}` can set."""

from __future__ import annotations

from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Options:
    fuse: bool = True
    """Whether norms take their neighbours along."""
    dense: bool | None = None
    """Whether they take the dense layer before them. None: where that is fast."""
    greedy: bool | None = None
    """Whether to take norms that Inductor runs faster. None: only on the CPU."""
    batch_invariant: bool = False
    """Whether a sample's results must have the same bits in any batch."""

    def is_greedy(self, device: torch.device) -> bool:
        # Inductor chooses the order of its sums by the size of the batch.
        greedy = device.type == "cpu" if self.greedy is None else self.greedy
        return greedy or self.batch_invariant
