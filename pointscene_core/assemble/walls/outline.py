"""A storey's walls: the network's proposals and the points' own candidates, fitted, chosen and joined at corners."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pointscene_core.assemble.tile import Tile
from pointscene_core.assemble.walls.ends import extend_ends
from pointscene_core.assemble.walls.evidence import spread, survey_walls
from pointscene_core.assemble.walls.fitting import fit_walls
from pointscene_core.assemble.walls.graph import SURE, choose_walls
from pointscene_core.assemble.walls.joining import join_walls
from pointscene_core.assemble.walls.lines import Pieces, build_lines
from pointscene_core.assemble.walls.partitions import part_faces
from pointscene_core.assemble.walls.squaring import fit_squarely, square_up
from pointscene_core.assemble.walls.untangling import Span, cut, untangle
from pointscene_core.geometry.walls import wall_bounds, wall_lengths
from pointscene_core.prepare.columns import CELL, Columns
from pointscene_core.prepare.tracing import tall_columns, trace_walls

MIN_PROPOSAL_SCORE = 0.3
MAX_PROPOSAL_LENGTH = 30.0  # metres: far more than a tile
PROPOSAL_ERROR, FIT_ERROR = 0.2, 0.06  # metres sideways: of the network's walls, and of those that were fitted once
TRACED_SCORE = 0.2  # the vote of a long run of tall columns when no network proposes walls


@dataclass(frozen=True, eq=False)
class Outline:
    """Walls `rows` [W, 6] with their `scores` [W]. Each of `chains` lists walls of which each starts where the last
    ended. Walls too short to report are among them."""

    rows: np.ndarray
    scores: np.ndarray
    chains: list[list[int]]


def find_walls(columns: Columns, tiles: Sequence[Tile]) -> Outline:
    """The walls of the storey whose points are in `columns`."""
    tall, height = tall_columns(columns)
    pieces = _pieces(columns, tiles, trace_walls(columns, tall))
    if not len(pieces.rows):
        return Outline(np.empty((0, 6)), np.empty(0), [])
    height = max(height, float(pieces.tops[pieces.scores.argmax()]))
    lines = build_lines(columns, pieces, height)
    chosen = choose_walls(lines)
    rows = part_faces(square_up(fit_walls(columns, chosen.rows, FIT_ERROR)))
    table, chains = join_walls(columns, rows, chosen, lines, height)
    table, chains = cut(table, chains, _unseen(columns, table, chains, height))
    extend_ends(columns, table, chains, height)
    table, chains = untangle(table, chains)
    return Outline(table[:, :6], table[:, 6], chains)


def _pieces(columns: Columns, tiles: Sequence[Tile], traced: np.ndarray) -> Pieces:
    """The proposals that reach into their tile's core, and the `traced` runs [R, 4], each fitted to the points."""
    proposals = [np.empty((0, 7))]
    for tile in tiles:
        for found in (found for found in tile.detections if len(found.walls)):
            rows = np.column_stack([found.walls, found.wall_scores]).astype(np.float64)
            rows = rows[np.isfinite(rows).all(1) & (rows[:, 6] >= MIN_PROPOSAL_SCORE)]
            lengths, near = wall_lengths(rows), tile.touches_core(wall_bounds(rows, PROPOSAL_ERROR))
            proposals.append(rows[near & (lengths > CELL) & (lengths < MAX_PROPOSAL_LENGTH)])
    rows = np.concatenate(proposals)
    fitted, support, _, _ = fit_squarely(columns, np.concatenate([rows[:, :4], traced]), PROPOSAL_ERROR)
    traced_scores = (0.0 if len(proposals) > 1 else TRACED_SCORE) * np.clip(wall_lengths(traced) - 0.5, 0, 1)
    return Pieces(fitted, support, np.append(rows[:, 6], traced_scores), np.append(rows[:, 5], np.zeros(len(traced))))


def _unseen(columns: Columns, table: np.ndarray, chains: list[list[int]], height: float) -> dict[int, list[Span]]:
    """The whole spans of the walls in `table` [W, 7] that the scan does not bear out.

    A wall needs something scanned before it, or else a surface and a sure score. A chain needs a surface somewhere.
    """
    seen, counts = survey_walls(columns, table, height)
    wall = spread(counts)[0]
    faced, present = (np.bincount(wall, values, len(table)) > 0 for values in (seen.faced, seen.present))
    kept, shown = (faced | present & (table[:, 6] >= SURE)).tolist(), present.tolist()
    bare = {k for chain in chains if not any(shown[k] for k in chain) for k in chain}
    return {k: [(0.0, np.inf)] for k in range(len(table)) if k in bare or not kept[k]}
