"""Finds the box's inner corners: the innermost four edges that enclose the balls and fit their size."""

import itertools

import cv2
import numpy as np
from numpy.typing import NDArray

from bof_core.errors import BofError
from bof_core.rig.box import Box
from bof_core.view import Points
from bof_vision.pixels import Pixels

WORKING_SIDE_PX = 700
"""The box is sought in a copy of the picture in which it is about this large."""
MAX_TILT_DEG = 20
SIZE_RANGE = (0.84, 1.2)
"""A side's length, against what the balls' size leads one to expect."""
MIN_SUPPORT = 0.65
"""The share of each side along which an edge must be seen."""
MAX_LINES = 12

NOT_FOUND = "cannot find the box's four walls in the picture: give its inner corners with --corners"


def find_corners(grey: Pixels, balls_px: Points, radius_px: float, box: Box) -> Points:
    """Bottom left, bottom right, top right and top left, in a picture without lens distortion."""
    size_px = np.array([box.width_m, box.height_m]) * radius_px / box.ball_radius_m
    scale = min(WORKING_SIDE_PX / size_px.max(), 1)
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    smooth = cv2.GaussianBlur(small, (0, 0), 1.0)
    du, dv = (cv2.Sobel(smooth, cv2.CV_16S, *order) for order in ((1, 0), (0, 1)))
    threshold = max(4 * float(np.median(np.abs(du))), 12)
    edges, level = cv2.Canny(du, dv, threshold, 2 * threshold, L2gradient=True), np.abs(dv) > np.abs(du)
    balls, size = (balls_px + 0.5) * scale - 0.5, size_px * scale
    floors, ceilings = _walls(edges * level, balls, size[0], 1, 0.5 * radius_px * scale)
    rights, lefts = _walls(edges * ~level, balls, size[1], 0, 0.5 * radius_px * scale)
    near_edge = cv2.dilate(edges, np.ones((5, 5), np.uint8)) > 0

    lines = np.array(list(itertools.product(floors, rights, ceilings, lefts))).reshape(-1, 4, 3)
    quads = _meet(lines)
    sides = np.linalg.norm(np.roll(quads, -1, 1) - quads, axis=-1) / np.tile(size, 2)
    fitting = ((sides > SIZE_RANGE[0]) & (sides < SIZE_RANGE[1])).all(1)
    quads, sides = quads[fitting], sides[fitting]
    along = np.linspace(quads, np.roll(quads, -1, 1), 64, axis=2).round().astype(int)
    inside = ((along >= 0) & (along < edges.shape[::-1])).all(-1)
    u, v = np.moveaxis(along * inside[..., None], -1, 0)
    support = (near_edge[v, u] & inside).mean(-1)
    walled = support.min(1, initial=1) >= MIN_SUPPORT
    if not walled.any():
        raise BofError(NOT_FOUND)
    # Among nearly equal sizes, the line that follows its wall all the way wins over one that strays inwards.
    best = quads[walled][(sides.sum(1) - 0.1 * support.sum(1))[walled].argmin()]
    corners = (best + 0.5) / scale - 0.5
    for reach_px in (4 / scale, 2 / scale):
        corners = _meet(
            np.array([_refined(grey, corners[i - 4], corners[i - 3], reach_px) for i in range(4)])
        )
    return corners


def _walls(
    edges: NDArray, balls: Points, length_px: float, axis: int, margin_px: float
) -> tuple[list[Points], list[Points]]:
    """Lines au + bv + c = 0 that cross `axis`: those beyond all balls, and those before all."""
    middle, tilt = axis * np.pi / 2, np.radians(MAX_TILT_DEG)
    votes = int(0.2 * length_px)
    found = cv2.HoughLines(edges, 1, np.pi / 900, votes, min_theta=middle - tilt, max_theta=middle + tilt)
    beyond: list[Points] = []
    before: list[Points] = []
    points = np.argwhere(edges)[:, ::-1]
    for rho, theta in [] if found is None else found[:2000, 0]:  # the strongest first
        line = np.array([np.cos(theta), np.sin(theta), -rho])
        on_line, distances = np.abs(points @ line[:2] + line[2]) < 2, balls @ line[:2] + line[2]
        if on_line.sum() < votes:  # a stronger line has taken its points
            continue
        points = points[~on_line]
        if distances.max() < -margin_px:
            beyond.append(line)
        elif distances.min() > margin_px:
            before.append(line)
    return beyond[:MAX_LINES], before[:MAX_LINES]


def _meet(lines: Points) -> Points:
    """The corners of [..., side, abc], each where a side meets the one before."""
    points = np.cross(np.roll(lines, 1, -2), lines)
    return points[..., :2] / points[..., 2:]


def _refined(grey: Pixels, start: Points, end: Points, reach_px: float) -> Points:
    """The line along the steepest change of brightness, near the one from `start` to `end`."""
    normal = (end - start)[::-1] * (-1, 1) / np.linalg.norm(end - start)
    along, offsets = np.linspace(start, end, 200)[4:-4], np.linspace(-reach_px, reach_px, 33)
    where = (along[:, None] + offsets[:, None] * normal).astype(np.float32)
    profiles = cv2.remap(
        grey, where[..., 0], where[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    slopes = np.diff(cv2.GaussianBlur(profiles.astype(np.float32), (0, 0), 2), axis=1)
    slopes *= np.sign(slopes.sum(1, keepdims=True))
    weights = (slopes - 0.5 * slopes.max(1, keepdims=True)).clip(1e-9)
    edge = along + (weights @ (offsets[1:] + offsets[:-1]) / 2 / weights.sum(1))[:, None] * normal
    du, dv, u, v = cv2.fitLine(edge.astype(np.float32), cv2.DIST_L1, 0, 0.01, 0.001).ravel().tolist()
    return np.array([-dv, du, dv * u - du * v])
