"""The interpreter runs code that Triton's compiler refuses, so compile each kernel too."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import triton
from triton.backends.compiler import GPUTarget
from hwflow.nn.convolution import gpu_kernel as convolution
from hwflow.nn.mesh import gpu_kernel as mesh

sizes = dict(ROWS=128, GROUP=2, COLUMNS=100, HIGH=64, WIDE=64, TALL=256, BROAD=200, BLOCK=256)
sizes |= dict(SIGN=-1, STEP=16)
types = dict.fromkeys(["wires", "ports"], "*i32") | dict.fromkeys(sizes, "constexpr")
types |= dict.fromkeys(["levels", "count", "inputs", "outputs", "batch"], "i32")
types |= dict.fromkeys(["parts", "waves", "down_transform", "across_transform"], "*fp16")
types["sums"] = "*fp64"
kernels = [mesh.build, mesh.sweep, mesh.unsweep]
kernels += [convolution.fold, convolution.unfold, convolution.weigh, convolution.convolve_tile]
for kernel in kernels:
    signature = {name: types.get(name, "*fp32") for name in kernel.arg_names}
    constants = {name: sizes[name] for name in signature if name in sizes}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    print(len(triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]))
"""


def test_the_triton_kernels_compile_for_a_gpu(tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
    assert [int(size) > 1000 for size in printed.split()] == [True] * 7
