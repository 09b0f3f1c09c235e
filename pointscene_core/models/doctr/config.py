"""DOCTR's sizes and switches."""

from dataclasses import dataclass, field

from pointscene_core.models.doctr.backbone import DEPTH, UNetConfig
from pointscene_core.models.layers.attention import ROTARY_HEAD_WIDTH
from pointscene_core.models.settings import check_numbers, require


@dataclass(frozen=True)
class DoctrConfig:
    """The defaults are the paper's and, where it is silent, Mask3D's."""

    voxel: float = 0.02
    unet: UNetConfig = field(default_factory=UNetConfig)
    furnished_only: bool = False  # leave out floor and ceiling points
    superpoints: bool = True
    queries: int = 100
    seeded: bool = False  # the compact queries, matcher, loss and decoding; see variants.py
    width: int = 128  # of each half of a query
    heads: int = 8
    hidden: int = 1024
    mask_width: int = 128
    levels: tuple[int, ...] = (4, 3, 2, 1)  # of the U-Net, in the order that a pass attends to them
    keys: tuple[int, ...] = (200, 800, 3200, 12_800)  # at most, for each of those levels
    all_keys_at_test: bool = True
    passes: int = 3
    shape_latent: int = 128  # training sets this from the shape model
    fit_shapes: bool = False  # correct shape codes by where the mask lies in the box
    no_object_weight: float = 0.1
    disentangled: bool = True  # Table 3: SGDQ
    hybrid_matching: bool = True  # Table 3
    refine_boxes: bool = True  # Table 3: MEBR

    def __post_init__(self) -> None:
        check_numbers(self, "network.", positive="voxel queries width heads hidden mask_width keys shape_latent")
        check_numbers(self.unet, "network.unet.", positive="stem_width widths blocks")
        require(len(self.unet.widths) == len(self.unet.blocks) == 8, "network.unet needs eight widths and blocks")
        require(self.unet.in_channels in (3, 8), "network.unet.in_channels is 3 or 8")
        require(self.unet.stem_kernel in (3, 5), "network.unet.stem_kernel is 3 or 5")
        require(self.levels and max(self.levels) < DEPTH, f"network.levels must list levels from 0 to {DEPTH - 1}")
        require(len(self.levels) == len(self.keys), "levels and keys must be equally long")
        require(self.width % self.heads == self.width % 2 == 0, "network.width must be even, and a multiple of heads")
        require(
            not self.seeded or self.width == ROTARY_HEAD_WIDTH * self.heads,
            f"seeded queries need a width of {ROTARY_HEAD_WIDTH} times the heads",
        )


PRESETS = {
    "paper": DoctrConfig(),
    "compact": DoctrConfig(
        voxel=0.05,
        unet=UNetConfig(in_channels=8, stem_kernel=3, widths=(48, 96, 128, 128, 96, 96, 64, 32), blocks=(1,) * 8),
        furnished_only=True,
        superpoints=False,
        queries=128,
        seeded=True,
        heads=4,
        hidden=512,
        mask_width=35,
        levels=(3, 2, 1),
        keys=(512, 2048, 4096),
        all_keys_at_test=False,
        passes=2,
        fit_shapes=True,
        no_object_weight=1.0,
    ),
}
