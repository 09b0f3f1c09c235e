"""nvblox's map, which arrives as updates to its blocks: nvblox_msgs/Mesh and nvblox_msgs/VoxelBlockLayer.

The messages are read from their CDR bytes, because rclpy would make Python objects of every vertex and colour.
"""

from dataclasses import dataclass

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.prepare.cloud import RawCloud

BlockIndex = tuple[int, ...]

# For each layer: how many floats stand between the header and the indices, and the sequences in a block with the
# words that one element takes.
LAYOUTS = {
    "mesh": (1, {"points": 3, "normals": 3, "colors": 4, "triangles": 1}),
    "voxels": (2, {"points": 3, "colors": 4}),
}
GREY = 128


@dataclass(frozen=True, eq=False)
class BlockUpdate:
    """New contents for some blocks; an empty block is gone. `stamp` holds seconds and nanoseconds.

    The message's flag `clear` is left out. nvblox sets it whenever a subscriber joins, yet from Isaac ROS 3.2 on it
    sends only the changed blocks with it, so to obey it would lose the map. Deletions come as empty blocks anyway.
    """

    frame: str
    stamp: tuple[int, int]
    blocks: dict[BlockIndex, RawCloud]


class BlockMap:
    """The sum of all updates."""

    def __init__(self) -> None:
        self._blocks: dict[BlockIndex, RawCloud] = {}

    def reset(self) -> None:
        self._blocks.clear()

    def apply(self, update: BlockUpdate) -> None:
        for index, block in update.blocks.items():
            if len(block.points):
                self._blocks[index] = block
            else:
                self._blocks.pop(index, None)

    def cloud(self) -> RawCloud:
        blocks = list(self._blocks.values())
        points = np.concatenate([np.empty((0, 3), np.float32)] + [block.points for block in blocks])
        colors = np.concatenate([np.empty((0, 3), np.uint8)] + [b.colors for b in blocks if b.colors is not None])
        return RawCloud(points, colors)


def read_update(data: bytes, layer: str) -> BlockUpdate:
    """Decode a serialised message of the `mesh` or `voxels` layer."""
    sizes, sequences = LAYOUTS[layer]
    cdr = _Words(data)
    seconds, nanoseconds, length = cdr.take(3, "u4").tolist()
    frame = cdr.take((length + 3) // 4, "u4").tobytes()[: length - 1].decode(errors="replace")
    cdr.take(sizes, "f4")
    indices = cdr.sequence(3, "i4").tolist()
    if cdr.take(1, "u4")[0] != len(indices):
        raise InputError("the nvblox message does not have one block for each index")
    blocks = {}
    for index in indices:
        parts = {name: cdr.sequence(words, "f4") for name, words in sequences.items()}
        blocks[tuple(index)] = _block(parts["points"], parts["colors"])
    cdr.take(1, "u1")
    return BlockUpdate(frame, (seconds, nanoseconds), blocks)


def _block(points: np.ndarray, colors: np.ndarray) -> RawCloud:
    """Copies, so that a block that lives on does not keep its whole message in memory."""
    if len(colors) != len(points):
        return RawCloud(points.astype(np.float32), np.full(points.shape, GREY, np.uint8))
    channels = np.fmin(np.fmax(colors[:, :3], 0), 1)
    return RawCloud(points.astype(np.float32), (channels * 255 + 0.5).astype(np.uint8))


class _Words:
    """A reader of CDR that needs no alignment: in these messages only the last field is shorter than a word."""

    def __init__(self, data: bytes) -> None:
        self._data, self._offset = data, 4
        self._order = ">" if data[:2] == b"\0\0" else "<"

    def take(self, count: int, datatype: str) -> np.ndarray:
        try:
            values = np.frombuffer(self._data, self._order + datatype, count, self._offset)
        except ValueError as error:
            raise InputError("the nvblox message is truncated, or of another layer's type") from error
        self._offset += values.nbytes
        return values

    def sequence(self, words: int, datatype: str) -> np.ndarray:
        return self.take(int(self.take(1, "u4")[0]) * words, datatype).reshape(-1, words)
