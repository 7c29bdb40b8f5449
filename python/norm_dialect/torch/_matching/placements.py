"""Hides from a program that our norms leave a DTensor sharded.

For a norm along its shards PyTorch gathers the tensor, and the graph was traced so.
"""

from __future__ import annotations

import pickle

from torch.distributed.tensor import DTensor
from torch.fx import Graph

from .spellings import example

LAYER = "norm_layer"
"""In the `meta` of the output node of a patched layer's graph.

Its results may stay sharded, and it can run as it is, without a compiler.
"""
UNEVEN = "norm_uneven"
"""In the `meta` of a norm that must so run, because its shards are uneven."""


def _restore(tensor: DTensor, pickled: bytes) -> DTensor:
    """A graph's code cannot spell the placements themselves."""
    placements = pickle.loads(pickled)
    if tensor.placements == placements:
        return tensor
    return tensor.redistribute(placements=placements)


def keep_placements(graph: Graph) -> None:
    """Places each DTensor as it was traced, where the program could tell."""
    for node in graph.nodes:
        if isinstance(example(node), DTensor) or LAYER in node.meta:
            continue
        for operand in node.all_input_nodes:
            if isinstance(tensor := example(operand), DTensor):
                with graph.inserting_before(node):
                    arguments = operand, pickle.dumps(tensor.placements)
                    restored = graph.call_function(_restore, arguments)
                restored.meta = dict(operand.meta)
                node.replace_input_with(operand, restored)
