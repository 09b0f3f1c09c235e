"""The training tasks of PQ-Transformer and DOCTR."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pointscene_core.data.sample import Sample
from pointscene_core.errors import InputError
from pointscene_core.evaluation.metrics.detection import average_precision
from pointscene_core.evaluation.metrics.layout import wall_f1
from pointscene_core.files import write_whole
from pointscene_core.models.detections import Detections
from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.detector import DoctrDetector
from pointscene_core.models.doctr.matcher import compare
from pointscene_core.models.doctr.network import Doctr
from pointscene_core.models.layers.batch import Batch, take
from pointscene_core.models.layers.box_coding import TemplateCoder
from pointscene_core.models.pq.config import PQConfig
from pointscene_core.models.pq.decoding import distinct_walls
from pointscene_core.models.pq.detector import PQDetector, draw_input
from pointscene_core.models.pq.network import PQTransformer
from pointscene_core.models.shape.model import ShapeModel
from pointscene_core.models.weights import weights_path, write_weights
from pointscene_core.scene import IN_WALL, Shape
from pointscene_core.training.augmentation import augment
from pointscene_core.training.recipe import Recipe
from pointscene_core.training.rooms import RoomPool

HEADROOM = 1.18  # rows of each level in a graphed step, over the mean batch's


class _RoomTask:
    """Draws augmented batches of rooms, and scores the weights that were saved last."""

    def __init__(self, recipe: Recipe, pool: RoomPool, validation: Sequence[Sample]) -> None:
        self.recipe, self.pool, self.validation, self.classes = recipe, pool, validation, pool.classes
        self.rows = torch.zeros(recipe.batch, dtype=torch.long, device=pool.device)
        self.saved = Path()
        self.notes: dict[str, object] = {}  # what the starting weights pass on to the saved ones

    def prepare(self, progress: float) -> None:
        self.rows.copy_(self.pool.choose(self.recipe.batch), non_blocking=True)

    def _batch(self) -> Batch:
        return augment(self.pool.batch(self.rows), self.recipe.augmentation)

    def _detect(self, kind: type[PQDetector | DoctrDetector]) -> list[Detections]:
        detector = kind(self.saved, self.pool.device, graphs=False)
        return [detector.detect(sample.points) for sample in self.validation]

    def _box_scores(self, found: Sequence[Detections]) -> dict[str, float]:
        by_class = {iou: average_precision(self.validation, found, self.classes, iou) for iou in (0.25, 0.5)}
        return {f"mAP@{iou}": float(np.mean(list(scores.values()))) for iou, scores in by_class.items() if scores}


class PQTask(_RoomTask):
    def __init__(self, config: PQConfig, recipe: Recipe, pool: RoomPool, validation: Sequence[Sample]) -> None:
        super().__init__(recipe, pool, validation)
        self.network = PQTransformer(config, len(self.classes)).to(pool.device)
        if isinstance(self.network.coder, TemplateCoder):
            self.network.coder.templates.copy_(pool.mean_sizes())
        solid = torch.tensor([label not in IN_WALL for label in self.classes], device=pool.device)
        self.loss = self.network.variant.loss(config, self.network.coder, solid)

    def losses(self) -> dict[str, Tensor]:
        batch = self._batch()
        rows = draw_input(self.network.config, batch.points, batch.valid, torch.rand_like(batch.points[..., 0]))
        batch = replace(batch, points=take(batch.points, rows), instances=take(batch.instances, rows))
        output = self.network(batch.points)
        return self.loss(output, self.network.variant.match(output, batch), batch)

    def validate(self) -> dict[str, float]:
        if not self.validation:
            return {}
        found = self._detect(PQDetector)
        truths, walls = [], []
        for sample, detections in zip(self.validation, found, strict=True):
            if sample.walls is not None:
                rows = distinct_walls(detections.walls, detections.wall_scores, thickness=0.4)
                truths.append(sample.walls)
                walls.append(detections.walls[rows[detections.wall_scores[rows] > 0.5]])
        return self._box_scores(found) | ({"wall_F1": wall_f1(truths, walls)} if truths else {})

    def save(self, folder: Path) -> None:
        write_weights(folder, "pq", self.network, self.network.config, self.classes, self.notes)
        self.saved = folder


class DoctrTask(_RoomTask):
    """Learns the codes that the shape model in `shape_folder` gives `shapes`; without a folder, no shapes."""

    def __init__(
        self,
        config: DoctrConfig,
        recipe: Recipe,
        pool: RoomPool,
        validation: Sequence[Sample],
        shapes: Sequence[Shape],
        shape_folder: Path | None,
    ) -> None:
        super().__init__(recipe, pool, validation)
        if recipe.data.objects > config.queries:
            raise InputError(f"data.objects is {recipe.data.objects}, over the network's {config.queries} queries")
        self.shape_file, self.fingerprint = b"", ""
        codes = np.empty((2, 0, 2 * config.shape_latent), np.float32)
        if shape_folder is not None:
            model = ShapeModel.load(shape_folder, pool.device)
            self.shape_file, self.fingerprint = weights_path(shape_folder, "shape").read_bytes(), model.fingerprint
            config = replace(config, shape_latent=model.latent)
            codes = np.stack([model.encode(shapes, mirrored) for mirrored in (False, True)])
        unknown = np.full((2, max(len(shapes) - codes.shape[1], 1), codes.shape[2]), np.nan, np.float32)
        self.codes = torch.from_numpy(np.concatenate([codes, unknown], 1)).to(pool.device)
        self.network = Doctr(config, len(self.classes)).to(pool.device)
        self.loss = self.network.variant.loss(config, self.codes)
        self.capacities = self._measure_capacities() if pool.device.type == "cuda" else None

    def clear_wrong_codes(self, learnt: str) -> None:
        """`learnt` is the fingerprint of the starting weights' shape model, if any.

        Codes of another model, or random ones that no shape will correct, become zero: each class's typical shape.
        """
        if learnt != self.fingerprint and (learnt or not self.codes.isfinite().any()):
            heads = self.network.heads
            fit = [heads.shape_fit.correct.weight] if heads.shape_fit else []
            for parameter in [*heads.shape_head[-1].parameters(), *fit]:
                nn.init.zeros_(parameter)

    def losses(self) -> dict[str, Tensor]:
        batch = self._batch()
        pyramid = self.network.voxelise(batch.points, batch.valid, self.capacities)
        if not len(pyramid.levels[0].valid):  # only empty rooms were drawn: nothing to learn, so skip the step
            return {"class": self.network.heads.classify.bias.sum() * torch.nan}
        config, output = self.network.config, self.network(batch.points, pyramid, batch.segments)
        pairs = compare(config, output, pyramid, batch)
        return self.loss(output, pairs, self.network.variant.match(config, output, pairs, pyramid, batch), batch)

    def validate(self) -> dict[str, float]:
        return self._box_scores(self._detect(DoctrDetector)) if self.validation else {}

    def save(self, folder: Path) -> None:
        if self.shape_file:
            write_whole(weights_path(folder, "shape"), self.shape_file)
        notes = self.notes | {"shape_model": self.fingerprint}
        write_weights(folder, "doctr", self.network, self.network.config, self.classes, notes)
        self.saved = folder

    def _measure_capacities(self) -> tuple[int, ...]:
        """Room for nearly every batch. One that overflows loses the end of its last room."""
        sizes = []
        for _ in range(16):
            self.prepare(0)
            batch = self._batch()
            sizes.append([len(level.valid) for level in self.network.voxelise(batch.points, batch.valid).levels])
        rows = np.maximum(HEADROOM * np.mean(sizes, 0), np.max(sizes, 0))
        return tuple(int(count) // 128 * 128 + 128 for count in rows)
