"""Goods in a rack, which the networks take for bunk beds and sofas."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from pointscene_core.assemble.objects.merging import PART_PENALTY, Candidates
from pointscene_core.prepare.columns import LAYER, TOP_LAYER, Columns, cell_at

HOMELY = frozenset({"bed", "sofa", "toilet", "bathtub"})
_HEADROOM = 2.3  # metres: over these, only a ceiling and its lamps are higher
_CEILING = 0.8  # metres under the highest point that belong to the ceiling
_MOST_COVERED = 0.5  # the share of a footprint with anything in between
_SAMPLES = 5  # along each side of a footprint


def mark_down_stacked(objects: Candidates, classes: Sequence[str], columns: Columns) -> None:
    """Lower the scores of homely `objects` that have more shelves stacked over them."""
    rows = np.flatnonzero(np.array([label in HOMELY for label in classes])[objects.labels])
    objects.scores[rows[_covered(columns, objects.boxes[rows]) > _MOST_COVERED]] *= PART_PENALTY


@njit(cache=True, nogil=True, error_model="numpy")
def _covered(columns: Columns, boxes: np.ndarray) -> np.ndarray:
    """The share [K] of each box's footprint over which something lies between headroom and the ceiling."""
    shares = np.zeros(len(boxes))
    for k in range(len(boxes)):
        cos, sin = np.cos(boxes[k, 6]), np.sin(boxes[k, 6])
        for i in range(_SAMPLES * _SAMPLES):
            u, v = (
                ((i // _SAMPLES + 0.5) / _SAMPLES - 0.5) * boxes[k, 3],
                ((i % _SAMPLES + 0.5) / _SAMPLES - 0.5) * boxes[k, 4],
            )
            cell = cell_at(
                columns.blocks, boxes[k, 0] - columns.x + u * cos - v * sin, boxes[k, 1] - columns.y + u * sin + v * cos
            )
            last = min(int((columns.stats[cell, 3] - _CEILING) / LAYER), TOP_LAYER)
            if last > _HEADROOM / LAYER:
                shares[k] += (columns.layers[cell] & (1 << last) - 1) >> int(_HEADROOM / LAYER) != 0
    return shares / _SAMPLES**2
