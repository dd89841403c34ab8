import runpy
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bof_core.errors import BofError
from bof_vision.detector import Detector, centres_px
from bof_vision.pixels import ENCODINGS, reduced_rgb, to_rgb

CENTRES = [(100.3, 120.7), (320.5, 300.1), (510.8, 90.4)]
ORANGE, PURPLE, GREEN = (255, 140, 0), (128, 0, 128), (0, 160, 60)


def find(picture, encoding="rgb8"):
    return centres_px(Detector().find(picture, encoding))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    radius=st.floats(6, 70),
    shift=st.tuples(st.floats(-20, 20), st.floats(-15, 15)),
    shades=st.tuples(
        st.sampled_from([(255, 165, 0), (255, 100, 0), (204, 85, 0), (250, 180, 60)]),
        st.sampled_from([(128, 0, 128), (160, 32, 240), (102, 51, 153), (186, 85, 211), (147, 112, 219)]),
        st.sampled_from([(0, 255, 0), (0, 100, 0), (60, 179, 113), (154, 205, 50), (144, 238, 144)]),
    ),
    backdrop=st.sampled_from([(0, 0, 0), (128, 128, 128), (255, 255, 255), (40, 60, 120), (235, 230, 215)]),
)
def test_ordinary_shades_and_sizes_are_found_to_a_fraction_of_a_pixel(draw, radius, shift, shades, backdrop):
    centres = np.add(CENTRES, shift)
    assert find(draw(centres, radius, backdrop=backdrop, shades=shades)) == pytest.approx(centres, abs=0.4)


@pytest.mark.parametrize(("size", "radius"), [((161, 121), 4), ((720, 1280), 25), ((3840, 2160), 14)])
def test_any_resolution(draw, size, radius):
    centres = np.multiply([(0.2, 0.3), (0.5, 0.8), (0.85, 0.1)], size)
    assert find(draw(centres, radius, size, noise=0)) == pytest.approx(centres, abs=0.3)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_same_balls_and_colours(draw, mosaic, encoding):
    rgb = draw(CENTRES)
    pixels = (
        mosaic(rgb, encoding[6:10])
        if "bayer" in encoding
        else rgb[..., :: 1 if encoding == "rgb8" else -1].copy()
    )
    assert find(pixels, encoding) == pytest.approx(np.array(CENTRES), abs=0.3)
    assert to_rgb(pixels, encoding)[120, 100] == pytest.approx(np.array(ORANGE), abs=8)
    small, factor = reduced_rgb(pixels, encoding, 160)
    assert (small.shape, factor) == ((120, 160, 3), 4)
    assert small[30, 25] == pytest.approx(np.array(ORANGE), abs=8)


@pytest.mark.parametrize("apart", [24, 32, 40])
def test_touching_and_half_hidden_balls(draw, apart):
    centres = np.array([(300.2, 200.6), (300.2 + apart, 200.6), (300.2 + 1.6 * apart, 200.6 + 0.8 * apart)])
    assert find(draw(centres)) == pytest.approx(centres, abs=0.6)


def test_balls_cut_by_the_border_or_a_strut(draw):
    centres = np.array([(8.0, 200.0), (320.0, 472.0), (400.0, 100.0)])
    picture = draw(centres)
    picture[:, 397:405] = 60
    assert find(picture) == pytest.approx(centres, abs=0.8)


def test_a_streak_gives_the_middle_of_the_exposure(draw):
    paths = np.linspace(-1, 1, 9)[:, None, None] * [(10, 0), (6, -8), (0, 12)]
    picture = np.mean([draw(CENTRES + path) for path in paths], axis=0).astype(np.uint8)
    assert find(picture) == pytest.approx(np.array(CENTRES), abs=0.5)


def test_nothing_but_a_ball_is_reported(draw):
    others = [(220, 20, 30), (30, 70, 220), (240, 230, 30), (255, 255, 255)]
    picture = draw([(80, 60), (160, 60), (240, 60), (320, 60)], shades=others, noise=6)
    for row, shade in enumerate((ORANGE, PURPLE, GREEN)):
        v = 150 + 110 * row
        cv2.rectangle(picture, (30, v), (70, v + 40), shade, -1)
        cv2.rectangle(picture, (100, v), (220, v + 25), shade, -1)
        cv2.fillPoly(picture, [np.array([(250, v + 45), (300, v + 45), (275, v)])], shade)
        cv2.circle(picture, (360, v + 20), 24, shade, 4)
        cv2.ellipse(picture, (470, v + 20), (50, 16), 20, 0, 360, shade, -1)
        cv2.putText(picture, "Box", (540, v + 30), cv2.FONT_HERSHEY_SIMPLEX, 1.2, shade, 2)
    assert Detector().find(picture) == [None] * 3


@pytest.mark.parametrize("noise", [8, 20, 50])
def test_noise_is_no_ball(draw, mosaic, noise):
    picture = draw([], noise=noise, backdrop=(90, 90, 90))
    assert Detector().find(picture) == Detector().find(mosaic(picture), "bayer_rggb8") == [None] * 3
    speckled = cv2.imdecode(cv2.imencode(".jpg", to_rgb(mosaic(picture), "bayer_rggb8"))[1], cv2.IMREAD_COLOR)
    assert Detector().find(speckled) == [None] * 3


def test_a_lamp_or_a_reflection_does_not_stand_in_for_a_ball(draw):
    picture = draw([(500, 400)], 5, shades=[GREEN], noise=0)
    picture = draw([(150, 300)], backdrop=picture, shades=[(215, 180, 140)], noise=0)
    found = find(draw([*CENTRES[:2], None], backdrop=picture))
    assert found[:2] == pytest.approx(np.array(CENTRES[:2]), abs=0.3)
    assert np.isnan(found[2]).all()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40), st.just(3))), st.integers(1, 9))
def test_any_frame_gives_finite_numbers_or_nothing(cells, scale):
    picture = np.ascontiguousarray(cells.repeat(scale, 0).repeat(scale, 1))
    for pixels, encoding in ((picture, "rgb8"), (picture[..., 0].copy(), "bayer_grbg8")):
        assert all(disc is None or np.isfinite(disc).all() for disc in Detector().find(pixels, encoding))


def test_a_frame_of_the_wrong_shape_or_type_is_refused():
    with pytest.raises(BofError, match="as rgb8"):
        Detector().find(np.zeros((40, 40), np.uint8), "rgb8")
    with pytest.raises(BofError, match="uint16"):
        Detector().find(np.zeros((40, 40, 3), np.uint16), "rgb8")


def test_hard_frames():
    frames = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "detector_frames.py"))
    errors = []
    for frame in frames["hard_frames"](50, seed=7):
        found = centres_px(Detector(frame.view).find(frame.pixels, frames["ENCODING"]))
        assert np.isnan(found[np.isnan(frame.centres_px)]).all()
        errors += [*np.linalg.norm(found - frame.centres_px, axis=1)[~np.isnan(frame.centres_px[:, 0])]]
    assert np.nanmedian(errors) < 0.3
    assert np.mean(np.array(errors) < 2) > 0.975
