"""The places where an offline run tests its policy. The episodes go into the run's bag."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bof_agent.policy import load_policy
from bof_bringup.graph import run_graph
from bof_bringup.messages import ros_environment
from bof_core import bag
from bof_core.run import RunFolder, RunSettings
from bof_core.steps import STEP, End, Steps
from bof_sim.env import TwinEnv

RETRIES = 3
"""Episodes in one test that a fault of the rig may cut short."""


class EnvEvaluator:
    """On the twin in process, or on a running rig, which pauses with closed valves after each episode."""

    def __init__(
        self, settings: RunSettings, folder: RunFolder, running: Path | None, interrupted: Callable[[], bool]
    ) -> None:
        self._settings, self._folder, self._interrupted = settings, folder, interrupted
        self._records: list[Steps] = []
        self._bag: bag.BagWriter | None = None
        self._env: Any
        if running:
            ros_environment()
            from bof_bringup.ros_env import RigEnv

            self._env = RigEnv(running, self._records.append)
            self._settings = self._env.settings
        else:
            self._env = TwinEnv(settings.task, settings.rig, self._records.append, settings.run_id)

    def run(self, first_episode: int, count: int) -> Steps:
        policy = load_policy(self._folder.policy, self._settings.task, self._settings.rig)
        episodes = [np.zeros(0, STEP)]
        faults = 0
        while len(episodes) <= count + faults and faults <= RETRIES:
            number = first_episode + len(episodes) - 1
            observation, _ = self._env.reset(seed=self._settings.seed, options={"episode": number})
            ended = False
            while not (ended or self._interrupted()):
                observation, _, _, ended, _ = self._env.step(policy.act(observation, explore=False))
            steps = np.concatenate(self._records)
            self._records.clear()
            episodes.append(steps[steps["episode"] == steps["episode"][-1]])  # a rig may have a past
            faults += steps["end"][-1] == End.FAULT
            if steps["end"][-1] not in (End.TIME_LIMIT, End.FAULT):  # someone wants the rig to be still
                break
        steps = np.concatenate(episodes)
        steps["policy_version"] = policy.version
        self._bag = self._bag or bag.BagWriter(self._folder.bag, self._settings)
        self._bag.add_steps(steps)
        return steps

    def close(self) -> None:
        try:
            self._env.close()
        finally:
            if self._bag:
                self._bag.close()


class GraphEvaluator:
    """Starts the graph for each test, so that nothing can open a valve in between."""

    def __init__(self, settings: RunSettings, folder: RunFolder, interrupt: Callable[[], None]) -> None:
        self._settings, self._folder, self._interrupt = settings, folder, interrupt

    def run(self, first_episode: int, count: int) -> Steps:
        names = (self._folder.path / "evaluations" / f"{number:03}" for number in itertools.count(1))
        folder = RunFolder(next(path for path in names if not path.exists()))
        policy = str(self._folder.policy.resolve())
        changes = {"policies": [policy], "episodes": count, "first_episode": first_episode}
        settings = RunSettings(**self._settings.model_dump(exclude={"run_id"}) | changes)
        if run_graph(settings, folder, report=False)["interrupted"]:
            self._interrupt()
        steps = bag.load(folder.bag).steps
        with bag.BagWriter(self._folder.bag, settings) as writer:
            writer.add_steps(steps)
        return steps

    def close(self) -> None:
        """Nothing stays open between tests."""
