"""The frame source of any sensor_msgs/Image topic: other cameras, and replays.

Run as a program, with TOPIC RATE_HZ COUNT FILE, it saves some frames for commands that have no ROS.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.time import Time
from sensor_msgs.msg import Image

from bof_core.devices import Frame, FrameSource
from bof_core.errors import BofError
from bof_core.ros import STEADY, RigNode, confine_to_loopback
from bof_vision.pixels import ENCODINGS

OLD_S = 1.0
PATIENCE_S = 10.0


class TopicCamera:
    """Hands on the topic's frames, thinned to the control rate."""

    def __init__(self, node: Node, topic: str, rate_hz: float, on_frame: Callable[[Frame], None]) -> None:
        try:
            from cv_bridge import CvBridge, CvBridgeError
        except ImportError as error:
            raise BofError(
                "camera.topic needs cv_bridge, which the ROS wheels lack: "
                "source a full ROS 2 Jazzy that has ros-jazzy-cv-bridge"
            ) from error
        self._bridge, self._bridge_error = CvBridge(), CvBridgeError
        self._node, self._topic, self._on_frame = node, node.resolve_topic_name(topic), on_frame
        if self._topic == node.resolve_topic_name("camera/image_raw"):
            raise BofError(
                f"camera.topic cannot be {topic}, where the preview goes: remap the camera's topic"
            )
        self.problem = f"no images on {self._topic}"
        self._period_ns, self._due_ns = round(1e9 / rate_hz), 0
        self._timer = node.create_timer(0.1, self._subscribe, clock=STEADY)

    def _subscribe(self) -> None:
        """As reliably as the publisher allows: without repeats, one lost datagram loses a whole image."""
        if publishers := self._node.get_publishers_info_by_topic(self._topic):
            qos = QoSProfile(depth=1, reliability=max(info.qos_profile.reliability for info in publishers))
            self._node.create_subscription(Image, self._topic, self._on_image, qos)
            self._timer.cancel()

    def _on_image(self, image: Image) -> None:
        now_ns = time.time_ns()
        exposure_ns = Time.from_msg(image.header.stamp).nanoseconds or now_ns
        late_ns = exposure_ns - self._due_ns
        if -2 * self._period_ns < late_ns < -self._period_ns // 4:
            return
        self._due_ns = (
            self._due_ns if abs(late_ns) < self._period_ns // 2 else exposure_ns
        ) + self._period_ns
        encoding = image.encoding if image.encoding in ENCODINGS else "rgb8"
        try:
            if image.encoding.startswith("mono"):
                raise self._bridge_error("the balls are told apart by colour")
            pixels = self._bridge.imgmsg_to_cv2(
                image, "passthrough" if encoding == image.encoding else encoding
            )
        except (self._bridge_error, RuntimeError, TypeError, ValueError) as error:
            self.problem = f"cannot use the {image.encoding} images on {self._topic}: {error}"
            return
        age_s = (now_ns - exposure_ns) * 1e-9
        self.problem = f"the images' stamps are {age_s:.0f} s old, so no valve opens" * (abs(age_s) > OLD_S)
        self._on_frame(Frame(np.ascontiguousarray(pixels), encoding, exposure_ns))

    def close(self) -> None:
        self._timer.cancel()


def open_camera(node: RigNode, on_frame: Callable[[Frame], None]) -> FrameSource:
    return TopicCamera(node, node.rig.camera.topic, node.rig.control.rate_hz, on_frame)


def save_frames(topic: str, rate_hz: float, count: int, path: str) -> None:
    confine_to_loopback()
    rclpy.init()
    node, frames = Node("bof_frames"), list[Frame]()
    camera, deadline_s = TopicCamera(node, topic, rate_hz, frames.append), time.monotonic() + PATIENCE_S
    while len(frames) < count:
        if time.monotonic() > deadline_s:
            raise BofError(camera.problem or f"too few images on {topic}")
        rclpy.spin_once(node, timeout_sec=0.1)
    pixels, stamps_ns = [frame.pixels for frame in frames], [frame.exposure_ns for frame in frames]
    np.savez(path, pixels=pixels, exposure_ns=stamps_ns, encoding=frames[0].encoding)


if __name__ == "__main__":
    try:
        save_frames(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
    except BofError as error:
        sys.exit(str(error))
