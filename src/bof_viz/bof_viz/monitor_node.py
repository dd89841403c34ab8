"""The monitor: the live page, rviz's markers and the static transforms. It only watches.

While nobody looks, it listens to nothing but the diagnostics.
"""

import importlib.util
import os
from typing import Any

import numpy as np
from bof_msgs.msg import Balls, Step, Supply, ValveState
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from bof_core.ros import LATCHED, LOSSLESS, NEWEST, QUEUED, Health, RigNode, run_node
from bof_viz.live import Frame, Live, Valves
from bof_viz.ros_markers import Markers, transforms
from bof_viz.server import Server

GLIMPSE = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
"""A publisher keeps and resends nothing for such a subscriber."""
GLIMPSES = QoSProfile(depth=64, reliability=ReliabilityPolicy.BEST_EFFORT)
PICTURES = NEWEST
"""Reliable, because a picture can overflow the socket's buffer. With a depth of 1 the camera never waits."""
MARKER_PERIOD_S = 0.05


class Monitor(RigNode):
    def __init__(self) -> None:
        super().__init__("monitor")
        self._live = Live(self.settings, self.folder)
        self._scene = Markers(self.settings)
        self._markers = self.create_publisher(MarkerArray, "markers", NEWEST)
        self._rig_topics: list[Any] = []
        self._page_topics: list[Any] = []
        self._drawing = False
        self.create_subscription(DiagnosticArray, "/diagnostics", self._take_diagnostics, QUEUED)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(0.2, self._follow_demand, clock=steady)
        self.create_timer(MARKER_PERIOD_S, self._publish_markers, clock=steady)
        if importlib.util.find_spec("tf2_msgs"):  # in every ROS 2 that has rviz, but not on PyPI
            from tf2_msgs.msg import TFMessage

            static = self.create_publisher(TFMessage, "/tf_static", LATCHED)
            static.publish(TFMessage(transforms=transforms(self.settings)))
        self._server = Server(self._live)
        self.get_logger().info(f"live page: {self._server.url}")

    def health(self) -> Health:
        watching = self._rig_topics
        return Health(message="watched" if watching else "resting", values={"url": self._server.url})

    def close(self) -> None:
        self._server.close()

    def _follow_demand(self) -> None:
        live, page = self._live, self._live.watched
        self._drawing = self._markers.get_subscription_count() > 0
        if (page or self._drawing) and not self._rig_topics:
            self._rig_topics = [
                self.create_subscription(Step, "steps", live.take_step, LOSSLESS, raw=True),
                self.subscribe(ValveState, "valves/state", self._take_valves, GLIMPSE),
            ]
        if page and not self._page_topics:
            self._page_topics = [
                self.subscribe(Balls, "balls", self._take_balls, GLIMPSES),
                self.subscribe(Supply, "supply", self._take_supply, GLIMPSE),
                self.create_subscription(Image, "camera/image_raw", self._take_image, PICTURES),
            ]
            live.recall()
        if not page:
            self._leave(self._page_topics)
            if not self._drawing and self._rig_topics:
                self._leave(self._rig_topics)
                live.forget()

    def _leave(self, subscriptions: list[Any]) -> None:
        while subscriptions:
            self.destroy_subscription(subscriptions.pop())

    def _publish_markers(self) -> None:
        if self._drawing:
            steps = self._live.recent()
            self._markers.publish(self._scene.scene(steps, self._live.openings(steps)))

    def _take_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.hardware_id == self.hardware_id:
                values = {pair.key: pair.value for pair in status.values}
                self._live.take_health(status.name, ord(status.level), status.message, values)

    def _take_valves(self, message: ValveState) -> None:
        self._live.valves = Valves(message.openings, message.stopped, message.fault)

    def _take_balls(self, message: Balls) -> None:
        self._live.detections.append((message.exposure_ns, message.pixel))

    def _take_supply(self, message: Supply) -> None:
        self._live.pressure_pa = message.pressure_pa

    def _take_image(self, message: Image) -> None:
        if message.encoding == "rgb8":
            rgb = np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, 3)
            self._live.frame = Frame(Time.from_msg(message.header.stamp).nanoseconds, rgb)


def main() -> None:
    os.nice(5)  # the control loop and the learner come first
    run_node(Monitor)


if __name__ == "__main__":
    main()
