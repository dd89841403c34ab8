"""Where the camera stands, from its view of the box."""

import numpy as np

from bof_core.view import View

Pose = tuple[tuple[float, ...], tuple[float, ...]]


def camera_pose(view: View) -> Pose:
    """The optical frame's position in the box frame, and its rotation as a quaternion (x, y, z, w).

    Four corners do not tell the distance without a focal length. With no lens in the calibration, the focal
    length is taken to be the picture's width.
    """
    from scipy.spatial.transform import Rotation

    lens, (width_px, height_px) = view.calibration.lens, view.calibration.size_px
    fx, fy = lens.focal_px if lens else (width_px, width_px)
    cx, cy = lens.centre_px if lens else ((width_px - 1) / 2, (height_px - 1) / 2)
    columns = np.linalg.solve(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), view.homography)
    scale = np.sign(columns[2, 2]) / np.linalg.norm(columns[:, :2], axis=0).mean()  # the box is in front
    right, up, origin_m = (columns * scale).T
    to_box = Rotation.from_matrix([right, up, np.cross(right, up)])
    return tuple(to_box.apply(-origin_m).tolist()), tuple(to_box.as_quat().tolist())
