"""Notices a moved camera, by finding small pictures of the box's walls again."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from bof_core.rig.camera import LANDMARK_CELLS, Landmark
from bof_core.view import View
from bof_vision.detector import Found
from bof_vision.pixels import Pixels, to_rgb

CELL_M = 0.0025
MIN_CONTRAST = 5.0
MIN_LANDMARKS = 4
MIN_MATCH = 0.7
"""The correlation below which a landmark is not recognised."""
SEARCH_STEPS = 6
"""How many half cells beyond the allowed drift a landmark is sought."""


def take_landmarks(view: View, pixels: Pixels, encoding: str, balls: Found) -> tuple[Landmark, ...]:
    """From the corners and three places on each wall, wherever there is contrast and no ball."""
    sites_m = np.linspace(view.corners_m, np.roll(view.corners_m, -1, 0), 4, endpoint=False).reshape(-1, 2)
    cell = 2 * max(round(CELL_M / 2 * float(view.pixels_per_m(sites_m).mean())), 1)
    side, landmarks = cell * LANDMARK_CELLS, []
    for centre in view.to_pixels(sites_m):
        u, v = np.clip(centre - side / 2, 0, np.subtract(view.calibration.size_px, side)).astype(int).tolist()
        grey = _grey(pixels, encoding, u, v, side, cell)
        landmark = Landmark(
            origin_px=(u, v), cell_px=cell, grey=grey.round().astype(np.uint8).tobytes().hex()
        )
        if grey.std() >= MIN_CONTRAST and not _covered(landmark, balls):
            landmarks.append(landmark)
    return tuple(landmarks) if len(landmarks) >= MIN_LANDMARKS else ()


def has_moved(
    landmarks: Sequence[Landmark], pixels: Pixels, encoding: str, balls: Found, allowed_px: float
) -> bool:
    """Whether several landmarks are found elsewhere, or too few in their place."""
    matches = [_match(mark, pixels, encoding, allowed_px) for mark in landmarks if not _covered(mark, balls)]
    moved = sum(far > max(near + 0.01, MIN_MATCH) for near, far in matches)
    in_place = sum(near >= max(far - 0.01, MIN_MATCH) for near, far in matches)
    return moved >= max(len(matches) / 5, 2) or in_place < 0.6 * len(matches)


def _match(landmark: Landmark, pixels: Pixels, encoding: str, allowed_px: float) -> tuple[float, float]:
    """The best correlation within the allowed drift, and beyond it."""
    step = max(landmark.cell_px // 2, 1)
    reach, side = math.ceil(allowed_px / step) + SEARCH_STEPS, landmark.cell_px * LANDMARK_CELLS
    cells = np.frombuffer(bytes.fromhex(landmark.grey), np.uint8).reshape(LANDMARK_CELLS, -1)
    template = cv2.resize(cells.astype(np.float32), (side // step, side // step))
    u, v = (origin - reach * step for origin in landmark.origin_px)
    around = _grey(pixels, encoding, u, v, side + 2 * reach * step, step)
    scores = cv2.matchTemplate(around, template, cv2.TM_CCOEFF_NORMED)
    near = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]) * step <= max(allowed_px, step)
    return float(scores[near].max()), float(scores[~near].max())


def _grey(pixels: Pixels, encoding: str, u: int, v: int, side: int, cell: int) -> NDArray[np.float32]:
    """A square's brightness, averaged over cells. Beyond the frame, its border goes on."""
    height, width = pixels.shape[:2]
    left, top = (min(max(start, 0), size - 4) & ~1 for start, size in ((u, width), (v, height)))
    rgb = to_rgb(pixels[top : max(v + side, top + 4), left : max(u + side, left + 4)], encoding)
    middle = (u - left + (side - 1) / 2, v - top + (side - 1) / 2)
    square = cv2.getRectSubPix(
        cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (side, side), middle, patchType=cv2.CV_32F
    )
    return np.asarray(
        cv2.resize(square, (side // cell, side // cell), interpolation=cv2.INTER_AREA), np.float32
    )


def _covered(landmark: Landmark, balls: Found) -> bool:
    half = landmark.cell_px * LANDMARK_CELLS / 2
    u, v = (origin + half for origin in landmark.origin_px)
    return any(max(abs(ball.u - u), abs(ball.v - v)) < half + ball.radius_px for ball in balls if ball)
