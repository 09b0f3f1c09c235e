"""Training the shape model."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from pointscene_core.errors import InputError
from pointscene_core.models.shape.config import ShapeConfig
from pointscene_core.models.shape.network import ShapeNetwork, Sketcher
from pointscene_core.models.shape.voxels import SIDE
from pointscene_core.models.weights import write_weights
from pointscene_core.scene import Shape
from pointscene_core.training.shape_batches import VoxelLibrary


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
        if config.batch_norm and batch < 2:
            raise InputError("a shape model with BatchNorm needs a batch of 2 or more")
        self.config, self.batch, self.device = config, batch, torch.device(device)
        self.vae = ShapeNetwork(config, len(self.classes))
        self._sketcher = Sketcher(config.latent + len(self.classes)) if config.sketch_weight else None
        self.network: nn.Module = nn.ModuleList([m for m in (self.vae, self._sketcher) if m is not None]).to(device)
        self.progress = torch.zeros((), device=device)

        self._training = VoxelLibrary(shapes, self.classes, config, device)
        held_out = [shape for shape in validation if shape.label in self.classes]
        self._validation = VoxelLibrary(held_out, self.classes, config, device) if held_out else None

    def prepare(self, progress: float) -> None:
        self.progress.fill_(progress)

    def losses(self) -> dict[str, Tensor]:
        typical = torch.rand(self.batch, device=self.device) < self.config.anchored
        grids, labels, points, inside = self._training.draw(typical)
        mean, log_variance = self.vae.encode(grids, labels)
        with torch.autocast(self.device.type, enabled=False):
            codes = mean + torch.randn_like(mean) * (0.5 * log_variance).exp()
            codes = self._as_predicted(codes, typical)
            losses = self.vae.tree.losses(self.vae.decode(codes, labels), points, inside, self.progress)
            if self._sketcher is not None:
                weight = self.config.sketch_weight * (1 - self.progress / self.config.discrete_from).clamp(min=0)
                losses["sketch"] = weight * self._sketcher(self.vae.condition(codes, labels), grids)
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
        scores = []
        for rows in torch.arange(len(library.labels), device=self.device).split(self.batch):
            corners, inside = library.probe(rows, library.cells[rows, ::4])
            mean, log_variance = self.vae.encode(library.grids[rows], library.labels[rows])
            ious = []
            for codes in (mean, torch.zeros_like(mean)):
                planes = self.vae.decode(codes, library.labels[rows])
                found = self.vae.tree.contains(planes, corners + 0.5 / SIDE)
                ious.append(100 * (found & inside).sum(1) / (found | inside).sum(1).clamp(min=1))
            scores.append(torch.stack([*ious, _divergence(mean, log_variance).sum(1)], 1))
        self.network.train(was_training)
        return dict(zip(("iou", "zero_code_iou", "nats"), torch.cat(scores).mean(0).tolist(), strict=True))

    def save(self, folder: Path) -> None:
        write_weights(folder, "shape", self.vae, self.config, self.classes, {})

    def _as_predicted(self, codes: Tensor, typical: Tensor) -> Tensor:
        """Prepare the decoder for DOCTR, whose regression shrinks a code towards zero as far as it is in doubt.

        Some codes shrink and must still give their shape. Codes near zero must give the class's typical shape, where
        a plain VAE would draw a blend with both legs and a pedestal.
        """
        chosen = torch.rand_like(codes[:, :1]) < self.config.shrunk
        codes = codes * (1 - 0.6 * chosen * torch.rand_like(codes[:, :1]))
        return torch.where(typical[:, None], 0.15 * torch.randn_like(codes), codes)


def _divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL from the unit normal, for each dimension."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance)
