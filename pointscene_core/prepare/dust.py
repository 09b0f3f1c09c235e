"""Floating noise: points that fill the air thinly, as flying pixels, dust and false stereo matches do.

A sparse surface is flat and a thin pole is a line, but dust lies in all directions around each of its points. Nothing
is dropped from a cloud that has little of it, since a lone return may be all that a laser saw of an obstacle.
"""

import numpy as np
from scipy.spatial import KDTree

from pointscene_core.geometry.points import move_points, own_frame
from pointscene_core.prepare.thinning import thin, thin_moved

_CELL = 0.2  # metres
_THIN = 0.3  # a cell with less than this share of the points of a surface's cell is thinly filled
_NEIGHBOURS = 12  # points whose shape tells dust from a surface or a line
_ROUND = 0.4  # dust is at least this thick for its length
_LEAST_DUST = 0.08  # cells of dust for each cell of surface, in a dusty cloud
_NEAR, _LONELY = 3, 0.4  # a point is lonely if its third nearest is this share as far off as in the dust alone
_SPARSER = 1.5  # and this many times as far off as on the surfaces
_REACH = 1.0  # metres from a cell of dust within which points are sifted
_LEAST_HOVER, _HOVER = 0.02, 4.0  # metres, and thicknesses of a surface, by which a speck floats off it
_CROWDED = 0.68  # of the usual distance to the twelfth nearest: chance packs one point of dust in 2,000 so tightly
_WIDER = 40  # the neighbours among which a line is looked for
_LINE, _IN_LINE = 0.024, 6  # metres from a line, and the neighbours so near it that make a pole
_CHUNK = 100_000  # points whose neighbours are held at once


def find_dust(points: np.ndarray, scale: float) -> np.ndarray | None:
    """Which of the finite `points` [N, 3], of `scale` metres a unit, are dust; None for a cloud that is not dusty."""
    matrix = own_frame(points, points[len(points) // 2], scale)
    centres, cell_of_point = thin_moved(points, _CELL, matrix, (-np.inf, np.inf), np.inf)
    counts = np.bincount(cell_of_point)
    usual = np.median(counts[cell_of_point[:: len(points) // 2000 + 1]])
    sparse = counts < _THIN * usual
    # A surface that clips the corner of a cell leaves few points there too, but it fills a cell nearby.
    enough = _LEAST_DUST * np.count_nonzero(~sparse) + 2 * _NEIGHBOURS
    _, block = thin(centres, 2 * _CELL)
    floating = np.flatnonzero(np.bincount(block, ~sparse)[block] == 0)
    if len(floating) < enough:
        return None
    floating = floating[KDTree(centres[~sparse]).query(centres[floating], distance_upper_bound=_CELL)[0] > _CELL]
    if len(floating) < enough:
        return None
    gaps, around = KDTree(centres[floating]).query(centres[floating], _NEIGHBOURS + 1)
    dust = floating[(_shapes(centres[floating[around]])[0] > _ROUND) & (gaps[:, -1] < _REACH)]
    if len(dust) < max(enough, len(floating) / 2):
        return None
    return _sift(move_points(points, matrix), cell_of_point, centres, dust)


def _sift(points: np.ndarray, cell_of_point: np.ndarray, centres: np.ndarray, dusty: np.ndarray) -> np.ndarray:
    """The dust [N] among `points` in metres, given the `dusty` rows of their cells' `centres`."""
    tree, dust = KDTree(points, balanced_tree=False), np.zeros(len(points), bool)
    sample = np.flatnonzero(np.isin(cell_of_point, dusty))
    lonely = _LONELY * np.median(tree.query(points[sample[:: len(sample) // 2000 + 1]], [_NEAR + 1])[0])
    spacing = np.median(tree.query(points[:: len(points) // 2000 + 1], [_NEAR + 1])[0])
    lonely = max(lonely, _SPARSER * spacing)
    rows = np.flatnonzero(
        (KDTree(centres[dusty]).query(centres, distance_upper_bound=_REACH)[0] < _REACH)[cell_of_point]
    )
    for near in (_NEAR, 2 * _NEAR):  # what lay flat or close among other dust by chance is alone the second time
        spared = []
        for chunk in np.array_split(rows, len(rows) // _CHUNK + 1):
            gaps, around = tree.query(points[chunk], _NEIGHBOURS + 1, workers=-1)
            roundness, thickness, hover = _shapes(tree.data[around])
            is_flat = (roundness < _ROUND / 2) & (hover < np.maximum(_LEAST_HOVER, 2 * thickness))
            dust[chunk] = (hover > np.maximum(_LEAST_HOVER, _HOVER * thickness)) | (gaps[:, near] > lonely) & ~is_flat
            spared.append(chunk[~dust[chunk] & (gaps[:, -1] > lonely)])
        tree, rows = KDTree(points[~dust], balanced_tree=False), np.concatenate(spared)
    dust[dust] = ~_stands_out(points[dust])
    return dust


def _stands_out(dust: np.ndarray) -> np.ndarray:
    """Which of the points [n, 3] taken for dust are too crowded for it, as leaves are, or in line, as a pole's are."""
    if len(dust) <= _WIDER:
        return np.zeros(len(dust), bool)
    tree, gaps, in_line = KDTree(dust), [], []
    for chunk in np.array_split(dust, len(dust) // 4000 + 1):
        distances, around = tree.query(chunk, _WIDER + 1)
        gaps.append(distances[:, _NEIGHBOURS])
        in_line.append(_is_on_line(dust[around]))
    reach = np.concatenate(gaps)
    return np.concatenate(in_line) | (reach < _CROWDED * np.median(reach))


def _shapes(around: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For points and their nearest, `around` [n, 1 + k, 3]: how thick the others are for their length, how thick in
    metres, and how far each point is from their plane; each [n]."""
    middles = around[:, 1:].mean(1)
    offsets = around[:, 1:] - middles[:, None]
    spreads, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets / offsets.shape[1])
    thickness, _, length = np.sqrt(np.maximum(spreads, 1e-12)).T
    return thickness / length, thickness, np.abs(((around[:, 0] - middles) * axes[..., 0]).sum(1))


def _is_on_line(around: np.ndarray) -> np.ndarray:
    """Which points lie in line with several of their nearest, `around` [n, 1 + k, 3], as those of a thin pole do."""
    offsets = around[:, 1:] - around[:, :1]
    squared = (offsets**2).sum(2)
    along = (offsets @ offsets.transpose(0, 2, 1)) ** 2 / (squared[..., None] + 1e-12)
    return (squared[:, None] - along < _LINE**2).sum(2).max(1, initial=0) >= _IN_LINE
