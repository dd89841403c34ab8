"""The camera node. It grabs and detects in one process, so full frames never cross the control path."""

import array
import math
import pkgutil
import threading
import time

import cv2
import numpy as np
from bof_msgs.msg import Balls, Step
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from bof_core import steps
from bof_core.devices import Frame
from bof_core.errors import BofError
from bof_core.rig import BALLS
from bof_core.ros import ERROR, KEYFRAMES, LOSSLESS, NEWEST, WARN, Health, RigNode, run_node
from bof_vision.pixels import reduced_rgb, to_rgb
from bof_vision.tracker import Tracker

SILENCE_S = 1.0
KEYFRAME_QUALITY = 80


class CameraNode(RigNode):
    def __init__(self) -> None:
        super().__init__("camera")
        source = self.parameter("source", "The function that opens the camera, as module:name.")
        if not source:
            raise BofError(
                "the parameter 'source' must name a frame source; bof up and the launch files set it"
            )
        cv2.setNumThreads(0)
        self._tracker = Tracker(self.rig, self.settings.rig_kind)
        self._balls = self.create_publisher(Balls, "balls", NEWEST)
        self._preview = self.create_publisher(Image, "camera/image_raw", NEWEST)
        self._info = self.create_publisher(CameraInfo, "camera/camera_info", NEWEST)
        self._keyframe = self.create_publisher(CompressedImage, "camera/keyframe", KEYFRAMES)
        self._message = Balls(run_id=self.run_id)
        self._frames = self._dropped = self._busy_ns = 0
        self._unseen = np.zeros(len(BALLS), int)
        self._preview_due_s = 0.0
        self._episode = self._episode_pictured = -1
        self.create_subscription(Step, "steps", self._on_step, LOSSLESS, raw=True)
        self._failure: BaseException | None = None
        threading.excepthook = lambda failed: setattr(self, "_failure", failed.exc_value)
        self._source = pkgutil.resolve_name(source)(self, self._on_frame)

    def work(self) -> bool:
        if self._failure:  # on the source's thread, where it would end the frames but not the run
            raise self._failure
        return False

    def _on_step(self, message: bytes) -> None:
        step = steps.deserialise(message)[0]
        if step["run_id"] == self.run_id:
            self._episode = int(step["episode"])

    def _on_frame(self, frame: Frame) -> None:
        """Runs on the source's thread."""
        arrival_ns, message = time.monotonic_ns(), self._message
        sighting = self._tracker.measure(frame)
        periods = round((frame.exposure_ns - message.exposure_ns) * 1e-9 * self.rig.control.rate_hz)
        message.exposure_ns, message.arrival_steady_ns = frame.exposure_ns, arrival_ns
        message.position_m[:], message.pixel[:] = sighting.position_m.ravel(), sighting.pixel.ravel()
        message.seen, message.fault = [disc is not None for disc in sighting.found], sighting.fault
        self._balls.publish(message)

        if periods or not self._frames:  # the twin may send a tick twice
            self._dropped += max(periods - 1, 0) if self._frames else 0
            self._frames += 1
            self._busy_ns += time.monotonic_ns() - arrival_ns
            if None in sighting.found:
                self._unseen += np.logical_not(message.seen)
        self._tracker.check(frame, sighting)
        if self._episode != self._episode_pictured:
            self._episode_pictured = self._episode
            self._publish_keyframe(frame)
        if time.monotonic() >= self._preview_due_s:
            self._preview_due_s = time.monotonic() + 0.95 / self.rig.camera.preview_hz
            if self._preview.get_subscription_count() or self._info.get_subscription_count():
                self._publish_preview(frame)

    def _header(self, frame: Frame) -> Header:
        stamp = Time(nanoseconds=max(frame.exposure_ns, 0)).to_msg()
        return Header(stamp=stamp, frame_id=f"{self.get_namespace()}/camera_optical".lstrip("/"))

    def _publish_keyframe(self, frame: Frame) -> None:
        bgr = cv2.cvtColor(to_rgb(frame.pixels, frame.encoding), cv2.COLOR_RGB2BGR)
        data = array.array(
            "B", cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, KEYFRAME_QUALITY])[1].tobytes()
        )
        self._keyframe.publish(
            CompressedImage(header=self._header(frame), format="bgr8; jpeg compressed bgr8", data=data)
        )

    def _publish_preview(self, frame: Frame) -> None:
        rgb, factor = reduced_rgb(frame.pixels, frame.encoding, self.rig.camera.preview_width_px)
        (height, width), header = rgb.shape[:2], self._header(frame)
        data = array.array("B", rgb.tobytes())
        self._preview.publish(
            Image(header=header, height=height, width=width, encoding="rgb8", step=3 * width, data=data)
        )
        info = CameraInfo(header=header, height=height, width=width)  # zeros say that the lens is unknown
        if lens := self._tracker.view.calibration.lens:
            fx, fy = (focal / factor for focal in lens.focal_px)
            cx, cy = ((centre + 0.5) / factor - 0.5 for centre in lens.centre_px)
            matrix, count = np.array([(fx, 0, cx), (0, fy, cy), (0, 0, 1)]), 8 if lens.distortion[5:] else 5
            info.distortion_model = "plumb_bob" if count == 5 else "rational_polynomial"
            info.d = [*lens.distortion, *[0.0] * 8][:count]
            info.k, info.r, info.p = matrix.ravel(), np.eye(3).ravel(), (matrix @ np.eye(3, 4)).ravel()
        self._info.publish(info)

    def health(self) -> Health:
        values = {
            "frames": self._frames,
            "frames_dropped": self._dropped,
            "detection_ms": round(self._busy_ns * 1e-6 / max(self._frames, 1), 3),
            **{f"{ball}_unseen": int(count) for ball, count in zip(BALLS, self._unseen, strict=True)},
        }
        silent_s = (
            (time.monotonic_ns() - self._message.arrival_steady_ns) * 1e-9 if self._frames else math.inf
        )
        if problem := getattr(self._source, "problem", "") or self._message.fault:
            return Health(ERROR, problem, values)
        if silent_s > SILENCE_S and not self.settings.lockstep:
            return Health(WARN, "waiting for frames", values)
        if self._tracker.unguarded:
            return Health(
                WARN, "the box's walls cannot be made out, so a moved camera goes unnoticed", values
            )
        return Health(values=values)

    def close(self) -> None:
        self._source.close()


def main() -> None:
    run_node(CameraNode)


if __name__ == "__main__":
    main()
