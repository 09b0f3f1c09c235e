"""Voxelised shapes that stay on the training device, where batches are drawn without the host."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from pointscene_core.models.shape.config import ShapeConfig
from pointscene_core.models.shape.voxels import POOL, SIDE, training_cells
from pointscene_core.scene import Shape


class VoxelLibrary:
    """The shapes of the given classes, sorted by class. `grids` and `cells` are those of `training_cells`."""

    def __init__(
        self, shapes: Sequence[Shape], classes: tuple[str, ...], config: ShapeConfig, device: torch.device | str
    ) -> None:
        self._config = config
        shapes = [shape for label in classes for shape in shapes if shape.label == label]
        self.grids, self.cells, self._bits = (torch.from_numpy(a).to(device) for a in training_cells(shapes, config))
        self.labels = torch.tensor([classes.index(shape.label) for shape in shapes], device=device)

        sizes = self.labels.bincount()
        self._class_size = sizes[self.labels]
        self._class_start = (sizes.cumsum(0) - sizes)[self.labels]
        typical = [_most_typical(grids) if len(grids) else 0 for grids in self.grids.split(sizes.tolist())]
        self._class_typical = self._class_start + torch.tensor(typical, device=device)[self.labels]
        chances = self._class_size.float().rsqrt()  # halfway between drawing shapes evenly and classes evenly
        self._thresholds = (chances.cumsum(0) / chances.sum())[:-1]

    def draw(self, typical: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Grids, classes, [B, N, 3] points and their [B, N] occupancy for random shapes, half of them mirrored in y.

        Where `typical` [B] is true, the shape is the most typical of a random class.
        """
        device, size = typical.device, (len(typical), self._config.samples)
        rows = torch.searchsorted(self._thresholds, torch.rand(len(typical), device=device))
        rows = torch.where(typical, self._class_typical[rows], rows)

        # A shape's own points rarely fall where its peers have legs or arms, so alone they would let those appear.
        peers = torch.randint(2**24, size, device=device) % self._class_size[rows][:, None]
        peers += self._class_start[rows][:, None]
        sources = torch.where(torch.rand(size, device=device) < self._config.borrowed, peers, rows[:, None])
        corners, inside = self.probe(rows, self.cells[sources, torch.randint(POOL, size, device=device)])

        x, y, z = (corners + torch.rand_like(corners) / SIDE).unbind(-1)
        mirrored = (torch.rand(len(typical), device=device) < 0.5) & ~typical
        points = torch.stack([x, torch.where(mirrored[:, None], -y, y), z], -1)
        grids = self.grids[rows]
        grids = torch.where(mirrored[:, None, None, None], grids.flip(2), grids)
        return grids, self.labels[rows], points, inside.float()

    def probe(self, rows: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The low corners [B, N, 3] of [B, N] cells, and whether they are solid in [B] shapes."""
        cells = cells.long()
        indices = torch.stack([cells // SIDE**2, cells // SIDE % SIDE, cells % SIDE], -1)
        return indices / SIDE - 0.5, (self._bits[rows[:, None], cells // 8].long() >> cells % 8) % 2 == 1


def _most_typical(grids: Tensor) -> int:
    """Which of [S, G, G, G] grids is, seen coarsely, most like the others and their mirror images."""
    coarse = functional.avg_pool3d(grids.float(), grids.shape[1] // 8).sqrt()
    coarse = functional.normalize(coarse.flatten(1)).view_as(coarse)
    mean = coarse.mean(0)
    return int((coarse * (mean + mean.flip(1))).sum((1, 2, 3)).argmax())
