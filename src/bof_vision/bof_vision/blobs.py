"""The coarse search: patches of a ball's hue on a sparse grid of the frame."""

import numpy as np
from numpy.typing import NDArray

from bof_vision.kernels import hue_deg, kernel, stage
from bof_vision.pixels import Layout, Pixels

MIN_CHROMA = 14.0
MIN_SATURATION = 0.12
MIN_CELLS = 3
MAX_BLOBS = 512
MAX_CAST = 0.35
"""The highest saturation that may be a grey surface in coloured light."""
ALIKE = 0.72
"""A blob holds the cells whose saturation is at least this share of its seed's."""


@kernel
def _cell(data: Pixels, layout: Layout, column: int, row: int) -> tuple[float, float, float]:
    at = row * layout[4] + column * layout[3]
    return (
        float(data[np.uint64(at + layout[5])]),
        float(data[np.uint64(at + layout[8])]),
        float(data[np.uint64(at + layout[11])]),
    )


@kernel
def _white_balance(data: Pixels, layout: Layout, window: Layout) -> tuple[float, float]:
    """The gains of red and blue that make the scene's nearly grey parts grey."""
    left, top, right, bottom = window
    red = green = blue = 2000.0  # a few grey cells, which decide if the scene has none
    for row in range(top, bottom, max((bottom - top) // 16, 1)):
        for column in range(left, right, max((right - left) // 24, 1)):
            r, g, b = _cell(data, layout, column, row)
            high = max(r, g, b)
            if high - min(r, g, b) < MAX_CAST * high + 8:
                red, green, blue = red + r, green + g, blue + b
    return green / red, green / blue


@stage
def find_blobs(
    data: Pixels,
    layout: Layout,
    window: Layout,
    stride: int,
    ball_of_hue: NDArray[np.int8],
    max_radius_px: float,
) -> NDArray[np.float64]:
    """Rows of ball, u, v, radius, red, green, blue; the most saturated first.

    `window` (left, top, right, bottom) and `stride` count cells. `ball_of_hue` is a ball or -1 by degree.
    """
    left, top, right, bottom = window
    columns, rows = (right - left - 2) // stride + 3, (bottom - top - 2) // stride + 3  # with an empty border
    red_gain, blue_gain = _white_balance(data, layout, window)
    ball = np.zeros(columns * rows, np.int8)  # counted from 1
    cells = np.empty((columns * rows, 4), np.float32)  # saturation, red, green, blue
    coloured, count = np.empty(columns * rows, np.int32), 0
    for j in range(1, rows - 1):
        for i in range(1, columns - 1):
            column, row = left + (i - 1) * stride, top + (j - 1) * stride
            r, g, b = _cell(data, layout, column, row)
            high = max(r * red_gain, g, b * blue_gain)
            if high - min(r * red_gain, g, b * blue_gain) < max(MIN_CHROMA, MIN_SATURATION * high):
                continue
            for k in range(1, 4):  # three more cells tell colour from noise
                more = _cell(data, layout, column + k % 2, row + k // 2)
                r, g, b = r + more[0], g + more[1], b + more[2]
            r, g, b = r / 4, g / 4, b / 4
            high = max(r * red_gain, g, b * blue_gain)
            chroma = high - min(r * red_gain, g, b * blue_gain)
            if chroma < max(MIN_CHROMA, MIN_SATURATION * high):
                continue
            which = ball_of_hue[hue_deg(r * red_gain, g, b * blue_gain)]
            if which < 0:  # the tint may have been the backdrop's own, and not the light's
                which = ball_of_hue[hue_deg(r, g, b)]
            if which >= 0:
                at = j * columns + i
                ball[at], coloured[count], count = which + 1, at, count + 1
                cells[at, 0], cells[at, 1], cells[at, 2], cells[at, 3] = chroma / (high + 20), r, g, b

    blobs, found = np.empty((MAX_BLOBS, 7)), 0
    members, pitch = np.empty(count, np.int32), stride * layout[0]
    for level in range(9, -1, -1):  # seeds by falling saturation, so that a ball parts from a duller backdrop
        for seed in coloured[:count]:
            which = ball[seed]
            if which == 0 or cells[seed, 0] < level / 10:
                continue
            members[0], ball[seed], size, done = seed, 0, 1, 0
            u = v = r = g = b = 0.0
            while done < size:
                at, done = members[done], done + 1
                u, v = u + at % columns, v + at // columns
                r, g, b = r + cells[at, 1], g + cells[at, 2], b + cells[at, 3]
                for near in (at - 1, at + 1, at - columns, at + columns):
                    if ball[near] == which and cells[near, 0] >= ALIKE * cells[seed, 0]:
                        members[size], ball[near], size = near, 0, size + 1
            radius = pitch * np.sqrt(size / np.pi)
            if size >= MIN_CELLS and radius <= 1.5 * max_radius_px and found < MAX_BLOBS:
                blob, found = blobs[found], found + 1
                blob[0], blob[3], blob[4], blob[5], blob[6] = which - 1, radius, r / size, g / size, b / size
                blob[1] = (left + 1) * layout[0] + (u / size - 1) * pitch - 0.5
                blob[2] = (top + 1) * layout[0] + (v / size - 1) * pitch - 0.5
    return blobs[:found]
