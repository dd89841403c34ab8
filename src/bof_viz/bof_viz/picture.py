"""A camera picture as it is shown: cut to the box, with the targets and a ring on each detection."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from bof_core.steps import Phase, Steps
from bof_core.task import Task
from bof_core.view import View
from bof_viz.scene import BALL_COLOURS, outline_m, targets_m

MARGIN = 0.04
RING = 1.4
"""Times the ball's radius."""


def annotated(
    image: Image.Image, view: View, task: Task, step: Steps, pixels: ArrayLike, size_px: int
) -> Image.Image:
    """`image` is a whole frame at any scale, and `step` its record or empty. `pixels` are full-frame."""
    full_px, corners_px = np.array(view.calibration.size_px), np.array(view.calibration.corners_px)
    margin_px = MARGIN * np.ptp(corners_px, axis=0)
    low_px = np.clip(corners_px.min(axis=0) - margin_px, 0, full_px - 1)
    high_px = np.clip(corners_px.max(axis=0) + margin_px, low_px + 1, full_px)
    zoom = size_px / max(high_px - low_px)
    width, height = np.ceil((high_px - low_px) * zoom).astype(int).tolist()
    left, top, right, bottom = (np.array([low_px, high_px]) / full_px * image.size).ravel().tolist()
    image = image.convert("RGB").resize(
        (width, height), Image.Resampling.BILINEAR, (left, top, right, bottom)
    )
    draw = ImageDraw.Draw(image)

    def placed(pixel: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(pixel) + 0.5 - low_px) * zoom - 0.5

    for ball, rectangles_m in targets_m(task, view.box, step[step["phase"] == Phase.ACTIVE]).items():
        for rectangle_m in rectangles_m:
            draw.line(placed(view.to_pixels(outline_m(rectangle_m))).ravel().tolist(), BALL_COLOURS[ball], 2)
    for pixel in np.reshape(pixels, (-1, 2)):
        radius = (
            RING * view.box.ball_radius_m * view.pixels_per_m(view.to_box(pixel)) * zoom
            if np.isfinite(pixel).all()
            else 0
        )
        if radius > 0:
            draw.ellipse([*(placed(pixel) - radius), *(placed(pixel) + radius)], outline="white", width=2)
    return image
