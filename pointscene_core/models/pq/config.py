"""PQ-Transformer's sizes and switches."""

from dataclasses import dataclass

from pointscene_core.models.layers.attention import ROTARY_HEAD_WIDTH
from pointscene_core.models.settings import check_numbers, require


@dataclass(frozen=True)
class Abstraction:
    """A set-abstraction layer: `neighbours` within `radius` metres of each of `centres` points."""

    centres: int
    radius: float
    neighbours: int
    widths: tuple[int, ...]


@dataclass(frozen=True)
class PQConfig:
    """The defaults are the paper's, for ScanNet."""

    points: int = 40_000
    candidates: int = 40_000  # the first sampling chooses among this many of the points
    floor_weight: float = 1.0  # how readily floor and ceiling points are drawn
    heights: bool = False  # give each neighbour's height to the set abstractions
    abstractions: tuple[Abstraction, ...] = (
        Abstraction(2048, 0.2, 64, (128, 128, 256)),
        Abstraction(1024, 0.4, 32, (256, 256, 512)),
        Abstraction(512, 0.8, 16, (256, 256, 512)),
        Abstraction(256, 1.2, 16, (256, 256, 512)),
    )
    propagation_width: int = 512
    width: int = 288
    heads: int = 8
    hidden: int = 2048
    layers: int = 6  # 0 for Table V
    dropout: float = 0.1
    rotary: bool = False
    object_proposals: int = 256  # 0 for either of these gives Table VI's single-task networks
    quad_proposals: int = 256
    shared_proposals: bool = False  # Table VI, "one proposal"
    heading_bins: int = 1  # with `templates`; 1 gives axis-aligned boxes
    templates: bool = True  # sizes from class templates, else `FootprintCoder`
    guided: bool = False  # the compact proposals, matcher, loss and decoding; see variants.py
    proposal_loss: bool = True  # Table IV
    intermediate_loss: bool = True
    physical_weight: float = 0.18  # Table III. With unit normals, this matches the authors' strength at batch 8

    def __post_init__(self) -> None:
        sizes = "points candidates propagation_width width heads hidden heading_bins"
        check_numbers(self, "network.", positive=sizes, shares="dropout")
        require(len(self.abstractions) == 4, "network.abstractions must list four layers")
        for layer in self.abstractions:
            check_numbers(layer, "network.abstractions.", positive="centres radius neighbours widths")
            require(len(layer.widths) > 1, "network.abstractions need two widths or more")
        centres = [min(self.points, self.candidates), *(layer.centres for layer in self.abstractions)]
        require(centres == sorted(centres)[::-1], "no abstraction may have more centres than it has points")
        require(
            0 < max(self.object_proposals, self.quad_proposals) <= centres[2],
            f"the network needs proposals, and of each kind no more than its {centres[2]} seeds",
        )
        require(self.object_proposals or not self.shared_proposals, "shared proposals need object proposals")
        require(self.width % self.heads == 0, "network.width must be a multiple of the heads")
        require(
            not self.rotary or self.width == ROTARY_HEAD_WIDTH * self.heads,
            f"rotary positions need a width of {ROTARY_HEAD_WIDTH} times the heads",
        )


PRESETS = {
    "paper": PQConfig(),
    "compact": PQConfig(
        points=24_576,
        candidates=8192,
        floor_weight=0.05,
        heights=True,
        abstractions=(
            Abstraction(2048, 0.2, 32, (32, 64, 96)),
            Abstraction(1024, 0.4, 24, (96, 96, 160)),
            Abstraction(512, 0.8, 16, (128, 128, 192)),
            Abstraction(256, 1.4, 16, (160, 160, 256)),
        ),
        propagation_width=256,
        width=192,
        heads=6,
        hidden=512,
        layers=4,
        dropout=0.0,
        rotary=True,
        object_proposals=160,
        quad_proposals=128,
        templates=False,
        guided=True,
        physical_weight=0.01,
    ),
}
