"""A sheet of paper on which shapes are drawn in metres, smoothly, and texts keep clear of one another."""

from collections.abc import Iterable

import numpy as np

from pointscene_core.io.writers.canvas import blank, fill, stamp
from pointscene_core.io.writers.colors import Color
from pointscene_core.io.writers.lettering import lettering, text_size

PAPER: Color = (250, 249, 246)
INK: Color = (44, 49, 58)
MARGIN = 56  # pixels
_TEXT_CELL = 4  # pixels


def mix(color: Color, other: Color, share: float) -> Color:
    """`color` with `share` of `other` in it."""
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(color, other, strict=True))
    return red, green, blue


class Sheet:
    """Shows the plan from `low` [2] to `high` [2] at `scale` pixels a metre, centred on at least `width` pixels.

    Texts go over all shapes.
    """

    def __init__(self, low: np.ndarray, high: np.ndarray, scale: float, width: int) -> None:
        self.scale = scale
        self.size = np.maximum((high - low) * scale + 2 * MARGIN, (width, 0)).astype(int)
        self._middle = (low + high) / 2
        self._canvas = blank(self.size[0], self.size[1], PAPER)
        self._written = np.zeros(self.size[::-1] // _TEXT_CELL + 1, bool)
        self._texts: list[tuple[np.ndarray, tuple[int, int], Color]] = []

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """Where `points` [..., 2 or 3] fall, in pixels [..., 2]."""
        return (points[..., :2] - self._middle) * (self.scale, -self.scale) + self.size / 2

    def fill(self, polygons: np.ndarray, colors: np.ndarray | Color, grow: float = 0.0) -> None:
        """Fill convex `polygons` [..., P, 2 or 3] in order, with one colour or `colors` [K, 3].

        Each is first enlarged by `grow` pixels. Half a pixel closes the seams between those that share an edge.
        """
        fill(self._canvas, self.pixels(polygons).reshape(-1, polygons.shape[-2], 2), colors, grow)

    def stroke(self, lines: np.ndarray, color: Color, width: float) -> None:
        """Draw `lines` [..., 2, 2 or 3], `width` pixels wide."""
        start, end = lines[..., 0, :2], lines[..., 1, :2]
        along = (end - start) * (width / 2 / self.scale / (np.linalg.norm(end - start, axis=-1, keepdims=True) + 1e-12))
        across = along[..., ::-1] * (-1, 1)
        self.fill(np.stack([start - across, end - across, end + across, start + across], axis=-2), color)

    def write(self, text: str, places: Iterable[np.ndarray], size: int, color: Color, upright: bool = False) -> bool:
        """Centre `text` on the first of `places`, in metres, that no other text has taken. Returns whether one was."""
        box = text_size(text, size)
        width, height = box[::-1] if upright else box
        for place in places:
            x, y = (self.pixels(place) - (width / 2, height / 2)).round().astype(int).tolist()
            if not (0 <= x <= self.size[0] - width and 0 <= y <= self.size[1] - height):
                continue
            cells = self._written[
                y // _TEXT_CELL : (y + height) // _TEXT_CELL, x // _TEXT_CELL : (x + width) // _TEXT_CELL
            ]
            if not cells.any():
                cells[:] = True
                mask = lettering(text, size)
                self._texts.append((np.rot90(mask) if upright else mask, (x, y), color))
                return True
        return False

    def finished(self) -> np.ndarray:
        """Its canvas."""
        for mask, corner, color in self._texts:
            stamp(self._canvas, mask, corner, color)
        return self._canvas
