"""The test suite, in a build tree or in the bundle.

docs/testing.md lists the features and the substitutions.
"""

import ctypes
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import lit.formats

root = Path(__file__).parent.parent
build = Path(config.norm_binary_dir)

config.name = "NormDialect"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(root / "test")

passed_on = ("CUDA_", "NVIDIA_", "NCCL_", "NORM_", "LD_LIBRARY_PATH", "HOME")
config.environment.update(
    {name: value for name, value in os.environ.items() if name.startswith(passed_on)}
)
path = [str(build / "bin"), config.llvm_tools_dir, os.environ["PATH"]]
if cuda_home := os.environ.get("CUDA_HOME"):
    path.insert(2, str(Path(cuda_home) / "bin"))
config.environment["PATH"] = os.pathsep.join(path)
config.environment["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(root), os.environ.get("PYTHONPATH")])
)
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"

config.substitutions += [
    ("%python", sys.executable),
    ("%cc", config.cc),
    ("%cxx", config.cxx),
    ("%root", str(root)),
    ("%build", str(build)),
]


def compute_capability():
    """Returns the first GPU's major version, or None without a GPU."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    major = ctypes.c_int()
    major_attribute = 75  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
    if cuda.cuInit(0) or cuda.cuDeviceGetAttribute(
        ctypes.byref(major), major_attribute, 0
    ):
        return None
    return major.value


features = config.available_features
for tool in ("ptxas", "compute-sanitizer"):
    if shutil.which(tool, path=config.environment["PATH"]):
        features.add(tool)
for module in ("numpy", "ml_dtypes", "torch"):
    if importlib.util.find_spec(module):
        features.add(module)
if shutil.which(config.cc):
    features.add("cc")

if shutil.which("mpicc") and (mpirun := shutil.which("mpirun")):
    # A launcher may refuse this user, as Open MPI's does root.
    command = [mpirun, "-n", "1", "true"]
    trial = subprocess.run(command, capture_output=True, env=config.environment)
    if trial.returncode == 0:
        features.add("mpi")

if "ptxas" in features and (major := compute_capability()) and major >= 8:
    features.add("gpu")
    if major >= 9:
        features.add("sm_90")
    if major == 9:
        features.add("sm_90a")
if lit_config.params.get("require_gpu") and "gpu" not in features:
    lit_config.fatal(
        "these tests need an NVIDIA GPU (sm_80 or later) and ptxas, "
        "on PATH or in CUDA_HOME"
    )
