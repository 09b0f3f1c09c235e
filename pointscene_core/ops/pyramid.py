"""The occupied voxels of a batch of rooms at each stride, and the tables that convolutions read.

Sites are sorted by room and then along a Morton curve. So one sort orders every level, a site's children are
adjacent rows, and its neighbours are found among the children of its parent's neighbours without any search.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pointscene_core.ops.backend import kernels
from pointscene_core.ops.morton import NO_KEY, ROOM_SHIFT, kernel_offsets, morton_keys


@dataclass(frozen=True, eq=False)
class Level:
    """The n rows of one stride. Tables are int32, list offsets with x fastest, and hold -1 where no site is."""

    stride: int
    coords: Tensor  # int32 [n, 3] in finest voxels, multiples of the stride; 0 for padding
    valid: Tensor  # bool [n]; padding is at the end
    starts: Tensor  # long [B + 1]: room b has rows starts[b] to starts[b + 1]
    parent: Tensor  # long [n]: row in the next level; -1 for padding and throughout the last level
    itself: Tensor  # [1, n]: each site's own row
    neighbours: Tensor  # [27, n]: rows of this level
    children: Tensor | None  # [8, n]: rows of the level before
    parents: Tensor | None  # [8, n]: the parent, at the offset that the site has within it

    @property
    def count(self) -> Tensor:
        """The number of valid rows, as long [1] on the device."""
        return self.starts[-1:]


@dataclass(frozen=True, eq=False)
class KernelMap:
    """Which input row each weight offset brings to each output row."""

    source: Level
    target: Level
    table: Tensor  # [K, target rows] into the source
    reverse: Tensor  # [K, source rows] into the target

    @property
    def centred(self) -> bool:
        """Whether this is a submanifold convolution's map, whose one table serves both ways."""
        return self.source is self.target

    def reversed(self) -> "KernelMap":
        """The map from the target to the source."""
        return KernelMap(self.target, self.source, self.reverse, self.table)


@dataclass(frozen=True, eq=False)
class Pyramid:
    """The levels of a batch, finest first."""

    site_of_point: Tensor  # long [B, N]: row in the finest level; -1 where invalid or overflowed
    levels: tuple[Level, ...]
    stem: Tensor  # [stem_kernel ** 3, n0]: the finest level's neighbours under the stem's kernel

    def within(self, level: int, kernel: int = 3) -> KernelMap:
        """The map of a submanifold convolution: kernel 1, 3 or, on the finest level, the stem's."""
        sites = self.levels[level]
        table = {1: sites.itself, 3: sites.neighbours}.get(kernel, self.stem)
        if table.shape != (kernel**3, len(sites.valid)):
            raise ValueError(f"the pyramid has no table for kernel {kernel} on level {level}: set stem_kernel")
        return KernelMap(sites, sites, table, table)

    def down(self, level: int) -> KernelMap:
        """The map of a kernel-2, stride-2 convolution from level to level + 1."""
        fine, coarse = self.levels[level], self.levels[level + 1]
        assert coarse.children is not None and fine.parents is not None
        return KernelMap(fine, coarse, coarse.children, fine.parents)

    def up(self, level: int) -> KernelMap:
        """The map of its transpose, from level + 1 to level."""
        return self.down(level).reversed()


@torch.no_grad()
def build_pyramid(
    points: Tensor,
    valid: Tensor,
    voxel: float,
    depth: int,
    capacities: Sequence[int] | None = None,
    stem_kernel: int = 3,
) -> Pyramid:
    """Quantise points [B, N, 3] (metres) where valid [B, N] into `depth` levels of strides 1, 2, 4, ...

    With capacities, level l has exactly capacities[l] rows and nothing waits for the device. If a level overflows, the
    last room's last points are left out of every level. Without them, sizes are exact. Points that are not finite, or
    over 32,000 voxels from the origin, count as invalid.
    """
    if depth < 2 or (capacities is not None and len(capacities) != depth):
        raise ValueError(f"a pyramid needs two levels or more and one capacity for each, not {depth} and {capacities}")
    if stem_kernel not in (1, 3, 5):
        raise ValueError(f"the stem's kernel is 1, 3 or 5, not {stem_kernel}")
    device, (batch, size) = points.device, valid.shape
    if not size:  # the look-ups below need something to read
        points, valid = points.new_zeros(batch, 1, 3), valid.new_zeros(batch, 1)
    chosen = kernels("tables", device)
    # A product rounds alike on every device, which a quotient does not.
    cells = (points.float() * (1 / voxel)).floor().contiguous()
    keys, order = chosen.sorted_keys(cells, valid.contiguous())

    # ranks[l][i]: how many sites of level l the first i + 1 sorted points occupy.
    changed = keys ^ torch.cat([keys.new_full((1,), NO_KEY), keys[:-1]])
    ranks = [((changed >> 3 * level) != 0).cumsum(0, dtype=torch.int32) for level in range(depth)]
    kept = keys != NO_KEY
    if capacities is None:
        capacities = [int((rank * kept).max()) for rank in ranks]
    for rank, capacity in zip(ranks, capacities, strict=True):
        kept &= rank <= capacity
    site_of_point = torch.empty_like(order).scatter_(0, order, torch.where(kept, ranks[0] - 1, -1).long())
    room_keys = torch.arange(batch + 1, device=device) << ROOM_SHIFT
    points_before_room = torch.searchsorted(keys, room_keys).minimum(kept.sum())

    levels: list[Level] = []
    for level in reversed(range(depth)):
        rows = torch.arange(capacities[level], dtype=torch.int32, device=device)
        starts = torch.where(points_before_room > 0, ranks[level][points_before_room - 1], 0).long()
        occupied = rows < starts[-1]
        first_point = torch.searchsorted(ranks[level], rows, right=True).clamp_(max=len(keys) - 1)
        first_cell = cells.view(-1, 3).index_select(0, order.index_select(0, first_point))
        coords = torch.where(occupied[:, None], first_cell, 0).int() & -(1 << level)
        if not levels:
            parent, parents = torch.full_like(first_point, -1), None
            site_keys = torch.where(occupied, keys[first_point] & -(1 << 3 * level), NO_KEY)
            neighbours = _search_neighbours(site_keys, coords, 1 << level)
        else:
            above = levels[-1]
            parent = torch.where(occupied, ranks[level + 1][first_point] - 1, -1).long()
            octant = ((keys[first_point] >> 3 * level) & 7).int()
            children, parents = _link(parent, octant, len(above.valid))
            levels[-1] = replace(above, children=children)
            neighbours = chosen.neighbour_table(parent, octant, above.neighbours, children, 3)
        itself = torch.where(occupied, rows, -1)[None]
        levels.append(Level(1 << level, coords, occupied, starts, parent, itself, neighbours, None, parents))

    stem = chosen.neighbour_table(parent, octant, above.neighbours, children, 5) if stem_kernel == 5 else neighbours
    return Pyramid(site_of_point.view(batch, -1)[:, :size], tuple(reversed(levels)), stem)


def _link(parent: Tensor, octant: Tensor, coarse_rows: int) -> tuple[Tensor, Tensor]:
    """The coarse level's table of children and the fine level's table of parents."""
    rows = torch.arange(len(parent), dtype=torch.int32, device=parent.device)
    spare = 8 * coarse_rows  # where padding writes
    children = rows.new_full((spare + 1,), -1)
    children.scatter_(0, torch.where(parent >= 0, octant * coarse_rows + parent, spare), rows)
    offsets = torch.arange(8, dtype=torch.int32, device=parent.device)[:, None]
    return children[:spare].view(8, coarse_rows), torch.where(octant == offsets, parent.int(), -1)


def _search_neighbours(keys: Tensor, coords: Tensor, stride: int) -> Tensor:
    """The coarsest level has no parents to ask, so it looks its neighbours up among its sorted keys [n]."""
    wanted = morton_keys(coords + stride * kernel_offsets(3, coords.device)[:, None], keys >> ROOM_SHIFT)
    rows = torch.searchsorted(keys, wanted, out_int32=True).clamp_(max=len(keys) - 1)
    return torch.where((keys[rows] == wanted) & (keys != NO_KEY), rows, -1)
