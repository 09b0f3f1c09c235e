"""Lines of the plan seen from the front: which heights hold points, step by step along each, before and behind it."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from pointscene_core.assemble.walls.evidence import spread
from pointscene_core.geometry.walls import wall_directions, wall_lengths
from pointscene_core.prepare.columns import CELL, LAYER, Columns, cell_at

LAYERS = 40  # from the floor up: no opening is looked for above 4 m
FLOOR = slice(0, 2)  # the layers under 0.15 m
SILL = 3  # the layer from which a hole no longer reaches the floor: a threshold or thick floor fills those below
EYES = slice(11, 18)  # from 1.05 to 1.75 m: above sills and most furniture, and below lintels
MARGIN = 3  # steps beyond each end of a line, where a jamb may be the next wall

# Bands in cells before a line: the way to it, its face, the body of a wall, and the space behind that.
BEFORE, FACE, BODY, BEYOND = range(4)
_BANDS = np.array([[2, 12], [-1, 1], [-6, -2], [-30, -7]])


@dataclass(frozen=True, eq=False)
class Sections:
    """`filled` [4, S, LAYERS] bool says where each band holds points, at S steps of `CELL`.

    Each step belongs to a `line` [S] and lies `along` [S] metres from its start. Line k has the steps from `starts[k]`.
    """

    filled: np.ndarray
    line: np.ndarray
    along: np.ndarray
    starts: np.ndarray


def cut_sections(columns: Columns, lines: np.ndarray) -> Sections:
    """The sections of `lines` [W, 4 or more], which have the room on their left."""
    counts = np.rint(wall_lengths(lines) / CELL).astype(int) + 2 * MARGIN
    starts, (line, step) = np.append(0, counts.cumsum()), spread(counts)
    along = (step - MARGIN + 0.5) * CELL
    directions = wall_directions(lines)[line]
    places = lines[line, :2] - (columns.x, columns.y) + directions * along[:, None]
    bits = np.zeros((len(_BANDS), len(line)), "<i8")
    _gather(columns.blocks, columns.layers, places, directions, _BANDS, bits)
    filled = np.unpackbits(bits[..., None].view(np.uint8), axis=-1, count=LAYERS, bitorder="little").view(bool)
    return Sections(filled, line, along, starts)


def height_of(layer: int) -> float:
    """Of a layer's lower edge, in metres."""
    return (layer - 0.5) * LAYER


@njit(cache=True, nogil=True, error_model="numpy")
def _gather(
    blocks: np.ndarray, layers: np.ndarray, places: np.ndarray, ways: np.ndarray, bands: np.ndarray, bits: np.ndarray
) -> None:
    for step in range(len(places)):
        x, y, dx, dy = places[step, 0], places[step, 1], -ways[step, 1] * CELL, ways[step, 0] * CELL
        for band in range(len(bands)):
            for out in range(bands[band, 0], bands[band, 1] + 1):
                bits[band, step] |= layers[cell_at(blocks, x + out * dx, y + out * dy)]
