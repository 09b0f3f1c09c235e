"""Every Triton kernel compiles for the oldest and newest GPUs, within their shared memory. No GPU is needed.

Run as a script with a compute capability, this prints each kernel's resources.
"""

import os
import re
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from pointscene_core.ops import backend
from pointscene_core.ops.assignment import assign
from pointscene_core.ops.points import ball_query, farthest_points, group, interpolate, norm_relu_max
from pointscene_core.ops.sparse import build_pyramid, convolve_norm, pool

SHARED_BYTES = {75: 64 << 10, 86: 99 << 10, 90: 227 << 10}


@pytest.mark.acceptance
@pytest.mark.parametrize("capability", SHARED_BYTES)
def test_kernels_compile_once_for_all_sizes(capability):
    if not backend.installed("triton"):
        pytest.skip("Triton is not installed")
    subprocess.run([sys.executable, __file__, str(capability)], env=os.environ | {"TRITON_INTERPRET": "0"}, check=True)


def call_everything(batch, extra, dtype):
    """Nothing is launched, so the results are never filled in."""
    xyz = torch.rand(batch, 1000 + extra, 3)
    with mock.patch("pointscene_core.ops.gpu.clouds._numbered", lambda keys: (keys * 0, keys[:0])):
        clouds, points = backend.cloud_kernels(xyz.device, "auto"), xyz[0].double().numpy()
        clouds.moments(points, *clouds.voxels(points, torch.eye(3, 4).numpy(), 25.0, 0.5, (0.0, 9.0, 9.0)))
        clouds.columns(points, (0.0, 0.0, 20.0, 10.0), (2, 2 + extra), 16, 61, ~3)
    for size in 1000, 8000, 40_000:
        farthest_points(torch.rand(batch, size + extra, 3), 256 + extra)
    ball_query(xyz, xyz, 0.2, 32)
    features = torch.rand(*xyz.shape[:2], 64, dtype=dtype, requires_grad=True)
    index = torch.zeros(batch, 16 + extra, 4, dtype=torch.long)
    group(xyz, index)
    (group(features, index).sum() + interpolate(features, xyz, xyz).sum()).backward()
    norm_relu_max(group(features, index).flatten(0, 1), torch.nn.BatchNorm1d(64)).sum().backward()
    assign(torch.rand(batch, 64, 256), torch.ones(batch, dtype=torch.long))
    arguments = (xyz, xyz[..., 0] > 0, 0.1, 3, (1024 + extra,) * 3, 5)
    with backend.use_backend("reference"):
        pyramid = build_pyramid(*arguments)
    tables, (fine, coarse, _) = backend.kernels("tables", xyz.device), pyramid.levels
    tables.sorted_keys(*arguments[:2])
    for kernel in 3, 5:
        tables.neighbour_table(fine.parent, fine.parent.int(), coarse.neighbours, coarse.children, kernel)
    pool(torch.rand(1024 + extra, 100), pyramid, 0)
    for inputs, outputs, level in (32, 32, 0), (96, 64, 0), (128, 128, 0), (128, 128, 2):
        features = torch.rand(1024 + extra, inputs, dtype=dtype, requires_grad=True)
        layer = (torch.rand(27, inputs, outputs, requires_grad=True), pyramid.within(level))
        norm = torch.nn.BatchNorm1d(outputs)
        convolve_norm(features, *layer, norm).sum().backward()
        with torch.no_grad():
            convolve_norm(features, *layer, norm.eval())


def compile_all(capability):
    import triton
    from triton.backends.compiler import GPUTarget

    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
        )
    )
    compiled, run, family = {}, triton.JITFunction.run, backend.family

    def compile_only(function, *arguments, warmup, **settings):
        kernel = run(function, *arguments, warmup=True, **settings)
        compiled[kernel.hash] = kernel

    dtype = torch.float16 if capability < 80 else torch.bfloat16
    with (
        mock.patch.object(triton.JITFunction, "run", compile_only),
        mock.patch.object(backend, "family", lambda device: family(device).replace("cpu", "gpu")),
        mock.patch("pointscene_core.ops.gpu.convolution._on_tensor_cores", lambda features: capability >= 80),
    ):
        call_everything(1, 0, dtype)
        variants = len(compiled)
        call_everything(2, 7, dtype)
    assert len(compiled) == variants, "a new size caused a compile"
    for kernel in compiled.values():
        cubin = next(path for name, path in kernel.metadata_group.items() if name.endswith(".cubin"))
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin], text=True)
        registers, spilled = map(int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups())
        shared, constants = kernel.metadata.shared, [value for value in kernel.src.constants.values() if value]
        print(f"{kernel.name}{constants}: {registers} registers, {spilled} bytes spilled, {shared} bytes shared")
        assert shared <= SHARED_BYTES[capability] and spilled <= 32


if __name__ == "__main__":
    compile_all(int(sys.argv[1]))
