"""What is remembered of one object or wall, and how it is recognised again. Rows are z up, in metres."""

from dataclasses import dataclass, field, replace

import numpy as np

from pointscene_core.geometry.boxes import box_bounds, facing_like, thickened, wrap_angle
from pointscene_core.geometry.overlap import pair_overlaps
from pointscene_core.geometry.pairs import near_pairs_between
from pointscene_core.geometry.walls import wall_bounds, wall_coordinates, wall_directions, wall_lengths
from pointscene_core.scene import SceneObject

GAIN = 0.5  # the weight of a new measurement
STEADY = 0.2  # metres: a larger change of place or size is real, and is followed at once
VOTE_DECAY = 0.7  # what a vote for a label or a front is worth one cloud later
MIN_AFFINITY = 0.2
MAX_MOVE = 1.0  # metres that an object may be pushed between two clouds
WALL_OFFSET, WALL_ANGLE = 0.3, np.radians(25)  # how far a wall may shift and turn
_MATCHING_THICKNESS = 0.35


@dataclass(eq=False)
class Track:
    """`row` is a box or a wall. `misses` counts the clouds since it was last found.

    `lean` is how many metres higher a wall's end stands than its start, on sloping ground.
    """

    id: int
    row: np.ndarray
    score: float
    hits: int = 0
    misses: int = 0
    lean: float = 0.0

    def found(self, score: float) -> None:
        self.score += GAIN * (score - self.score)
        self.hits += 1
        self.misses = 0


@dataclass(eq=False, kw_only=True)
class ObjectTrack(Track):
    """`source` is the last detection that agreed with the track's label and front: its mesh is the one that fits."""

    source: SceneObject
    point_count: int = 0
    latest: SceneObject | None = None
    label_votes: dict[str, float] = field(default_factory=dict)
    front_votes: float = 0.0

    def observe(self, item: SceneObject, box: np.ndarray) -> None:
        """Blend in a detection and its row."""
        self.found(item.score)
        votes = {label: VOTE_DECAY * vote for label, vote in self.label_votes.items()}
        votes[item.label] = votes.get(item.label, 0.0) + item.score
        self.label_votes = votes
        same_front = bool(abs(wrap_angle(box[6] - self.row[6])) < np.pi / 4)
        self.front_votes = VOTE_DECAY * self.front_votes + (item.score if same_front else -item.score)
        if self.front_votes < 0:
            self.row, self.front_votes, same_front = facing_like(self.row, box[6]), -self.front_votes, True
            self.source = replace(item, label=self.source.label)
        if votes[item.label] >= max(votes.values()) and (same_front or item.label != self.source.label):
            self.source = item
            if not same_front:
                self.row, self.front_votes = facing_like(self.row, box[6]), item.score
        change = facing_like(box, self.row[6]) - self.row
        self.row = self.row + (GAIN if np.abs(change).max() < STEADY else 1.0) * change


def match_objects(tracks: list[ObjectTrack], boxes: np.ndarray, labels: list[str]) -> dict[int, int]:
    """For rows of `boxes` [K, 7], the index of the track that each continues."""
    old = thickened(np.array([track.row for track in tracks]).reshape(-1, 7), _MATCHING_THICKNESS)
    new = thickened(boxes, _MATCHING_THICKNESS)
    i, j = near_pairs_between(box_bounds(old, MAX_MOVE), box_bounds(new))
    iou, inside = pair_overlaps(old, new, i, j)
    alike = np.array([labels[b] in tracks[a].label_votes for a, b in zip(i.tolist(), j.tolist(), strict=True)], bool)
    recent = np.array([track.misses == 0 for track in tracks], bool)[i]
    # A part that grows into the whole has a low IoU, but lies inside it.
    affinity = np.maximum(iou, inside / 2) * np.where(alike, 1.0, 0.5)
    nearness = 1 - np.linalg.norm(old[i, :3] - new[j, :3], axis=1) / MAX_MOVE
    affinity = np.where(alike & recent, np.maximum(affinity, MIN_AFFINITY + nearness / 100), affinity)
    # Where a repeated detection has left two tracks on one object, the established one must go on winning.
    standing = np.sqrt([track.hits / (track.hits + 2 + track.misses) for track in tracks])[i]
    return best_pairs(i, j, np.where(affinity >= MIN_AFFINITY, affinity * standing, 0.0))


def wall_affinities(tracks: list[Track], walls: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Tracks and rows of `walls` [W, 6] that lie on one another, and their IoU along the wall."""
    old = np.array([track.row for track in tracks]).reshape(-1, 6)
    i, j = near_pairs_between(wall_bounds(old, WALL_OFFSET), wall_bounds(walls))
    a, b = old[i], walls[j]
    swap = (wall_lengths(a) < wall_lengths(b))[:, None]
    long, short = np.where(swap, b, a), np.where(swap, a, b)
    (start, before), (end, after) = wall_coordinates(long, short[:, :2]), wall_coordinates(long, short[:, 2:4])
    length = wall_lengths(long)
    shared = np.minimum(end, length) - np.maximum(start, 0)
    same = (
        ((wall_directions(a) * wall_directions(b)).sum(1) > np.cos(WALL_ANGLE))
        & (np.abs(before + after) / 2 < WALL_OFFSET)
        & (shared > MIN_AFFINITY * wall_lengths(short))
        & (np.abs(a[:, 4] - b[:, 4]) < 1.0)  # on one storey
    )
    return i[same], j[same], shared[same] / (length + end - start - shared)[same]


def best_pairs(old: np.ndarray, new: np.ndarray, affinity: np.ndarray) -> dict[int, int]:
    """One-to-one matches {new: old} among pairs with a positive affinity, taken greedily."""
    order = np.argsort(-affinity, kind="stable")[: np.count_nonzero(affinity > 0)]
    matches: dict[int, int] = {}
    taken = set()
    for a, b in zip(old[order].tolist(), new[order].tolist(), strict=True):
        if a not in taken and b not in matches:
            matches[b] = a
            taken.add(a)
    return matches
