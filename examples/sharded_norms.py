"""Normalizes DTensors without gathering them.

torchrun --nproc-per-node=2 examples/sharded_norms.py
"""

import copy
import os

import norm_dialect
import torch
import torch.distributed as dist
from torch.distributed.tensor import Shard, distribute_module, distribute_tensor

device = "cuda" if torch.cuda.is_available() else "cpu"
if device == "cuda":
    rank, gpus = int(os.environ["LOCAL_RANK"]), torch.cuda.device_count()
    torch.cuda.set_device(rank % gpus)
    if gpus < int(os.environ["LOCAL_WORLD_SIZE"]):
        # NCCL lets two ranks share a GPU only if it takes them for two hosts.
        os.environ["NCCL_HOSTID"] = str(rank)
dist.init_process_group("nccl" if device == "cuda" else "gloo")
mesh = dist.device_mesh.init_device_mesh(device, (dist.get_world_size(),))

torch.manual_seed(0)
whole = torch.nn.Sequential(torch.nn.LayerNorm(1000), torch.nn.GELU()).to(device)
x = torch.randn(2, 7, 1000, device=device)
model = norm_dialect.patch(distribute_module(copy.deepcopy(whole), mesh))

# Along the sequence nothing travels, and along the width only statistics do.
for axis in (1, 2):
    y = model(distribute_tensor(x, mesh, [Shard(axis)]))
    torch.testing.assert_close(y.full_tensor(), whole(x))
    print(f"rank {dist.get_rank()} holds {list(y.to_local().shape)}")

dist.destroy_process_group()
