"""Between a head's raw outputs and boxes."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """For `logits` [..., C] and `targets` that broadcast to [...]; unreduced."""
    return -pick(logits.log_softmax(-1), targets)


def pick(values: Tensor, index: Tensor) -> Tensor:
    """`values[..., index]`, elementwise."""
    return values.gather(-1, index.expand(values.shape[:-1])[..., None])[..., 0]


def huber(errors: Tensor, threshold: float) -> Tensor:
    """Smooth L1, elementwise: a parabola up to `threshold`, and a slope of 1 beyond."""
    return F.smooth_l1_loss(errors, errors.new_zeros(()).expand_as(errors), reduction="none", beta=threshold)


def _bins(yaw: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The nearest of `count` bins centred on multiples of 2 pi / count, and the residual in half bins."""
    turns = yaw * (count / math.tau)
    return turns.round().long() % count, 2 * (turns - turns.round())


def _heading_loss(logits: Tensor, bins: Tensor, has_front: Tensor) -> Tensor:
    """Cross-entropy, for which a box without a known front is as right turned half round."""
    count = logits.shape[-1]
    log_chances = logits.log_softmax(-1)
    ahead, behind = pick(log_chances, bins), pick(log_chances, (bins + count // 2) % count)
    return -torch.where(has_front, ahead, torch.logaddexp(ahead, behind))


class TemplateCoder(nn.Module):
    """VoteNet's boxes: centre offset 3, heading bins H + H, size class C, size residuals C x 3."""

    templates: Tensor

    def __init__(self, classes: int, heading_bins: int) -> None:
        super().__init__()
        self.parts = (3, heading_bins, heading_bins, classes, 3 * classes)
        self.register_buffer("templates", torch.ones(classes, 3))

    def decode(self, raw: Tensor, origins: Tensor) -> Tensor:
        offset, heading, turn, size_class, residuals = raw.split(self.parts, -1)
        bins, classes, count = heading.argmax(-1), size_class.argmax(-1), self.parts[1]
        size = self.templates[classes] * (1 + self._residual(residuals, classes))
        yaw = (bins + pick(turn, bins) / 2) * (math.tau / count if count > 1 else 0.0)
        return torch.cat([origins + offset, size, yaw[..., None]], -1)

    def loss(self, raw: Tensor, origins: Tensor, boxes: Tensor, labels: Tensor, has_front: Tensor) -> Tensor:
        """PQ-Transformer's Eq. 17, for each box."""
        offset, heading, turn, size_class, residuals = raw.split(self.parts, -1)
        bins, residual = _bins(boxes[..., 6], self.parts[1])
        return (
            huber(origins + offset - boxes[..., :3], 1.0).sum(-1)
            + 0.1 * _heading_loss(heading, bins, has_front | (self.parts[1] == 1))
            + huber(pick(turn, bins) - residual, 1.0)
            + 0.1 * cross_entropy(size_class, labels)
            + huber(self._residual(residuals, labels) - (boxes[..., 3:6] / self.templates[labels] - 1), 1.0).sum(-1)
        )

    @staticmethod
    def _residual(residuals: Tensor, classes: Tensor) -> Tensor:
        return pick(residuals.unflatten(-1, (-1, 3)).transpose(-1, -2), classes[..., None])


class FootprintCoder:
    """Oriented boxes whose footprint does not depend on which side is taken for the front.

    Twelve heading bins of 30 degrees fall into three families, a quarter turn apart within each. A family has one
    residual angle and one footprint; the bin within it only names the front. So doubt about the front, which is common,
    never blends a box's width with its depth.
    """

    parts = (3, 12, 3, 3, 3, 1)  # centre offset, heading bins, then by family residual, log x, log y; log height

    def decode(self, raw: Tensor, origins: Tensor) -> Tensor:
        offset, heading, turn, along, across, height = raw.split(self.parts, -1)
        chances = heading.softmax(-1).unflatten(-1, (4, 3))
        family = chances.sum(-2).argmax(-1)
        quarter = pick(chances, family[..., None]).argmax(-1)
        size = self._log_size(along, across, height, family, quarter).clamp(-5, 3).exp()
        yaw = (3 * quarter + family + pick(turn, family) / 2) * (math.tau / 12)
        return torch.cat([origins + offset, size, yaw[..., None]], -1)

    def errors(self, raw: Tensor, origins: Tensor, boxes: Tensor, has_front: Tensor) -> tuple[Tensor, ...]:
        """For each box: the errors of centre [3] in metres and of log size [3], the heading bins' cross-entropy, and
        the error of the residual angle [1] in half bins."""
        offset, heading, turn, along, across, height = raw.split(self.parts, -1)
        bins, residual = _bins(boxes[..., 6], 12)
        return (
            origins + offset - boxes[..., :3],
            self._log_size(along, across, height, bins % 3, bins // 3) - boxes[..., 3:6].clamp(min=0.02).log(),
            _heading_loss(heading, bins, has_front),
            (pick(turn, bins % 3) - residual)[..., None],
        )

    def loss(self, raw: Tensor, origins: Tensor, boxes: Tensor, labels: Tensor | None, has_front: Tensor) -> Tensor:
        """The compact networks' sum of the `errors`, which stays steep down to a few centimetres or degrees."""
        centre, size, heading, turn = self.errors(raw, origins, boxes, has_front)
        return (
            1.5 * huber(centre, 0.05).sum(-1)
            + huber(size, 0.1).sum(-1)
            + 0.4 * heading
            + 0.3 * huber(turn, 0.1).sum(-1)
        )

    @staticmethod
    def _log_size(along: Tensor, across: Tensor, height: Tensor, family: Tensor, quarter: Tensor) -> Tensor:
        footprint = torch.stack([pick(along, family), pick(across, family)], -1)
        return torch.cat([torch.where(quarter[..., None] % 2 == 1, footprint.flip(-1), footprint), height], -1)
