"""The learner node: trains on the steps, and sends its weights to the policy."""

import array
import os
import time
from collections import deque

import torch
from bof_msgs.msg import Step, Weights

from bof_agent.control import WEIGHTS_EVERY
from bof_agent.training import Training
from bof_core.ros import LATCHED, LOSSLESS, OK, WARN, Health, RigNode, run_node
from bof_core.steps import End, Steps, deserialise

SAVE_EVERY_S = 60.0


class LearnerNode(RigNode):
    """Takes one step at a time and pays its updates before the next, so timing never changes the result."""

    def __init__(self) -> None:
        super().__init__("learner")
        torch.set_num_threads(1)
        self._training = Training(self.settings, self.folder)
        self._waiting: deque[Steps] = deque()
        self._taken, self._sent = 0, -1
        self._in_episode = False
        self._saved_s = time.monotonic()
        self._rate = (time.monotonic(), self._training.stats()["updates"])
        self._weights = self.create_publisher(Weights, "policy/weights", LATCHED)
        self.create_subscription(Step, "steps", self._on_step, LOSSLESS, raw=True)
        os.nice(5)  # the control loop comes first

    def _on_step(self, message: bytes) -> None:
        step = deserialise(message)
        if step[0]["run_id"] == self.run_id:
            self._waiting.append(step)
            self._in_episode = step[0]["end"] == End.NONE

    def work(self) -> bool:
        if self._training.due > 0:
            self._training.update()
        elif self._sent < (steps := self._taken - self._taken % WEIGHTS_EVERY):
            self._sent = steps
            policy = array.array("B", self._training.weights())
            self._weights.publish(Weights(run_id=self.run_id, steps=steps, policy=policy))
            if time.monotonic() - self._saved_s > SAVE_EVERY_S:
                self._training.save()
                self._saved_s = time.monotonic()
        elif self._waiting:
            step = self._waiting.popleft()
            self._training.add(step)
            self._taken = int(step[0]["sequence"]) + 1
        else:
            return False
        return True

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
