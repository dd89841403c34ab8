"""Finds the three balls in a frame."""

import colorsys
import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bof_core.errors import BofError
from bof_core.rig import BALLS
from bof_core.view import View
from bof_vision.pixels import Layout, Pixels, layout
from bof_vision.search import find_discs

ORDINARY_HUES_DEG = ((10, 50), (252, 322), (72, 172))
"""What passes for orange, purple and green without a calibration."""
HUE_MARGINS_DEG = (17, 32, 35)
"""How far changing light may move a calibrated hue. Orange has close neighbours in red and yellow."""
MIN_RADIUS_PX = 3.0
GRID_RADII = 0.36
"""The spacing of the coarse search, once the balls' size is known."""
SAME_SIZE = 1.4
"""The greatest ratio of two balls' radii in one picture."""


class Disc(NamedTuple):
    u: float
    v: float
    radius_px: float
    red: float
    green: float
    blue: float
    support: float
    """The share of the outline that was seen."""


Found = Sequence[Disc | None]
"""Orange, purple and green; None where the ball is not seen."""


class Detector:
    """With a view it knows where to look, and each ball's colour and size. Without, it takes any picture.

    It keeps nothing from frame to frame, so a ball that is not in the picture is never reported.
    """

    def __init__(self, view: View | None = None) -> None:
        self.view = view
        if view is None:
            self._ball_of_hue = _hue_table([((a + b) / 2, (b - a) / 2) for a, b in ORDINARY_HUES_DEG])
            return
        hues = [360 * colorsys.rgb_to_hsv(*getattr(view.calibration.colours, ball))[0] for ball in BALLS]
        self._ball_of_hue = _hue_table(list(zip(hues, HUE_MARGINS_DEG, strict=True)))
        grid_m = np.stack(np.meshgrid(*np.linspace(0, view.corners_m[2], 9).T), axis=-1).reshape(-1, 2)
        grid_px, radii_px = view.to_pixels(grid_m), view.pixels_per_m(grid_m) * view.box.ball_radius_m
        self._radius_px = float(radii_px.mean())
        self._radius_plane = tuple(
            np.linalg.lstsq(np.insert(grid_px, 0, 1, axis=1), radii_px, rcond=None)[0].tolist()
        )
        window = np.clip([grid_px.min(0), grid_px.max(0)], 0, view.calibration.size_px)
        self._window_px = window.astype(int).ravel().tolist()

    def find(self, pixels: Pixels, encoding: str = "rgb8") -> Found:
        """The balls in a frame of bytes, whose encoding is named as in sensor_msgs/Image."""
        if pixels.dtype != np.uint8:
            raise BofError(f"a frame holds bytes, not {pixels.dtype}")
        planes, data = layout(pixels.shape, encoding), pixels.ravel()
        cell, columns, rows = planes[:3]

        def search(
            window: Layout, stride: int, most_px: float, expected_px: tuple[float, ...]
        ) -> list[list[Disc]]:
            candidates: list[list[Disc]] = [[] for _ in BALLS]
            radii_px = (MIN_RADIUS_PX * cell, most_px)
            for ball, *disc in find_discs(
                data, planes, window, stride, self._ball_of_hue, radii_px, expected_px
            ).tolist():
                candidates[int(ball)].append(Disc(*disc))
            return candidates

        def sized(window: Layout, radius_px: float, expected_px: tuple[float, ...]) -> Found:
            candidates = search(
                window, max(round(GRID_RADII * radius_px / cell), 1), 1.5 * radius_px, expected_px
            )
            return [max(discs, key=_merit, default=None) for discs in candidates]

        if self.view:
            self._check_size(pixels)
            return sized(tuple(edge // cell for edge in self._window_px), self._radius_px, self._radius_plane)
        whole, side = (0, 0, columns, rows), min(columns, rows)
        for across in (60, 300):  # two large balls settle the size, and spare the finer grid
            found = _likeliest_set(search(whole, max(side // across, 1), 0.55 * cell * side, (0.0, 0.0, 0.0)))
            if found.count(None) <= 1:
                break
        if None in found and any(found):  # the size of the others helps to find a ball that is half hidden
            radius_px = statistics.mean(disc.radius_px for disc in found if disc)
            again = sized(whole, radius_px, (radius_px, 0.0, 0.0))
            return [disc or other for disc, other in zip(found, again, strict=True)]
        return found

    def _check_size(self, pixels: Pixels) -> None:
        assert self.view
        (height, width), expected = pixels.shape[:2], self.view.calibration.size_px
        if (width, height) != expected:
            raise BofError(
                f"the frame is {width} x {height}, but the calibration is for {expected[0]} x {expected[1]}"
            )


def centres_px(found: Found) -> NDArray[np.float64]:
    """[ball, uv], with NaN where a ball is not seen."""
    return np.array([disc[:2] if disc else (math.nan, math.nan) for disc in found])


def _hue_table(ranges_deg: list[tuple[float, float]]) -> NDArray[np.int8]:
    """For each degree of hue, the ball whose (middle, margin) it fits best, or -1."""
    middle, margin = np.array(ranges_deg).T
    distance = abs((np.arange(360)[:, None] - middle + 180) % 360 - 180) / margin
    return np.where(distance.min(1) <= 1, distance.argmin(1), -1).astype(np.int8)


def _merit(disc: Disc) -> float:
    """A ball beats its own reflection by its stronger colour, and other things by its roundness."""
    return disc.support * math.sqrt(max(disc[3:6]) - min(disc[3:6]))


def _likeliest_set(candidates: list[list[Disc]]) -> Found:
    """The best discs of one size. A lamp or a printed dot is round too, but larger discs count for more."""

    def worth(disc: Disc | None) -> float:
        return _merit(disc) * math.log(disc.radius_px / 2) if disc else 0.0

    def alike(discs: Found) -> bool:
        radii = [disc.radius_px for disc in discs if disc]
        return not radii or max(radii) <= SAME_SIZE * min(radii)

    shortlists = [[*sorted(discs, key=worth)[-8:], None] for discs in candidates]
    sets = [list(discs) for discs in itertools.product(*shortlists) if alike(discs)]
    return max(sets, key=lambda discs: sum(map(worth, discs)))
