"""The files that `bof calibrate` reads and writes."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from ruamel.yaml import YAML, CommentedSeq

from bof_bringup import options
from bof_core.devices import Frame
from bof_core.errors import BofError
from bof_core.files import write_atomically
from bof_core.rig import BALLS, Rig
from bof_core.view import Points, View
from bof_vision.calibrate import annotated, calibrate, read_lens
from bof_vision.detector import Detector

RIG_FILE, CALIBRATION_FILE, PICTURE_FILE = "rig.yaml", "calibration.yaml", "check.jpg"


def parse_corners(text: str) -> Points:
    try:
        return np.array([float(number) for number in re.findall(r"[^\s,;()\[\]]+", text)]).reshape(4, 2)
    except ValueError:
        raise BofError("--corners takes eight numbers, such as '400,1160 1520,1160 1520,40 400,40'") from None


def calibrate_camera(
    rig: Rig,
    frames: Sequence[Frame],
    out: Path | None,
    corners_px: Points | None,
    camera_info: Path | None,
    balls_px: Mapping[str, tuple[float, float]],
) -> tuple[Rig, Path, dict[str, Any], list[str]]:
    """Returns the calibrated rig, the output folder, and what was found, for programs and for people."""
    height, width = frames[0].pixels.shape[:2]
    lens = rig.calibration.lens if rig.calibration and rig.calibration.size_px == (width, height) else None
    lens = read_lens(camera_info, (width, height)) if camera_info else lens
    try:
        calibration = calibrate(frames, rig.box, corners_px, lens, balls_px)
    except BofError as error:
        if not frames[0].exposure_ns:  # from a file, which the user can look at
            raise
        seen = options.new_folder("camera") / "frame.png"
        Image.fromarray(annotated(frames[0], [None] * len(BALLS))).save(seen)
        raise BofError(f"{error} (the camera's picture is in {seen})") from error
    rig = rig.model_copy(update={"calibration": calibration})
    view = View.of(rig)
    sightings = [(frame, Detector(view).find(frame.pixels, frame.encoding)) for frame in frames]
    clearest, found = min(sightings, key=lambda sighting: sighting[1].count(None))
    out = out or options.new_folder("calibration")
    out.mkdir(parents=True, exist_ok=True)
    Image.fromarray(annotated(clearest, found, view)).save(out / PICTURE_FILE, quality=90)
    _write(out / CALIBRATION_FILE, calibration.model_dump(mode="json"))

    mm_per_px = 1e3 / float(view.pixels_per_m(view.corners_m[2] / 2))
    balls_m = {
        ball: disc and view.to_box(disc[:2]).round(4).tolist()
        for ball, disc in zip(BALLS, found, strict=True)
    }
    result = {
        **calibration.model_dump(mode="json", include={"corners_px", "colours"}),
        "mm_per_px": round(mm_per_px, 4),
        "landmarks": len(calibration.landmarks),
        "balls_m": balls_m,
        "config": out / RIG_FILE,
        "calibration": out / CALIBRATION_FILE,
        "picture": out / PICTURE_FILE,
    }
    lines = [
        "Corners: "
        + " ".join(f"{u:.1f},{v:.1f}" for u, v in calibration.corners_px)
        + f" ({mm_per_px:.2f} mm a pixel)",
        "Heights of the balls: "
        + ", ".join(f"{ball} {1e3 * at[1]:.0f} mm" for ball, at in balls_m.items() if at)
        + f" (on the floor: {1e3 * rig.box.ball_radius_m:.0f} mm)",
        f"{len(calibration.landmarks)} landmarks will show if the camera moves."
        if calibration.landmarks
        else "The box's walls cannot be made out, so a moved camera would go unnoticed: light them.",
    ]
    return rig, out, result, lines


def write_rig_file(rig: Rig, out: Path, dead_bands_a: Sequence[float] = ()) -> None:
    """All that the user's rig file changes, and what was measured."""
    data = rig.model_dump(mode="json", exclude_defaults=True)
    data = {"format_version": rig.format_version, **data, "calibration": CALIBRATION_FILE}
    if dead_bands_a:
        data.setdefault("valves", {})["dead_band_a"] = [round(float(current), 4) for current in dead_bands_a]
    _write(out / RIG_FILE, data)


def _write(path: Path, data: dict[str, Any]) -> None:
    def styled(value: Any) -> Any:
        """Lists of numbers stay on one line."""
        if isinstance(value, dict):
            return {key: styled(item) for key, item in value.items()}
        if isinstance(value, list):
            value = CommentedSeq(map(styled, value))
            if not any(isinstance(item, dict | list) for item in value):
                value.fa.set_flow_style()
        return value

    yaml, text = YAML(), io.BytesIO()
    yaml.width = 1000
    yaml.dump(styled(data), text)
    write_atomically(path, text.getvalue())
