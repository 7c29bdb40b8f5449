"""Runs a script under torchrun, and joins its ranks."""

import os
import subprocess
import sys

import torch
import torch.distributed as dist
from harness import DEVICE


def run_ranks(count, *script):
    launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={count}"]
    local = [
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=localhost:0",
        "--local-addr=localhost",
    ]
    subprocess.run(
        [sys.executable, *launcher, *local, *script], check=True, timeout=900
    )


def join_ranks():
    if DEVICE == "cuda":
        rank = int(os.environ["LOCAL_RANK"])
        torch.cuda.set_device(rank % torch.cuda.device_count())
        if torch.cuda.device_count() == 1:
            # NCCL lets two ranks share a GPU only if it takes them for two hosts.
            hosts = {"NCCL_HOSTID": str(rank), "NCCL_SOCKET_IFNAME": "lo"}
            os.environ.update(hosts, NCCL_IB_DISABLE="1")
    dist.init_process_group("nccl" if DEVICE == "cuda" else "gloo")
