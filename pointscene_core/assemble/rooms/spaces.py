"""The plan cut into rooms. Walls and dividers part it into faces, and what was seen of each face is a room."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pointscene_core.assemble.rooms.dividers import CORRIDOR_WIDTHS
from pointscene_core.assemble.rooms.polygons import both, corners_of, minus, spanned, wide_parts, without_holes
from pointscene_core.assemble.walls.evidence import LOWEST_CEILING, USUAL_CEILING, spread
from pointscene_core.geometry.walls import wall_lengths, wall_normals
from pointscene_core.prepare.columns import ABOVE_FLOOR, BLOCK, CELL, LAYER, Columns

MIN_AREA = 0.8  # square metres, of a room
PATCH = 8  # cells along the side of a patch, in which the seen plan is summed up
LINK = 1.0  # metres between two patches of one room: a laser leaves such gaps on a far floor
SHADOW = 2.0  # metres: an unseen bay that is narrower lay behind furniture, and belongs to the room
SKIN = 0.3  # metres around a wall in which points may be its own: reveals, frames and noise
LEAST_FLOOR = 3  # patches of floor that make a room
LEAST_GLIMPSE = 12  # patches of ceiling and furniture that do, if they hold an object
_WHOLE = 0.8  # a room that takes up this share of an enclosed face takes all of it
_BEFORE = 0.1  # metres before a wall at which its room is looked up
_SIDE = PATCH * CELL


@dataclass(frozen=True, eq=False)
class Space:
    """A room's `shape`, its `corners` [P, 2] anticlockwise, its ceiling's `height`, and the rows of its `walls`.

    `walled` is the share of its perimeter that these make up.
    """

    shape: shapely.Polygon
    corners: np.ndarray
    height: float
    walls: list[int]
    walled: float


@dataclass(frozen=True, eq=False)
class _Marks:
    """`places` [M, 2] that show space. Each stands for a `length` of one `wall`, or is a patch and has wall -1.

    `top` is the height of that wall or of the patch's points, and `floored` whether a patch has floor.
    """

    places: np.ndarray
    wall: np.ndarray
    length: np.ndarray
    top: np.ndarray
    floored: np.ndarray


def find_spaces(columns: Columns, walls: np.ndarray, dividers: np.ndarray, furniture: np.ndarray) -> list[Space]:
    """The rooms that `walls` [W, 6] and `dividers` [D, 4] part, given the centres of `furniture` [K, 2]."""
    marks = _marks(columns, walls)
    lines = shapely.linestrings(np.concatenate([walls[:, :4], dividers]).reshape(-1, 2, 2))
    everything = np.concatenate([marks.places, walls[:, :2], walls[:, 2:4]])
    if len(everything) < 3:
        return []
    rim = shapely.convex_hull(shapely.linestrings(everything))
    rim = shapely.buffer(rim, _SIDE, cap_style="square", join_style="mitre").exterior
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all([*lines, rim])]))
    spots = shapely.STRtree(shapely.points(marks.places))
    face_of = np.full(len(marks.places), -1)
    face, mark = spots.query(faces, "contains")
    face_of[mark] = face
    firm = np.ones(len(face_of), bool)
    firm[spots.query(lines[: len(walls)], "dwithin", SKIN)[1]] = False
    shares = np.bincount(face, marks.length[mark], len(faces)) / shapely.length(faces)
    walled = np.abs(shares - 1) < 0.02  # a plain loop of walls, which needs no trimming
    cracked, doors = _doors_within(faces, dividers)
    walled[cracked] = False
    face_of[np.append(shapely.area(faces) < MIN_AREA, False)[face_of]] = -1

    left, spaces = list(faces), []
    for group in _groups(marks, face_of, firm, walled):
        face = face_of[group[0]]
        if walled[face]:
            spaces.append((faces[face], group))
        elif marks.length[group].sum() > _WHOLE * faces[face].length or _is_room(marks, group[firm[group]], furniture):
            own, shape = np.setdiff1d(marks.wall[group], -1), left[face]
            if faces[face].distance(rim) <= CELL or both(shape, _hull(marks, group)).area <= _WHOLE * faces[face].area:
                shape = both(shape, _seen(marks, group, shapely.multilinestrings(lines[own])))
            for part in wide_parts(shape, np.concatenate([walls[own, :4], doors[cracked == face]])):
                inside = group[shapely.contains_xy(part, *marks.places[group].T)]
                if firm[inside].any():
                    spaces.append((part, inside))
                    left[face] = minus(left[face], part)
    spaces = [(shape, group) for shape, group in spaces if shape.area >= MIN_AREA]
    shapes = without_holes([shape for shape, _ in spaces])
    found = (_space(shape, marks, group, walls) for shape, (_, group) in zip(shapes, spaces, strict=True))
    return [space for space in found if space]


def _doors_within(faces: np.ndarray, dividers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The face [D] and line [D, 4] of each short divider that failed to cut its face, as a crack leads round it."""
    doors = dividers[wall_lengths(dividers) < CORRIDOR_WIDTHS[1]]
    middles = shapely.points((doors[:, :2] + doors[:, 2:]) / 2)
    face, door = shapely.STRtree(middles).query(faces, "contains")
    inner = shapely.distance(shapely.boundary(faces[face]), middles[door]) > SKIN
    return face[inner], doors[door[inner]]


def _marks(columns: Columns, walls: np.ndarray) -> _Marks:
    """The middles of what was seen in each patch, and places along the front of each wall."""
    across, (rows, cols) = BLOCK // PATCH, columns.blocks.nonzero()
    split = (-1, across, PATCH, across, PATCH)
    layers = columns.layers.reshape(split)[columns.blocks[rows, cols]].transpose(0, 1, 3, 2, 4).reshape(-1, PATCH**2)
    offsets = np.indices((PATCH, PATCH)).reshape(2, -1)[::-1].T.astype(np.float32)
    sums = (layers != 0).astype(np.float32) @ np.column_stack([offsets + 0.5, np.ones(PATCH**2, np.float32)])
    seen = np.flatnonzero(sums[:, 2] > 1)
    block, row, col = np.unravel_index(seen, (len(rows), across, across))
    first = np.column_stack([cols[block] * BLOCK + col * PATCH, rows[block] * BLOCK + row * PATCH])
    patches = (first + sums[seen, :2] / sums[seen, 2:]) * CELL + (columns.x, columns.y)
    bits = np.bitwise_or.reduce(layers[seen], axis=1)

    lengths = wall_lengths(walls)
    counts = np.ceil(lengths / _SIDE).astype(int)
    wall, step = spread(counts)
    share = (step + 0.5) / counts[wall]
    fronts = walls[wall, :2] + share[:, None] * (walls[wall, 2:4] - walls[wall, :2])
    return _Marks(
        np.concatenate([fronts + _BEFORE * wall_normals(walls)[wall, :2], patches]),
        np.append(wall, np.full(len(seen), -1)),
        np.append(lengths[wall] / counts[wall], np.zeros(len(seen))),
        np.append(walls[wall, 5], np.floor(np.log2(bits)) * LAYER),
        np.append(np.zeros(len(wall), bool), bits & ~ABOVE_FLOOR != 0),
    )


def _groups(marks: _Marks, face_of: np.ndarray, firm: np.ndarray, walled: np.ndarray) -> list[np.ndarray]:
    """The marks that hang together within a face, largest group first. A patch that is not `firm` links no others."""
    group = np.where(face_of < 0, -1, np.where(walled[face_of], face_of, -1))
    loose = (face_of >= 0) & (group < 0)
    if (loose & firm).any():
        apart = np.column_stack([marks.places, face_of * 2 * LINK])
        linking = firm | (marks.wall >= 0)
        links, rest = np.flatnonzero(loose & linking), np.flatnonzero(loose & ~linking)
        tree = KDTree(apart[links])
        pairs = tree.query_pairs(LINK, output_type="ndarray")
        graph = coo_array((np.ones(len(pairs)), pairs.T), (len(links), len(links)))
        group[links] = len(walled) + connected_components(graph, directed=False)[1]
        group[rest] = np.append(group[links], -1)[tree.query(apart[rest], distance_upper_bound=1.5 * _SIDE)[1]]
    order = np.argsort(group, kind="stable")[np.count_nonzero(group < 0) :]
    groups = np.split(order, np.flatnonzero(np.diff(group[order])) + 1) if len(order) else []
    return sorted(groups, key=len, reverse=True)


def _is_room(marks: _Marks, patches: np.ndarray, furniture: np.ndarray) -> bool:
    if marks.floored[patches].sum() >= LEAST_FLOOR:
        return True
    if len(patches) < LEAST_GLIMPSE:
        return False
    return bool((KDTree(marks.places[patches]).query(furniture, distance_upper_bound=_SIDE)[0] < _SIDE).any())


def _hull(marks: _Marks, group: np.ndarray) -> shapely.Geometry:
    return _padded(shapely.convex_hull(shapely.linestrings(marks.places[group])))


def _seen(marks: _Marks, group: np.ndarray, walls: shapely.MultiLineString) -> shapely.Geometry:
    """The outline of what a group shows. It spans shadows, but none of the group's own `walls`."""
    shapely.prepare(walls)
    places = marks.places[group]
    in_wall = (marks.wall[group] < 0) & shapely.dwithin(walls, shapely.points(places), SKIN)
    return _padded(spanned(places[~in_wall], SHADOW, walls))


def _padded(middles: shapely.Geometry) -> shapely.Geometry:
    """A plain outline of whole patches from that of their `middles`. It reaches past the walls that they touch."""
    plain = shapely.simplify(middles, _SIDE / 4)
    with np.errstate(divide="ignore", invalid="ignore"):  # GEOS sets these flags at a spike, and copes
        return shapely.buffer(plain, _SIDE / 2, cap_style="square", join_style="mitre", mitre_limit=2)


def _space(shape: shapely.Polygon, marks: _Marks, group: np.ndarray, walls: np.ndarray) -> Space | None:
    corners = corners_of(shape)
    if len(corners) < 3:
        return None
    fronts = group[marks.wall[group] >= 0]
    own, index = np.unique(marks.wall[fronts], return_inverse=True)
    own = own[np.bincount(index, marks.length[fronts]) >= np.minimum(wall_lengths(walls[own]) / 2, LINK)]
    height = float(np.median(marks.top[fronts if len(fronts) else group]))
    height = height if len(fronts) or height > LOWEST_CEILING else USUAL_CEILING
    return Space(shape, corners, height, own.tolist(), float(marks.length[fronts].sum()) / shape.length)


def locate(spaces: list[Space], places: np.ndarray, reach: float) -> np.ndarray:
    """For each of `places` [n, 2], the row of the nearest of `spaces` within `reach` metres, or -1."""
    rows, tree = np.full(len(places), -1), shapely.STRtree([space.shape for space in spaces])
    place, space = tree.query_nearest(shapely.points(places), reach, all_matches=False)
    rows[place] = space
    return rows
