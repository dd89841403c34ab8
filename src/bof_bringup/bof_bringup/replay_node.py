"""The learner of a replay: takes its steps from `ros2 bag play`, and trains on when that has ended."""

import time
from typing import Any

import numpy as np
import torch
from bof_msgs.msg import Step
from rclpy.qos import DurabilityPolicy, QoSProfile

from bof_agent.offline import REPLAY_DEPTH
from bof_agent.offline.training import OfflineRun
from bof_bringup.offline import Session
from bof_core.bag.dataset import is_valid
from bof_core.errors import BofError
from bof_core.ros import OK, STEADY, WARN, Health, RigNode, run_node
from bof_core.steps import STEP, deserialise

PATIENCE_S = 2.0
"""How long steps that are under way are waited for, once the player has gone."""
UPDATES_PER_STEP = 0.01
"""While steps still arrive. Most updates are kept for later, when they draw on all of the data."""


class ReplayLearner(RigNode):
    """It publishes nothing but diagnostics, and listens in a namespace that no rig has."""

    def __init__(self) -> None:
        super().__init__("learner")
        torch.set_num_threads(1)
        self._session = Session(self.settings, self.folder, OfflineRun.read(self.folder))
        self._expected = self._session.training.run.records
        self._next_sequence: dict[int, int] = {}
        self._fresh = bytearray()
        self._received = 0
        self._ended = False
        self._player_seen_s: float | None = None
        self._resume: Any = None
        if player := self.parameter("player", "A paused `ros2 bag play` node, to resume once it is matched."):
            from rosbag2_interfaces.srv import Resume

            self._resume = self.create_client(Resume, f"{player}/resume")
        qos = QoSProfile(depth=REPLAY_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._steps = self.create_subscription(Step, "steps", self._on_step, qos, raw=True)
        self.create_timer(0.25, self._watch, clock=STEADY)

    def _on_step(self, message: bytes) -> None:
        step = deserialise(message)
        run_id, sequence = int(step[0]["run_id"]), int(step[0]["sequence"])
        self._player_seen_s = time.monotonic()
        if sequence >= self._next_sequence.get(run_id, 0):
            self._next_sequence[run_id] = sequence + 1
            self._fresh += step.data

    def _watch(self) -> None:
        if self._fresh:
            steps, self._fresh = np.frombuffer(self._fresh, STEP), bytearray()
            steps = steps[is_valid(steps)]
            self._session.training.add(steps)
            self._received += len(steps)
        if self._steps.get_publisher_count():
            self._player_seen_s = time.monotonic()
            if self._resume and not self._received and self._resume.service_is_ready():
                self._resume.call_async(self._resume.srv_type.Request())
        gone = self._player_seen_s is not None and time.monotonic() - self._player_seen_s > PATIENCE_S
        if not self._ended and (gone or self._received >= self._expected):
            self._end_replay()

    def _end_replay(self) -> None:
        self._ended, training = True, self._session.training
        lost = max(self._expected - self._received, 0)
        news = f"{self._received:,} step messages were replayed, and {lost:,} lost on the way"
        if not training.replay.transitions:
            raise BofError(news)
        self.get_logger().info(f"{news}; training goes on")
        if lost:
            training.run = training.run.model_copy(update={"problems": (*training.run.problems, news)})

    def work(self) -> bool:
        session = self._session
        allowed = min(self._received * UPDATES_PER_STEP, session.training.run.planned_updates // 10)
        if not (self._ended or (session.updates + 1 <= allowed and session.training.replay.transitions)):
            return False
        tests = len(session.training.run.evaluations)
        session.advance()
        if len(session.training.run.evaluations) > tests:
            self.get_logger().info(f"score {session.score:.3f} after {session.updates:,} updates")
        self.finished = session.done
        return True

    def health(self) -> Health:
        lost = max(self._expected - self._received, 0) if self._ended else 0
        values = {"steps": self._received, "lost_steps": lost, "updates": self._session.updates}
        return Health(WARN if lost else OK, "training" if self._ended else "replaying", values)

    def close(self) -> None:
        self._session.close()


def main() -> None:
    run_node(ReplayLearner)


if __name__ == "__main__":
    main()
