"""Ids that last from one cloud's scene to the next."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np
from scipy.spatial import KDTree

from pointscene_core.geometry.boxes import object_rows, points_in_boxes, yaw_quaternions
from pointscene_core.geometry.similarity import Similarity, move_scene, scale_mesh, upright_rotation
from pointscene_core.geometry.walls import wall_corners, wall_directions, wall_normals, wall_rows
from pointscene_core.scene import Scene, SceneObject, Wall
from pointscene_core.tracking.jump import Landmarks, estimate_jump
from pointscene_core.tracking.matching import match_obstacles, match_openings, match_rooms
from pointscene_core.tracking.tracks import GAIN, ObjectTrack, Track, best_pairs, match_objects, wall_affinities

BRIDGED_MISSES = 2  # clouds for which something that was found at least twice is still reported
REMEMBERED_MISSES = 30  # clouds for which it gets its id back
STILL_THERE = 0.5  # the share of its points that a missed object must have left
CORNER_JITTER = 0.08  # metres: a corner that moves less is smoothed
JUMP_ROUNDS = 3  # a loop closure moves each part of a map differently


class Tracker:
    """Gives the objects, walls and rooms of successive scenes of one map lasting ids, and smooths them."""

    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self.reset()

    def reset(self) -> None:
        """Forget everything but which ids have been used."""
        self._objects: list[ObjectTrack] = []
        self._walls: list[Track] = []
        self._last = Scene()  # its rooms, openings and obstacles, in the tracks' frame
        self._frame = Similarity()  # from the last scene's frame to the tracks': z up, in metres

    def update(self, scene: Scene) -> Scene:
        """The scene with lasting ids, in its own frame and units."""
        frame = Similarity(upright_rotation(scene.up), scale=scene.metres_per_unit)
        if not np.array_equal(frame.rotation, self._frame.rotation):
            turn = Similarity(frame.rotation @ self._frame.rotation.T)
            _move([*self._objects, *self._walls], turn)
            self._last = move_scene(self._last, turn)
        self._frame = frame
        level = move_scene(replace(scene, points=scene.points[:0], instances=scene.instances[:0], footings=()), frame)
        boxes, rows = object_rows(level.objects), wall_rows(level.walls)
        self._follow_jumps(level.objects, boxes, rows)

        bridge = not scene.report.why_empty
        smooth = _CornerSmoother(self._walls)
        walls = self._update_walls(level.walls, smooth(rows[:, [0, 1, 4, 2, 3, 4]].reshape(-1, 3)), rows, bridge)
        objects = self._update_objects(level.objects, boxes)
        ids = {part.id: track.id for part, track in (*zip(level.walls, walls), *zip(level.objects, objects))}  # noqa: B905
        for kind, match in (("rooms", match_rooms), ("openings", match_openings), ("obstacles", match_obstacles)):
            old, new = getattr(self._last, kind), getattr(level, kind)
            matches = match(old, new)
            ids |= {part.id: old[matches[k]].id if k in matches else next(self._ids) for k, part in enumerate(new)}
        named = level.renumbered(ids.__getitem__)
        self._last = replace(named, rooms=named.rooms or self._last.rooms)
        for item, track in zip(named.objects, objects, strict=True):
            track.latest = item
        instances = _renumber(scene, objects)
        if bridge:
            objects += [t for t in self._objects if _is_bridged(t) and self._reclaim(t, scene.points, instances)]

        floors = [smooth(room.floor) for room in named.rooms]
        rooms = [replace(r, floor=f, ceiling=r.ceiling + f - r.floor) for r, f in zip(named.rooms, floors, strict=True)]
        tracked = replace(
            named,
            objects=_objects_of(objects, {*named.ids, *(track.id for track in objects + walls)}),
            walls=_walls_of(walls, {wall.id: wall.back for wall in named.walls}),
            rooms=tuple(rooms),
        )
        tracked = move_scene(tracked, frame.inverse())
        parts = {kind: getattr(tracked, kind) for kind in ("objects", "walls", "rooms", "openings", "obstacles")}
        return replace(scene, instances=instances, **parts)

    def _follow_jumps(self, items: Sequence[SceneObject], boxes: np.ndarray, rows: np.ndarray) -> None:
        """Move the tracks with the map: first all of them, then those that are still without a partner."""
        objects, walls, labels = self._objects, self._walls, [item.label for item in items]
        for attempt in range(JUMP_ROUNDS):
            seen = [track for track in objects if not track.misses]
            old_boxes = np.array([track.row for track in seen]).reshape(-1, 7)
            old_rows = np.array([track.row for track in walls if not track.misses]).reshape(-1, 6)
            old = _landmarks(old_boxes, [track.source.label for track in seen], old_rows)
            jump = estimate_jump(old, _landmarks(boxes, labels, rows))
            if jump is not None:
                _move([*objects, *walls], jump)
                self._last = self._last if attempt else move_scene(self._last, jump)
            elif attempt:
                return
            found, found_walls = match_objects(objects, boxes, labels), best_pairs(*wall_affinities(walls, rows))
            objects, walls = _without(objects, set(found.values())), _without(walls, set(found_walls.values()))
            boxes, labels = np.delete(boxes, list(found), axis=0), _without(labels, set(found))
            rows = np.delete(rows, list(found_walls), axis=0)
            if len(objects) < 2 or len(boxes) < 2:
                return

    def _update_walls(self, walls: Sequence[Wall], ends: np.ndarray, rows: np.ndarray, bridge: bool) -> list[Track]:
        """The tracks of `walls`, in their order, followed by those that bridge a miss."""
        old, new, affinity = wall_affinities(self._walls, rows)
        matches = best_pairs(old, new, affinity)
        rows = np.column_stack([ends[:, :2].reshape(-1, 4), rows[:, 4:]])
        self._walls, known = _aged(self._walls), self._walls
        current = []
        for index, (wall, row) in enumerate(zip(walls, rows, strict=True)):
            track = known[matches[index]] if index in matches else Track(next(self._ids), row, wall.score)
            track.row, track.lean = row, float(wall.corners[0, 2] - wall.corners[1, 2])
            track.found(wall.score)
            current.append(track)
        self._walls = list(dict.fromkeys(current + self._walls))
        # A wall that has become part of another is not missing.
        return current + [track for track in _without(known, set(old.tolist())) if bridge and _is_bridged(track)]

    def _update_objects(self, items: Sequence[SceneObject], boxes: np.ndarray) -> list[ObjectTrack]:
        """The tracks of `items`, in their order."""
        matches = match_objects(self._objects, boxes, [item.label for item in items])
        self._objects, known = _aged(self._objects), self._objects
        current = []
        for index, (item, box) in enumerate(zip(items, boxes, strict=True)):
            new = index not in matches
            track = ObjectTrack(next(self._ids), box, item.score, source=item) if new else known[matches[index]]
            track.observe(item, box)
            current.append(track)
        self._objects = list(dict.fromkeys(current + self._objects))
        return current

    def _reclaim(self, track: ObjectTrack, points: np.ndarray, instances: np.ndarray) -> bool:
        """Give a missed object the free points in its box, unless so few are left that it must have been removed."""
        scale = self._frame.scale
        center = self._frame.inverse().apply(track.row[:3])
        reach = np.linalg.norm(track.row[3:6]) / 2 / scale
        near = np.flatnonzero((np.abs(points[:, 0] - center[0]) <= reach) & (instances == 0))
        level = self._frame.apply(points[near])
        above_floor = level[:, 2] > track.row[2] - track.row[5] / 2 + min(0.05, track.row[5] / 4)
        inside = near[points_in_boxes(level, track.row[None])[0] & above_floor]
        if len(inside) < STILL_THERE * track.point_count:
            return False
        instances[inside] = track.id
        return True


class _CornerSmoother:
    """Draws corners towards where they were. It goes by position alone, so walls and rooms that meet still meet."""

    _STOREYS_APART = np.array([1.0, 1.0, 0.1])

    def __init__(self, walls: Sequence[Track]) -> None:
        rows = np.array([track.row for track in walls if not track.misses]).reshape(-1, 6)
        self._tree = KDTree(wall_corners(rows)[:, :2].reshape(-1, 3) * self._STOREYS_APART)

    def __call__(self, corners: np.ndarray) -> np.ndarray:
        distance, nearest = self._tree.query(corners * self._STOREYS_APART, distance_upper_bound=CORNER_JITTER)
        near = np.isfinite(distance)
        smoothed = corners.copy()
        smoothed[near, :2] += (1 - GAIN) * (self._tree.data[nearest[near], :2] - corners[near, :2])
        return smoothed


def _without(values: list, indices: set[int]) -> list:
    return [value for index, value in enumerate(values) if index not in indices]


def _aged(tracks: list) -> list:
    """Count a miss against every track, and return those that are still remembered."""
    for track in tracks:
        track.misses += 1
    return [track for track in tracks if track.misses <= REMEMBERED_MISSES]


def _is_bridged(track: Track) -> bool:
    return track.hits > 1 and 0 < track.misses <= BRIDGED_MISSES


def _move(tracks: Sequence[Track], move: Similarity) -> None:
    """Carry tracks along with a motion that keeps them nearly upright."""
    boxes, walls = [t for t in tracks if len(t.row) == 7], [t for t in tracks if len(t.row) == 6]
    rows = np.array([track.row for track in boxes]).reshape(-1, 7)
    rows[:, :3] = move.apply(rows[:, :3])
    rows[:, 6] += np.arctan2(move.rotation[1, 0], move.rotation[0, 0])
    corners = move.apply(wall_corners(np.array([track.row for track in walls]).reshape(-1, 6)))
    ends = np.column_stack([corners[:, 1, :2], corners[:, 0, :2], corners[:, 0, 2], corners[:, 3, 2]])
    for track, row in zip(boxes + walls, [*rows, *ends], strict=True):
        track.row = row


def _landmarks(boxes: np.ndarray, labels: Sequence[str], walls: np.ndarray) -> Landmarks:
    along = wall_directions(walls)
    headings = np.arctan2(along[:, 1], along[:, 0])
    return Landmarks(
        np.concatenate([boxes[:, :3], walls[:, [0, 1, 4]], walls[:, [2, 3, 4]]]),
        np.concatenate([boxes[:, 6], headings, headings]),
        np.concatenate([[crc32(label.encode()) for label in labels], np.repeat([-1, -2], len(walls))]),
    )


def _renumber(scene: Scene, tracks: Sequence[ObjectTrack]) -> np.ndarray:
    """`scene.instances` with the ids of the objects' tracks, which also note how many points they have."""
    ids = np.zeros(max((item.id for item in scene.objects), default=0) + 1, np.int32)
    counts = np.bincount(scene.instances, minlength=len(ids))
    for item, track in zip(scene.objects, tracks, strict=True):
        ids[item.id], track.point_count = track.id, int(counts[item.id])
    return ids.take(scene.instances)


def _objects_of(tracks: Sequence[ObjectTrack], ids: set[int]) -> tuple[SceneObject, ...]:
    turns = yaw_quaternions(np.array([track.row[6] for track in tracks]))
    objects = []
    for track, turn in zip(tracks, turns, strict=True):
        source, size = track.source, track.row[3:6]
        mesh = scale_mesh(source.mesh, size / source.size)
        latest = track.latest or source
        wall, room, on = (link if link in ids else None for link in (latest.wall, latest.room, latest.on))
        pose = track.row[:3], size, turn
        objects.append(SceneObject(track.id, source.label, track.score, *pose, mesh, wall, room, on, latest.surfaces))
    return tuple(objects)


def _walls_of(tracks: Sequence[Track], backs: dict[int, int | None]) -> tuple[Wall, ...]:
    rows = np.array([track.row for track in tracks]).reshape(-1, 6)
    quads = wall_corners(rows)
    quads[..., 2] += np.outer([track.lean for track in tracks], (0.5, -0.5, -0.5, 0.5))
    parts = zip(tracks, quads, wall_normals(rows), strict=True)
    return tuple(Wall(t.id, t.score, corners, normal, backs.get(t.id)) for t, corners, normal in parts)
