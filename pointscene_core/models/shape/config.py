"""Sizes and loss schedule of the shape model."""

from dataclasses import dataclass

from pointscene_core.models.settings import check_numbers, require


@dataclass(frozen=True)
class ShapeConfig:
    """The defaults are the BSP-Net VAE that DOCTR takes from DIMR. Times are fractions of the training run."""

    latent: int = 128
    planes: int = 4096
    convexes: int = 256
    tree: str = "learned"  # "learned": BSP-Net's matrix T; "prisms": every convex owns an equal share of the planes

    grid: int = 64  # side of the encoder's input
    fold: int = 1  # blocks of this side become channels before the first convolution
    occupancy_gain: float = 1.0  # against the coordinate and class channels, which would drown thin parts
    encoder_channels: tuple[int, ...] = (32, 64, 128, 256)  # each halves the grid
    encoder_widths: tuple[int, ...] = ()
    decoder_widths: tuple[int, ...] = (512, 1024, 2048)
    batch_norm: bool = True  # otherwise layer norm

    samples: int = 4096  # points a shape and step
    near_surface: bool = False  # otherwise half fall inside and half outside, evenly
    borrowed: float = 0.0  # share of the points that come from other shapes of the class
    shrunk: float = 0.0  # share of the codes that are scaled by 0.4 to 1
    anchored: float = 0.0  # share of the batch that ties the zero code to a typical shape of the class
    discrete_from: float = 400 / 900
    overlap_from: float = 800 / 900  # learned tree only
    sharpness: tuple[float, float] = (20.0, 200.0)  # prisms only: logits per box side, at the start and when discrete
    sketch_weight: float = 0.0  # of a coarse grid decoded from the code; fades out by the discrete phase
    kl_weight: float = 0.15  # of the mean over dimensions
    kl_full_from: float = 1.0

    def __post_init__(self) -> None:
        sizes = "latent planes convexes grid fold encoder_channels encoder_widths decoder_widths samples"
        check_numbers(self, "network.", f"{sizes} sharpness discrete_from kl_full_from", "borrowed shrunk anchored")
        require(self.tree in ("learned", "prisms"), f"network.tree is learned or prisms, not {self.tree!r}")
        require(self.tree == "learned" or self.planes >= 5 * self.convexes, "prisms need five planes each, or more")
        require(self.grid in (16, 32, 64), "network.grid is 16, 32 or 64")
        require(
            self.encoder_channels and self.grid % (self.fold << len(self.encoder_channels)) == 0,
            "network.grid must be a multiple of fold, doubled for each of one or more encoder_channels",
        )


PRESETS = {
    "paper": ShapeConfig(),
    "compact": ShapeConfig(
        latent=32,
        planes=27 * 14,
        convexes=27,
        tree="prisms",
        grid=32,
        fold=2,
        occupancy_gain=10.0,
        encoder_channels=(32, 64),
        encoder_widths=(384, 384),
        decoder_widths=(384, 384, 384),
        batch_norm=False,
        samples=1024,
        near_surface=True,
        borrowed=0.4,
        shrunk=0.25,
        anchored=0.06,
        discrete_from=0.7,
        sharpness=(30.0, 150.0),
        sketch_weight=2.0,
        kl_weight=0.06,
        kl_full_from=0.4,
    ),
}
