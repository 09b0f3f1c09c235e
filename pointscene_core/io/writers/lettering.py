"""Texts as masks, put together from letters that are each rendered once. Sizes are in pixels."""

from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

LEADING = 4  # a line is this much higher than its letters' size
BLEED = 3  # by which a letter may reach past its own width, on each side

_font = cache(ImageFont.load_default)


def text_size(text: str, size: int) -> tuple[int, int]:
    """The width and height of a text's `lettering`."""
    lines = text.split("\n")
    return max(_width(line, size) for line in lines), len(lines) * (size + LEADING)


def lettering(text: str, size: int) -> np.ndarray:
    """How much of each pixel [height, width] `text` covers, from 0 to 255. Its lines are centred."""
    mask = np.zeros(text_size(text, size)[::-1], np.uint8)
    for line, band in zip(text.split("\n"), mask.reshape(-1, size + LEADING, mask.shape[1]), strict=True):
        left = (mask.shape[1] - _width(line, size)) // 2
        for letter in line:
            glyph = _glyph(letter, size)
            place = band[:, left : left + glyph.shape[1]]
            np.maximum(place, glyph, out=place)
            left += glyph.shape[1] - 2 * BLEED
    return mask


def _width(line: str, size: int) -> int:
    return sum(_glyph(letter, size).shape[1] - 2 * BLEED for letter in line) + 2 * BLEED


@lru_cache(4096)
def _glyph(letter: str, size: int) -> np.ndarray:
    image = Image.new("L", (round(_font(size).getlength(letter)) + 2 * BLEED, size + LEADING))
    ImageDraw.Draw(image).text((BLEED, image.height / 2), letter, 255, _font(size), "lm")
    return np.asarray(image)
