"""The camera's view of the box: between pixels and metres in the box frame."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bof_core.errors import BofError
from bof_core.rig import Rig
from bof_core.rig.box import Box
from bof_core.rig.camera import Calibration, Camera

Points = NDArray[np.float64]

_IDEAL_FILL = 14 / 15  # leaves the box's walls in the picture


def ideal_calibration(box: Box, camera: Camera) -> Calibration:
    """That of the twin's camera, which faces the box squarely."""
    scale = _IDEAL_FILL * min(camera.width_px / box.width_m, camera.height_px / box.height_m)
    u, v = (camera.width_px - 1) / 2, (camera.height_px - 1) / 2
    x, y = scale * box.width_m / 2, scale * box.height_m / 2
    return Calibration(
        size_px=(camera.width_px, camera.height_px),
        corners_px=((u - x, v + y), (u + x, v + y), (u + x, v - y), (u - x, v - y)),
    )


class View:
    """Points are [..., 2] arrays, and NaN stays NaN. Pixel (0, 0) is the centre of the top-left one."""

    def __init__(self, calibration: Calibration, box: Box) -> None:
        self.calibration, self.box = calibration, box
        self.corners_m = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (box.width_m, box.height_m)
        straightened = self.undistort(calibration.corners_px)
        if not np.allclose(self.distort(straightened), calibration.corners_px, atol=0.5):
            raise BofError(
                "the lens's distortion cannot be undone at the box's corners: calibrate the lens again"
            )
        self.homography = homography(self.corners_m, straightened)
        """From the box frame to undistorted pixels."""
        self._inverse = np.linalg.inv(self.homography)

    @classmethod
    def of(cls, rig: Rig) -> Self:
        """The rig's calibrated view or, if it has none, the twin's."""
        return cls(rig.calibration or ideal_calibration(rig.box, rig.camera), rig.box)

    def to_pixels(self, position_m: ArrayLike) -> Points:
        return self.distort(_project(self.homography, position_m))

    def to_box(self, pixel: ArrayLike) -> Points:
        return _project(self._inverse, self.undistort(pixel))

    def pixels_per_m(self, position_m: ArrayLike) -> Points:
        """The scale of the picture at these points."""
        near = self.to_pixels(np.asarray(position_m)[..., None, :] + [(0, 0), (1e-3, 0), (0, 1e-3)])
        return np.sqrt(np.abs(np.linalg.det(near[..., 1:, :] - near[..., :1, :]))) * 1e3

    def distort(self, pixel: ArrayLike) -> Points:
        pixel, lens = np.asarray(pixel, float), self.calibration.lens
        if lens is None:
            return pixel
        point = _complex((pixel - lens.centre_px) / lens.focal_px)
        radial, tangential = _distortion(point, lens.distortion)
        return _real(point * radial + tangential) * lens.focal_px + lens.centre_px

    def undistort(self, pixel: ArrayLike) -> Points:
        pixel, lens = np.asarray(pixel, float), self.calibration.lens
        if lens is None:
            return pixel
        point = target = _complex((pixel - lens.centre_px) / lens.focal_px)
        with np.errstate(all="ignore"):
            for _ in range(50):
                radial, tangential = _distortion(point, lens.distortion)
                point, previous = (target - tangential) / radial, point
                if not (abs(point - previous) > 1e-5).any():
                    break
        return _real(point) * lens.focal_px + lens.centre_px


def homography(source: Points, target: Points) -> Points:
    """The 3 x 3 matrix that takes four points to four others."""

    def from_basis(points: Points) -> Points:
        columns = np.vstack([points.T, np.ones(4)])
        return columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3])

    return from_basis(target) @ np.linalg.inv(from_basis(source))


def _project(matrix: Points, points: ArrayLike) -> Points:
    projected = np.asarray(points, float) @ matrix[:, :2].T + matrix[:, 2]
    return projected[..., :2] / projected[..., 2:]


def _distortion(point: NDArray, coefficients: tuple[float, ...]) -> tuple[NDArray, NDArray]:
    """Brown and Conrady's radial factor and tangential shift, at x + iy."""
    k1, k2, p1, p2, k3, k4, k5, k6 = coefficients + (0.0,) * (8 - len(coefficients))
    r2, p = abs(point) ** 2, complex(p2, p1)
    radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    return radial, 2 * p * r2 + p.conjugate() * point**2


def _complex(points: Points) -> NDArray:
    return points[..., 0] + 1j * points[..., 1]


def _real(points: NDArray) -> Points:
    return np.stack([points.real, points.imag], axis=-1)
