"""From frames to positions in the box, and the reasons not to trust them."""

from dataclasses import dataclass

import numpy as np

from bof_core.devices import Frame
from bof_core.errors import BofError
from bof_core.rig import BALLS, Rig
from bof_core.run import RigKind
from bof_core.view import Points, View
from bof_vision.detector import Detector, Found, centres_px
from bof_vision.landmarks import has_moved, take_landmarks

CHECK_EVERY = 10
CHECKS_TO_AGREE = 3

UNCALIBRATED = "the camera is not calibrated: run bof calibrate, and name its file in the rig file"
MOVED = "the camera or the box has moved, or the view is blocked: put it back, or run bof calibrate again"


@dataclass(frozen=True)
class Sighting:
    found: Found
    pixel: Points  # [ball, uv]
    position_m: Points  # [ball, xy]
    fault: str


class Tracker:
    """Call `measure` on each frame, and then, once its result is on its way, `check`."""

    def __init__(self, rig: Rig, rig_kind: RigKind) -> None:
        if rig_kind == "hardware" and rig.calibration is None:
            raise BofError(UNCALIBRATED)
        self.view = View.of(rig)
        self._detector = Detector(self.view)
        self._allowed_px = rig.camera.max_drift_m * float(self.view.pixels_per_m(self.view.corners_m).mean())
        self._can_move = rig_kind != "sim"
        # The twin does not look like the user's bench, so its landmarks come from its first frame.
        self.landmarks = self.view.calibration.landmarks if rig_kind == "hardware" else ()
        self._frames = 0
        self._doubts = CHECKS_TO_AGREE - 1  # a camera that was moved before the start is caught at once

    @property
    def unguarded(self) -> bool:
        """Whether a moved camera would go unnoticed."""
        return self._can_move and self._frames > 0 and not self.landmarks

    def measure(self, frame: Frame) -> Sighting:
        found: Found
        try:
            found = self._detector.find(frame.pixels, frame.encoding)
        except BofError as error:
            nowhere = np.full((len(BALLS), 2), np.nan)
            return Sighting([None] * len(BALLS), nowhere, nowhere, str(error))
        if self._frames == 0:
            self._compare(frame, found)
        self._frames += 1
        pixel = centres_px(found)
        return Sighting(found, pixel, self.view.to_box(pixel), MOVED * (self._doubts >= CHECKS_TO_AGREE))

    def check(self, frame: Frame, sighting: Sighting) -> None:
        """Looks for the landmarks every few frames, and in every frame while in doubt."""
        if sighting.fault in ("", MOVED) and (self._doubts or self._frames % CHECK_EVERY == 0):
            self._compare(frame, sighting.found)

    def _compare(self, frame: Frame, found: Found) -> None:
        if self._can_move and not self.landmarks:
            self.landmarks = take_landmarks(self.view, frame.pixels, frame.encoding, found)
        if has_moved(self.landmarks, frame.pixels, frame.encoding, found, self._allowed_px):
            self._doubts = self._doubts + 1 if self._doubts + 1 < CHECKS_TO_AGREE else 2 * CHECKS_TO_AGREE
        else:
            self._doubts = self._doubts - 1 if self._doubts > CHECKS_TO_AGREE else 0
