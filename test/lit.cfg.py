# ruff: noqa: F821 (lit defines `config`)
import os
from pathlib import Path

import lit.formats

build = Path(config.norm_binary_dir)

config.name = "NormDialect"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(build / "test")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
