import os
from pathlib import Path

bundle = Path(__file__).resolve().parent.parent

config.norm_binary_dir = str(bundle)
config.llvm_tools_dir = str(bundle / "libexec")
config.cc = os.environ.get("CC", "cc")
config.cxx = os.environ.get("CXX", "c++")
config.test_exec_root = str(bundle / "output")

lit_config.load_config(config, str(bundle / "test/lit.cfg.py"))
