"""A Gymnasium environment that drives a running rig of any kind, in real time."""

import time
from collections import deque
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import rclpy
from bof_msgs.msg import Step, ValveCommand
from numpy.typing import ArrayLike
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from bof_bringup.ros_service import PATIENCE_S, trigger
from bof_core.episode import History, checked_action
from bof_core.errors import BofError
from bof_core.ros import LOSSLESS, NEWEST, confine_to_loopback
from bof_core.run import EXTERNAL, RunFolder
from bof_core.steps import End, Phase, Steps, deserialise
from bof_sim.env import Outcome, Vector, spaces

RESET_PATIENCE_S = 120.0


class RigEnv(gymnasium.Env[Vector, Vector]):
    """`run` is the folder of a graph that was started with the policy `external`.

    The rig does not wait: `info["overruns"]` counts this episode's frames that passed without an action.
    An episode that a pause, a fault or the stop cuts short is truncated, and `info["end"]` says why.
    """

    def __init__(self, run: str | Path) -> None:
        self.settings = RunFolder(Path(run)).read_settings()
        if EXTERNAL not in self.settings.policies:
            raise BofError(f"{run} has a policy of its own: start the rig with --policy {EXTERNAL}")
        self.observation_space, self.action_space = spaces()
        confine_to_loopback()
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._node = rclpy.create_node("rig_env", namespace=self.settings.namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._arrived: deque[Steps] = deque()
        self._node.create_subscription(Step, "steps", self._on_step, LOSSLESS, raw=True)
        self._actions = self._node.create_publisher(ValveCommand, "policy/action", NEWEST)
        self._history = History(self.settings.rig)
        self._newest: Any = None
        self._answered = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        """Runs the random air bursts. They and the goal follow the run's seed, not this one."""
        super().reset(seed=seed)
        trigger(self._node, "episode/pause", self._executor)
        episode = int(trigger(self._node, "episode/start", self._executor).rpartition(" ")[2])
        deadline = time.monotonic() + RESET_PATIENCE_S
        self._take(deadline)
        while (
            self._newest["episode"] < episode or self._newest["phase"] != Phase.ACTIVE or self._newest["end"]
        ):
            self._take(deadline)
        self._answered = 0
        return self._history.observation(), self._info()

    def step(self, action: ArrayLike) -> Outcome:
        if self._newest is None or self._newest["end"] != End.NONE:
            raise gymnasium.error.ResetNeeded("no episode is running: call reset()")
        command = ValveCommand(run_id=self.settings.run_id, openings=checked_action(action))
        command.exposure_ns = int(self._newest["exposure_ns"])
        self._actions.publish(command)
        self._answered += 1
        self._take(time.monotonic() + PATIENCE_S)
        while self._newest["end"] == End.NONE and self._more():  # the caller was slow: skip to the present
            self._take(time.monotonic())
        reward, truncated = float(self._newest["reward"]), bool(self._newest["end"])
        return self._history.observation(), reward, False, truncated, self._info()

    def close(self) -> None:
        if not self._context.ok():
            return
        try:
            if self._newest is not None and self._newest["end"] == End.NONE:
                trigger(self._node, "episode/pause", self._executor)
        finally:
            self._node.destroy_node()
            self._context.shutdown()

    def _on_step(self, message: bytes) -> None:
        step = deserialise(message)
        if step[0]["run_id"] == self.settings.run_id:
            self._arrived.append(step)

    def _more(self, timeout_s: float = 0.0) -> bool:
        if not self._arrived:
            rclpy.spin_once(self._node, executor=self._executor, timeout_sec=timeout_s)
        return bool(self._arrived)

    def _take(self, deadline: float) -> None:
        while not self._more(0.1):
            if time.monotonic() > deadline:
                raise BofError("the rig sends no steps: see the status.json in its folder")
        step = self._arrived.popleft()
        self._history.add(step)
        self._newest = step[0]

    def _info(self) -> dict[str, Any]:
        info = {name: np.copy(self._newest[name]) for name in ("position_m", "seen", "goal_m")}
        overruns = max(int(self._newest["step"]) - self._answered, 0)
        return info | {"overruns": overruns, "end": End(self._newest["end"]).name.lower()}
