"""Loose ends: a wall that stops just short of another, where nothing shows a way through, runs up to it."""

import numpy as np

from pointscene_core.assemble.walls.evidence import spread, survey_walls
from pointscene_core.geometry.pairs import near_pairs_between
from pointscene_core.geometry.walls import wall_bounds, wall_crossings, wall_directions, wall_lengths
from pointscene_core.prepare.columns import CELL, Columns

MAX_SHADOW = 2.0  # metres of a wall that furniture or a door post may hide from the sensor
WAY_THROUGH = 0.4  # metres of clear floor in a gap that make it one


def extend_ends(columns: Columns, walls: np.ndarray, chains: list[list[int]], height: float) -> None:
    """Lengthen, in place, the first and last of `walls` [W, 4 or more] in each open one of `chains`."""
    loose = [(chain[0], chain[-1]) for chain in chains if (walls[chain[0], :2] != walls[chain[-1], 2:4]).any()]
    if not loose:
        return
    wall, forwards = np.ravel(loose), np.tile([False, True], len(loose))[:, None]
    ends, ways = (
        np.where(forwards, walls[wall, 2:4], walls[wall, :2]),
        wall_directions(walls[wall]) * (2 * forwards - 1),
    )
    rays = np.hstack([ends, ends + MAX_SHADOW * ways])
    ray, met = near_pairs_between(wall_bounds(rays, CELL), wall_bounds(walls))
    on_ray, on_met = wall_crossings(rays[ray], walls[met])
    hit = (on_ray > -CELL) & (on_ray < MAX_SHADOW) & (on_met > 0) & (on_met < wall_lengths(walls)[met])
    gaps = np.full(len(rays), np.inf)
    np.minimum.at(gaps, ray[hit], on_ray[hit])
    gaps[np.isinf(gaps) | (gaps < 0)] = 0
    reached = ends + gaps[:, None] * ways
    seen, counts = survey_walls(
        columns, np.where(forwards, np.hstack([ends, reached]), np.hstack([reached, ends])), height
    )
    shut = np.bincount(spread(counts)[0], seen.clear) * CELL < WAY_THROUGH
    walls[wall[shut, None], (2 * forwards + (0, 1))[shut]] = reached[shut]
