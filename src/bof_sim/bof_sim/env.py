"""The twin as a Gymnasium environment, with the graph's episodes, observations and rewards."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bof_core import observation
from bof_core.episode import Episodes
from bof_core.rig import VALVES, Rig, load_rig
from bof_core.steps import End, Steps
from bof_core.task import Task, load_task
from bof_sim.twin import Twin

Vector = NDArray[np.float32]
Outcome = tuple[Vector, float, bool, bool, dict[str, Any]]


def spaces() -> tuple[gymnasium.Space[Any], gymnasium.Space[Any]]:
    """Of observations, and of actions."""
    return (
        gymnasium.spaces.Box(-observation.LIMIT, observation.LIMIT, (observation.SIZE,), np.float32),
        gymnasium.spaces.Box(0, 1, (VALVES,), np.float32),
    )


class TwinEnv(gymnasium.Env[Vector, Vector]):
    """`task` is a name or a task file, and `rig` a rig file. `record` gets every step record, bursts too.

    A reset with a seed starts a new box. One without goes on from where the balls are, as on the rig.
    """

    def __init__(
        self,
        task: Task | str | Path = "hover",
        rig: Rig | str | Path | None = None,
        record: Callable[[Steps], None] = lambda steps: None,
        run_id: int = 0,
    ) -> None:
        self.task = task if isinstance(task, Task) else load_task(task)
        self.rig = rig if isinstance(rig, Rig) else load_rig(rig)
        self.observation_space, self.action_space = spaces()
        self._record = record
        self._episodes = Episodes(self.rig, self.task, run_id, seed=0)
        self._started = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        """Runs the random air bursts. The option `episode` is its number, which sets bursts and goal."""
        super().reset(seed=seed)
        self.close()
        episodes, episode = self._episodes, (options or {}).get("episode")
        if seed is not None or not self._started:
            self._started = True
            episodes.seed = int(self.np_random.integers(2**31)) if seed is None else seed
            episodes.next_episode = 0
            self.twin = Twin(
                self.rig, int(np.random.default_rng([episodes.seed, episode or 0, 1]).integers(2**63))
            )
        if episode is not None:
            episodes.next_episode = episode
        episodes.begin()
        self._advance(np.zeros(VALVES, np.float32))
        while not episodes.wants_action:
            self._advance(episodes.burst())
        return episodes.observation(), self._info()

    def step(self, action: ArrayLike, policy_version: int = 0, exploring: bool = False) -> Outcome:
        """Openings outside [0, 1] are clipped. Episodes are only ever truncated, so values bootstrap."""
        if not self._episodes.running:
            raise gymnasium.error.ResetNeeded("no episode is running: call reset()")
        self._advance(self._episodes.act(action, policy_version, exploring))
        truncated = not self._episodes.running
        return self._episodes.observation(), float(self.newest["reward"][0]), False, truncated, self._info()

    def close(self) -> None:
        if self._episodes.running:
            self._record(self._episodes.abort(End.SHUTDOWN))

    def _advance(self, openings: Vector) -> None:
        self.twin.step(openings)
        self.newest = self._episodes.sense(self.twin.sense())
        self._record(self.newest)

    def _info(self) -> dict[str, Any]:
        return {name: self.newest[name][0].copy() for name in ("position_m", "seen", "goal_m")}
