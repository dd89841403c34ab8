"""Where a frame keeps its red, green and blue, so that Bayer and colour frames are read alike, in place."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from bof_core.errors import BofError

Pixels = NDArray[np.uint8]
Layout = tuple[int, ...]

_TO_RGB = {
    "bayer_rggb8": cv2.COLOR_BayerRGGB2RGB,
    "bayer_bggr8": cv2.COLOR_BayerBGGR2RGB,
    "bayer_grbg8": cv2.COLOR_BayerGRBG2RGB,
    "bayer_gbrg8": cv2.COLOR_BayerGBRG2RGB,
    "bgr8": cv2.COLOR_BGR2RGB,
    "rgb8": None,
}
ENCODINGS = tuple(_TO_RGB)


@lru_cache(16)
def layout(shape: tuple[int, ...], encoding: str) -> Layout:
    """The three colour planes of a frame. A cell is the square of pixels that holds each colour.

    In order: a cell's side; columns and rows of cells; bytes from one column and one row to the next; then
    for red, green and blue the plane's first byte, and the u and v of that pixel.
    """
    bayer = encoding.startswith("bayer")
    if encoding not in ENCODINGS or shape[2:] != (() if bayer else (3,)):
        raise BofError(f"cannot read a frame of shape {shape} as {encoding}")
    height, width = shape[:2]
    if not bayer:
        return (1, width, height, 3, 3 * width, *(n for c in "rgb" for n in (encoding.index(c), 0, 0)))
    places = [divmod(encoding[6:10].index(colour), 2) for colour in "rgb"]
    return (2, width // 2, height // 2, 2, 2 * width, *(n for v, u in places for n in (v * width + u, u, v)))


def to_rgb(pixels: Pixels, encoding: str) -> Pixels:
    code = _TO_RGB[encoding]
    return pixels if code is None else np.asarray(cv2.cvtColor(pixels, code))


def reduced_rgb(pixels: Pixels, encoding: str, max_width_px: int) -> tuple[Pixels, int]:
    """A cheap small copy, and the whole factor by which it is smaller."""
    cell, columns, rows, column_bytes, row_bytes, *planes = layout(pixels.shape, encoding)
    step = -(-columns // max_width_px)
    flat = pixels.ravel()
    shape, strides = (max(rows // step, 1), columns // step), (row_bytes * step, column_bytes * step)
    middle = (min(step, rows) - 1) // 2 * row_bytes + (step - 1) // 2 * column_bytes
    views = [np.lib.stride_tricks.as_strided(flat[first + middle :], shape, strides) for first in planes[::3]]
    return np.stack(views, axis=-1), cell * step
