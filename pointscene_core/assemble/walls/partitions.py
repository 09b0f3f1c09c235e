"""Partitions: two walls that stand back to back."""

import numpy as np

from pointscene_core.assemble.walls.abreast import abreast
from pointscene_core.geometry.walls import wall_directions, wall_lengths

THINNEST, THICKEST = 0.01, 0.5  # metres: from a pane to a bearing wall
NARROWEST_ROOM = 0.2  # metres: walls that face each other over less are one surface, fitted from both sides


def part_faces(rows: np.ndarray) -> np.ndarray:
    """Walls `rows` [W, 4] in which no face of a partition stands before or runs through the other.

    That happens where only one face was scanned, or both blur into one. The shorter is laid along the longer's back.
    """
    rows = rows.copy()
    pairs = abreast(rows, THICKEST, opposed=True)
    foremost, shared = pairs.before.max(1), pairs.span[:, 1] - pairs.span[:, 0]
    # Walls that only overlap at their ends, or meet in a wedge, are no partition.
    wrong = (foremost > -THINNEST) & (foremost < NARROWEST_ROOM) & (shared > wall_lengths(rows)[pairs.shorter] / 4)
    moved = set()
    for long, short in zip(pairs.longer[wrong].tolist(), pairs.shorter[wrong].tolist(), strict=True):
        start, along = rows[long, :2].view(complex), wall_directions(rows[[long]]).view(complex)[0]
        ends = (rows[short].view(complex) - start) / along
        depth = min(ends.imag.mean(), -THINNEST)
        if short in moved:  # it lies along a longer wall already, and only backs off
            ends -= 1j * max(ends.imag.max() + THINNEST, 0)
        else:
            ends = ends.real + 1j * depth
        rows[short] = (start + along * ends).view(float)
        moved.add(short)
    return rows


def find_backs(rows: np.ndarray) -> list[int | None]:
    """For each wall of `rows` [W, 4 or more], the one that covers most of its back, if any.

    A corridor's wall may be the back of several rooms' walls, and names only one of them.
    """
    pairs = abreast(rows, THICKEST, opposed=True)
    shared, depth = pairs.span[:, 1] - pairs.span[:, 0], -pairs.before.mean(1)
    # The sides of a pillar are back to back too, but no longer than it is thick.
    backed = np.flatnonzero((depth > 0) & (depth < THICKEST) & (shared > 2 * depth))
    backs: list[int | None] = [None] * len(rows)
    for pair in backed[np.argsort(shared[backed], kind="stable")].tolist():  # the longest comes last and stays
        long, short = int(pairs.longer[pair]), int(pairs.shorter[pair])
        backs[long], backs[short] = short, long
    return backs
