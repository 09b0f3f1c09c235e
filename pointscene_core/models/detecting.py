"""The stage `detect`: the networks, run on one tile after another."""

import threading
from collections.abc import Sequence

import numpy as np

from pointscene_core.models.detections import Detections, Detector
from pointscene_core.models.views import from_view


class Networks:
    """The detectors at work on one cloud. What the first found in a tile that it judged is not worked out again.

    `in_flight` is held while a tile is on the device, which all of a parser's threads share.
    """

    def __init__(self, detectors: Sequence[Detector], in_flight: threading.Lock, views: int = 1) -> None:
        self._detectors, self._in_flight, self.views = detectors, in_flight, views
        self._judged: list[tuple[np.ndarray, Detections]] = []

    def judge(self, points: np.ndarray) -> dict[str, float]:
        """For each class, about how many pieces in a tile's `points` [N, 3] the first network is sure of."""
        detector = self._detectors[0]
        if (found := self._recall(points)) is None:
            with self._in_flight:
                found = detector.detect(points)
            self._judged.append((points, found))
        scores = found.class_scores
        sure = np.bincount(scores.argmax(1), scores.max(1) ** 4, len(detector.classes))
        return dict(zip(detector.classes, sure.tolist(), strict=True))

    def detect(self, points: np.ndarray, start: int = 0, stop: int | None = None) -> tuple[Detections, ...]:
        """What each network finds in each view of a tile from `start` to `stop`, which is `views` if not given."""
        return tuple(d for view in range(start, stop or self.views) for d in from_view(self._detect, points, view))

    def _detect(self, points: np.ndarray) -> tuple[Detections, ...]:
        """What each network finds in a tile. All are started before any is waited for, so on a GPU they overlap."""
        known = () if (found := self._recall(points)) is None else (found,)
        with self._in_flight:
            started = [detector.start(points) for detector in self._detectors[len(known) :]]
            return (*known, *(collect() for collect in started))

    def _recall(self, points: np.ndarray) -> Detections | None:
        return next((found for judged, found in self._judged if np.array_equal(judged, points)), None)
