"""Trains on the twin in one process, with the episode, policy and learner code of the graph."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from bof_agent.control import WEIGHTS_EVERY
from bof_agent.policy import load_policy
from bof_agent.training import Training
from bof_bringup.runs import progress_of
from bof_bringup.summary import summarise
from bof_core import bag
from bof_core.bag.dataset import load_prior
from bof_core.errors import BofError
from bof_core.run import RunFolder, RunSettings
from bof_core.steps import Steps
from bof_sim.env import TwinEnv

SAVE_EVERY_S = 30.0


class TwinRun:
    """Acts, records and learns in turn. The same seed gives the same run."""

    def __init__(self, settings: RunSettings, training: Training, record: Callable[[Steps], None]) -> None:
        self.settings, self.training, self._record = settings, training, record
        self.policy = load_policy(training.weights(), settings.task, settings.rig)
        self.score: float | None = None  # of the last episode
        self._fresh: list[Steps] = []
        self._env = TwinEnv(settings.task, settings.rig, self._fresh.append, settings.run_id)
        self._episode = settings.first_episode
        self._rewards: list[float] | None = None

    def advance(self, steps: int) -> None:
        """Takes this many more steps of the policy, and pays the updates that they are owed."""
        for taken in range(1, steps + 1):
            if self._rewards is None:
                seed = self.settings.seed if self._episode == self.settings.first_episode else None
                self._observation, _ = self._env.reset(seed=seed, options={"episode": self._episode})
                self.policy.reset(self.settings.seed + (self._episode << 32))
                self._rewards, self._episode = [], self._episode + 1
            action = self.policy.act(self._observation, explore=True)
            self._observation, reward, _, ended, _ = self._env.step(action, self.policy.version, True)
            self._rewards.append(reward)
            if ended:
                self.score, self._rewards = float(np.mean(self._rewards)), None
            if taken % WEIGHTS_EVERY == 0 or taken == steps:
                self._hand_over()
                for _ in range(self.training.due):
                    self.training.update()
                self.policy.take(self.training.weights())

    def close(self) -> None:
        self._env.close()
        self._hand_over()

    def _hand_over(self) -> None:
        if self._fresh:
            steps = np.concatenate(self._fresh)
            self._fresh.clear()
            self._record(steps)
            self.training.add(steps)


def train(
    settings: RunSettings,
    folder: RunFolder,
    steps: int,
    resume: bool = False,
    progress: Callable[[TwinRun], None] = lambda run: None,
    interrupted: Callable[[], bool] = lambda: False,
) -> dict[str, Any]:
    """Trains until the run holds `steps` steps of the policy in all, and returns its summary."""
    for source in settings.policies:  # before the folder is taken
        load_policy(source, settings.task, settings.rig)
    if settings.prior:
        load_prior(settings)
    with ExitStack() as stack:
        stack.callback(os.close, folder.claim(settings, resume))
        settings = settings.model_copy(update={"first_episode": progress_of(folder)[0]})
        if not resume:  # a refused resume leaves the folder as it was
            folder.write_settings(settings)
        training = stack.enter_context(closing(Training(settings, folder)))
        if training.steps > steps:
            raise BofError(f"{folder.path} already has {training.steps:,} steps: ask for more to go on")
        folder.write_settings(settings)
        training.save()  # so that a resume finds the first policy and the ratio, however early the kill
        writer = stack.enter_context(bag.BagWriter(folder.bag, settings))
        with closing(TwinRun(settings, training, writer.add_steps)) as run:
            saved_s = time.monotonic()
            while training.due and not interrupted():  # for the steps between a checkpoint and a kill
                training.update()
            while training.steps < steps and not interrupted():
                run.advance(min(WEIGHTS_EVERY, steps - training.steps))
                writer.flush()
                progress(run)
                if time.monotonic() - saved_s > SAVE_EVERY_S:
                    training.save()
                    saved_s = time.monotonic()
        training.save()
    summary = summarise(settings, folder, {"learner": {"values": training.stats()}})
    summary.pop("latency_ms", None)
    return summary | {
        "total_steps": training.steps,
        "rig_steps": training.rig_steps,
        "interrupted": interrupted(),
    }
