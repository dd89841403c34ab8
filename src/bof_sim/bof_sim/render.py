"""The twin's camera: Bayer frames of the box and its balls."""

from typing import Any

import cv2
import numpy as np
from numba import float32, float64, int64, njit, uint8
from numpy.typing import ArrayLike, NDArray

from bof_core.rig import BALLS, Rig
from bof_core.view import View

ENCODING = "bayer_rggb8"
NOISE_LEVELS = 2.0
ROOM, WALL, PANEL, NOZZLE = 95, 175, 45, 70
WALL_M = 0.018

_NOISE_STARTS = 1 << 16


class Renderer:
    """Draws through the rig's view. A frame depends only on the seed and on what `render` is given."""

    def __init__(self, rig: Rig, seed: int = 0) -> None:
        self.view = View.of(rig)
        width, height = self.view.calibration.size_px
        rng = np.random.default_rng([seed, 0xCA])
        self._noise = NOISE_LEVELS * rng.standard_normal(_NOISE_STARTS + width, np.float32)
        rows = np.lib.stride_tricks.sliding_window_view(self._noise.round().astype(np.int16), width)
        noisy = _empty_box(self.view) + rows[rng.integers(_NOISE_STARTS, size=height)]
        self._background = noisy.clip(0, 255).astype(np.uint8)
        self._frame = self._background.copy()
        self._drawn = np.zeros((len(BALLS), 4), np.int64)
        self._colours = np.array([getattr(self.view.calibration.colours, ball) for ball in BALLS], np.float32)
        radius_m, self._half_exposure_s = rig.box.ball_radius_m, rig.camera.exposure_s / 2
        self._offsets_m = np.array([(0, 0), (0, 0), (radius_m, 0), (0, radius_m)], float)[:, None]

    def render(
        self, position_m: ArrayLike, velocity_m_s: ArrayLike, visible: ArrayLike, tick: int = 0
    ) -> NDArray[np.uint8]:
        """The frame whose exposure has its middle at these positions. The next call draws over it."""
        points_m = self._offsets_m + np.reshape(position_m, (-1, 2))
        points_m[1] += np.reshape(velocity_m_s, (-1, 2)) * self._half_exposure_s
        points, shown = self.view.to_pixels(points_m), np.asarray(visible, np.uint8)
        _draw(self._frame, self._background, self._drawn, points, shown, self._colours, self._noise, tick)
        return self._frame


def _empty_box(view: View) -> NDArray[np.uint8]:
    """It is grey all over, so its Bayer frame is its brightness."""
    box, picture = view.box, np.full(view.calibration.size_px[::-1], ROOM, np.uint8)

    def fill(left: float, bottom: float, right: float, top: float, grey: int) -> None:
        corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
        outline = np.linspace(corners, np.roll(corners, -1, 0), 16, axis=1).reshape(
            -1, 2
        )  # a lens bends sides
        cv2.fillPoly(
            picture, [(view.to_pixels(outline) * 16).round().astype(np.int32)], (grey,), cv2.LINE_AA, 4
        )

    fill(-WALL_M, -WALL_M, box.width_m + WALL_M, box.height_m + WALL_M, WALL)
    spread_m = 0.7 / float(view.pixels_per_m((0, 0)))  # by which OpenCV's smooth edges widen a shape
    fill(spread_m, spread_m, box.width_m - spread_m, box.height_m - spread_m, PANEL)
    for x in box.nozzles_m:
        fill(x - 0.004, -WALL_M, x + 0.004, -0.004, NOZZLE)
    return picture


@njit(inline="always")
def _cover(along: Any, across: Any, radius: Any, sweep: Any) -> tuple[Any, Any]:  # all float32
    """For how much of the exposure the ball covers a pixel, and where on the ball that is on average."""
    zero, half = np.float32(0), np.float32(0.5)
    rim = min(max(radius + half - abs(across), zero), np.float32(1))
    chord = np.sqrt(max(radius * radius - across * across, half))
    enter, leave = max(along - sweep, -chord), min(along + sweep, chord)
    return rim * max(leave - enter, zero) * (half / sweep), half * (enter + leave)


@njit(
    (
        uint8[:, ::1],
        uint8[:, ::1],
        int64[:, ::1],
        float64[:, :, ::1],
        uint8[::1],
        float32[:, ::1],
        float32[::1],
        int64,
    ),
    cache=True,
    fastmath=True,
    error_model="numpy",
)
def _draw(
    frame: NDArray[np.uint8],
    background: NDArray[np.uint8],
    drawn: NDArray[np.int64],
    points: NDArray[np.float64],
    visible: NDArray[np.uint8],
    colours: NDArray[np.float32],
    noise: NDArray[np.float32],
    tick: int,
) -> None:
    """`points` is [centre, end of the exposure, right rim, top rim] for each ball, in pixels."""
    f = np.float32  # single precision lets the inner loop run eight pixels at a time
    for patch in drawn:
        for row in range(patch[1], patch[3]):
            line, clean = frame[row, patch[0] : patch[2]], background[row, patch[0] : patch[2]]
            for i in range(len(line)):
                line[i] = clean[i]
    drawn[:] = 0
    for ball in range(len(visible)):
        if not visible[ball]:
            continue
        u, v = points[0, ball, 0], points[0, ball, 1]
        du, dv = points[1, ball, 0] - u, points[1, ball, 1] - v
        area = (points[2, ball, 0] - u) * (points[3, ball, 1] - v)
        radius = f(np.sqrt(abs(area - (points[2, ball, 1] - v) * (points[3, ball, 0] - u))))
        length = np.sqrt(du * du + dv * dv)
        cos, sin = (f(du / length), f(dv / length)) if length > 1e-3 else (f(1), f(0))
        sweep, inverse = f(max(length, 0.5)), f(1) / radius
        left, right = (
            max(int(u - radius - abs(du)) - 1, 0),
            min(int(u + radius + abs(du)) + 3, frame.shape[1]),
        )
        top, bottom = (
            max(int(v - radius - abs(dv)) - 1, 0),
            min(int(v + radius + abs(dv)) + 3, frame.shape[0]),
        )
        if left >= right or top >= bottom:
            continue
        drawn[ball, 0], drawn[ball, 1], drawn[ball, 2], drawn[ball, 3] = left, top, right, bottom
        for row in range(top, bottom):
            line, grain = (
                frame[row, left:right],
                noise[(tick * 7919 + row * 613 + ball * 20011) % _NOISE_STARTS :],
            )
            even, odd = colours[ball, row % 2 + left % 2], colours[ball, row % 2 + 1 - left % 2]
            x0, y = f(left - u), f(row - v)
            for i in range(len(line)):
                x = x0 + f(i)
                across = y * cos - x * sin
                cover, along = _cover(x * cos + y * sin, across, radius, sweep)
                nx, ny = (along * cos - across * sin) * inverse, (along * sin + across * cos) * inverse
                nz = np.sqrt(max(f(1) - nx * nx - ny * ny, f(0)))
                lit = f(0.55) + f(0.45) * max(f(0.89) * nz - f(0.2) * nx - f(0.41) * ny, f(0))
                gleam = max(f(1) - f(25) * ((nx + f(0.1)) ** 2 + (ny + f(0.21)) ** 2), f(0))
                value = (odd if i & 1 else even) * lit + f(170) * gleam * gleam + grain[i]
                old = f(line[i])
                line[i] = np.int32(min(max(old + cover * (value - old) + f(0.5), f(0)), f(255)))
