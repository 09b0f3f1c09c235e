"""Pictures as arrays [rows, columns] of uint32, each the four bytes of a colour. Places are (x, y) in pixels."""

import io
from collections.abc import Sequence

import numpy as np
from numba import njit
from PIL import Image

from pointscene_core.io.writers.colors import Color


def blank(width: int, height: int, color: Color) -> np.ndarray:
    return np.full((height, width), _packed(color, 1)[0])


def fill(canvas: np.ndarray, polygons: np.ndarray, colors: np.ndarray | Color, grow: float = 0.0) -> None:
    """Fill convex `polygons` [K, P, 2] in order, with one colour or `colors` [K, 3], each enlarged by `grow`."""
    _fill_convex(canvas, np.ascontiguousarray(polygons, np.float64), _packed(colors, len(polygons)), float(grow))


def stamp(canvas: np.ndarray, mask: np.ndarray, corner: tuple[int, int], color: Color) -> None:
    """Paint through a `mask` [height, width] uint8, from its top left `corner` as far as the canvas reaches."""
    _stamp(canvas, np.ascontiguousarray(mask), *corner, _packed(color, 1)[0])


def png(canvases: Sequence[np.ndarray]) -> bytes:
    """`canvases` of one width, under each other. The palette is found from one pixel of each run of equal ones."""
    colors, lengths = [], []
    for pixels in map(np.ravel, canvases):
        ends = np.append(np.flatnonzero(pixels[1:] != pixels[:-1]), len(pixels) - 1)
        colors.append(pixels.take(ends))
        lengths.append(np.diff(ends, prepend=-1))
    row = np.concatenate(colors)
    runs = Image.frombytes("RGB", (len(row), 1), row.data, "raw", "RGBX").quantize(method=Image.Quantize.FASTOCTREE)
    image = Image.fromarray(np.asarray(runs)[0].repeat(np.concatenate(lengths)).reshape(-1, canvases[0].shape[1]))
    image.putpalette(runs.getpalette() or [])
    image.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def _packed(colors: np.ndarray | Color, count: int) -> np.ndarray:
    rgba = np.full((count, 4), 255, np.uint8)
    rgba[:, :3] = colors
    return rgba.view(np.uint32).ravel()


@njit(cache=True, nogil=True)
def _blended(old: int, new: int, cover: float) -> int:
    blend = 0
    for shift in range(0, 32, 8):
        under, over = float((old >> shift) & 255), float((new >> shift) & 255)
        blend |= int(under + (over - under) * cover + 0.5) << shift
    return blend


@njit(cache=True, nogil=True)
def _stamp(canvas: np.ndarray, mask: np.ndarray, x: int, y: int, color: int) -> None:
    for row in range(max(y, 0), min(y + mask.shape[0], canvas.shape[0])):
        for column in range(max(x, 0), min(x + mask.shape[1], canvas.shape[1])):
            cover = mask[row - y, column - x] / 255
            if cover > 0:
                canvas[row, column] = _blended(canvas[row, column], color, cover)


@njit(cache=True, nogil=True)
def _fill_convex(canvas: np.ndarray, polygons: np.ndarray, colors: np.ndarray, grow: float) -> None:
    """An edge covers a pixel by its centre's distance, from nothing half a pixel outside to all as far inside."""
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
            start, stop = int(min(first, canvas.shape[1])), int(max(last, 0.0))
            full_start, full_stop = int(min(np.ceil(full_from), stop)), int(min(max(full_to + 1, 0.0), stop))
            if full_start >= full_stop:
                full_start = full_stop = stop
            canvas[row, full_start:full_stop] = colors[k]
            for begin, end in ((start, full_start), (full_stop, stop)):
                for column in range(begin, end):
                    cover = 1.0
                    for e in range(corners):
                        cover *= min(max(edges[e, 0] * column + edges[e, 1] * row + edges[e, 2], 0.0), 1.0)
                    canvas[row, column] = _blended(canvas[row, column], colors[k], cover)
