"""Choosing which kernels run the operators."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch

from pointscene_core.errors import InputError
from pointscene_core.ops.toolchain import triton_works

BACKENDS = ("auto", "reference", "upstream")

_backend: ContextVar[str] = ContextVar("backend", default="auto")


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Run the operators that this thread calls inside the block on one of BACKENDS."""
    if name not in BACKENDS:
        raise InputError(f"unknown operator back end {name!r}: choose from {', '.join(BACKENDS)}")
    if name == "upstream" and not (installed("pointnet2_ops") or installed("MinkowskiEngine")):
        raise InputError("the upstream back end needs pointnet2_ops or MinkowskiEngine, and neither is installed")
    token = _backend.set(name)
    try:
        yield
    finally:
        _backend.reset(token)


@cache
def installed(package: str) -> bool:
    """Whether a package could be imported, without importing it."""
    return find_spec(package) is not None


def family(device: torch.device) -> str:
    """The package of kernels that serves a device now: "gpu", "cpu", "reference" or "upstream"."""
    if (name := _backend.get()) != "auto":
        return name
    if device.type == "cpu":
        return "cpu"
    return "gpu" if device.type == "cuda" and triton_works() else "reference"


def infers_on_cpu(features: torch.Tensor) -> bool:
    """Whether the CPU's kernels may work on `features` without keeping anything for a gradient."""
    return not torch.is_grad_enabled() and family(features.device) == "cpu"


def prefers_bfloat16(device: torch.device) -> bool:
    """Whether training on `device` is faster in mixed precision."""
    return device.type == "cuda" or (family(device) == "cpu" and kernels("dense", device).HAS_BFLOAT16)


def cloud_kernels(device: torch.device, backend: str) -> Any:
    """A GPU's kernels for the passes over whole clouds; None where the host's own are to run."""
    with use_backend(backend):
        return kernels("clouds", device).CloudKernels(device) if family(device) == "gpu" else None


def kernels(module: str, device: torch.device) -> ModuleType:
    """A module of the current family, imported on first use: a CPU run never loads Triton."""
    return _imported(f"pointscene_core.ops.{family(device)}.{module}")


_imported = cache(import_module)


def compute_dtype(features: torch.Tensor) -> torch.dtype:
    """The type that a matrix product of these features would run in: autocast's where it is on."""
    kind = features.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else features.dtype
