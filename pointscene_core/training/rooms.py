"""The training rooms, packed into fixed shapes and held on the training device."""

import queue
import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from pointscene_core.data.sample import SUFFIX, Sample, read_sample, sample_paths
from pointscene_core.errors import InputError
from pointscene_core.models.doctr.sites import MAX_SUPERPOINTS
from pointscene_core.models.doctr.superpoints import superpoints
from pointscene_core.models.layers.batch import Batch
from pointscene_core.models.layers.sampling import furnished
from pointscene_core.prepare.thinning import POINT_SPACING, thin
from pointscene_core.training.recipe import Data

WALLS = 32
MILLIMETRE = 1e-3  # points are held as 16-bit millimetres
REACH = 32.0  # metres from a room's middle
CHUNK = 256
Packed = dict[str, np.ndarray]


class RoomPool:
    """`libraries` holds the size of each source's shape library; the run's is all of those, one after another."""

    def __init__(
        self, data: Data, classes: tuple[str, ...], libraries: Sequence[int], segments: bool, device: torch.device
    ) -> None:
        self.data, self.classes, self.libraries, self.segments = data, classes, libraries, segments
        self.device = device
        found = [(source, path) for source, s in enumerate(data.sources) for path in sample_paths(Path(s.path))]
        self.source_of_row = torch.full((max(len(found), data.follow),), -1)
        self.classes_of_row = torch.zeros(len(self.source_of_row), len(classes), dtype=torch.bool)
        self.fields: dict[str, Tensor] = {}
        self.added = 0
        with ThreadPoolExecutor(4) as readers, tqdm(total=len(found), desc="reading", unit="room", leave=False) as bar:
            for first in range(0, len(found), CHUNK):
                self._add(list(readers.map(self._read, found[first : first + CHUNK])))
                bar.update(self.added - first)
        self._arrivals: queue.SimpleQueue[Packed | Exception] = queue.SimpleQueue()
        if data.follow:
            threading.Thread(target=self._follow, args=({path for _, path in found},), daemon=True).start()

    def choose(self, count: int) -> Tensor:
        """Draw rows [count], on the host, from each source by its share."""
        if self._arrivals.qsize() >= 32:
            self._add([self._arrivals.get() for _ in range(min(self._arrivals.qsize(), CHUNK))])
        return torch.multinomial(self.chances, count, replacement=True)

    def batch(self, rows: Tensor) -> Batch:
        """The rooms at `rows` [B], as they were stored."""
        f = {name: values.index_select(0, rows) for name, values in self.fields.items()}
        return Batch(
            points=f["points"].float() * MILLIMETRE,
            valid=torch.arange(self.data.points, device=rows.device) < f["count"][:, None],
            instances=f["instances"].long(),
            segments=f["segments"].long() if self.segments else None,
            mirrored=torch.zeros_like(f["has_masks"]),
            **{n: f[n] for n in ("boxes", "labels", "shapes", "walls", "wall_valid")},
            **{n: f[n] for n in ("has_masks", "has_walls", "has_fronts")},
        )

    def has_objects(self) -> bool:
        return bool((self.fields["labels"][: self.added] >= 0).any())

    def has_walls(self) -> bool:
        return bool(self.fields["has_walls"][: self.added].any())

    def mean_sizes(self) -> Tensor:
        """Each class's mean box size [C, 3]; one metre for a class without boxes."""
        labels, sizes = self.fields["labels"][: self.added], self.fields["boxes"][: self.added, :, 3:6]
        return torch.stack([sizes[labels == label].mean(0) for label in range(len(self.classes))]).nan_to_num(1.0)

    def _follow(self, seen: set[Path]) -> None:
        try:
            while True:
                for source, folder in enumerate(self.data.sources):
                    for path in set(Path(folder.path).glob(f"*{SUFFIX}")) - seen:
                        self._arrivals.put(self._read((source, path)))
                        seen.add(path)
                time.sleep(3)
        except Exception as error:
            for _ in range(CHUNK):
                self._arrivals.put(error)

    def _add(self, arrivals: Iterable[Packed | Exception]) -> None:
        rooms: list[Packed] = []
        for room in arrivals:
            if isinstance(room, Exception):
                raise room
            rooms.append(room)
        capacity = len(self.source_of_row)
        rows = (self.added + torch.arange(len(rooms))) % capacity
        for name in rooms[0]:
            values = torch.from_numpy(np.stack([room[name] for room in rooms]))
            if name == "source":
                self.source_of_row[rows] = values
                continue
            if name == "labels":
                self.classes_of_row[rows] = (values[..., None] == torch.arange(len(self.classes))).any(1)
            if name not in self.fields:
                self.fields[name] = torch.empty(capacity, *values.shape[1:], dtype=values.dtype, device=self.device)
            self.fields[name][rows.to(self.device)] = values.to(self.device)
        self.added += len(rooms)
        held, shares = self.source_of_row[: self.added], torch.tensor([s.share for s in self.data.sources])
        weights = _rarity(self.classes_of_row[: self.added]) ** self.data.balance
        self.chances = shares[held] * weights / held.bincount(weights)[held]

    def _read(self, found: tuple[int, Path]) -> Packed:
        source, path = found
        sample = read_sample(path)
        if not all(np.isfinite(a).all() for a in (sample.points, sample.boxes, sample.walls) if a is not None):
            raise InputError(f"{path} holds values that are not finite")
        return self._pack(sample, source)

    def _pack(self, sample: Sample, source: int) -> Packed:
        points, rows = self._kept_points(sample)
        middle = np.zeros(3, np.float32)
        if len(points):
            middle[:2] = [(points[:, axis].min() + points[:, axis].max()) / 2 for axis in range(2)]
        points = points - middle
        if np.abs(points).max(initial=0) > REACH:
            raise InputError(f"{sample.name} is over {2 * REACH:.0f} m across: cut it into rooms")

        known = np.array([self.classes.index(name) if name in self.classes else -1 for name in sample.classes], int)
        labels = known[sample.labels]
        by_size = np.argsort(-sample.boxes[:, 3:6].prod(1), kind="stable")
        kept = by_size[labels[by_size] >= 0][: self.data.objects]
        new_row = np.full(len(labels) + 1, -1, np.min_scalar_type(-self.data.objects))  # last: the background
        new_row[kept] = np.arange(len(kept))
        boxes = sample.boxes[kept] - np.pad(middle, (0, 4))
        shapes = np.full(len(kept), -1) if sample.shapes is None else sample.shapes[kept].astype(int)
        walls = (
            np.empty((0, 6), np.float32) if sample.walls is None else sample.walls[:WALLS] - middle[[0, 1, 0, 1, 2, 2]]
        )
        in_library = (shapes >= 0) & (shapes < self.libraries[source])
        size, objects = self.data.points, self.data.objects
        room = {
            "points": _padded(np.rint(points / MILLIMETRE).astype(np.int16), size, 0),
            "source": np.array(source),
            "count": np.array(len(points)),
            "instances": _padded(
                new_row[:0] if sample.instances is None else new_row[sample.instances[rows]], size, -1
            ),
            "boxes": _padded(boxes.astype(np.float32), objects, 1),
            "labels": _padded(labels[kept], objects, -1),
            "shapes": _padded(np.where(in_library, shapes + sum(self.libraries[:source]), -1), objects, -1),
            "walls": _padded(walls.astype(np.float32), WALLS, 0),
            "wall_valid": np.arange(WALLS) < len(walls),
            "has_masks": np.array(sample.instances is not None),
            "has_walls": np.array(sample.walls is not None),
            "has_fronts": np.array(sample.has_fronts),
        }
        if self.segments:
            segments = superpoints(points) if sample.segments is None else sample.segments[rows]
            numbered = np.unique(segments, return_inverse=True)[1] % MAX_SUPERPOINTS
            room["segments"] = _padded(numbered.astype(np.int16), size, 0)
        return room

    def _kept_points(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """The points to hold, and for each a row of the sample's. Thinned rooms give up floor and ceiling first."""
        points, rows = sample.points, np.arange(len(sample.points))
        if self.data.thin and len(points):
            centroids, voxel_of_point = thin(points, POINT_SPACING)
            if len(centroids) < 0.7 * len(points):  # thinning a thinned room again would only blur it
                points, rows = centroids.astype(np.float32), np.empty(len(centroids), int)
                rows[voxel_of_point] = np.arange(len(voxel_of_point))
        if len(points) > self.data.points:
            priority = np.random.default_rng(0).random(len(points))
            if self.data.thin:
                priority[~furnished(points)] *= 20
            chosen = np.argpartition(priority, self.data.points)[: self.data.points]
            points, rows = points[chosen], rows[chosen]
        return points, rows


def _rarity(has_class: Tensor) -> Tensor:
    """For each room of `has_class` [R, C], one in how many rooms has its rarest class, as in LVIS's sampling."""
    return (has_class * (len(has_class) / has_class.sum(0).clamp(min=1))).amax(1).clamp(min=1)


def _padded(values: np.ndarray, rows: int, fill: int) -> np.ndarray:
    padded = np.full((rows, *values.shape[1:]), fill, values.dtype)
    padded[: len(values)] = values
    return padded
