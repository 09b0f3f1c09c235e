"""How planes form convexes and convexes a shape, with the losses that fit them.

Planes are [B, P, 4]: (a, b, c, d) keeps the side where ax + by + cz + d <= 0. Points are [B, N, 3] in [-0.5, 0.5]^3,
`inside` is [B, N] with 1 for solid, and `progress` is a scalar tensor, so that one CUDA graph serves every phase.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointscene_core.models.shape.config import ShapeConfig


def plane_values(planes: Tensor, points: Tensor) -> Tensor:
    """ax + by + cz + d, [B, P, N]."""
    return planes @ functional.pad(points, (0, 1), value=1.0).transpose(1, 2)


class LearnedTree(nn.Module):
    """BSP-Net (Chen et al. 2020, section 3): a matrix T picks each convex's planes, and weights W sum the convexes."""

    THRESHOLD = 0.01

    def __init__(self, config: ShapeConfig) -> None:
        super().__init__()
        self.config = config
        self.inputs = 4 * config.planes
        self.selection = nn.Parameter(0.02 * torch.randn(config.convexes, config.planes))
        self.union = nn.Parameter(0.02 * torch.randn(config.convexes).abs())  # a negative sum has no gradient

    def forward(self, outputs: Tensor) -> Tensor:
        """Planes from the decoder's [B, inputs], which are coefficient-major and describe [-1, 1]^3."""
        planes = outputs.unflatten(1, (4, -1)).transpose(1, 2)
        return torch.cat([2 * planes[..., :3], planes[..., 3:]], -1)

    def members(self) -> Tensor:
        """[C, P] bool: the planes that bound each convex."""
        return self.selection > self.THRESHOLD

    def contains(self, planes: Tensor, points: Tensor) -> Tensor:
        return (self.members().float() @ plane_values(planes, points).relu()).amin(1) < self.THRESHOLD

    def losses(self, planes: Tensor, points: Tensor, inside: Tensor, progress: Tensor) -> dict[str, Tensor]:
        continuous = progress < self.config.discrete_from
        selection = torch.where(continuous, self.selection, self.members().float())
        convexes = selection @ plane_values(planes, points).relu()

        summed = (self.union @ (1 - convexes).clamp(0, 1)).clamp(0, 1)  # S+: 1 is inside
        least = convexes.amin(1)  # S*: 0 is inside
        discrete = inside * least + (1 - inside) * (1 - least.clamp(max=1))
        bounds = (self.union - 1).abs().sum() + (self.selection - self.selection.clamp(0, 1)).abs().sum()
        covers = convexes < self.THRESHOLD
        shared = covers & (covers.sum(1, keepdim=True) > 1)
        return {
            "occupancy": torch.where(continuous, (summed - inside).square().mean(), discrete.mean()),
            "tree": continuous * bounds,
            "overlap": (progress >= self.config.overlap_from) * -(convexes * shared * inside[:, None]).mean(),
        }


class PrismTree(nn.Module):
    """A block-diagonal T. Each convex starts as a small upright prism on a lattice, and is moved, sized and bent.

    A plane's distance from its convex's centre is a share of the reach of the convex's box in that direction. So no
    convex turns inside out and no plane drifts out of the gradient's reach, which is what makes BSP-Net slow to train.
    """

    lattice: Tensor
    directions: Tensor

    def __init__(self, config: ShapeConfig) -> None:
        super().__init__()
        self.config = config
        self.faces = config.planes // config.convexes
        self.fields = (3, 3, 9, 3 * self.faces, self.faces)
        self.inputs = config.convexes * sum(self.fields)

        side = math.ceil(config.convexes ** (1 / 3) - 1e-9)
        ticks = (torch.arange(side) + 0.5) / side - 0.5
        rows = torch.linspace(0, side**3 - 1, config.convexes).round().long()
        self.register_buffer("lattice", torch.cartesian_prod(ticks, ticks, ticks)[rows], persistent=False)
        angles = torch.arange(self.faces - 2) * (2 * math.pi / (self.faces - 2))
        around = torch.stack([angles.cos(), angles.sin(), torch.zeros_like(angles)], 1)
        caps = torch.tensor([[0.0, 0.0, 1.0], [0.0, 0.0, -1.0]])
        self.register_buffer("directions", torch.cat([around, caps]), persistent=False)

    def forward(self, outputs: Tensor) -> Tensor:
        """Planes with unit normals from the decoder's [B, inputs]."""
        shift, size, warp, tilt, cut = outputs.unflatten(1, (self.config.convexes, -1)).split(self.fields, -1)
        center = self.lattice + 0.1 * shift
        half = (
            0.8 * torch.sigmoid(0.4 * size - 1.6) - 0.04
        )  # below zero, a convex that the shape does not need is empty
        bend = 0.04 * self.directions @ warp.unflatten(-1, (3, 3)) + 0.02 * tilt.unflatten(-1, (-1, 3))
        normals = functional.normalize(self.directions + bend, dim=-1)
        reach = (half @ self.directions.abs().T) * (1.05 - 0.5 * torch.sigmoid(cut - 1.0))
        offsets = -(normals * center[:, :, None]).sum(-1) - reach
        return torch.cat([normals, offsets[..., None]], -1).flatten(1, 2)

    def members(self) -> Tensor:
        """[C, P] bool: the planes that bound each convex."""
        return torch.eye(self.config.convexes, dtype=torch.bool).repeat_interleave(self.faces, 1)

    def contains(self, planes: Tensor, points: Tensor) -> Tensor:
        return self._distances(planes, points).amin(1) < 0

    def losses(self, planes: Tensor, points: Tensor, inside: Tensor, progress: Tensor) -> dict[str, Tensor]:
        distances = self._distances(planes, points)
        first, last = self.config.sharpness
        time = (progress / self.config.discrete_from).clamp(max=1)
        logits = distances * (-first * torch.exp(time * math.log(last / first)))
        union = torch.where(time < 1, logits.logsumexp(1), logits.amax(1))
        # CvxNet's guidance: a convex that holds no solid point is drawn to the nearest.
        stranded = (distances + 2 * (1 - inside[:, None])).amin(2).relu()
        # Cross-entropy reaches far, so it places the convexes. But where the code is in doubt it pays for thin sheets
        # that hold the logit near zero, so it gives way to a smooth count of the wrong points, which does not.
        margin = union * (2 * inside - 1)
        entropy = 2 * (functional.softplus(-margin) / 2).log1p()
        wrong = 1 - margin * (4 + margin.square()).rsqrt()
        occupancy = torch.lerp(entropy.mean(), wrong.mean(), (2 * time).clamp(max=0.85))
        return {"occupancy": occupancy, "guidance": 0.3 * stranded.mean()}

    def _distances(self, planes: Tensor, points: Tensor) -> Tensor:
        """[B, C, N] signed distance to each convex: exact inside it, a lower bound outside."""
        return plane_values(planes, points).unflatten(1, (self.config.convexes, -1)).max(2).values


TREES: dict[str, type[LearnedTree] | type[PrismTree]] = {"learned": LearnedTree, "prisms": PrismTree}
