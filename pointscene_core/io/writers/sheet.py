"""A sheet of paper on which shapes are drawn in metres, smoothly, and texts keep clear of one another."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pointscene_core.io.writers.colors import Color

PAPER: Color = (250, 249, 246)
INK: Color = (44, 49, 58)
MARGIN = 80  # pixels
_FINE = 2  # drawn this many times larger, then reduced
_TEXT_CELL = 4  # pixels


def mix(color: Color, other: Color, share: float) -> Color:
    """`color` with `share` of `other` in it."""
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(color, other, strict=True))
    return red, green, blue


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


class Sheet:
    """Shows the plan from `low` [2] to `high` [2] at `scale` pixels a metre, centred on at least `width` pixels."""

    def __init__(self, low: np.ndarray, high: np.ndarray, scale: float, width: int) -> None:
        self.scale = scale
        self.size = np.maximum((high - low) * scale + 2 * MARGIN, (width, 0)).astype(int)
        self._middle = (low + high) / 2
        self._image = Image.new("RGB", tuple(self.size * _FINE), PAPER)
        self._draw = ImageDraw.Draw(self._image, "RGBA")
        self._written = np.zeros(self.size[::-1] // _TEXT_CELL + 1, bool)

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """Where `points` [..., 2 or 3] fall, in pixels [..., 2]."""
        return (points[..., :2] - self._middle) * (self.scale, -self.scale) + self.size / 2

    def fill(self, corners: np.ndarray, color: tuple[int, ...]) -> None:
        self._draw.polygon(self._flat(corners), color)

    def fill_each(self, polygons: np.ndarray, colors: np.ndarray) -> None:
        """Fill `polygons` [K, P, 2 or 3] in order, with `colors` [K, 3]."""
        outlines = (self.pixels(polygons) * _FINE).reshape(len(polygons), 2 * polygons.shape[1]).tolist()
        for outline, color in zip(outlines, colors.astype(int).tolist(), strict=True):
            self._draw.polygon(outline, tuple(color))

    def stroke(self, corners: np.ndarray, color: tuple[int, ...], width: float, closed: bool = False) -> None:
        corners = np.concatenate([corners, corners[:2]]) if closed else corners
        self._draw.line(self._flat(corners), color, max(round(width * _FINE), 1), joint="curve")

    def stipple(self, points: np.ndarray, cell: float, color: Color, strength: float) -> None:
        """Shade by how many of `points` fall in each `cell` metres."""
        shape = np.maximum(self.size / max(cell * self.scale, 1), 1).astype(int)
        x, y = (self.pixels(points) * (shape / self.size)).astype(int).clip(0, shape - 1).T
        counts = np.bincount(y * shape[0] + x, minlength=shape.prod()).reshape(shape[::-1])
        shade = Image.fromarray((255 * strength * counts / (counts + 3.0)).astype(np.uint8))
        self._image.paste(color, mask=shade.resize(self._image.size, Image.Resampling.BICUBIC))

    def write(self, text: str, places: Iterable[np.ndarray], size: int, color: Color, upright: bool = False) -> None:
        """Centre `text` on the first of `places`, in metres, that no other text has taken, if there is one."""
        face = font(size * _FINE)
        box = np.array([face.getlength(text) + 6 * _FINE, (size + 6) * _FINE]).astype(int)
        extent = (box[::-1] if upright else box) / _FINE
        for place in places:
            corner = (self.pixels(place) - extent / 2).clip(0, np.maximum(self.size - extent, 0))
            (x0, y0), (x1, y1) = (corner + 2).astype(int) // _TEXT_CELL, (corner + extent).astype(int) // _TEXT_CELL
            if not self._written[y0:y1, x0:x1].any():
                self._written[y0:y1, x0:x1] = True
                label = Image.new("RGBA", tuple(box), (*PAPER, 0))
                halo = {"stroke_width": 2 * _FINE, "stroke_fill": (*PAPER, 215)}
                ImageDraw.Draw(label).text(tuple(box / 2), text, color, face, "mm", **halo)  # type: ignore[arg-type]
                label = label.rotate(90, expand=True) if upright else label
                self._image.paste(label, tuple((corner * _FINE).astype(int)), label)
                return

    def finished(self) -> Image.Image:
        return self._image.reduce(_FINE)

    def _flat(self, corners: np.ndarray) -> list[float]:
        return (self.pixels(corners) * _FINE).ravel().tolist()
