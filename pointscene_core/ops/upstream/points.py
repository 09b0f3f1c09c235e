"""The point operators by pointnet2_ops, which wants CUDA, float32, int32 and channels first."""

from torch import Tensor

from pointscene_core.errors import InputError

try:
    from pointnet2_ops import pointnet2_utils as pointnet2
except ImportError as error:
    raise InputError(f"the upstream back end needs pointnet2_ops for point operators: {error}") from error


def farthest_points(xyz: Tensor, gaps: Tensor, count: int) -> Tensor:
    return pointnet2.furthest_point_sample(_on_gpu(xyz), count).long()


def ball_query(xyz: Tensor, centres: Tensor, radius: float, k: int) -> Tensor:
    return pointnet2.ball_query(radius, k, _on_gpu(xyz), centres).long()


def three_nearest(known_xyz: Tensor, xyz: Tensor) -> tuple[Tensor, Tensor]:
    return pointnet2.three_nn(_on_gpu(xyz), known_xyz)


def group(features: Tensor, index: Tensor) -> Tensor:
    grouped = pointnet2.grouping_operation(_on_gpu(features).float().mT.contiguous(), index.int().contiguous())
    return grouped.permute(0, 2, 3, 1).to(features.dtype)


def blend(features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
    return pointnet2.three_interpolate(features.float().mT.contiguous(), index, weights).mT.to(features.dtype)


def _on_gpu(tensor: Tensor) -> Tensor:
    if not tensor.is_cuda:
        raise InputError("pointnet2_ops runs only on a CUDA device: choose another back end for the CPU")
    return tensor
