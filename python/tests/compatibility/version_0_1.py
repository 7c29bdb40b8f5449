"""A user's script for version 0.1. It must keep running, and is never edited."""

import logging

import norm_dialect
import numpy as np
import torch
from norm_dialect.torch import Report, backend
from torch import nn

SOURCE = """
func.func @rms(%x: tensor<?x2xf32>, %w: tensor<2xf32>)
    -> (tensor<?x2xf32>, tensor<?xf32>) {
  %y, %rstd = norm.rms_norm %x scale(%w) axes = [1] epsilon = 0.0
      : (tensor<?x2xf32>, tensor<2xf32>) -> (tensor<?x2xf32>, tensor<?xf32>)
  return %y, %rstd : tensor<?x2xf32>, tensor<?xf32>
}"""

assert isinstance(norm_dialect.__version__, str)

rms = norm_dialect.compile(SOURCE, "cpu", entry="rms", schedule=None, fuse=True)
assert isinstance(rms, norm_dialect.Function)
assert (rms.name, rms.target, type(rms.remarks)) == ("rms", "cpu", list)
y, rstd = rms(np.float32([[2, -2], [4, 4]]), np.float32([1, 3]))
np.testing.assert_allclose(y, [[1, -3], [1, 3]], rtol=1e-6)
np.testing.assert_allclose(rstd, [0.5, 0.25], rtol=1e-6)
y, _ = norm_dialect.compile(source=SOURCE, target="auto")(
    torch.ones(3, 2), torch.ones(2)
)
torch.testing.assert_close(y, torch.ones(3, 2))
try:
    norm_dialect.compile("not MLIR")
except norm_dialect.CompileError:
    pass
else:
    raise AssertionError("no CompileError")

x, weight = torch.arange(24.0).view(2, 4, 3).sin(), torch.arange(3.0)
wanted = nn.functional.layer_norm(x, [3], weight)
y, mean, rstd = torch.ops.norm.layer_norm(x, weight, None, 1, 1e-5, x.dtype)
torch.testing.assert_close((y, mean), (wanted, x.mean(-1)))
for name in ("layer_norm", "rms_norm", "group_norm", "batch_norm", "lrn"):
    assert hasattr(torch.ops.norm, name)
    assert hasattr(torch.ops.norm, f"{name}_grad")

options = {"norm.fuse": True, "norm.dense": False, "norm.greedy": True}
for choice in ("norm", backend):
    compiled = torch.compile(
        lambda x: nn.functional.layer_norm(x, [3], weight),
        backend=choice,
        options=options,
    )
    torch.testing.assert_close(compiled(x), wanted)

model = nn.Sequential(
    nn.BatchNorm1d(4), nn.ReLU(), nn.InstanceNorm1d(4, track_running_stats=True)
)
logged = []
logger = logging.getLogger("norm_dialect")
logger.setLevel(logging.INFO)
logger.addFilter(logged.append)
with torch.no_grad():
    report = norm_dialect.explain(model, x, options=options, dynamic=False)
logger.removeFilter(logged.append)
assert isinstance(report, Report)
assert len(logged) == 2
(taken,), (left,) = report.taken, report.left
assert (taken.norm, taken.where, taken.input) == ("batch_norm", "0", "float32[2, 4, 3]")
assert "relu" in taken.neighbours
assert "norm.batch_norm" in taken.source
assert all(isinstance(remark, str) for remark in taken.remarks)
assert (left.norm, left.where, type(left.reason)) == ("instance_norm", "2", str)

layer = norm_dialect.convert_sync_batchnorm(model, process_group=None)[0]
assert isinstance(layer, norm_dialect.SyncBatchNorm)
twin = norm_dialect.SyncBatchNorm(
    4, eps=1e-5, momentum=0.1, affine=True, track_running_stats=True, process_group=None
)
twin.load_state_dict(nn.SyncBatchNorm(4).state_dict())
torch.testing.assert_close(twin(x), nn.BatchNorm1d(4)(x))
