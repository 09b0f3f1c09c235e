"""DOCTR's prediction head: mask (Eq. 5) and class from a query's semantic part, box and shape from the geometric."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor, nn

from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.queries import Seeding
from pointscene_core.models.doctr.shape_fit import ShapeFit, occupancy
from pointscene_core.models.doctr.sites import KeyLevel
from pointscene_core.models.layers.box_coding import FootprintCoder
from pointscene_core.models.layers.dense import Linear, two_layers


class Stage(NamedTuple):
    """Q queries as the heads read them: `state` [B, Q, 2 x width], `mask_weights` [B, Q, M], `anchors` [B, Q, 3]."""

    state: Tensor
    mask_weights: Tensor
    anchors: Tensor


@dataclass(frozen=True, eq=False)
class DoctrOutput:
    """Q queries at S stages: all of them in training, else the last.

    A mask's logits are the products of `mask_weights` [S, B, Q, M] with the finest sites' `mask_features` [n, M].
    `classes` [S, B, Q, C + 1], `boxes` [S, B, Q, G] about `anchors` [S, B, Q, 3], and `ious` [S, B, Q] are raw.
    `shapes` [S, B, Q, 2 x latent] holds means, then log-variances; `codes` [B, Q, latent] are the means to decode.
    """

    mask_features: Tensor
    mask_weights: Tensor
    classes: Tensor
    anchors: Tensor
    boxes: Tensor
    ious: Tensor
    shapes: Tensor
    codes: Tensor
    seeding: Seeding | None


class Heads:
    """One set of weights serves every stage. Without disentangling (Table 3), every head reads the whole query."""

    def __init__(self, config: DoctrConfig, classes: int) -> None:
        self.latent, self.coder = config.shape_latent, FootprintCoder()
        self.part = part = config.width if config.disentangled else 2 * config.width
        self.norm = nn.LayerNorm(2 * config.width)
        self.mask_head, self.classify = two_layers(part, part, config.mask_width), Linear(part, classes + 1)
        self.box_head = two_layers(part, 2 * config.width, sum(self.coder.parts) + 1)
        self.shape_head = two_layers(part, 2 * config.width, 2 * config.shape_latent)
        self.shape_fit = ShapeFit(2 * config.width, config.shape_latent) if config.fit_shapes else None

    def mask_weights(self, state: Tensor) -> Tensor:
        """f_mask of Eq. 5, for a `state` [..., 2 x width] that has passed `norm`."""
        return self.mask_head(state[..., : self.part]).float()

    def predict(self, states: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The raw classes, boxes, IoU scores and shapes of `DoctrOutput`."""
        semantic, geometric = states[..., : self.part], states[..., -self.part :]
        boxes = self.box_head(geometric).float()
        return self.classify(semantic).float(), boxes[..., :-1], boxes[..., -1], self.shape_head(geometric).float()

    def codes(self, last: Stage, boxes: Tensor, shapes: Tensor, finest: KeyLevel) -> Tensor:
        """The last stage's mean codes [B, Q, latent], from its raw `boxes` and `shapes`."""
        means = shapes[..., : self.latent]
        if self.shape_fit is None:
            return means
        inside = (finest.logits(last.mask_weights) > 0) & finest.valid[:, None]
        cells = occupancy(self.coder.decode(boxes.detach(), last.anchors), finest.positions, inside)
        return means.detach() + self.shape_fit(last.state.detach(), cells)
