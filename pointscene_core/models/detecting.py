"""The stage `detect`: the networks, run on a cloud's tiles."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from pointscene_core.models.detections import Detections, Detector
from pointscene_core.models.views import from_view
from pointscene_core.ops.cpu.threads import side_by_side


class Networks:
    """The detectors at work on one cloud. What they found in a tile that was judged is not worked out again.

    `in_flight` is held while a tile is on the device, which all of a parser's threads share. The detectors can work on
    `at_once` tiles at a time.
    """

    def __init__(self, detectors: Sequence[Detector], in_flight: threading.Lock, views: int, at_once: int) -> None:
        self._detectors, self._in_flight, self.views, self._at_once = detectors, in_flight, views, at_once
        self._judged: list[tuple[np.ndarray, tuple[Detections, ...]]] = []

    def judge(self, points: np.ndarray) -> dict[str, float]:
        """For each class, about how many pieces in a tile's `points` [N, 3] the first network is sure of."""
        # The first guess is nearly always the right one, so the other networks may as well work beside the first.
        with self._in_flight:
            found = self._find(points, 1 if self._judged else len(self._detectors))
        self._judged.append((points, found))
        detector, scores = self._detectors[0], found[0].class_scores
        sure = np.bincount(scores.argmax(1), scores.max(1) ** 4, len(detector.classes))
        return dict(zip(detector.classes, sure.tolist(), strict=True))

    def in_turns(self, tiles: Iterable[np.ndarray]) -> Iterator[list[tuple[Detections, ...]]]:
        """What each network finds in each view of each of `tiles`. A turn takes as many as can be worked on at once."""
        remaining = iter(tiles)
        while turn := list(islice(remaining, self._at_once)):
            with self._in_flight:
                found = side_by_side([partial(self._all_views, points) for points in turn])
            yield found

    def view(self, points: np.ndarray, view: int) -> tuple[Detections, ...]:
        """What each network finds in one view of a tile."""
        with self._in_flight:
            return tuple(from_view(self._detect, points, view))

    def _all_views(self, points: np.ndarray) -> tuple[Detections, ...]:
        return tuple(each for view in range(self.views) for each in from_view(self._detect, points, view))

    def _detect(self, points: np.ndarray) -> tuple[Detections, ...]:
        return self._find(points, len(self._detectors))

    def _find(self, points: np.ndarray, count: int) -> tuple[Detections, ...]:
        """What `count` networks or more find in a tile. All are started before any is waited for, so they overlap."""
        known = next((found for judged, found in self._judged if np.array_equal(judged, points)), ())
        return (*known, *side_by_side([each.start(points) for each in self._detectors[len(known) : count]]))
