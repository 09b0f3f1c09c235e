"""What one look at a place changes in the tracks of one kind of part.

A part changes only where points have changed, and a finding counts as much as they have. Elsewhere the networks have
only seen the same thing again, so it takes many findings to add or remove a part, and nothing moves one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pointscene_core.geometry.boxes import box_bounds, wrap_angle
from pointscene_core.prepare.thinning import POINT_SPACING
from pointscene_core.scene import Change
from pointscene_core.tracking.evidence import Evidence, missing_shares
from pointscene_core.tracking.matching import best_pairs, pairs_of
from pointscene_core.tracking.parts import Part, boxes_of
from pointscene_core.tracking.tracks import HIDE, SHOW, Track
from pointscene_core.tracking.window import EVERYWHERE, Window

STIRRING_SHARE, STIRRING_POINTS = 0.05, (10, 100)  # of a part's points, and the bounds of that number, that count
WEIGHTS = (0.15, 0.9)  # of a finding whose points have not changed, and of one in which about half have
REPLACED = 0.5  # the share of its points that has changed once a thing is gone, new, or no longer what it was
PUSHED, SWUNG, PUSHED_SHARE = 0.15, np.radians(20), 0.15  # metres, turn, and points lost and gained, of a moved object
NEARBY = 1.0  # metres within which one object that goes and another like it that comes are one, whatever was scanned
_SAME_SIZE = 0.25  # metres by which the sides of an object that was moved may differ
_THROUGH = 1.0  # metres to each side of an opening: it is found by what is seen through it
_PLAIN = 0.7  # how clearly a wall, room or opening is found


@dataclass(frozen=True, eq=False)
class Look:
    """The networks have seen the `zones` again, which had the points `before` [N, 3]. Parts are whole in `window`.

    With `trust`, from 0 to 1, the findings count that much even where no point has changed. The `stale` kinds take
    their findings' shapes there too. If `is_wide`, most of the map has changed, though not all may have been seen yet.
    """

    before: np.ndarray
    zones: Sequence[Window] = (EVERYWHERE,)
    window: Window = EVERYWHERE
    min_score: float = 0.0
    trust: float = 0.0
    stale: tuple[str, ...] = ()
    is_wide: bool = True

    def covers(self, kind: str, boxes: np.ndarray) -> np.ndarray:
        """Which of `boxes` [K, 7] were seen: objects by their middles, and what is larger by any part."""
        bounds = np.tile(boxes[:, :2], 2) if kind == "objects" else box_bounds(boxes)
        seen = [zone.touches(bounds) & (boxes[:, 2] >= zone.bottom) & (boxes[:, 2] < zone.top) for zone in self.zones]
        return np.any(seen, axis=0)


class Judgement:
    """Brings `tracks` up to date with the `parts` found in a `look`, and each object's `points` [n, 3].

    `followers` then has the track of each part, or None for one that is held back; `adopted` those that took its shape.
    """

    def __init__(
        self,
        kind: str,
        tracks: Sequence[Track],
        parts: Sequence[Part],
        points: Sequence[np.ndarray],
        look: Look,
        evidence: Evidence,
        around: np.ndarray,
    ) -> None:
        self.kind, self.tracks, self.parts, self.points, self.look, self.evidence = (
            kind,
            tracks,
            parts,
            points,
            look,
            evidence,
        )
        self.followers: list[Track | None] = [None] * len(parts)
        self.adopted: set[Track] = set()
        self.changes: list[Change] = []
        self._old, self._new = np.array([track.box for track in tracks]).reshape(-1, 7), boxes_of(kind, parts)
        self._old_shares, self._old_stirred = self._stirring(self._old, [track.points for track in tracks])
        self._shares, self._stirred = self._stirring(self._new, points)
        self._is_open = look.covers(kind, self._old) & look.window.encloses(box_bounds(self._old))
        self._is_seen = look.covers(kind, self._new)
        if kind == "objects":
            self._lost = missing_shares([track.points for track in tracks], around)
            self._gained = missing_shares(points, evidence.before)
        else:
            self._lost, self._gained = 1.0 - evidence.is_left(self._old), np.zeros(len(parts))

    def run(self, new_id: Callable[[], int]) -> list[Track]:
        """Returns the tracks that it has begun."""
        tracks = self.tracks
        pairs = pairs_of(self.kind, [track.part for track in tracks], self.parts)
        counts = np.array([track.is_shown or track.is_recalled for track in tracks], bool)
        seniority = np.array([1.5 if track.is_recalled else 1.0 if track.is_shown else 0.5 for track in tracks])
        matches = best_pairs(pairs.old, pairs.new, pairs.affinity * seniority[pairs.old])
        matches |= self._carried_off(matches) if self.kind == "objects" else {}
        old, new = pairs.old[pairs.rivals], pairs.new[pairs.rivals]
        # Parts that join or split do so together, or not at all.
        self._stirred[new[(self._old_stirred & counts)[old]]] = True
        self._old_stirred[old[self._stirred[new]]] = True
        for j, i in matches.items():
            self._stirred[j] = self._old_stirred[i] = self._stirred[j] or self._old_stirred[i]
        is_held = np.array([t.is_shown for t in tracks], bool) & ~(self._old_stirred & self._is_open)
        is_blocked = np.isin(np.arange(len(self.parts)), new[is_held[old]])

        begun = []
        for j, part in enumerate(self.parts):
            if j in matches:
                self.followers[j] = tracks[i := matches[j]]
                if self._is_open[i] and (tracks[i].is_shown or not is_blocked[j]):
                    self._found(tracks[i], i, j)
            elif self._is_seen[j] and not is_blocked[j]:
                self.followers[j] = track = Track(self.kind, replace(part, id=new_id()), self._new[j])
                self._found(track, None, j)
                begun.append(track)
        is_taken = np.array([track in self.adopted and track.is_shown for track in self.followers], bool)
        replaced, contested, matched = set(old[is_taken[new]].tolist()), set(old.tolist()), set(matches.values())
        for i in np.flatnonzero(self._is_open).tolist():
            if i in replaced - matched:
                tracks[i].support, tracks[i].is_shown, tracks[i].is_recalled, tracks[i].is_unseen = (
                    0.0,
                    False,
                    False,
                    False,
                )
            if i not in matched and not (i in contested and tracks[i].is_shown and self._lost[i] < REPLACED):
                self._missed(tracks[i], i)
        return begun

    def _stirring(self, boxes: np.ndarray, points: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The share [K] of the points of each of `boxes` [K, 7] that has changed, and whether that counts."""
        if self.kind == "objects":
            sizes = np.array([len(own) for own in points], float)
        else:
            sizes = boxes[:, 3] * boxes[:, 4 if self.kind == "rooms" else 5] / POINT_SPACING**2
        changed = self.evidence.changed(boxes)
        nearby = self.evidence.changed(boxes + np.eye(7)[4] * 2 * _THROUGH) if self.kind == "openings" else changed
        stirred = nearby >= np.clip(STIRRING_SHARE * sizes, *STIRRING_POINTS)
        anyway = self.look.trust > 0 or self.kind in self.look.stale
        return changed / np.maximum(sizes, STIRRING_POINTS[0]), stirred | anyway & self.look.covers(self.kind, boxes)

    def _weight(self, share: float) -> float:
        return max(float(np.clip(2 * share, *WEIGHTS)), self.look.trust)

    def _found(self, track: Track, i: int | None, j: int) -> None:
        part, box = self.parts[j], self._new[j]
        share = self._shares[j] if i is None else max(self._shares[j], self._old_shares[i] * track.is_shown)
        weight, is_moved = self._weight(share), i is not None and self._is_moved(i, j)
        clearness = min(SHOW + part.score - self.look.min_score, 1.0) if self.kind == "objects" else _PLAIN
        is_back = track.is_recalled or track.is_unseen or track.is_absent
        # Only a part that was dropped for being missed has to earn its place again.
        is_news = self._stirred[j] or self.kind == "rooms"  # a room is closed by walls that may lie far from it
        if is_back or (not track.is_shown and is_news and (not track.misses or weight > 2 * WEIGHTS[0])):
            track.support = clearness
        track.support += weight * (clearness - track.support)
        if is_moved:
            track.front = 0.0
            self.changes.append(Change(track.part.id, "moved"))
        elif self._gained[j] > REPLACED and not (track.is_shown or track.is_recalled) and self.evidence.was_clear(box):
            self.changes.append(Change(track.part.id, "appeared"))
        elif i is not None and min(self._gained[j], self._lost[i]) > REPLACED:
            track.is_pinned = False
        if self._stirred[j] or not track.is_shown:
            track.adopt(part, box, 1.0 if i is None else weight)
            self.adopted.add(track)
        if self.kind == "objects" and track in self.adopted:
            track.points = self.points[j]
        track.is_shown = track.is_shown or track.support >= SHOW
        track.is_shut = self.kind == "openings" and part.object is not None and not part.passable
        track.misses *= not track.is_shown
        track.is_recalled = track.is_unseen = track.is_absent = False

    def _missed(self, track: Track, i: int) -> None:
        was_there = track.is_shown or track.is_recalled or track.is_unseen
        if was_there and self._lost[i] >= REPLACED:
            is_known = self.kind != "objects" or len(track.points) > 0
            track.is_absent = is_known and self.evidence.is_cleared(track.box)
            track.is_shown, track.is_unseen = False, not track.is_absent
            if track.is_absent and self.kind == "objects":
                self.changes.append(Change(track.part.id, "vanished"))
        elif track.is_recalled or track.is_unseen:  # its points are there
            track.is_shown, track.is_unseen = True, False
        else:
            trusted = 0.0 if track.is_pinned else self.look.trust
            track.support *= 1 - max(float(np.clip(2 * self._old_shares[i], *WEIGHTS)), trusted)
            track.is_shown = track.is_shown and track.support >= HIDE
            track.misses += not track.is_shown
        track.is_recalled = False

    def _is_moved(self, i: int, j: int) -> bool:
        old, new, track = self._old[i], self._new[j], self.tracks[i]
        if not (track.is_shown or track.is_recalled) or not len(track.points) or not _same_size(old, new):
            return False
        is_elsewhere = np.linalg.norm(new[:3] - old[:3]) > PUSHED or abs(wrap_angle(new[6] - old[6], np.pi / 2)) > SWUNG
        return bool(is_elsewhere and min(self._lost[i], self._gained[j]) > PUSHED_SHARE)

    def _carried_off(self, matches: dict[int, int]) -> dict[int, int]:
        """Matches {new: old} of objects that have gone from one place and come to another."""
        left = np.setdiff1d(np.flatnonzero((self._lost >= REPLACED) & self._is_open), list(matches.values()))
        come = np.setdiff1d(np.flatnonzero((self._gained > REPLACED) & self._is_seen), list(matches))
        found = []
        for i in (i for i in left.tolist() if self.tracks[i].is_shown or self.tracks[i].is_recalled):
            is_cleared = self.evidence.is_cleared(self._old[i])
            for j in come.tolist():
                way, track = float(np.linalg.norm(self._new[j, :3] - self._old[i, :3])), self.tracks[i]
                is_alike = self.parts[j].label == track.name or (track.is_pinned and way < NEARBY)
                is_alike = is_alike and _same_size(self._old[i], self._new[j])
                if is_alike and (way < NEARBY or (is_cleared and self.evidence.was_clear(self._new[j]))):
                    found.append((i, j, 1 / (1 + way)))
        old, new, nearness = np.array(found).reshape(-1, 3).T
        return best_pairs(old.astype(int), new.astype(int), nearness)


def _same_size(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(np.abs(np.append(np.sort(a[3:5]) - np.sort(b[3:5]), a[5] - b[5])).max() < _SAME_SIZE)
