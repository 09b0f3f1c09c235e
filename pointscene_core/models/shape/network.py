"""The class-conditional VAE: occupancy grid -> code -> planes."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from pointscene_core.models.shape.config import ShapeConfig
from pointscene_core.models.shape.trees import TREES


class ShapeNetwork(nn.Module):
    coordinates: Tensor
    one_hot: Tensor

    def __init__(self, config: ShapeConfig, classes: int) -> None:
        super().__init__()
        self.config = config
        side = config.grid // config.fold
        ticks = (2 * torch.arange(side) + 1) / side - 1
        coordinates = torch.stack(torch.meshgrid(ticks, ticks, ticks, indexing="ij"), -1)
        self.register_buffer("coordinates", coordinates, persistent=False)
        self.register_buffer("one_hot", torch.eye(classes), persistent=False)

        channels = (config.fold**3 + 3 + classes, *config.encoder_channels)
        layers: list[nn.Module] = []
        for before, after in pairwise(channels):
            norm = nn.BatchNorm3d(after) if config.batch_norm else nn.GroupNorm(1, after)
            layers += [nn.Conv3d(before, after, 4, 2, 1), norm, nn.LeakyReLU()]
        features = channels[-1] * (side >> len(config.encoder_channels)) ** 3
        head = _perceptron((features, *config.encoder_widths, 2 * config.latent), config.batch_norm)
        self.encoder = nn.Sequential(*layers, nn.Flatten(), *head)

        self.tree = TREES[config.tree](config)
        widths = (config.latent + classes, *config.decoder_widths, self.tree.inputs)
        self.decoder = nn.Sequential(*_perceptron(widths, config.batch_norm))

    def encode(self, grids: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Means and log-variances, each [B, latent] float32, of [B, grid, grid, grid] uint8 grids and [B] classes."""
        fold, side = self.config.fold, len(self.coordinates)
        blocks = grids.reshape(-1, side, fold, side, fold, side, fold).permute(0, 1, 3, 5, 2, 4, 6).flatten(4)
        cells = blocks.shape[:4]
        classes = self.one_hot[labels][:, None, None, None]
        inputs = torch.cat(
            [
                blocks * (self.config.occupancy_gain / 255),
                self.coordinates.expand(*cells, -1),
                classes.expand(*cells, -1),
            ],
            -1,
        )
        mean, log_variance = self.encoder(inputs.permute(0, 4, 1, 2, 3)).float().chunk(2, 1)
        # Starting with little noise lets the decoder take up the code before the prior can silence it.
        return mean, (log_variance - 4).clamp(-12, 4)

    def decode(self, codes: Tensor, labels: Tensor) -> Tensor:
        """[B, planes, 4] from [B, latent] codes and [B] classes. Call it outside autocast: geometry needs float32."""
        return self.tree(self.decoder(self.condition(codes, labels)))

    def condition(self, codes: Tensor, labels: Tensor) -> Tensor:
        """[B, latent + classes]: the code, then the class, scaled to weigh as much as the whole code."""
        return torch.cat([codes, self.one_hot[labels] * self.config.latent**0.5], 1)


class Sketcher(nn.Module):
    """A second decoder, for training only, that draws a coarse grid.

    Planes feel only the points beside them, so they are slow to ask the code for a part that they do not yet cover.
    """

    SIDE = 16

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*_perceptron((inputs, 256, self.SIDE**3), batch_norm=False))

    def forward(self, conditioned: Tensor, grids: Tensor) -> Tensor:
        """The loss against the encoder's [B, grid, grid, grid] input. A cell counts if any part of it is solid."""
        k = grids.shape[1] // self.SIDE
        solid = grids.reshape(-1, self.SIDE, k, self.SIDE, k, self.SIDE, k).amax((2, 4, 6)) > 0
        return functional.binary_cross_entropy_with_logits(self.layers(conditioned), solid.flatten(1).float())


def _perceptron(widths: tuple[int, ...], batch_norm: bool) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for before, after in pairwise(widths[:-1]):
        layers += [nn.Linear(before, after), (nn.BatchNorm1d if batch_norm else nn.LayerNorm)(after), nn.LeakyReLU()]
    return [*layers, nn.Linear(widths[-2], widths[-1])]
