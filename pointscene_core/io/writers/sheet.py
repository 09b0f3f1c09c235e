"""A sheet of paper on which shapes are drawn in metres, smoothly, and texts keep clear of one another."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from numba import njit
from PIL import Image, ImageDraw, ImageFont

from pointscene_core.io.writers.colors import Color

PAPER: Color = (250, 249, 246)
INK: Color = (44, 49, 58)
MARGIN = 56  # pixels
_TEXT_CELL = 4  # pixels


def mix(color: Color, other: Color, share: float) -> Color:
    """`color` with `share` of `other` in it."""
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(color, other, strict=True))
    return red, green, blue


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


class Sheet:
    """Shows the plan from `low` [2] to `high` [2] at `scale` pixels a metre, centred on at least `width` pixels.

    Texts go over all shapes.
    """

    def __init__(self, low: np.ndarray, high: np.ndarray, scale: float, width: int) -> None:
        self.scale = scale
        self.size = np.maximum((high - low) * scale + 2 * MARGIN, (width, 0)).astype(int)
        self._middle = (low + high) / 2
        self._canvas = np.full(self.size[::-1], np.array([*PAPER, 255], np.uint8).view(np.uint32)[0])
        self._written = np.zeros(self.size[::-1] // _TEXT_CELL + 1, bool)
        self._texts: list[tuple[Image.Image, tuple[int, int], Color]] = []

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """Where `points` [..., 2 or 3] fall, in pixels [..., 2]."""
        return (points[..., :2] - self._middle) * (self.scale, -self.scale) + self.size / 2

    def fill(self, polygons: np.ndarray, colors: np.ndarray | Color, grow: float = 0.0) -> None:
        """Fill convex `polygons` [..., P, 2 or 3] in order, with one colour or `colors` [K, 3].

        Each is first enlarged by `grow` pixels. Half a pixel closes the seams between those that share an edge.
        """
        outlines = np.ascontiguousarray(self.pixels(polygons).reshape(-1, polygons.shape[-2], 2))
        rgba = np.full((len(outlines), 4), 255, np.uint8)
        rgba[:, :3] = colors
        _fill_convex(self._canvas, outlines, rgba.view(np.uint32).ravel(), float(grow))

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
                mask = Image.new("L", box)
                for row, line in enumerate(text.split("\n")):
                    ImageDraw.Draw(mask).text((box[0] // 2, (row + 0.5) * (size + 4)), line, 255, font(size), "mm")
                self._texts.append((mask.rotate(90, expand=True) if upright else mask, (x, y), color))
                return True
        return False

    def finished(self) -> Image.Image:
        image = Image.frombytes("RGB", tuple(self.size.tolist()), self._canvas.data, "raw", "RGBX")
        for mask, corner, color in self._texts:
            image.paste(color, corner, mask)
        return image


def text_size(text: str, size: int) -> tuple[int, int]:
    """The width and height in pixels that `Sheet.write` takes."""
    lines = text.split("\n")
    return int(max(map(font(size).getlength, lines))) + 6, len(lines) * (size + 4)


@njit(cache=True, nogil=True)
def _fill_convex(canvas: np.ndarray, polygons: np.ndarray, colors: np.ndarray, grow: float) -> None:
    """Paint `polygons` [K, P, 2] in `colors` [K] on `canvas` [rows, columns]. A colour is four bytes in a uint32.

    An edge covers a pixel by the distance of its centre, from nothing half a pixel outside to all half a pixel inside.
    """
    corners = polygons.shape[1]
    edges = np.empty((corners, 3))  # a, b, c: the pixel in column x and row y is covered by a x + b y + c
    for k in range(len(polygons)):
        area, left, right, top, bottom = 0.0, np.inf, -np.inf, np.inf, -np.inf
        for e in range(corners):
            x, y = polygons[k, e, 0], polygons[k, e, 1]
            area += x * polygons[k, e - 1, 1] - y * polygons[k, e - 1, 0]
            left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
        if not abs(area) > 1e-6:
            continue
        for e in range(corners):
            x, y = polygons[k, e, 0], polygons[k, e, 1]
            a, b = y - polygons[k, e - 1, 1], polygons[k, e - 1, 0] - x
            scale = np.sign(area) / (np.sqrt(a * a + b * b) + 1e-12)
            edges[e, 0], edges[e, 1] = a * scale, b * scale
            edges[e, 2] = (a * (0.5 - x) + b * (0.5 - y)) * scale + grow + 0.5
        for row in range(int(max(top - grow, 0.0)), int(min(bottom + grow + 1, canvas.shape[0]))):
            first, last = max(left - grow, 0.0), min(right + grow + 1, canvas.shape[1])
            full_from, full_to = first, last
            for e in range(corners):
                a, rest = edges[e, 0], edges[e, 1] * row + edges[e, 2]
                if a > 0:
                    first, full_from = max(first, -rest / a), max(full_from, (1 - rest) / a)
                elif a < 0:
                    last, full_to = min(last, 1 - rest / a), min(full_to, (1 - rest) / a)
                elif rest < 1:
                    full_to = -1.0
            for column in range(int(min(first, canvas.shape[1])), int(max(last, 0.0))):
                if full_from <= column <= full_to:
                    canvas[row, column] = colors[k]
                    continue
                cover, blend = 1.0, 0
                for e in range(corners):
                    cover *= min(max(edges[e, 0] * column + edges[e, 1] * row + edges[e, 2], 0.0), 1.0)
                for shift in range(0, 32, 8):
                    old, new = float((canvas[row, column] >> shift) & 255), float((colors[k] >> shift) & 255)
                    blend |= int(old + (new - old) * cover + 0.5) << shift
                canvas[row, column] = blend
