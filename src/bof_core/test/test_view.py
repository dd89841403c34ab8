import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bof_core.errors import BofError
from bof_core.rig import Rig, load_rig
from bof_core.rig.box import Box
from bof_core.rig.camera import Calibration, Lens
from bof_core.view import View


@settings(derandomize=True, deadline=None, max_examples=30)
@given(arrays(float, 3, elements=st.floats(-0.25, 0.25)), arrays(float, 8, elements=st.floats(-1, 1)))
def test_four_corners_and_the_lens_give_opencvs_camera(turn, strengths):
    distortion = strengths * (0.2, 0.05, 0.003, 0.003, 0.01, 0.05, 0.01, 0.01)
    matrix = np.array([(1400, 0, 950), (0, 1410, 610), (0, 0, 1.0)])

    def project(points_m):
        facing = np.c_[(points_m - (0.4, 0.3)) * (1, -1), np.zeros(len(points_m))]
        return cv2.projectPoints(facing, turn, np.array([0, 0, 1.0]), matrix, distortion)[0][:, 0]

    lens = Lens(focal_px=(1400, 1410), centre_px=(950, 610), distortion=distortion.tolist())
    corners = project(np.array([(0, 0), (0.8, 0), (0.8, 0.6), (0, 0.6)]))
    view = View(Calibration(corners_px=corners.tolist(), lens=lens), Box(width_m=0.8, height_m=0.6))
    points_m = np.random.default_rng(0).uniform(0, 0.6, (20, 2))
    assert view.to_pixels(points_m) == pytest.approx(project(points_m), abs=0.02)
    assert view.to_box(project(points_m)) == pytest.approx(points_m, abs=2e-5)
    assert np.isnan(view.to_box([np.nan, np.nan])).all()


def test_a_lens_that_folds_the_picture_is_refused():
    lens = Lens(focal_px=(600, 600), centre_px=(960, 600), distortion=(-0.9,))
    with pytest.raises(BofError, match="lens"):
        View(View.of(Rig()).calibration.model_copy(update={"lens": lens}), Box())


def test_the_twins_view_has_y_up():
    view = View.of(Rig())
    assert view.to_pixels([(0, 0), (0.7, 0.7)]) == pytest.approx(np.array([(399.5, 1159.5), (1519.5, 39.5)]))
    assert view.pixels_per_m((0.1, 0.2)) == pytest.approx(1600)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("calibration: {corners_px: [[0, 0], [900, 0], [900, 900], [0, 900]]}", "bottom left"),
        (
            "calibration: {format_version: 2, corners_px: [[0, 900], [900, 900], [900, 0], [0, 0]]}",
            "format_version",
        ),
        ("camera: {topic: 'a b'}", "camera.topic"),
    ],
)
def test_bad_camera_sections_are_refused(tmp_path, text, cause):
    (tmp_path / "rig.yaml").write_text(text)
    with pytest.raises(BofError, match=cause):
        load_rig(tmp_path / "rig.yaml")


def test_a_serial_number_needs_no_quotes(tmp_path):
    (tmp_path / "rig.yaml").write_text("camera: {serial: 21234567}")
    assert load_rig(tmp_path / "rig.yaml").camera.serial == "21234567"
