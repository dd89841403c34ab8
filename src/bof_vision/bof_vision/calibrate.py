"""Makes a calibration from a few frames, and a picture to check it by."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, Field

from bof_core import yamlfile
from bof_core.devices import Frame
from bof_core.errors import BofError
from bof_core.rig import BALLS
from bof_core.rig.box import Box
from bof_core.rig.camera import LANDMARK_CELLS, Calibration, Colours, Lens
from bof_core.view import Points, View
from bof_vision.corners import find_corners
from bof_vision.detector import Detector, Found, centres_px
from bof_vision.landmarks import take_landmarks
from bof_vision.pixels import Pixels, to_rgb

MAX_FRAMES = 50


class _Matrix(BaseModel, allow_inf_nan=False):
    data: list[float]


class _CameraMatrix(_Matrix):
    data: list[float] = Field(min_length=9, max_length=9)


class _CameraInfo(BaseModel):
    """The file that ROS's camera_calibration writes."""

    image_width: int
    image_height: int
    camera_matrix: _CameraMatrix
    distortion_model: Literal["plumb_bob", "rational_polynomial"] = "plumb_bob"
    distortion_coefficients: _Matrix


def read_lens(path: Path, size_px: tuple[int, int]) -> Lens:
    info = yamlfile.load(path, _CameraInfo)
    if (info.image_width, info.image_height) != size_px:
        raise BofError(
            f"{path} is for {info.image_width} x {info.image_height} pixels, not {size_px[0]} x {size_px[1]}"
        )
    k, distortion = info.camera_matrix.data, info.distortion_coefficients.data
    lens = {"focal_px": (k[0], k[4]), "centre_px": (k[2], k[5]), "distortion": distortion}
    return yamlfile.validate(lens, Lens, str(path))


def calibrate(
    frames: Sequence[Frame],
    box: Box,
    corners_px: Points | None = None,
    lens: Lens | None = None,
    balls_px: Mapping[str, tuple[float, float]] | None = None,
) -> Calibration:
    """`corners_px` may be in any order. `balls_px` points at balls of unusual colours in the first frame."""
    if len({frame.pixels.shape[:2] for frame in frames}) > 1:
        raise BofError("the frames differ in size")
    pictures = [to_rgb(frame.pixels, frame.encoding) for frame in frames[:: -(-len(frames) // 5)]]
    height, width = pictures[0].shape[:2]
    still = np.partition(pictures, len(pictures) // 2, axis=0)[len(pictures) // 2]
    found = [Detector().find(frame.pixels, frame.encoding) for frame in frames]
    fields = {
        "size_px": (width, height),
        "lens": lens,
        "colours": _colours(found, pictures[0], balls_px or {}),
    }

    def view_with(corners: Points) -> View:
        data = {**fields, "corners_px": np.round(corners, 2).tolist()}
        return View(yamlfile.validate(data, Calibration, "the calibration"), box)

    if corners_px is None:
        # Of this view only the lens is used.
        lens_only = view_with(np.array([(1, 2), (2, 2), (2, 1), (1, 1)]) * (width / 3, height / 3))
        corners_px = _corners(lens_only, still, found)
    view = view_with(_upright(corners_px))
    found = [Detector(view).find(frame.pixels, frame.encoding) for frame in frames]
    _check_balls(view, found)
    for turns in range(1, 4):  # balls that all lie along one wall show where the floor is
        turned = view_with(np.roll(view.calibration.corners_px, turns, axis=0))
        if box.width_m == box.height_m and _on_floor(turned, found) and not _on_floor(view, found):
            view = turned
            break
    landmarks = take_landmarks(view, still, "rgb8", _lingering(found))
    return view.calibration.model_copy(update={"landmarks": landmarks})


def _colours(found: list[Found], picture: Pixels, balls_px: Mapping[str, tuple[float, float]]) -> dict:
    colours: dict[str, list[int]] = {}
    for ball, discs in zip(BALLS, zip(*found, strict=True), strict=True):
        if ball in balls_px:
            u, v = balls_px[ball]
            if not (0 <= u < picture.shape[1] and 0 <= v < picture.shape[0]):
                raise BofError(f"the {ball} ball at {u:g}, {v:g} is outside the picture")
            samples = cv2.getRectSubPix(picture, (9, 9), (u, v)).reshape(-1, 3)
        elif not len(samples := np.array([disc[3:6] for disc in discs if disc])):
            raise BofError(
                f"no {ball} ball is seen: put it in the box, add light, or point at it: --ball {ball} U V"
            )
        colours[ball] = np.median(samples, axis=0).round().astype(int).tolist()
    return yamlfile.validate(colours, Colours, "the balls' colours").model_dump()


def _corners(view: View, picture: Pixels, found: list[Found]) -> Points:
    discs = np.array([disc[:3] for discs in found for disc in discs if disc]).reshape(-1, 3)
    if not len(discs):
        raise BofError("no ball of an ordinary colour shows the box's size: give its corners with --corners")
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    centres, radii = view.undistort(discs[:, :2]), discs[:, 2]
    if view.calibration.lens:
        where = view.distort(np.moveaxis(np.indices(grey.shape)[::-1], 0, -1)).astype(np.float32)
        grey = cv2.remap(
            grey, where[..., 0], where[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        rims = view.undistort(discs[:, None, :2] + radii[:, None, None] * np.eye(2))
        radii = np.linalg.norm(rims - centres[:, None], axis=-1)
    return view.distort(find_corners(np.asarray(grey), centres, float(np.median(radii)), view.box))


def _upright(corners_px: Points) -> Points:
    """In the order of a calibration, for a camera that is the right way up."""
    du, dv = (corners_px - np.mean(corners_px, axis=0)).T
    return np.asarray(corners_px)[np.argsort(-np.arctan2(dv, du))]


def _check_balls(view: View, found: list[Found]) -> None:
    """The balls have a known size and stay in the box, so they show up wrong corners."""
    position_m, radius_m = view.to_box([centres_px(discs) for discs in found]), view.box.ball_radius_m
    for ball, places_m in zip(BALLS, position_m.swapaxes(0, 1), strict=True):
        if np.isnan(places_m).all():
            raise BofError(
                f"within these corners there is no {ball} ball of the size that the rig file gives: "
                "check the corners, box.width_m and box.ball_radius_m"
            )
        if (places_m < radius_m / 4).any() or (places_m > view.corners_m[2] - radius_m / 4).any():
            raise BofError(f"the {ball} ball sticks out of these corners: give the inner ones with --corners")


def _on_floor(view: View, found: list[Found]) -> bool:
    height_m = view.to_box([centres_px(discs) for discs in found])[..., 1]
    return bool((height_m < 1.6 * view.box.ball_radius_m).all())


def _lingering(found: list[Found]) -> Found:
    """The balls that stay put for long enough to be in the median of the frames."""
    centres = np.array([centres_px(discs) for discs in found])
    return [
        disc
        for discs in found
        for ball, disc in enumerate(discs)
        if disc and (np.linalg.norm(centres[:, ball] - disc[:2], axis=1) < 2 * disc.radius_px).mean() >= 0.4
    ]


def annotated(frame: Frame, found: Found, view: View | None = None) -> Pixels:
    """The frame as RGB, with each ball ringed and named, and the view's grid, nozzles and landmarks."""
    picture = to_rgb(frame.pixels, frame.encoding).copy()
    scale = max(min(picture.shape[:2]) / 1200, 0.4)
    thickness, cyan, yellow = max(round(2 * scale), 1), (0, 230, 255), (255, 230, 0)

    def line(points_px: Points, colour: tuple[int, ...], width: int = thickness) -> None:
        cv2.polylines(
            picture, [np.round(points_px * 16).astype(np.int32)], False, colour, width, cv2.LINE_AA, 4
        )

    def label(text: str, u: float, v: float) -> None:
        (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, thickness)
        left = int(np.clip(u - width / 2, 0, picture.shape[1] - width))
        at = (left, int(np.clip(v + height / 2, height, picture.shape[0] - height / 2)))
        for colour, weight in (((0, 0, 0), 3 * thickness), ((255, 255, 255), thickness)):
            cv2.putText(picture, text, at, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, weight, cv2.LINE_AA)

    if view:
        size_m = view.corners_m[2]
        for axis in (0, 1):
            for place_m in [*np.arange(0, size_m[axis] - 0.01, 0.1), size_m[axis]]:
                points_m = np.linspace(0, size_m, 32)
                points_m[:, axis] = place_m
                line(view.to_pixels(points_m), cyan, thickness if place_m in (0, size_m[axis]) else 1)
        for mark in view.calibration.landmarks:
            square = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * mark.cell_px * LANDMARK_CELLS
            line(square + mark.origin_px, yellow, 1)
        for number, x_m in enumerate(view.box.nozzles_m, 1):
            label(str(number), *view.to_pixels((x_m, -0.012)))
    for ball, disc in zip(BALLS, found, strict=True):
        if disc:
            angles = np.linspace(0, 2 * np.pi, 64)
            line(np.c_[np.cos(angles), np.sin(angles)] * disc.radius_px + disc[:2], (255, 255, 255))
            label(ball, disc.u, disc.v - disc.radius_px - 20 * scale)
    return picture
