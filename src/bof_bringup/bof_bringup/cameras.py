"""The rig's camera outside the graph: frames for `bof calibrate`, and the checks of `bof doctor`."""

import contextlib
import dataclasses
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bof_bringup.messages import ros_environment
from bof_core.devices import Frame
from bof_core.errors import BofError
from bof_core.rig import BALLS, Rig
from bof_sim.camera_source import EmulatorFeed
from bof_vision.basler import BaslerCamera, Emulation
from bof_vision.detector import Detector
from bof_vision.tracker import UNCALIBRATED, Tracker

PATIENCE_S = 6.0
"""Long enough for a camera that a crashed program has left locked."""
CHECKED_FRAMES = 20

Scene = Callable[[], Any]
"""Gives the twin's position_m, velocity_m_s and visible, as they are now."""


class EmulatedCamera(BaslerCamera):
    """The production driver, grabbing the twin's frames from pylon's emulator.

    `wait` returns the next state of the twin and its time, or None if none comes soon.
    """

    def __init__(
        self,
        rig: Rig,
        on_frame: Callable[[Frame], None],
        wait: Callable[[], tuple[Any, int] | None],
        seed: int = 0,
    ) -> None:
        self.feed, ticks = EmulatorFeed(rig, seed), itertools.count()

        def expose() -> int | None:
            if (shown := wait()) is None:
                return None
            state, exposure_ns = shown
            self.feed.show(state.position_m, state.velocity_m_s, state.visible, next(ticks))
            return exposure_ns

        width, height = self.feed.renderer.view.calibration.size_px
        camera = rig.camera.model_copy(update={"width_px": width, "height_px": height})
        super().__init__(
            rig.model_copy(update={"camera": camera}), on_frame, Emulation(self.feed.folder, expose)
        )

    def close(self) -> None:
        super().close()
        self.feed.close()


def grab_frames(rig: Rig, count: int, scene: Scene | None = None) -> tuple[str, list[Frame]]:
    """The camera's name, and some frames in a row. With a scene, the camera is the emulated one."""
    if scene is None and rig.camera.topic:
        return rig.camera.topic, _frames_of_topic(rig, count)
    frames: list[Frame] = []

    def keep(frame: Frame) -> None:
        frames.append(dataclasses.replace(frame, pixels=frame.pixels.copy()))

    def wait() -> tuple[Any, int]:
        assert scene
        time.sleep(-time.monotonic() % rig.control.period_s)
        return scene(), time.time_ns()

    deadline_s = time.monotonic() + PATIENCE_S + count * rig.control.period_s
    with contextlib.closing(EmulatedCamera(rig, keep, wait) if scene else BaslerCamera(rig, keep)) as camera:
        while len(frames) < count:
            if time.monotonic() > deadline_s:
                raise BofError(camera.problem or "the camera gives too few frames")
            time.sleep(0.02)
    return camera.name, frames[:count]


def _frames_of_topic(rig: Rig, count: int) -> list[Frame]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames.npz")
        arguments = map(str, [rig.camera.topic, rig.control.rate_hz, count, path])
        command = [sys.executable, "-m", "bof_vision.ros_image", *arguments]
        result = subprocess.run(command, env=ros_environment(), capture_output=True, text=True)
        if result.returncode:
            raise BofError(result.stderr.strip().rpartition("\n")[2])
        with np.load(path) as saved:
            frames = zip(saved["pixels"], saved["exposure_ns"].tolist(), strict=True)
            return [Frame(pixels, str(saved["encoding"]), exposure_ns) for pixels, exposure_ns in frames]


def check_camera(rig: Rig, scene: Scene | None = None) -> Iterator[tuple[str, bool, str, str]]:
    """For each check: its name, whether it passed, what was found, and how to mend it."""
    try:
        name, frames = grab_frames(rig, CHECKED_FRAMES, scene)
    except BofError as error:
        yield "camera", False, str(error), "close other programs that use the camera; see docs/camera.md"
        return
    height, width = frames[0].pixels.shape[:2]
    yield "camera", True, f"{name}, {width} x {height} {frames[0].encoding}", ""

    periods = np.diff([frame.exposure_ns for frame in frames]) * 1e-9 * rig.control.rate_hz
    dropped = int((periods.round() - 1).clip(0).sum())
    yield (
        "frame timing",
        dropped <= CHECKED_FRAMES // 10,
        f"{rig.control.rate_hz / periods.mean():.1f} frames a second, {dropped} dropped",
        "give the camera a gigabit port of its own, and run it at a multiple of control.rate_hz",
    )

    if scene is None and rig.calibration is None:
        yield "calibration", False, "there is none", UNCALIBRATED.partition(": ")[2]
        found = [Detector().find(frame.pixels, frame.encoding) for frame in frames]
    else:
        tracker, found = Tracker(rig, "emulated" if scene else "hardware"), []
        for frame in frames:
            sighting = tracker.measure(frame)
            tracker.check(frame, sighting)
            found.append(sighting.found)
        fault = sighting.fault.partition(": ")[0] or "the box's walls cannot be made out" * tracker.unguarded
        remedy = "clear the view, light the box's walls, and run bof calibrate again"
        yield "calibration", not fault, fault or "the box is where it was", remedy

    seen = np.mean([[disc is not None for disc in discs] for discs in found], axis=0)
    yield (
        "balls seen",
        bool(seen.min() >= 0.8),
        ", ".join(f"{ball} in {share:.0%}" for ball, share in zip(BALLS, seen, strict=True))
        + " of the frames",
        "put all three balls in the box; add light, or raise camera.gain; then run bof calibrate again",
    )
