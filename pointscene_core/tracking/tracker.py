"""The parts of a map, with ids that last. Everything is z up, in metres."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pointscene_core.assemble.rooms.layout import REACH
from pointscene_core.geometry.boxes import box_bounds, box_corners, points_in_boxes
from pointscene_core.geometry.points import spread_rows
from pointscene_core.geometry.similarity import Similarity, lift_scene, move_scene
from pointscene_core.scene import Change, Obstacle, Scene
from pointscene_core.tracking.difference import VOXEL, carried, strangers
from pointscene_core.tracking.drift import travel
from pointscene_core.tracking.evidence import Evidence
from pointscene_core.tracking.judging import Judgement, Look
from pointscene_core.tracking.jump import estimate_jump, landmarks
from pointscene_core.tracking.matching import best_pairs, pairs_of, rooms_at
from pointscene_core.tracking.parts import LINKS, Part, boxes_of, linked, pruned, relinked, scene_of, with_parts
from pointscene_core.tracking.placing import placement
from pointscene_core.tracking.tile_cache import FRINGE, Drift
from pointscene_core.tracking.tracks import FORGOTTEN_AFTER, Track
from pointscene_core.tracking.window import EVERYWHERE, Window

JUMP_ROUNDS = 3  # a loop closure moves each part of a map differently
JUMPED = 0.08  # the share of a place's points that is gone from where it was once that may have jumped
_EXPLAINED = 0.4  # the share of those that a jump must bring back onto points
_JUDGED = ("objects", "walls", "rooms", "openings")


class Tracker:
    """`next_id` is the lowest id that no part has had. `looks` counts the calls of `update`, and `has_jumped` says
    whether the last one moved parts along with the map.
    """

    def __init__(self) -> None:
        self.next_id, self.looks, self.has_jumped = 1, 0, False
        self.reset()

    def reset(self) -> None:
        """Forget everything but which ids have been used."""
        self._tracks: dict[str, list[Track]] = {kind: [] for kind in LINKS}
        self._saved = np.empty((0, 3))  # the points of a recalled scene, until all of the map has been looked at
        self._followers: dict[int, Track | None] = {}  # of the objects last found, by their own ids
        self._is_placed = True  # whether that scene has been found in the map

    def recall(self, saved: Scene) -> None:
        """Take up a `saved` scene. Its parts are reported again once a look has found them, or their points."""
        self.reset()
        for kind in LINKS:
            parts = getattr(saved, kind)
            owned = _owned(saved) if kind == "objects" else [np.empty((0, 3))] * len(parts)
            for part, box, own in zip(parts, boxes_of(kind, parts), owned, strict=True):
                # Only the current points can show that a doorway is free.
                part = replace(part, passable=False) if kind == "openings" else part
                track = Track(kind, part, box, own, 1.0, front=1.0, is_recalled=True)
                track.is_pinned = track.name != "other"
                track.is_shut = kind == "openings" and part.object is not None
                self._tracks[kind].append(track)
        self._saved, self._is_placed = saved.points, False
        self.next_id = max(self.next_id, *(used + 1 for used in (0, *saved.ids, *(c.id for c in saved.changes))))

    def forget_saved_points(self) -> None:
        """Say that every tile of the map has been looked at."""
        if self._is_placed:
            self._saved = np.empty((0, 3))

    def move(self, motion: Similarity) -> None:
        """Carry everything along with a `motion` that keeps it nearly upright."""
        _move(self._all(), motion)
        self._saved = motion.apply(self._saved)

    def follow(self, drifts: Sequence[Drift]) -> None:
        """Carry each part along with the drift of the zone that holds its middle."""
        tracks = self._all() if drifts else []
        middles = np.array([track.box[:3] for track in tracks]).reshape(-1, 3)
        for drift in drifts:
            _move([tracks[k] for k in np.flatnonzero(drift.zone.holds(middles))], drift.motion, drift.lift)

    def around(self, changed: Window) -> Window:
        """The window that holds `changed`, and every part that reaches into it."""
        bounds = box_bounds(np.array([track.box for track in self._all() if track.is_shown]).reshape(-1, 7))
        return Window.around(np.concatenate([changed.bounds, bounds[changed.touches(bounds)]]))

    def update(self, found: Scene, look: Look) -> tuple[Change, ...]:
        """Weigh what was `found` in a `look`, but for obstacles. Returns what has happened to objects."""
        is_just_placed = not self._is_placed and self._place(found)
        evidence, self.has_jumped = self._follow_jumps(found, look)
        look, changes = replace(look, stale=_JUDGED) if self.has_jumped or is_just_placed else look, []
        judgements = []
        for kind in _JUDGED:
            tracks, points = self._within(kind, look.window), _owned(found) if kind == "objects" else ()
            tracks = [track for track in tracks if self._is_placed or not track.is_recalled]
            judgement = Judgement(kind, tracks, getattr(found, kind), points, look, evidence, found.points)
            tracks = self._tracks[kind] + judgement.run(self._new_id)
            self._tracks[kind] = [track for track in tracks if track.misses <= FORGOTTEN_AFTER]
            judgements.append(judgement)
            changes += judgement.changes
        _relink(judgements, look.window)
        self._followers = {o.id: track for o, track in zip(found.objects, judgements[0].followers, strict=True)}
        self.looks += 1
        return tuple(changes)

    def set_obstacles(self, obstacles: Sequence[Obstacle], window: Window) -> None:
        """Put the current `obstacles` in and around `window` in place of those that were in it. Ids last by overlap.

        One that reaches out of the window stays, since its points have not all been seen again.
        """
        tracks, boxes = self._within("obstacles", window), boxes_of("obstacles", obstacles)
        is_inside = window.encloses(box_bounds(np.array([track.box for track in tracks]).reshape(-1, 7)))
        pairs = pairs_of("obstacles", [track.part for track in tracks], obstacles)
        matches, current = best_pairs(pairs.old, pairs.new, pairs.affinity), []
        rooms = rooms_at([track.part for track in self.shown("rooms", window.grown(REACH))], boxes[:, :3])
        for j in np.flatnonzero(window.touches(box_bounds(boxes))).tolist():
            i = matches.get(j)
            if i is not None and not is_inside[i] and _encloses(tracks[i].box, boxes[j]):
                continue
            name = tracks[i].part.id if i is not None and is_inside[i] else self._new_id()
            current.append(Track("obstacles", replace(obstacles[j], id=name, room=rooms[j]), boxes[j], is_shown=True))
        stale = {track for track, inside in zip(tracks, is_inside, strict=True) if inside}
        self._tracks["obstacles"] = [track for track in self._tracks["obstacles"] if track not in stale] + current

    def shown(self, kind: str, window: Window = EVERYWHERE) -> list[Track]:
        """The tracks of a kind that are reported, and reach into `window`."""
        return [track for track in self._within(kind, window) if track.is_shown]

    def instances(self, points: np.ndarray, window: Window = EVERYWHERE, found: np.ndarray | None = None) -> np.ndarray:
        """The id [N] of the object that each of `points` [N, 3] in `window` belongs to, or 0.

        If they are the points of the last `update`, then `found` [N] are the instances that it was given.
        """
        tracks, instances = self.shown("objects", window), np.zeros(len(points), np.int32)
        if found is not None:
            ids = np.zeros(max(self._followers, default=0) + 1, np.int32)
            ids[list(self._followers)] = [t.part.id if t and t.is_shown else 0 for t in self._followers.values()]
            instances, followed = ids.take(found), set(self._followers.values())
            tracks = [track for track in tracks if track not in followed]
        if not tracks:
            return instances
        ids = np.repeat(np.array([track.part.id for track in tracks], np.int32), [len(t.points) for t in tracks])
        return np.where(instances, instances, carried(ids, np.concatenate([t.points for t in tracks]), points, 0))

    def reported(self, scene: Scene, to_caller: Similarity) -> Scene:
        """`scene` with the parts that are shown, after `to_caller`."""
        shown = {kind: self.shown(kind) for kind in LINKS}
        shown["objects"].sort(key=lambda track: -track.part.score)
        for kind, tracks in shown.items():
            fresh = [track for track in tracks if track.in_callers_frame is None]
            moved = getattr(move_scene(scene_of(kind, [track.part for track in fresh]), to_caller), kind)
            for track, part in zip(fresh, moved, strict=True):
                track.in_callers_frame = part
        return pruned(with_parts(scene, {kind: [t.in_callers_frame for t in own] for kind, own in shown.items()}))

    def remembered(self, scene: Scene, to_caller: Similarity) -> Scene:
        """As `reported`, and also the parts whose places `scene` does not show, with the points of those objects."""
        tracks = {kind: [t for t in self._tracks[kind] if t.is_unseen or t.is_recalled] for kind in _JUDGED}
        unseen = move_scene(
            with_parts(Scene(), {kind: [t.part for t in own] for kind, own in tracks.items()}), to_caller
        )
        scene = self.reported(scene, to_caller)
        if objects := tracks["objects"]:
            points = np.concatenate([scene.points, *(to_caller.apply(track.points) for track in objects)])
            owners = [np.full(len(track.points), track.part.id, np.int32) for track in objects]
            scene = replace(scene, points=points, instances=np.concatenate([scene.instances, *owners]), colors=None)
        return pruned(with_parts(scene, {kind: getattr(scene, kind) + getattr(unseen, kind) for kind in _JUDGED}))

    def _new_id(self) -> int:
        self.next_id += 1
        return self.next_id - 1

    def _all(self) -> list[Track]:
        return [track for tracks in self._tracks.values() for track in tracks]

    def _within(self, kind: str, window: Window) -> list[Track]:
        tracks = self._tracks[kind]
        if window == EVERYWHERE:
            return list(tracks)
        bounds = box_bounds(np.array([track.box for track in tracks]).reshape(-1, 7))
        return [tracks[k] for k in np.flatnonzero(window.touches(bounds))]

    def _follow_jumps(self, found: Scene, look: Look) -> tuple[Evidence, bool]:
        """Move the tracks with the map's jumps. Returns what has changed apart from those, and if there were any."""
        now, before = (
            _in_zones(found.points, look),
            np.concatenate([look.before, self._saved] if self._is_placed else [look.before]),
        )
        evidence, loose = Evidence(_in_zones(before, look), now), self._all()
        if not look.is_wide:
            loose = [track for kind in LINKS for track in self._within(kind, look.window)]
        loose = [track for track in loose if self._is_placed or not track.is_recalled]
        new: dict[str, list[Part]] = {"objects": list(found.objects), "walls": list(found.walls)}
        has_jumped = False
        for attempt in range(JUMP_ROUNDS):
            if not len(before) or (len(evidence.gone) < JUMPED * len(evidence.before) and len(evidence.before)):
                break
            jump = estimate_jump(landmarks(*_landmark_parts(loose)), landmarks(*new.values()))
            if jump is None:
                break
            lost, moved = strangers(before, found.points), jump.apply(before)
            landed = ~strangers(moved, found.points)
            is_wanted = _in_zones(moved[lost & landed], look).size > _EXPLAINED * min(
                evidence.gone.size, evidence.new.size
            )
            if travel(jump, now[spread_rows(len(now), 100)]) > VOXEL and is_wanted:
                _move(loose, jump)
                before = np.where((lost & landed)[:, None], moved, before) if attempt else moved
                self._saved = before[len(look.before) :] if self._is_placed else self._saved
                evidence, has_jumped = Evidence(_in_zones(before, look), now), True
            loose = _unmatched(loose, new)
        return evidence, has_jumped

    def _place(self, found: Scene) -> bool:
        """Fit a recalled scene to the map, if enough of it is `found` there. Until then it is left out."""
        recalled = [track for track in self._all() if track.is_recalled]
        jump = placement(landmarks(*_landmark_parts(recalled)), self._saved, found)
        if jump:
            _move(recalled, jump)
            self._saved, self._is_placed = jump.apply(self._saved), True
        return self._is_placed


def _owned(scene: Scene) -> list[np.ndarray]:
    """The points [n, 3] of each object."""
    rows = np.flatnonzero(scene.instances)
    rows = rows[np.argsort(scene.instances[rows], kind="stable")]
    ids, owners = np.array([item.id for item in scene.objects], int), scene.instances[rows]
    spans = zip(np.searchsorted(owners, ids), np.searchsorted(owners, ids, "right"), strict=True)
    return [scene.points[rows[start:end]] for start, end in spans]


def _in_zones(points: np.ndarray, look: Look) -> np.ndarray:
    if EVERYWHERE in look.zones:
        return points
    inside = np.zeros(len(points), bool)
    for zone in look.zones:
        inside |= zone.grown(FRINGE).holds(points)
    return points.compress(inside, 0)


def _landmark_parts(tracks: Iterable[Track]) -> tuple[list[Part], list[Part]]:
    known = [track for track in tracks if track.is_shown or track.is_recalled or track.is_unseen]
    return [t.part for t in known if t.kind == "objects"], [t.part for t in known if t.kind == "walls"]


def _unmatched(tracks: Sequence[Track], new: dict[str, list[Part]]) -> list[Track]:
    """The objects and walls among `tracks` that have no partner among `new`, from which the partners are removed."""
    loose = []
    for kind, parts in new.items():
        own = [track for track in tracks if track.kind == kind]
        pairs = pairs_of(kind, [track.part for track in own], parts)
        matches = best_pairs(pairs.old, pairs.new, pairs.affinity)
        loose += [own[i] for i in sorted(set(range(len(own))) - set(matches.values()))]
        parts[:] = [part for j, part in enumerate(parts) if j not in matches]
    return loose


def _move(tracks: Sequence[Track], motion: Similarity, lift: Callable[[np.ndarray], np.ndarray] | None = None) -> None:
    for kind in LINKS:
        if own := [track for track in tracks if track.kind == kind]:
            moved = move_scene(scene_of(kind, [track.part for track in own]), motion)
            parts = getattr(lift_scene(moved, lift) if lift else moved, kind)
            for track, part, box in zip(own, parts, boxes_of(kind, parts), strict=True):
                track.points = motion.apply(track.points) + (box[:3] - motion.apply(track.box[:3]))
                track.set(part, box)


def _encloses(outer: np.ndarray, inner: np.ndarray) -> bool:
    """Whether the box `outer` [7] holds all of `inner` [7], to within a centimetre."""
    return bool(points_in_boxes(box_corners(inner[None])[0], outer[None], 0.01).all())


def _relink(judgements: Sequence[Judgement], window: Window) -> None:
    """Give tracks the references of their findings. One that was left as it is keeps those that the finding lacks."""
    followed = [(each, *pair) for each in judgements for pair in zip(each.parts, each.followers, strict=True)]
    new_id = partial(dict.get, {part.id: track.part.id for _, part, track in followed if track and track.is_shown})
    for judgement, part, track in followed:
        if track is None:
            continue
        named, links = relinked(track.kind, part, new_id), {}
        for name in LINKS[track.kind]:
            link, old = getattr(named, name), getattr(track.part, name)
            is_whole = 0 < len(linked(link)) == len(linked(getattr(part, name))) >= len(linked(old))
            if link != old and (
                track in judgement.adopted or (is_whole and window.encloses(box_bounds(track.box[None]))[0])
            ):
                links[name] = link
        if links:
            track.set(replace(track.part, **links))
