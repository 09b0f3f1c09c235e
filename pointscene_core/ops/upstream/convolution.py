"""Sparse convolution by MinkowskiEngine, in float32, on the sites of our pyramid."""

import weakref
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from pointscene_core.errors import InputError
from pointscene_core.ops.pyramid import KernelMap, Level
from pointscene_core.ops.reference.convolution import pool

try:
    import MinkowskiEngine as minkowski
except ImportError as error:
    raise InputError(f"the upstream back end needs MinkowskiEngine for sparse convolution: {error}") from error

__all__ = ["batch_norm", "convolve", "infer", "pool"]

# A manager caches the kernel maps between its coordinate sets, so it is kept for as long as the target level lives.
_managers: weakref.WeakKeyDictionary[Level, dict[int, tuple[Any, Any, Any]]] = weakref.WeakKeyDictionary()


def convolve(features: Tensor, weight: Tensor, kernel_map: KernelMap) -> Tensor:
    source, target = kernel_map.source, kernel_map.target
    values, kernel = features[: int(source.count)].float(), round(len(weight) ** (1 / 3))
    if kernel == 1 or not len(values):
        result = values @ weight[0]
    else:
        manager, source_key, target_key = _coordinates(source, target)
        layer = _layer(kernel, transposed=target.stride < source.stride)
        result = layer.conv.apply(
            values, weight, layer.kernel_generator, layer.convolution_mode, source_key, target_key, manager
        )
    return _padded(result, target).to(features.dtype)


def batch_norm(features: Tensor, level: Level, norm: nn.BatchNorm1d, residual: Tensor | None, relu: bool) -> Tensor:
    """What MinkowskiEngine's own layers do."""
    values = norm(features[: int(level.count)])
    if residual is not None:
        values += residual[: len(values)]
    return _padded(values.relu_() if relu else values, level)


def infer(
    features: Tensor, weight: Tensor, kernel_map: KernelMap, norm: nn.BatchNorm1d, residual: Tensor | None, relu: bool
) -> Tensor:
    return batch_norm(convolve(features, weight, kernel_map), kernel_map.target, norm, residual, relu)


def _padded(values: Tensor, level: Level) -> Tensor:
    spare = len(level.valid) - len(values)
    return pad(values, (0, 0, 0, spare)) if spare else values


@cache
def _layer(kernel: int, transposed: bool) -> Any:
    """A layer that lends its kernel's shape; its own weights go unused."""
    kind = minkowski.MinkowskiConvolutionTranspose if transposed else minkowski.MinkowskiConvolution
    return kind(1, 1, kernel_size=kernel, stride=2 if kernel == 2 else 1, dimension=3)


def _coordinates(source: Level, target: Level) -> tuple[Any, Any, Any]:
    """A coordinate manager that holds both levels, and their keys in it."""
    known = _managers.setdefault(target, {})
    if source.stride not in known:
        kind = minkowski.CoordinateMapType.CUDA if source.coords.is_cuda else minkowski.CoordinateMapType.CPU
        manager, keys = minkowski.CoordinateManager(D=3, coordinate_map_type=kind), {}
        for level in {source, target}:
            rooms = torch.repeat_interleave(level.starts.diff()).int()
            coords = torch.cat([rooms[:, None], level.coords[: len(rooms)]], 1)
            keys[level] = manager.insert_and_map(coords, [level.stride] * 3)[0]
        known[source.stride] = manager, keys[source], keys[target]
    return known[source.stride]
