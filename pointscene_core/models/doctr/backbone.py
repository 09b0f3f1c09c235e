"""DOCTR's backbone: a residual sparse U-Net. Parameters are named as in Mask3D, so its weights load as they are."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pointscene_core.ops.backend import kernels
from pointscene_core.ops.sparse import KernelMap, Pyramid, convolve_norm

DEPTH = 5  # levels of the pyramid: strides 1, 2, 4, 8 and 16

# The convolution that opens each stage, and its norm.
_OPENERS = (
    ("conv1p1s2", "bn1"),
    ("conv2p2s2", "bn2"),
    ("conv3p4s2", "bn3"),
    ("conv4p8s2", "bn4"),
    ("convtr4p16s2", "bntr4"),
    ("convtr5p8s2", "bntr5"),
    ("convtr6p4s2", "bntr6"),
    ("convtr7p2s2", "bntr7"),
)


@dataclass(frozen=True)
class UNetConfig:
    """Four stages down and four up. The defaults are Res16UNet34C."""

    in_channels: int = 3
    stem_kernel: int = 5
    stem_width: int = 32
    widths: tuple[int, ...] = (32, 64, 128, 256, 256, 128, 96, 96)
    blocks: tuple[int, ...] = (2, 3, 4, 6, 2, 2, 2, 2)


class _Convolution(nn.Module):
    """Weights [offsets, in, out], or [in, out] for kernel 1, laid out and initialised as MinkowskiEngine's."""

    packed: Callable[..., Tensor] | None = None

    def __init__(self, inputs: int, outputs: int, kernel: int, transposed: bool = False) -> None:
        super().__init__()
        bound = ((outputs if transposed else inputs) * kernel**3) ** -0.5
        shape = (inputs, outputs) if kernel == 1 else (kernel**3, inputs, outputs)
        self.kernel = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))

    def forward(
        self, features: Tensor, kernel_map: KernelMap, norm: "_Norm", residual: Tensor | None = None, relu: bool = True
    ) -> Tensor:
        if self.packed:
            return self.packed(features, kernel_map, norm.bn, residual, relu)
        return convolve_norm(features, self._weight(), kernel_map, norm.bn, residual, relu)

    def pack(self) -> None:
        """See `pack_for_cpu`. The stem, which reads coordinates, is left as it is."""
        if not any(size % 16 for size in self.kernel.shape[-2:]):
            self.packed = kernels("convolution", self.kernel.device).PackedKernel(self._weight())

    def _weight(self) -> Tensor:
        return self.kernel.view(-1, *self.kernel.shape[-2:])


class _Norm(nn.Module):
    """Holds the BatchNorm that follows a convolution."""

    def __init__(self, width: int, momentum: float = 0.02) -> None:
        super().__init__()
        self.bn = nn.BatchNorm1d(width, momentum=momentum)


class _Block(nn.Module):
    """ResNet's basic block."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.conv1, self.norm1 = _Convolution(inputs, width, 3), _Norm(width, 0.1)
        self.conv2, self.norm2 = _Convolution(width, width, 3), _Norm(width, 0.1)
        self.downsample = nn.ModuleList([_Convolution(inputs, width, 1), _Norm(width)]) if inputs != width else None

    def forward(self, features: Tensor, pyramid: Pyramid, level: int) -> Tensor:
        shortcut = features
        if self.downsample is not None:
            projection, norm = self.downsample
            shortcut = projection(features, pyramid.within(level, 1), norm, relu=False)
        around = pyramid.within(level)
        return self.conv2(self.conv1(features, around, self.norm1), around, self.norm2, shortcut)


class SparseUNet(nn.Module):
    """The sparse U-Net. `widths` are the channel counts of the maps that it returns."""

    def __init__(self, config: UNetConfig) -> None:
        super().__init__()
        self.config = config
        self.widths = tuple(reversed(config.widths[3:]))
        self.conv0p1s1 = _Convolution(config.in_channels, config.stem_width, config.stem_kernel)
        self.bn0 = _Norm(config.stem_width)
        self._stages: list[tuple[_Convolution, _Norm, nn.ModuleList]] = []
        entering = (config.stem_width, *config.widths)
        for stage, (names, width, count) in enumerate(zip(_OPENERS, config.widths, config.blocks, strict=True)):
            rising = stage >= DEPTH - 1
            opened = width if rising else entering[stage]
            opener, norm = _Convolution(entering[stage], opened, 2, transposed=rising), _Norm(opened)
            inputs = opened + entering[7 - stage] if rising else opened
            blocks = nn.ModuleList(_Block(width if block else inputs, width) for block in range(count))
            for name, module in zip((*names, f"block{stage + 1}"), (opener, norm, blocks), strict=True):
                self.add_module(name, module)
            self._stages.append((opener, norm, blocks))

    def forward(self, features: Tensor, pyramid: Pyramid) -> list[Tensor]:
        """features [n0, in_channels] on a pyramid of DEPTH levels -> one map a level, finest first; padding is 0."""
        maps = [self.conv0p1s1(features, pyramid.within(0, self.config.stem_kernel), self.bn0)]
        for level, (opener, norm, blocks) in enumerate(self._stages[: DEPTH - 1], start=1):
            features = opener(maps[-1], pyramid.down(level - 1), norm)
            for block in blocks:
                features = block(features, pyramid, level)
            maps.append(features)
        for level, (opener, norm, blocks) in zip(reversed(range(DEPTH - 1)), self._stages[DEPTH - 1 :], strict=True):
            features = torch.cat([opener(maps[level + 1], pyramid.up(level), norm), maps[level]], dim=1)
            for block in blocks:
                features = block(features, pyramid, level)
            maps[level] = features
        return maps
