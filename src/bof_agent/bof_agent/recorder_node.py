"""The node that writes the run's bag, and the status file that the launcher shows."""

import json
import shutil
import time
from typing import Any

from bof_msgs.msg import Hold, Step
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage

from bof_core.bag import BagWriter
from bof_core.errors import BofError
from bof_core.files import write_atomically
from bof_core.ros import KEYFRAMES, LOSSLESS, QUEUED, WARN, Health, RigNode, run_node
from bof_core.steps import End, deserialise

LAG_STEPS = 200
"""How far a lockstep twin may run ahead of the bag."""
HOLD_EVERY_STEPS = 50
QUIET_S = 0.2
"""How long the other nodes' last diagnostics are waited for."""


class Recorder(RigNode):
    def __init__(self) -> None:
        super().__init__("recorder")
        self._bag = BagWriter(self.folder.bag, self.settings)  # which records the settings itself
        self._next_sequence = self._recorded = self._episodes = 0
        self._in_episode = False
        self._ending_at: float | None = None
        self._status: dict[str, dict[str, Any]] = {}
        self._hold = self.create_publisher(Hold, "twin/hold", QUEUED)
        self.create_subscription(Step, "steps", self._on_step, LOSSLESS, raw=True)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, QUEUED, raw=True)
        self.create_subscription(CompressedImage, "camera/keyframe", self._on_keyframe, KEYFRAMES, raw=True)
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(0.2, self._publish_hold, clock=steady)
        self.create_timer(0.5, self._flush, clock=steady)

    def health(self) -> Health:
        lost = self._next_sequence - self._recorded
        free_gb = round(shutil.disk_usage(self.folder.path).free / 1e9, 1)
        values = {
            "steps": self._recorded,
            "episodes": self._episodes,
            "lost_steps": lost,
            "free_disk_gb": free_gb,
        }
        return Health(WARN, f"{lost} steps never arrived", values) if lost else Health(values=values)

    def settled(self) -> bool:
        self._ending_at = self._ending_at or time.monotonic()
        return not self._in_episode and time.monotonic() > self._ending_at + QUIET_S

    def close(self) -> None:
        self._bag.close()
        self._write_status()

    def _on_step(self, message: bytes) -> None:
        step = deserialise(message)
        record = step[0]
        if int(record["run_id"]) != self.run_id or record["sequence"] < self._next_sequence:
            return
        self._bag.add_steps(step)
        self._next_sequence = int(record["sequence"]) + 1
        self._recorded += 1
        self._in_episode = record["end"] == End.NONE
        self._episodes += int(record["end"] == End.TIME_LIMIT)
        if self._recorded % HOLD_EVERY_STEPS == 0:
            self._publish_hold()

    def _on_diagnostics(self, message: bytes) -> None:
        statuses = deserialize_message(message, DiagnosticArray).status
        ours = [status for status in statuses if status.hardware_id == self.hardware_id]
        for status in ours:
            values = {pair.key: pair.value for pair in status.values}
            self._note(status.name.rpartition("/")[2], Health(status.level, status.message, values))
        if ours:
            self._bag.add("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray", message)

    def _on_keyframe(self, message: bytes) -> None:
        self._bag.add("camera/keyframe", "sensor_msgs/msg/CompressedImage", message)

    def _publish_hold(self) -> None:
        self._hold.publish(Hold(run_id=self.run_id, node="recorder", steps=self._next_sequence + LAG_STEPS))

    def _flush(self) -> None:
        self._bag.flush()
        self._write_status()

    def _note(self, node: str, health: Health) -> None:
        values = {key: str(value) for key, value in health.values.items()}
        self._status[node] = {"level": health.level[0], "message": health.message, "values": values}

    def _write_status(self) -> None:
        self._note("recorder", self.health())
        try:
            write_atomically(self.folder.status, json.dumps(self._status).encode(), sync=False)
        except OSError as error:
            raise BofError(f"cannot write to {self.folder.path}: {error.strerror}") from error


def main() -> None:
    run_node(Recorder)


if __name__ == "__main__":
    main()
