"""One colour for each class and each instance, the same in every picture and file."""

import colorsys
from zlib import crc32

import numpy as np

Color = tuple[int, int, int]

BACKGROUND: Color = (175, 175, 175)
WALL: Color = (226, 221, 211)
FLOOR: Color = (190, 174, 150)
OBSTACLE: Color = (150, 140, 146)
_CLASSES: dict[str, Color] = {
    "cabinet": (176, 122, 80), "bed": (132, 110, 196), "chair": (236, 146, 48), "sofa": (214, 88, 88),
    "table": (66, 138, 204), "door": (150, 96, 52), "window": (84, 178, 226), "bookshelf": (142, 152, 58),
    "picture": (222, 112, 176), "counter": (196, 168, 84), "desk": (52, 164, 160), "curtain": (186, 134, 204),
    "refrigerator": (112, 146, 172), "shower_curtain": (120, 196, 180), "toilet": (78, 170, 104),
    "sink": (60, 116, 160), "bathtub": (108, 132, 222), "trash_bin": (128, 128, 104), "display": (84, 88, 116),
}  # fmt: skip


def _hue(turns: float) -> Color:
    red, green, blue = (round(255 * channel) for channel in colorsys.hsv_to_rgb(turns % 1, 0.62, 0.86))
    return red, green, blue


_INSTANCES = np.array([_hue(0.618034 * step) for step in range(233)], np.uint8)


def label_color(label: str) -> Color:
    return _CLASSES.get(label) or _hue(crc32(label.encode()) / 2**32)


def instance_colors(instances: np.ndarray, background: np.ndarray | None = None) -> np.ndarray:
    """[N, 3] uint8 for the ids [N]. Points of no object keep their `background` [N, 3] colour, or are grey."""
    own = _INSTANCES.take(instances % len(_INSTANCES), axis=0)
    return np.where(instances[:, None] > 0, own, np.array(BACKGROUND, np.uint8) if background is None else background)
