"""Box geometry for the losses, in PyTorch. Boxes are [..., 7] rows that broadcast against each other."""

import torch
from torch import Tensor


def footprint(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """The x and y [..., 4] of the corners seen from above, anticlockwise."""
    return _corners(boxes[..., 0], boxes[..., 1], boxes[..., 3:5], boxes[..., 6])


def iou_and_giou(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Exact IoU of upright rotated boxes, and generalised IoU with the enclosing box taken along `b`'s axes."""
    cos, sin = b[..., 6].cos(), b[..., 6].sin()
    dx, dy, dz = (a[..., :3] - b[..., :3]).unbind(-1)
    x, y = _corners(cos * dx + sin * dy, cos * dy - sin * dx, a[..., 3:5], a[..., 6] - b[..., 6])
    half_x, half_y, half_z = (b[..., 3:6] / 2).unbind(-1)
    top, bottom = dz + a[..., 5] / 2, dz - a[..., 5] / 2
    height = (torch.minimum(top, half_z) - torch.maximum(bottom, -half_z)).clamp(min=0)
    shared = _area_within(x, y, half_x[..., None], half_y[..., None]) * height
    union = (a[..., 3] * a[..., 4] * a[..., 5] + b[..., 3] * b[..., 4] * b[..., 5] - shared).clamp(min=1e-6)
    hull = _span(x.amin(-1), x.amax(-1), half_x) * _span(y.amin(-1), y.amax(-1), half_y) * _span(bottom, top, half_z)
    iou = shared / union
    return iou, iou - 1 + union / hull.clamp(min=1e-6)


def _corners(x: Tensor, y: Tensor, size: Tensor, yaw: Tensor) -> tuple[Tensor, Tensor]:
    ahead, left = (size / 2).unbind(-1)
    ahead, left = torch.stack([ahead, -ahead, -ahead, ahead], -1), torch.stack([left, left, -left, -left], -1)
    cos, sin = yaw.cos()[..., None], yaw.sin()[..., None]
    return x[..., None] + cos * ahead - sin * left, y[..., None] + sin * ahead + cos * left


def _span(low: Tensor, high: Tensor, half: Tensor) -> Tensor:
    return torch.maximum(high, half) - torch.minimum(low, -half)


def _area_within(x: Tensor, y: Tensor, half_x: Tensor, half_y: Tensor) -> Tensor:
    """The area that a polygon shares with a centred rectangle.

    The polygon's outline, clamped into the rectangle, encloses just that area: by Green's theorem it is the integral
    of clamp(x) over clamp(y). This needs no sorting of crossings, and coincident edges are no special case.
    """
    run, rise = x.roll(-1, -1) - x, y.roll(-1, -1) - y
    rise = torch.where(rise.abs() < 1e-5, 1e-5, rise)
    low = y.clamp(-half_y, half_y)
    high = low.roll(-1, -1)
    first, last = (x + run * ((end - y) / rise).clamp(0, 1) for end in (low, high))

    def antiderivative(value: Tensor) -> Tensor:
        clamped = value.clamp(-half_x, half_x)
        return clamped * (value - clamped / 2)

    steep = (last - first).abs() < 1e-2
    slanted_mean = (antiderivative(last) - antiderivative(first)) / torch.where(steep, 1.0, last - first)
    mean = torch.where(steep, ((first + last) / 2).clamp(-half_x, half_x), slanted_mean)
    return (mean * (high - low)).sum(-1).clamp(min=0)
