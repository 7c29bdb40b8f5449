"""Runs the manual's Python, and the scripts that were frozen for earlier versions."""

import doctest
import re
import runpy
from pathlib import Path

import norm_dialect
import pytest
import torch
import torch.distributed as dist

HERE = Path(__file__).parent
DOCS = HERE.parents[1] / "docs"


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("compatibility/*.py")), ids=lambda path: path.stem
)
def test_frozen_script(path):
    runpy.run_path(str(path))


@pytest.fixture
def process_group():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


@pytest.mark.parametrize(
    "page", ["frontends.md", "patch.md", "python.md", "pytorch.md"]
)
def test_page(page, process_group, tmp_path, monkeypatch):
    if page == "frontends.md":
        pytest.importorskip("flax")
    monkeypatch.chdir(tmp_path)
    samples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert samples
    for sample in samples:
        names = {
            "torch": torch,
            "nn": torch.nn,
            "norm_dialect": norm_dialect,
            "DistributedDataParallel": torch.nn.parallel.DistributedDataParallel,
            "model": torch.nn.BatchNorm1d(4),
        }
        if sample.startswith(">>>"):
            test = doctest.DocTestParser().get_doctest(sample, names, page, page, 0)
            assert not doctest.DocTestRunner(verbose=False).run(test).failed
        else:
            exec(sample, names)
