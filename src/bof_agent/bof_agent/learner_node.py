"""The learner node: trains on the steps, and sends its weights to the policies."""

import array
import os
import time
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from bof_msgs.msg import Settings, Step, Weights

from bof_agent.control import WEIGHTS_EVERY
from bof_agent.training import Training
from bof_core.errors import BofError
from bof_core.ros import LATCHED, OK, STEADY, WARN, Health, RigNode, run_node
from bof_core.run import RunSettings
from bof_core.steps import End, Steps, deserialise

SAVE_EVERY_S = 60.0
LOG_EVERY_S = 10.0


@dataclass
class Source:
    """One rig's policy node."""

    namespace: str
    weights: Any  # the publisher
    run_id: int | None = None
    taken: int = 0
    sent: int = -1
    early: deque[Steps] = field(default_factory=deque)  # steps that came before their run's settings


class LearnerNode(RigNode):
    """Takes one step at a time and pays its updates before the next, so timing never changes the result."""

    def __init__(self) -> None:
        super().__init__("learner")
        torch.set_num_threads(1)
        self._training = Training(self.settings, self.folder)
        self._waiting: deque[tuple[Source, Steps]] = deque()
        self._in_episode = False
        self._saved_s = time.monotonic()
        self._rate = (time.monotonic(), self._training.stats()["updates"])
        self._sources = [self._listen(name) for name in self.settings.serves or [self.settings.namespace]]
        self.create_timer(LOG_EVERY_S, self._log, clock=STEADY)
        os.nice(5)  # the control loop comes first

    def _listen(self, namespace: str) -> Source:
        source = Source(namespace, self.create_publisher(Weights, f"{namespace}/policy/weights", LATCHED))
        self.create_subscription(
            Step, f"{namespace}/steps", partial(self._on_step, source), self.steps_qos, raw=True
        )
        if self.settings.serves:
            source.early = deque(maxlen=self.steps_qos.depth)
            self.create_subscription(
                Settings, f"{namespace}/settings", partial(self._on_settings, source), LATCHED
            )
        else:
            source.run_id, source.early = self.run_id, deque(maxlen=0)
        return source

    def _on_settings(self, source: Source, message: Settings) -> None:
        name = f"the rig in {source.namespace or '/'}"
        try:
            settings = RunSettings.from_json(message.json, name)
            if difference := self.settings.difference(settings) or (
                not settings.peers and "learner of its own"
            ):
                raise BofError(f"{name} has another {difference}")
        except BofError as error:
            self.get_logger().warning(f"left out: {error}")
            return
        if message.run_id != source.run_id:
            self.get_logger().info(f"learning from {name}")
            source.run_id, source.taken, source.sent = message.run_id, 0, -1
            self._waiting.extend(
                (source, step) for step in source.early if step[0]["run_id"] == source.run_id
            )
            source.early.clear()

    def _on_step(self, source: Source, message: bytes) -> None:
        step = deserialise(message)
        if int(step[0]["run_id"]) != source.run_id:
            source.early.append(step)
            return
        self._waiting.append((source, step))
        self._in_episode = step[0]["end"] == End.NONE and not self.settings.serves

    def work(self) -> bool:
        if self._training.due > 0:
            self._training.update()
        elif not self._send_weights():
            if not self._waiting:
                return False
            source, step = self._waiting.popleft()
            self._training.add(step)
            if int(step[0]["run_id"]) == source.run_id:
                source.taken = max(source.taken, int(step[0]["sequence"]) + 1)
        return True

    def _send_weights(self) -> bool:
        for source in self._sources:
            steps = source.taken - source.taken % WEIGHTS_EVERY
            if source.run_id is not None and source.sent < steps:
                source.sent, policy = steps, array.array("B", self._training.weights())
                source.weights.publish(Weights(run_id=source.run_id, steps=steps, policy=policy))
                if time.monotonic() - self._saved_s > SAVE_EVERY_S:
                    self._training.save()
                    self._saved_s = time.monotonic()
                return True
        return False

    def _log(self) -> None:
        counts = "{steps:,} steps, {updates:,} updates".format(**self._training.stats())
        self.get_logger().info(f"{counts}, {len(self._waiting):,} steps waiting")

    def health(self) -> Health:
        stats, now_s = self._training.stats(), time.monotonic()
        (then_s, updates), self._rate = self._rate, (now_s, stats["updates"])
        rate_hz = round((stats["updates"] - updates) / (now_s - then_s), 1)
        behind = len(self._waiting) > 4 * WEIGHTS_EVERY
        values = stats | {"update_rate_hz": rate_hz, "waiting_steps": len(self._waiting)}
        return Health(WARN if behind else OK, "falling behind the rig" if behind else "running", values)

    def settled(self) -> bool:
        return not (self._in_episode or self._waiting or self._training.due > 0)

    def close(self) -> None:
        self._training.save()
        self._training.close()


def main() -> None:
    run_node(LearnerNode)


if __name__ == "__main__":
    main()
