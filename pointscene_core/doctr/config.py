"""DOCTR's sizes and switches."""

from dataclasses import dataclass, field

from pointscene_core.doctr.unet import UNetConfig
from pointscene_core.errors import InputError
from pointscene_core.layers.attention import ROTARY_HEAD_WIDTH


@dataclass(frozen=True)
class DoctrConfig:
    """The defaults are the paper's and, where it is silent, Mask3D's."""

    voxel: float = 0.02
    unet: UNetConfig = field(default_factory=UNetConfig)
    furnished_only: bool = False  # leave out floor and ceiling points
    superpoints: bool = True
    queries: int = 100
    seeded: bool = False  # start queries from object sites and steer them by centre votes; else from anywhere
    width: int = 128  # of each half of a query
    heads: int = 8
    hidden: int = 1024
    mask_width: int = 128
    levels: tuple[int, ...] = (4, 3, 2, 1)  # of the U-Net, in the order that a pass attends to them
    keys: tuple[int, ...] = (200, 800, 3200, 12_800)  # at most, for each of those levels
    all_keys_at_test: bool = True
    passes: int = 3
    shape_latent: int = 128  # training sets this from the shape model
    no_object_weight: float = 0.1
    disentangled: bool = True  # Table 3: SGDQ
    hybrid_matching: bool = True  # Table 3
    refine_boxes: bool = True  # Table 3: MEBR

    def __post_init__(self) -> None:
        if len(self.levels) != len(self.keys):
            raise InputError("levels and keys must be equally long")
        if self.seeded and self.width != ROTARY_HEAD_WIDTH * self.heads:
            raise InputError(f"seeded queries need a width of {ROTARY_HEAD_WIDTH} times the heads")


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
        no_object_weight=1.0,
    ),
}
