"""Rigid and elastic augmentation of a batch, on its device."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from pointscene_core.geometry.differentiable import footprint
from pointscene_core.models.layers.batch import Batch
from pointscene_core.training.recipe import Augmentation

ELASTIC_REACH = 8.0  # metres from the room's middle; beyond, the distortion stays as it is at the border


def augment(batch: Batch, how: Augmentation) -> Batch:
    mirror, step, jitter, free, angle, zoom, *rest = (
        2 * torch.rand(11, len(batch.points), 1, device=batch.points.device) - 1
    )
    shift_x, shift_y, lift, tilt_x, tilt_y = rest
    stepped = (step * 180 / how.turn_step).round() * how.turn_step + jitter * how.turn_jitter
    yaw = torch.where(free.abs() < how.any_turn, angle * math.pi, stepped.deg2rad())
    mirrored, scale = mirror < 0, 1 + how.scale * zoom
    hand, cos, sin = torch.where(mirrored, -1.0, 1.0), scale * yaw.cos(), scale * yaw.sin()

    def moved(xyz: Tensor) -> Tensor:
        x, y, z = xyz.unbind(-1)
        x, y = cos * x - sin * hand * y, sin * x + cos * hand * y
        z = scale * z + how.lift * lift + math.radians(how.tilt) * (tilt_x * x + tilt_y * y)
        return torch.stack([x + how.shift * shift_x, y + how.shift * shift_y, z], -1)

    points, centres = moved(batch.points), moved(batch.boxes[..., :3])
    for granularity, magnitude in how.elastic:
        field = _smooth_noise(len(points), granularity, points.device) * magnitude
        points, centres = points + _sample(field, points), centres + _sample(field, centres)
    heading = hand * batch.boxes[..., 6] + yaw
    boxes = torch.cat([centres, batch.boxes[..., 3:6] * scale[..., None], heading[..., None]], -1)
    if how.axis_aligned:
        spans = [corners.amax(-1) - corners.amin(-1) for corners in footprint(boxes)]
        boxes = torch.cat([centres, torch.stack([*spans, boxes[..., 5], torch.zeros_like(heading)], -1)], -1)

    start = moved(torch.cat([batch.walls[..., :2], batch.walls[..., 4:5]], -1))
    end = moved(torch.cat([batch.walls[..., 2:4], batch.walls[..., 5:]], -1))
    ends = torch.cat([start[..., :2], end[..., :2]], -1)
    ends = torch.where(mirrored[..., None], ends.roll(2, -1), ends)  # a mirror would put the room on the right
    walls = torch.cat([ends, start[..., 2:], end[..., 2:]], -1)
    return replace(batch, points=points, boxes=boxes, walls=walls, mirrored=mirrored[:, 0])


def _smooth_noise(rooms: int, granularity: float, device: torch.device) -> Tensor:
    cells = round(2 * ELASTIC_REACH / granularity) + 1
    noise = torch.randn(rooms, 3, cells, cells, cells, device=device)
    return F.avg_pool3d(F.avg_pool3d(noise, 3, 1, 1), 3, 1, 1)


def _sample(field: Tensor, points: Tensor) -> Tensor:
    grid = (points / ELASTIC_REACH)[:, None, None]
    return F.grid_sample(field, grid, padding_mode="border", align_corners=True)[:, :, 0, 0].mT
