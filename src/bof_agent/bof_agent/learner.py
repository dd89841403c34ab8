"""An actor and a critic with target copies, and MPO's update of them."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import huber_loss, mse_loss

from bof_agent.mpo_loss import MIN_RAW_DUAL, mpo_loss
from bof_agent.networks import Actor, Gaussian, seeded
from bof_agent.optimiser import Adam, Averaged, flatten
from bof_agent.presets import Preset

PAIR_WEIGHT = 30.0
"""Of the difference within an imagined pair, against the values themselves."""


class Batch(NamedTuple):
    """Transitions of up to n steps. The value of each is `reward + discount * V(next_observation)`."""

    observation: NDArray[np.float32]
    action: NDArray[np.float32]  # scaled to [-1, 1]
    reward: NDArray[np.float32]
    discount: NDArray[np.float32]
    next_observation: NDArray[np.float32]


class Evaluated(NamedTuple):
    """A batch, after the target networks have been through it."""

    features: Tensor
    action: Tensor
    value: Tensor  # the n-step estimate, which the critic is fitted to
    next_features: Tensor
    target: Gaussian  # the target policy at the next states
    samples: Tensor  # [sample, state, dimension], drawn from it
    q: Tensor  # [sample, state]: their values, by the target critic


class ActorCritic:
    """Evaluates the policy by n-step temporal differences. A subclass says how to improve it."""

    def __init__(self, new_actor: Callable[[], Actor], preset: Preset, seed: int) -> None:
        self.preset = preset
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        with seeded(seed):
            self.actor = new_actor().to(self.device)
            self.critic = self.actor.new_critic().to(self.device)
        self.target_actor, self.target_critic = copy.deepcopy(self.actor), copy.deepcopy(self.critic)
        self.optimisers = {
            name: Adam(network.parameters(), preset.learning_rate, preset.max_gradient_norm)
            for name, network in [("actor", self.actor), ("critic", self.critic)]
        }
        self._targets = {
            name: flatten(network.requires_grad_(False).parameters())
            for name, network in [("actor", self.target_actor), ("critic", self.target_critic)]
        }
        self.seed, self.generator = seed, torch.Generator()
        self.updates = 0
        self.skipped = 0  # optimiser steps whose gradient was not finite
        self._statistics: dict[str, Tensor] = {}

    def policy_loss(self, batch: Evaluated) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss of everything in `optimisers` but the critic, and its statistics."""
        raise NotImplementedError

    def set_learning_rate(self, rate: float) -> None:
        for name in ("actor", "critic"):
            self.optimisers[name].learning_rate = rate

    def update(self, batch: Batch) -> None:
        self.step(self.evaluate(batch)[0])

    @torch.no_grad()
    def evaluate(self, batch: Batch, parts: int = 1) -> list[Evaluated]:
        """All that the target networks contribute to the next `parts` updates, each on a part of `batch`.

        Small networks spend their time on calls, not on arithmetic, so it pays to do this in one go.
        """
        if self.updates % self.preset.target_period < parts:
            for name, weights in self._targets.items():
                weights.copy_(self.optimisers[name].weights)
        self.generator.manual_seed(self.seed * 1_000_003 + self.updates)  # a resumed run draws the same
        observation, action, reward, discount, following = map(torch.from_numpy, batch)
        features, next_features = (self.actor.encode(x).to(self.device) for x in (observation, following))
        target = self.target_actor(next_features)
        samples = target.sample(self.preset.action_samples, self.generator, self.preset.mirrored_samples)
        q = self.target_critic(next_features, samples)  # for the bootstrap and the policy
        value = torch.addcmul(reward.to(self.device), discount.to(self.device), q.mean(0))
        columns = [x.chunk(parts) for x in (features, action.to(self.device), value, next_features, *target)]
        return [
            Evaluated(x, a, v, next_x, Gaussian(mean, std), drawn, values)
            for x, a, v, next_x, mean, std, drawn, values in zip(
                *columns, samples.chunk(parts, 1), q.chunk(parts, 1), strict=True
            )
        ]

    def step(self, batch: Evaluated, improve_policy: bool = True) -> None:
        loss = self._critic_loss(batch)
        self._statistics = {"critic_loss": loss, "q": batch.value, "std": batch.target.std}
        if improve_policy:
            policy_loss, statistics = self.policy_loss(batch)
            self._statistics |= {"policy_loss": policy_loss, **statistics}
            loss = loss + policy_loss
        loss.backward()
        for name, optimiser in self.optimisers.items():
            if improve_policy or name == "critic":
                self.skipped += not optimiser.step()
        self.updates += 1

    def _critic_loss(self, batch: Evaluated) -> Tensor:
        if not self.preset.imagined:
            return mse_loss(self.critic(batch.features, batch.action[None])[0], batch.value)
        actions, wanted = batch.action.unflatten(0, (-1, 2)).transpose(0, 1), batch.value.view(-1, 2).T
        values = self.critic(batch.features[::2], actions)  # neighbours are a pair, with one state
        # Huber's loss, since bounces and collisions give both errors long tails.
        gaps = huber_loss(values.diff(dim=0), wanted.diff(dim=0), delta=0.2)
        return huber_loss(values, wanted, delta=0.5) + PAIR_WEIGHT * gaps

    def statistics(self) -> dict[str, float]:
        """Of the last update."""
        return {name: float(value.detach().mean()) for name, value in self._statistics.items()}

    def state(self) -> dict[str, Tensor]:
        """The live tensors that, with `updates`, make a checkpoint. Copying into them restores it."""
        return {f"target.{name}": target for name, target in self._targets.items()} | {
            f"{name}.{part}": tensor
            for name, optimiser in self.optimisers.items()
            for part, tensor in optimiser.state().items()
        }


class Mpo(ActorCritic):
    def __init__(self, new_actor: Callable[[], Actor], preset: Preset, seed: int) -> None:
        super().__init__(new_actor, preset, seed)
        raw = [preset.initial_raw_temperature] * 2
        raw += [preset.initial_raw_alpha_mean] * self.actor.action_size
        raw += [preset.initial_raw_alpha_std] * self.actor.action_size
        self.duals = torch.tensor(raw, device=self.device, requires_grad=True)
        self.optimisers["duals"] = Adam([self.duals], preset.dual_learning_rate)
        self._averaged = Averaged(self.actor, self.optimisers["actor"], preset.averaged_updates)
        self.averaged_actor = self._averaged.network

    def step(self, batch: Evaluated, improve_policy: bool = True) -> None:
        super().step(batch, improve_policy)
        self._averaged.follow()

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"average": self._averaged.weights}

    def policy_loss(self, batch: Evaluated) -> tuple[Tensor, dict[str, Tensor]]:
        self.optimisers["duals"].weights.clamp_(min=MIN_RAW_DUAL)
        online = self.actor(batch.next_features)
        return mpo_loss(online, batch.target, batch.samples, batch.q, self.duals, self.preset.epsilons)
