"""A Gymnasium environment that drives a running rig of any kind, in real time."""

import contextlib
import queue
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from bof_msgs.msg import Step, ValveCommand
from numpy.typing import ArrayLike

from bof_bringup.ros_client import PATIENCE_S, Client
from bof_core.episode import History, checked_action
from bof_core.errors import BofError
from bof_core.ros import LOSSLESS, NEWEST
from bof_core.run import EXTERNAL, RunFolder
from bof_core.steps import End, Phase, Steps, deserialise
from bof_sim.env import Outcome, Vector, spaces

RESET_PATIENCE_S = 120.0


class RigEnv(gymnasium.Env[Vector, Vector]):
    """`run` is the folder of a graph that was started with the policy `external`. `record` gets every record.

    The rig does not wait: `info["overruns"]` counts this episode's frames that passed without an action.
    An episode that a pause, a fault or the stop cuts short is truncated, and `info["end"]` says why.
    """

    def __init__(self, run: str | Path, record: Callable[[Steps], None] = lambda steps: None) -> None:
        self._record = record
        self.settings = RunFolder(Path(run)).read_settings()
        if EXTERNAL not in self.settings.policies:
            raise BofError(f"{run} has a policy of its own: start the rig with --policy {EXTERNAL}")
        self.observation_space, self.action_space = spaces()
        self._client = Client("rig_env", self.settings.namespace)
        self._arrived: queue.SimpleQueue[Steps] = queue.SimpleQueue()
        self._client.node.create_subscription(Step, "steps", self._on_step, LOSSLESS, raw=True)
        self._actions = self._client.node.create_publisher(ValveCommand, "policy/action", NEWEST)
        self._history = History(self.settings.rig)
        self._newest: Any = None
        self._answered = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        """Runs the random air bursts. They and the goal follow the run's seed, not this one."""
        super().reset(seed=seed)
        self._client.call("episode/pause")
        episode = int(self._client.call("episode/start").rpartition(" ")[2])
        self._take(RESET_PATIENCE_S)
        while (
            self._newest["episode"] < episode or self._newest["phase"] != Phase.ACTIVE or self._newest["end"]
        ):
            self._take(RESET_PATIENCE_S)
        self._answered = 0
        return self._history.observation(), self._info()

    def step(self, action: ArrayLike) -> Outcome:
        if self._newest is None or self._newest["end"] != End.NONE:
            raise gymnasium.error.ResetNeeded("no episode is running: call reset()")
        command = ValveCommand(run_id=self.settings.run_id, openings=checked_action(action))
        command.exposure_ns = int(self._newest["exposure_ns"])
        self._actions.publish(command)
        self._answered += 1
        self._take(PATIENCE_S)
        while self._newest["end"] == End.NONE and not self._arrived.empty():  # skips to the present
            self._take(0)
        reward, truncated = float(self._newest["reward"]), bool(self._newest["end"])
        return self._history.observation(), reward, False, truncated, self._info()

    def close(self) -> None:
        running, self._newest = self._newest is not None and self._newest["end"] == End.NONE, None
        with contextlib.closing(self._client):
            if running:
                self._client.call("episode/pause")

    def _on_step(self, message: bytes) -> None:
        step = deserialise(message)
        if step[0]["run_id"] == self.settings.run_id:
            self._arrived.put(step)

    def _take(self, patience_s: float) -> None:
        try:
            step = self._arrived.get(timeout=patience_s)
        except queue.Empty:
            raise BofError("the rig sends no steps: see the status.json in its folder") from None
        self._record(step)
        self._history.add(step)
        self._newest = step[0]

    def _info(self) -> dict[str, Any]:
        info = {name: np.copy(self._newest[name]) for name in ("position_m", "seen", "goal_m")}
        overruns = max(int(self._newest["step"]) - self._answered, 0)
        return info | {"overruns": overruns, "end": End(self._newest["end"]).name.lower()}
