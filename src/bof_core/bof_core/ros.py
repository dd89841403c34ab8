"""What every node shares: QoS profiles, diagnostics and the run loop."""

import gc
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from bof_core.errors import BofError
from bof_core.network import confine_to_loopback
from bof_core.run import RunFolder

NEWEST = QoSProfile(depth=1)
"""Commands and measurements: only the newest counts."""
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""Settings and weights: a node that starts late gets the newest."""
LOSSLESS = QoSProfile(depth=4096, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""Steps: a node that stalls or restarts gets the last three minutes."""
BACKLOG = QoSProfile(depth=72_000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""Steps for a learner on another host: it gets the last hour when the link returns."""
KEYFRAMES = QoSProfile(depth=8, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""One picture an episode: the first may be taken before the recorder has found the camera."""
QUEUED = QoSProfile(depth=50)
"""Topics that several nodes publish on."""

STEADY = Clock(clock_type=ClockType.STEADY_TIME)
SETTLE_S = 2.0

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


@dataclass(frozen=True)
class Health:
    level: bytes = OK
    message: str = "running"
    values: dict[str, Any] = field(default_factory=dict)


class RigNode(Node):
    """A node of one run. Subclasses override `health`, `work`, `settled` and `close` as they need."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        run = self.parameter("run", "The run's folder, which holds its settings.json.")
        if not run:
            raise BofError("the parameter 'run' must name a run's folder; bof up and the launch files set it")
        self.folder = RunFolder(Path(run))
        self.settings = self.folder.read_settings()
        self.settings.task.trust()
        self.rig, self.run_id = self.settings.rig, self.settings.run_id
        self.steps_qos = BACKLOG if self.settings.peers else LOSSLESS
        self.finished = False
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", QUEUED)
        self.create_timer(1.0, self.report_health, clock=STEADY)

    def parameter(self, name: str, description: str, default: Any = "") -> Any:
        descriptor = ParameterDescriptor(description=description, read_only=True)
        return self.declare_parameter(name, default, descriptor).value

    def subscribe(
        self, kind: type, topic: str, callback: Callable[[Any], None], qos: QoSProfile = NEWEST
    ) -> Any:
        """Subscribes to this run's messages: those of another run, or of a replay, are dropped."""

        def if_ours(message: Any) -> None:
            if message.run_id == self.run_id:
                callback(message)

        return self.create_subscription(kind, topic, if_ours, qos)

    def health(self) -> Health:
        return Health()

    def work(self) -> bool:
        """Does one short piece of work between callbacks, and says whether there may be more."""
        return False

    def settled(self) -> bool:
        """A node that is told to end runs on, for at most SETTLE_S, until this holds."""
        return True

    def close(self) -> None:
        """Runs on every exit that the process lives to see."""

    @property
    def hardware_id(self) -> str:
        return f"box-o-flows/{self.settings.rig_kind}/{self.run_id}"

    def report_health(self) -> None:
        health = self.health()
        status = DiagnosticStatus(
            level=health.level,
            name=self.get_fully_qualified_name(),
            message=health.message,
            hardware_id=self.hardware_id,
            values=[KeyValue(key=key, value=str(value)) for key, value in health.values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)


def run_node(make_node: Callable[[], RigNode]) -> None:
    """Runs a node until it has finished, is signalled, fails, or its launcher is gone."""
    signalled: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda number, _: signalled.append(number))
    launcher = int(os.environ.get("BOF_LAUNCHER_PID", os.getppid()))
    confine_to_loopback()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = make_node()
        try:
            executor = EventsExecutor()  # far cheaper for each message than the default executor
            executor.add_node(node)
            node.report_health()
            gc.freeze()  # a full collection over torch's objects would take longer than a control period
            while not (signalled or node.finished) and os.getppid() == launcher:
                executor.spin_once(timeout_sec=0.0 if node.work() else 0.05)
            deadline = time.monotonic() + SETTLE_S
            while not node.settled() and time.monotonic() < deadline:
                executor.spin_once(timeout_sec=0.0 if node.work() else 0.05)
        finally:
            node.close()
            node.report_health()
            time.sleep(0.05)  # lets the last messages leave
        executor.shutdown()
        node.destroy_node()
    except (BofError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        rclpy.try_shutdown()
    if signalled and not node.finished:
        sys.exit(0 if signalled[0] == signal.SIGINT else 128 + signalled[0])
