"""Calibration, and the check that notices when it no longer holds."""

import cv2
import numpy as np
import pytest

from bof_core.devices import Frame
from bof_core.errors import BofError
from bof_core.rig import Rig
from bof_core.rig.box import Box
from bof_core.rig.camera import Calibration, Lens
from bof_core.view import View
from bof_vision.calibrate import calibrate, read_lens
from bof_vision.tracker import CHECK_EVERY, CHECKS_TO_AGREE, MOVED, Tracker

SIZE = (960, 600)
CORNERS = np.array([(215.0, 555.0), (742.0, 566.0), (728.0, 42.0), (230.0, 50.0)])
LENS = Lens(focal_px=(700, 705), centre_px=(470, 310), distortion=(-0.15, 0.03, 0.001, -0.002, 0))
RESTING = np.array([(0.02, 0.02), (0.3, 0.02), (0.34, 0.02)])
FLYING = np.array([(0.1, 0.6), (0.66, 0.4), (0.35, 0.2)])


@pytest.fixture(scope="module")
def photo(draw):
    def photo(position_m=RESTING, corners=CORNERS, lens=None, panel=40, wall=170, light=1.0, **balls):
        view = View(Calibration(size_px=SIZE, corners_px=corners.tolist(), lens=lens), Box())
        beyond_m = np.abs(view.to_box(np.moveaxis(np.indices(SIZE[::-1])[::-1], 0, -1)) - 0.35).max(-1) - 0.35
        grey = np.interp(beyond_m, [-7e-4, 7e-4, 0.019, 0.021], [panel, wall, wall, 100])
        picture = draw(view.to_pixels(position_m), 14.7, SIZE, grey[..., None], **balls)
        return Frame(cv2.convertScaleAbs(picture, alpha=light), "rgb8", 0)

    return photo


@pytest.fixture(scope="module")
def rig(photo):
    return Rig(calibration=calibrate([photo()], Box()))


def faults(tracker, frames):
    sightings = []
    for frame in frames:
        sightings.append(tracker.measure(frame))
        tracker.check(frame, sightings[-1])
    return [sighting.fault for sighting in sightings]


@pytest.mark.parametrize("scene", [{}, {"panel": 215, "wall": 120}, {"light": 0.4}, {"lens": LENS}])
def test_positions_are_right_to_a_millimetre(photo, scene):
    calibration = calibrate([photo(**scene)], Box(), lens=scene.get("lens"))
    assert np.array(calibration.corners_px) == pytest.approx(CORNERS, abs=0.6)
    sighting = Tracker(Rig(calibration=calibration), "hardware").measure(photo(FLYING, **scene))
    assert sighting.position_m == pytest.approx(FLYING, abs=0.001)
    assert not sighting.fault


def test_resting_balls_show_where_the_floor_is(photo):
    upside_down = np.roll(CORNERS, 2, axis=0)
    calibration = calibrate([photo(corners=upside_down)], Box())
    assert np.array(calibration.corners_px) == pytest.approx(upside_down, abs=0.6)


def test_corners_by_hand_in_any_order_where_no_walls_show(photo):
    frame = photo(FLYING, panel=100, wall=100)
    with pytest.raises(BofError, match="--corners"):
        calibrate([frame], Box())
    calibration = calibrate([frame], Box(), CORNERS[[3, 1, 0, 2]])
    assert np.array(calibration.corners_px) == pytest.approx(CORNERS)
    tracker = Tracker(Rig(calibration=calibration), "hardware")
    assert faults(tracker, [frame]) == [""] and tracker.unguarded


@pytest.mark.parametrize(
    ("corners", "cause"),
    [
        (CORNERS / 2, "no orange ball of the size"),
        (CORNERS - (0, 14), "ball"),
        (CORNERS[[0, 0, 1, 2]], "corners"),
    ],
)
def test_wrong_corners_are_refused(photo, corners, cause):
    with pytest.raises(BofError, match=cause):
        calibrate([photo()], Box(), corners)


def test_a_ball_of_another_colour_can_be_pointed_at(photo):
    frame = photo(FLYING, shades=[(255, 140, 0), (128, 0, 128), (20, 150, 230)])
    with pytest.raises(BofError, match="no green ball"):
        calibrate([frame], Box())
    calibration = calibrate([frame], Box(), balls_px={"green": (480, 405)})
    assert Tracker(Rig(calibration=calibration), "hardware").measure(frame).position_m == pytest.approx(
        FLYING, abs=0.001
    )


def test_camera_info_files(tmp_path):
    path = tmp_path / "ost.yaml"
    path.write_text(
        "image_width: 960\nimage_height: 600\ncamera_name: narrow_stereo\n"
        "camera_matrix:\n  rows: 3\n  cols: 3\n  data: [700., 0., 470.,\n    0., 705., 310., 0., 0., 1.]\n"
        "distortion_model: plumb_bob\n"
        "distortion_coefficients: {rows: 1, cols: 5, data: [-0.15, 3e-2, 0.001, -0.002, 0]}\n"
    )
    assert read_lens(path, SIZE) == LENS
    with pytest.raises(BofError, match="960 x 600"):
        read_lens(path, (1920, 1200))
    path.write_text(path.read_text().replace("plumb_bob", "equidistant"))
    with pytest.raises(BofError, match="distortion_model"):
        read_lens(path, SIZE)


def test_hardware_without_a_fitting_calibration_gives_no_positions(rig):
    with pytest.raises(BofError, match="bof calibrate"):
        Tracker(Rig(), "hardware")
    sighting = Tracker(rig, "hardware").measure(Frame(np.zeros((480, 640, 3), np.uint8), "rgb8", 0))
    assert "640 x 480" in sighting.fault and np.isnan(sighting.position_m).all()


def moved(frame, shift=(0, 0), turn_deg=0.0, zoom=1.0):
    matrix = cv2.getRotationMatrix2D(tuple(CORNERS[0]), turn_deg, zoom)
    matrix[:, 2] += shift
    return Frame(cv2.warpAffine(frame.pixels, matrix, SIZE, borderMode=cv2.BORDER_REPLICATE), "rgb8", 0)


@pytest.mark.parametrize(
    "bump",
    [
        {"shift": (4, 0)},
        {"shift": (0, -4)},
        {"shift": (15, 0)},
        {"shift": (90, 20)},
        {"turn_deg": 0.7},
        {"zoom": 1.012},
    ],
)
def test_a_bumped_camera_is_a_fault_until_it_is_put_back(photo, rig, bump):
    good, tracker, patience = photo(FLYING), Tracker(rig, "hardware"), CHECK_EVERY + CHECKS_TO_AGREE
    assert not any(faults(tracker, [good] * 2))
    assert faults(tracker, [moved(good, **bump)] * patience)[-1] == MOVED
    assert faults(tracker, [good] * patience)[-1] == ""
    assert faults(Tracker(rig, "hardware"), [moved(good, **bump)]) == [MOVED]  # bumped between two runs


def test_light_balls_and_a_tremor_are_no_fault(photo, rig):
    in_corners = np.array([(0.68, 0.02), (0.68, 0.68), (0.02, 0.68)])
    glared = photo(FLYING)
    glared.pixels[:150, :330] = 255
    for frame in (photo(in_corners), photo(light=0.4), photo(light=1.4), glared, moved(photo(), (1, -0.7))):
        assert faults(Tracker(rig, "hardware"), [frame]) == [""]


def test_a_covered_lens_is_a_fault(rig):
    assert faults(Tracker(rig, "hardware"), [Frame(np.zeros((600, 960, 3), np.uint8), "rgb8", 0)]) == [MOVED]
