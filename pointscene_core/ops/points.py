"""PointNet++'s operators, with pointnet2_ops' semantics but channels last. Geometry is always float32."""

import torch
from torch import Tensor, nn

from pointscene_core.ops import backend
from pointscene_core.ops.backend import kernels

ORIGIN_RADIUS_SQUARED = 1e-3  # pointnet2 takes points this near the origin for padding


def farthest_points(xyz: Tensor, count: int) -> Tensor:
    """Farthest-point sampling: xyz [B, N, 3] -> long [B, count].

    It starts at index 0 and afterwards never picks a point within 3 cm of the origin. The lower index wins a tie.
    """
    xyz = _geometry(xyz, 1)
    gaps = torch.where(xyz.square().sum(-1) > ORIGIN_RADIUS_SQUARED, 1e10, -1.0)
    return kernels("points", xyz.device).farthest_points(xyz, gaps, count)


def ball_query(xyz: Tensor, centres: Tensor, radius: float, k: int) -> Tensor:
    """The first k of xyz [B, N, 3], in index order, strictly within radius of each of centres [B, M, 3].

    Returns long [B, M, k]. Spare slots repeat the first match; with no match all are 0.
    """
    return kernels("points", xyz.device).ball_query(_geometry(xyz, 1), _geometry(centres), float(radius), k)


def group(features: Tensor, index: Tensor) -> Tensor:
    """Rows of features [B, N, C] at index [B, M, k] -> [B, M, k, C], differentiable in the features."""
    return kernels("points", features.device).group(features, index)


def interpolate(features: Tensor, known_xyz: Tensor, xyz: Tensor) -> Tensor:
    """Carry features [B, M, C] from known_xyz [B, M, 3], M >= 3, to xyz [B, N, 3] -> [B, N, C].

    Each point takes the inverse-distance mean of its three nearest (PointNet++ Eq. 2 with p = 1, as its code has it).
    Differentiable in the features.
    """
    chosen = kernels("points", features.device)
    distances, index = chosen.three_nearest(_geometry(known_xyz, 3), _geometry(xyz))
    weights = (distances + 1e-8).reciprocal()
    return chosen.blend(features, index, weights / weights.sum(-1, keepdim=True))


def norm_relu(features: Tensor, norm: nn.Module) -> Tensor:
    """relu(norm(features)) for features [n, C]. Training on a GPU fuses the two, which halves their memory traffic."""
    if _fused(features, norm):
        return kernels("norm", features.device).norm_relu(features, norm)
    return norm(features).relu_()


def norm_relu_max(features: Tensor, norm: nn.Module) -> Tensor:
    """`norm_relu` of features [n, k, C], then the maximum over k -> [n, C]."""
    if _fused(features, norm):
        return kernels("pooling", features.device).norm_relu_max(features, norm)
    normalised = norm(features.flatten(0, 1)).view(features.shape)
    return (normalised.max(1).values if normalised.requires_grad else normalised.amax(1)).relu()


def _fused(features: Tensor, norm: nn.Module) -> bool:
    return isinstance(norm, nn.BatchNorm1d) and norm.training and backend.family(features.device) == "gpu"


def _geometry(xyz: Tensor, least: int = 0) -> Tensor:
    """The kernels trust this shape, and would read out of bounds."""
    if xyz.dim() != 3 or xyz.shape[1] < least or xyz.shape[2] != 3:
        raise ValueError(f"expected points [B, N, 3] with N >= {least}, not {list(xyz.shape)}")
    return xyz.detach().float().contiguous()
