"""The same MPO on any Gymnasium environment whose observations and actions are boxes."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bof_agent.learner import Batch, Mpo
from bof_agent.network_policy import Explorer
from bof_agent.networks import PlainActor
from bof_agent.presets import Architecture, Epsilons, Preset
from bof_agent.replay import Replay, n_step_return
from bof_core.errors import BofError

GENERAL = Preset(
    architecture=Architecture(kind="plain", width=64, initial_std=0.7),
    discount=0.98,
    learning_rate=2e-3,
    initial_raw_temperature=1,
    initial_raw_alpha_mean=1,
    epsilons=Epsilons(temperature=0.1, mean=0.01),
    action_samples=16,
    mirrored_samples=False,
    target_period=10,
    updates_per_draw=5,
)
"""A start for small problems. Change it with `GENERAL.model_copy(update=...)`."""


class GymTraining:
    """Rewards are multiplied by `reward_scale`: the critic learns best when values are about 1 to 20."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], preset: Preset = GENERAL, seed: int = 0, reward_scale: float = 1.0
    ) -> None:
        observations, actions = env.observation_space, env.action_space
        if not (
            isinstance(observations, gymnasium.spaces.Box)
            and isinstance(actions, gymnasium.spaces.Box)
            and actions.is_bounded()
        ):
            raise BofError("MPO needs a Box of observations and a bounded Box of actions")
        self.env, self.preset, self.reward_scale, self._actions = env, preset, reward_scale, actions
        self._size, action_size = gymnasium.spaces.flatdim(observations), gymnasium.spaces.flatdim(actions)
        self.learner = Mpo(lambda: PlainActor(self._size, action_size, preset.architecture), preset, seed)
        self.steps = 0
        self.returns: list[float] = []  # of each finished episode, exploration included
        # As on the rig, a record is an observation with the action that led to it.
        dtype = np.dtype(
            [
                ("run_id", "u4"),
                ("observation", "f4", (self._size,)),
                ("action", "f4", (action_size,)),
                ("reward", "f4"),
                ("first", "?"),
                ("terminal", "?"),
            ]
        )
        self._replay = Replay(preset.replay_capacity, dtype, lambda before, after: ~after["first"])
        self._dtype, self._rng = dtype, np.random.default_rng(seed)
        self._explorer = Explorer(self.learner.actor, preset.architecture.noise_correlation)
        self._pending: list[tuple[Any, ...]] = []
        self._begin(seed)

    def act(self, observation: ArrayLike) -> NDArray[np.floating]:
        """The mean action, in the environment's units, for one observation or a batch of them."""
        batch = np.shape(observation)[: np.ndim(observation) - len(self.env.observation_space.shape or ())]
        return self._scaled(self._explorer.act(np.reshape(observation, (*batch, self._size)), explore=False))

    def learn(self, steps: int, learning_rate: float | None = None) -> None:
        """Takes this many more steps. Between calls, test the policy or lower the rate."""
        if learning_rate is not None:
            self.learner.set_learning_rate(learning_rate)
        for _ in range(steps):
            self._step()
            parts = self.preset.updates_per_draw
            while (
                self.steps >= self.preset.warmup_steps
                and self.learner.updates + parts <= self.steps * self.preset.updates_per_step
            ):
                for part in self.learner.evaluate(self._sample(parts * self.preset.batch_size), parts):
                    self.learner.step(part)

    def _begin(self, seed: int | None = None) -> None:
        self._observation, self._return = np.ravel(self.env.reset(seed=seed)[0]).copy(), 0.0
        self._explorer.reset(int(self._rng.integers(2**63)))
        self._pending.append((0, self._observation, 0, 0, True, False))

    def _step(self) -> None:
        action = self._explorer.act(self._observation, explore=True)
        observation, reward, terminated, truncated, _ = self.env.step(self._scaled(action))
        self._observation = np.ravel(observation).copy()
        self._pending.append(
            (0, self._observation, action, float(reward) * self.reward_scale, False, terminated)
        )
        self._return += float(reward)
        self.steps += 1
        if terminated or truncated:
            self.returns.append(self._return)
            self._begin()

    def _scaled(self, action: NDArray[np.float32]) -> NDArray[np.floating]:
        space = self._actions
        share = (action.reshape(*action.shape[:-1], *space.shape) + 1) / 2
        return (space.low + share * (space.high - space.low)).clip(space.low, space.high).astype(space.dtype)

    def _sample(self, count: int) -> Batch:
        self._replay.add(np.array(self._pending, self._dtype))
        self._pending = []
        future = self._replay.future(self._replay.draw(count, self._rng), self.preset.n_step)
        records = self._replay.take(future)
        reward, discount = n_step_return(np.diff(future) != 0, records["reward"][:, 1:], self.preset.discount)
        first, last = records["observation"][:, 0].copy(), records["observation"][:, -1].copy()
        return Batch(
            first, records["action"][:, 1].copy(), reward, discount * ~records["terminal"][:, -1], last
        )
