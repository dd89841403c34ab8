"""bof detect and bof calibrate, on files and on the emulated rig."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from bof_bringup.cli import main
from bof_core.rig import BALLS, Rig, load_rig
from bof_core.rig.camera import Camera
from bof_sim.render import ENCODING, Renderer
from bof_vision.pixels import to_rgb

POSITION_M = np.array([(0.1, 0.6), (0.35, 0.35), (0.6, 0.02)])
RENDERER = Renderer(Rig(camera=Camera(width_px=960, height_px=600)))
RAW = RENDERER.render(POSITION_M, np.zeros(6), [True] * 3).copy()
PICTURE, PIXELS = Image.fromarray(to_rgb(RAW, ENCODING)), RENDERER.view.to_pixels(POSITION_M)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PICTURE.save("box.bmp")


def run(*arguments):
    result = CliRunner().invoke(main, [*arguments, "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def refusal(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code and not result.stdout and result.stderr.count("\n") == 1, result.output
    return result.stderr


def values(frame, keys=("u", "v")):
    return np.array([[frame["balls"][ball][key] for key in keys] for ball in BALLS])


def test_a_picture_gives_the_same_balls_however_it_was_saved():
    turned = Image.Exif()
    turned[0x0112] = 6
    PICTURE.save("a.jpg", quality=80)
    PICTURE.transpose(Image.Transpose.ROTATE_90).save("phone photo ü.JPEG", exif=turned)
    PICTURE.convert("RGBA").save("alpha.png", compress_level=1)
    PICTURE.convert("CMYK").save("print.tif")
    PICTURE.quantize(method=Image.Quantize.FASTOCTREE).save("palette.gif")
    Image.fromarray(RAW).save("raw.pgm")
    Image.fromarray(RAW.astype(np.uint16) * 16).save("raw12.tiff")
    files = sorted(path.name for path in Path().iterdir())
    frames = run("detect", *files)["frames"]
    assert [frame["file"] for frame in frames] == files
    for frame in frames:
        assert values(frame) == pytest.approx(PIXELS, abs=0.7), frame["file"]


@pytest.mark.parametrize(("left", "top"), [(1, 0), (0, 1), (1, 1)])
def test_the_bayer_pattern_of_a_raw_frame_is_worked_out(left, top):
    Image.fromarray(RAW[top:, left:]).save("raw.bmp")
    assert values(run("detect", "raw.bmp")["frames"][0]) == pytest.approx(PIXELS - (left, top), abs=0.5)


def test_a_missing_ball_is_null_and_copies_are_ringed():
    Image.fromarray(RENDERER.render(POSITION_M, np.zeros(6), [True, False, True])).save("two.bmp")
    PICTURE.convert("L").save("grey.bmp")
    two, grey = (
        frame["balls"] for frame in run("detect", "two.bmp", "grey.bmp", "--out", "ringed")["frames"]
    )
    assert two["purple"] is None and two["orange"] and two["green"]
    assert grey == dict.fromkeys(BALLS)
    assert sorted(path.name for path in Path("ringed").iterdir()) == ["0001-two.jpg", "0002-grey.jpg"]
    assert "not empty" in refusal("detect", "two.bmp", "--out", "ringed")


def test_files_that_are_no_pictures_are_named():
    Path("empty.png").touch()
    Path("cut.bmp").write_bytes(Path("box.bmp").read_bytes()[:5000])
    Path("huge.pgm").write_bytes(b"P5 9000 9000 255 ")
    for name, cause in [
        ("empty.png", "not a picture"),
        ("cut.bmp", "truncated"),
        ("huge.pgm", "limit"),
        ("no.png", "exist"),
    ]:
        assert name in (message := refusal("detect", "box.bmp", name)) and cause in message


def test_a_calibration_keeps_the_users_rig_and_gives_metres():
    Path("mine.yaml").write_text(
        "camera: {serial: '0123', gain: 0.2}\nbus: {interface: eth7}\ncontrol: {rate_hz: 25}"
    )
    result = run("calibrate", "box.bmp", "--config", "mine.yaml", "--out", "bench")
    assert result["corners_px"] == pytest.approx(np.array(RENDERER.view.calibration.corners_px), abs=0.5)
    assert Image.open(result["picture"]).size == PICTURE.size
    rig = load_rig(result["config"])
    assert rig.calibration.landmarks and rig.model_copy(update={"calibration": None}) == load_rig("mine.yaml")
    (frame,) = run("detect", "box.bmp", "--config", result["config"])["frames"]
    assert values(frame, ("x_m", "y_m")) == pytest.approx(POSITION_M, abs=0.001)
    assert "not empty" in refusal("calibrate", "box.bmp", "--out", "bench")
    PICTURE.reduce(2).save("small.bmp")
    assert "small.bmp: the frame is 480 x 300" in refusal("detect", "small.bmp", "--config", result["config"])
    assert "differ in size" in refusal("calibrate", "box.bmp", "small.bmp")


def test_corners_as_people_type_them():
    result = run(
        "calibrate", "box.bmp", "--corners", "(199.5, 19.5); (759.5, 19.5); 759.5 579.5, [199.5,579.5]"
    )
    assert result["corners_px"] == [[199.5, 579.5], [759.5, 579.5], [759.5, 19.5], [199.5, 19.5]]
    for corners, cause in [("1,2 3,4", "eight numbers"), ("nan 0 1 1 2 2 3 3", "finite")]:
        assert cause in refusal("calibrate", "box.bmp", "--corners", corners)


def test_the_emulated_rig_is_calibrated_from_its_camera():
    Path("slow.yaml").write_text("control: {max_command_age_s: 0.5}")
    result = run("calibrate", "--rig", "emulated", "--no-valves", "--config", "slow.yaml")
    assert result["corners_px"][0] == pytest.approx([399.5, 1159.5], abs=0.5)
    assert [y_m for _, y_m in filter(None, result["balls_m"].values())][:2] == pytest.approx(
        [0.02] * 2, abs=0.002
    )
