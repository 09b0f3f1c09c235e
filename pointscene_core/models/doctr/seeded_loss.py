"""The compact network's losses: the paper's terms with weights, and what each site votes for."""

import torch
from torch import Tensor

from pointscene_core.models.doctr.heads import DoctrOutput
from pointscene_core.models.doctr.loss import PaperLoss
from pointscene_core.models.doctr.matcher import Comparison, Match
from pointscene_core.models.doctr.queries import Seeding
from pointscene_core.models.layers.batch import Batch, mean_over, take
from pointscene_core.models.layers.box_coding import cross_entropy

WEIGHTS = {"class": 6, "mask": 5, "dice": 2, "shape": 3}  # the other terms have 1


class SeededLoss(PaperLoss):
    def __call__(self, output: DoctrOutput, pairs: Comparison, match: Match, batch: Batch) -> dict[str, Tensor]:
        assert output.seeding is not None and match.key_owners is not None
        terms = super().__call__(output, pairs, match, batch)
        losses = {name: WEIGHTS.get(name, 1) * value for name, value in terms.items()}
        labels = take(batch.labels, match.rows).clamp(min=0)  # spare queries too must know what they describe
        losses["kind"] = mean_over(cross_entropy(output.classes[..., :-1], labels), match.weights)
        return losses | self._seeding_losses(output.seeding, match.key_owners, batch)

    def _box_loss(self, output: DoctrOutput, truth: Tensor, batch: Batch) -> Tensor:
        return self.coder.loss(output.boxes, output.anchors, truth, None, batch.has_fronts[:, None])

    def _seeding_losses(self, seeding: Seeding, owners: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Each key's class and box against those of its object, `owners` [B, K]."""
        labels = torch.where(owners >= 0, take(batch.labels, owners), seeding.classes.shape[-1] - 1)
        sizes = owners.new_zeros(len(owners), batch.labels.shape[1] + 1).scatter_add_(
            1, owners + 1, torch.ones_like(owners)
        )
        weights = (owners >= 0) * take(sizes, owners + 1).float().rsqrt()  # large objects must not drown out small ones
        box_loss = self.coder.loss(
            seeding.boxes, seeding.origins, take(batch.boxes, owners), labels, batch.has_fronts[:, None]
        )
        known = seeding.keys.valid & batch.has_masks[:, None]
        return {
            "site_class": 2 * mean_over(cross_entropy(seeding.classes, labels), known * (0.7 + 4 * weights)),
            "site_box": mean_over(box_loss, weights),
        }
