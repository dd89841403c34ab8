"""A trained actor as a policy."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from bof_agent import tensor_file
from bof_agent.frames import new_actor
from bof_agent.networks import Actor
from bof_agent.policy_file import read_policy
from bof_core.errors import BofError
from bof_core.rig import Rig
from bof_core.task import Task


class Explorer:
    """Draws an actor's actions, in [-1, 1], with noise that is correlated from step to step."""

    def __init__(self, actor: Actor, correlation: float) -> None:
        self.actor, self.correlation = actor, correlation
        self._device = next(actor.parameters()).device
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._noise = self._rng.standard_normal(self.actor.action_size, np.float32)

    @torch.inference_mode()
    def act(self, observation: NDArray[np.floating], explore: bool) -> NDArray[np.float32]:
        """Without exploring, `observation` may also be a batch."""
        observations = torch.tensor(np.atleast_2d(observation), dtype=torch.float32)
        mean, std = self.actor(self.actor.encode(observations).to(self._device))
        action = mean.cpu().numpy()
        if explore:
            fresh = self._rng.standard_normal(self.actor.action_size, np.float32)
            self._noise = self.correlation * self._noise + (1 - self.correlation**2) ** 0.5 * fresh
            action = action + std.cpu().numpy() * self._noise
        return action.clip(-1, 1).reshape(*np.shape(observation)[:-1], -1)


class NetworkPolicy:
    def __init__(self, source: str | Path | bytes, task: Task, rig: Rig) -> None:
        self._task, self._rig = task, rig
        description, tensors = read_policy(source, task, rig)
        self.version, self.architecture = description.version, description.architecture
        self.actor = new_actor(rig, self.architecture)
        self._weights = self.actor.state_dict()
        tensor_file.restore(self._weights, tensors, "the policy")
        self._explorer = Explorer(self.actor, self.architecture.noise_correlation)

    def reset(self, seed: int) -> None:
        self._explorer.reset(seed)

    def act(self, observation: NDArray[np.float32], explore: bool) -> NDArray[np.float32]:
        return (self._explorer.act(observation, explore) + 1) / 2

    def take(self, content: bytes) -> None:
        description, tensors = read_policy(content, self._task, self._rig)
        if description.architecture != self.architecture:
            raise BofError("the new weights are those of another preset's networks")
        tensor_file.restore(self._weights, tensors, "the policy")
        self.version = description.version
