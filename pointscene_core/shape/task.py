"""Training the shape model. All data stays on the device, and batches are drawn there."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from pointscene_core.data.shapes import Shape
from pointscene_core.errors import InputError
from pointscene_core.shape.config import ShapeConfig
from pointscene_core.shape.network import ShapeNetwork
from pointscene_core.shape.voxels import POOL, SIDE, training_cells
from pointscene_core.weights.store import write_weights


class _Library:
    """Voxelised shapes on a device."""

    def __init__(
        self, shapes: Sequence[Shape], classes: tuple[str, ...], config: ShapeConfig, device: torch.device | str
    ) -> None:
        self.grids, self.cells, self.inside = (torch.from_numpy(a).to(device) for a in training_cells(shapes, config))
        self.labels = torch.tensor([classes.index(shape.label) for shape in shapes], device=device)

    def corners(self, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        """The low corners [B, N, 3] of [B] shapes' [B, N] training cells, and whether those are solid."""
        cells = self.cells[rows[:, None], columns]
        indices = torch.stack([cells // SIDE**2, cells // SIDE % SIDE, cells % SIDE], -1)
        return indices / SIDE - 0.5, self.inside[rows[:, None], columns]


class ShapeTask:
    """A `Task`. The model learns those of `classes` that have a shape; shapes of other labels are left out."""

    def __init__(
        self,
        config: ShapeConfig,
        shapes: Sequence[Shape],
        classes: tuple[str, ...],
        batch: int,
        device: torch.device | str,
        validation: Sequence[Shape] = (),
    ) -> None:
        present = {shape.label for shape in shapes}
        self.classes = tuple(label for label in classes if label in present)
        if not self.classes:
            raise InputError("the data set has no shapes of its classes, so there is nothing to train a shape model on")
        self.config, self.batch, self.device = config, batch, torch.device(device)
        self.network = ShapeNetwork(config, len(self.classes)).to(device)
        self.progress = torch.zeros((), device=device)

        self._training = _Library([s for s in shapes if s.label in self.classes], self.classes, config, device)
        held_out = [shape for shape in validation if shape.label in self.classes]
        self._validation = _Library(held_out, self.classes, config, device) if held_out else None
        # Halfway between drawing shapes evenly and classes evenly.
        chances = self._training.labels.bincount()[self._training.labels].float().rsqrt()
        self._thresholds = (chances.cumsum(0) / chances.sum())[:-1]

    def prepare(self, progress: float) -> None:
        self.progress.fill_(progress)

    def losses(self) -> dict[str, Tensor]:
        grids, labels, points, inside = self._draw()
        mean, log_variance = self.network.encode(grids, labels)
        with torch.autocast(self.device.type, enabled=False):
            codes = mean + torch.randn_like(mean) * (0.5 * log_variance).exp()
            losses = self.network.tree.losses(self.network.decode(codes, labels), points, inside, self.progress)
            weight = self.config.kl_weight * (self.progress / self.config.kl_full_from).clamp(max=1)
            return {**losses, "kl": weight * _divergence(mean, log_variance).mean()}

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """IoU in percent, over the training cells, of each shape's own code and of the zero code; the KL in nats."""
        library = self._validation
        if library is None:
            return {}
        was_training = self.network.training
        self.network.eval()
        columns = torch.arange(0, POOL, 4, device=self.device)[None]
        scores = []
        for rows in torch.arange(len(library.labels), device=self.device).split(self.batch):
            corners, inside = library.corners(rows, columns)
            mean, log_variance = self.network.encode(library.grids[rows], library.labels[rows])
            ious = []
            for codes in (mean, torch.zeros_like(mean)):
                planes = self.network.decode(codes, library.labels[rows])
                found = self.network.tree.contains(planes, corners + 0.5 / SIDE)
                ious.append(100 * (found & inside).sum(1) / (found | inside).sum(1).clamp(min=1))
            scores.append(torch.stack([*ious, _divergence(mean, log_variance).sum(1)], 1))
        self.network.train(was_training)
        return dict(zip(("iou", "zero_code_iou", "nats"), torch.cat(scores).mean(0).tolist(), strict=True))

    def save(self, folder: Path) -> None:
        write_weights(folder, "shape", self.network, self.config, self.classes, {})

    def _draw(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Grids, classes, points and their occupancy for a batch, half of it mirrored in y."""
        library = self._training
        rows = torch.searchsorted(self._thresholds, torch.rand(self.batch, device=self.device))
        corners, inside = library.corners(
            rows, torch.randint(POOL, (self.batch, self.config.samples), device=self.device)
        )
        x, y, z = (corners + torch.rand_like(corners) / SIDE).unbind(-1)
        mirrored = torch.rand(self.batch, 1, device=self.device) < 0.5
        grids = library.grids[rows]
        grids = torch.where(mirrored[..., None, None], grids.flip(2), grids)
        return grids, library.labels[rows], torch.stack([x, torch.where(mirrored, -y, y), z], -1), inside.float()


def _divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL from the unit normal, for each dimension."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance)
