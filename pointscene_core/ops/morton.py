"""Sort keys for voxels: the room, then the bits of z, y and x interleaved, with x lowest."""

import torch
from torch import Tensor

ORIGIN = 1 << 15  # added to each coordinate, which then fills 16 bits
REACH = 32_000  # voxels from the origin; leaves room for a neighbour at any stride
ROOM_SHIFT = 48
NO_KEY = (1 << 63) - 1  # sorts last
SPREAD = ((16, 0x0000FF0000FF), (8, 0x00F00F00F00F), (4, 0x0C30C30C30C3), (2, 0x249249249249))


def morton_keys(coords: Tensor, rooms: Tensor) -> Tensor:
    """Integer coords [..., 3] and long rooms [...] -> long [...]."""
    bits = coords.long() + ORIGIN
    for shift, mask in SPREAD:
        bits = (bits | bits << shift) & mask
    return rooms << ROOM_SHIFT | bits[..., 2] << 2 | bits[..., 1] << 1 | bits[..., 0]


def kernel_offsets(kernel: int, device: torch.device) -> Tensor:
    """The int32 [kernel ** 3, 3] offsets of a centred kernel, x fastest as in MinkowskiEngine's weights."""
    steps = torch.arange(-(kernel // 2), kernel // 2 + 1, dtype=torch.int32, device=device)
    return torch.stack(torch.meshgrid(steps, steps, steps, indexing="ij")[::-1], -1).view(-1, 3)
