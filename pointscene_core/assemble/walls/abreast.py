"""Which walls run side by side."""

from dataclasses import dataclass

import numpy as np

from pointscene_core.assemble.walls.lines import SAME_DIRECTION
from pointscene_core.geometry.pairs import near_pairs
from pointscene_core.geometry.walls import wall_bounds, wall_lengths
from pointscene_core.prepare.columns import CELL


@dataclass(frozen=True, eq=False)
class Abreast:
    """P pairs of a `longer` [P] and a `shorter` [P] wall, the longest first.

    They are side by side over the `span` [P, 2], in metres from the shorter's start. At the ends of that span, the
    shorter stands `before` [P, 2] the longer, in its room; behind it, that is negative.
    """

    longer: np.ndarray
    shorter: np.ndarray
    span: np.ndarray
    before: np.ndarray


def abreast(rows: np.ndarray, reach: float, opposed: bool) -> Abreast:
    """The pairs among `rows` [W, 4 or more] that come within `reach` metres, and face `opposed` ways or the same."""
    lengths = wall_lengths(rows)
    order = np.argsort(-lengths, kind="stable")
    longer, shorter = near_pairs(wall_bounds(rows[order], reach / 2))
    first = np.argsort(longer, kind="stable")
    longer, shorter = order[longer[first]], order[shorter[first]]
    starts = rows[:, 0] + 1j * rows[:, 1]
    along = np.exp(1j * np.arctan2(rows[:, 3] - rows[:, 1], rows[:, 2] - rows[:, 0]))
    start, way = (starts[shorter] - starts[longer]) / along[longer], along[shorter] / along[longer]
    parallel = (-way.real if opposed else way.real) > SAME_DIRECTION
    longer, shorter, start, way = longer[parallel], shorter[parallel], start[parallel, None], way[parallel, None]
    span = np.sort((lengths[longer, None] * (0, 1) - start.real) / way.real).clip(0, lengths[shorter, None])
    before = start.imag + span * way.imag
    near = (span[:, 1] - span[:, 0] > CELL) & (before.min(1) < reach) & (before.max(1) > -reach)
    return Abreast(longer[near], shorter[near], span[near], before[near])
