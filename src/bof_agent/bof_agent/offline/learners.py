"""Ways to take a policy out of a critic that only ever sees recorded actions."""

from collections.abc import Callable

import torch
from torch import Tensor

from bof_agent.learner import ActorCritic, Evaluated, Mpo
from bof_agent.networks import Actor, Gaussian
from bof_agent.presets import Preset

BASELINE_SAMPLES = 4
MAX_WEIGHT = 20.0
MIN_STD = 0.05
"""Keeps the likelihood finite where the data holds one action only, as a script's does."""


def log_likelihood(policy: Gaussian, action: Tensor) -> Tensor:
    """Of recorded actions [state, dimension], up to a constant.

    Actions were clipped on their way to the valves, so one at a limit stands for all that lie beyond it.
    Fitted as a plain Gaussian, a valve that is mostly shut would be left ajar.
    """
    std = policy.std + MIN_STD
    z = (action - policy.mean) / std
    inside = -0.5 * z.square() - std.log()
    return torch.where(action.abs() < 1, inside, torch.special.log_ndtr(-z * action)).sum(-1)


class Crr(ActorCritic):
    """Critic regularised regression (Wang et al., 2020): imitates actions by how good they were."""

    temperature = 0.5
    """In standard deviations of the batch's advantages, so that the reward's scale does not matter."""

    def __init__(self, new_actor: Callable[[], Actor], preset: Preset, seed: int) -> None:
        # It only imitates, so it must see neither random bursts nor actions meant for another ball.
        changes = {"action_samples": BASELINE_SAMPLES, "swap_share": 0, "learn_from_bursts": False}
        super().__init__(new_actor, preset.model_copy(update=changes), seed)

    def policy_loss(self, batch: Evaluated) -> tuple[Tensor, dict[str, Tensor]]:
        policy = self.actor(batch.features)
        with torch.no_grad():
            actions = torch.cat([batch.action[None], policy.sample(BASELINE_SAMPLES, self.generator)])
            _, merits = self.target_critic.rank(batch.features, actions)
            advantage = merits[0] - merits[1:].mean(0)
            weight = (advantage / (self.temperature * advantage.std() + 1e-8)).exp().clamp(max=MAX_WEIGHT)
        return -(weight * log_likelihood(policy, batch.action)).mean(), {"weight": weight}


def ddpg_bc_loss(
    learner: ActorCritic, batch: Evaluated, imitation: float, smoothing: float
) -> tuple[Tensor, dict[str, Tensor]]:
    """Climbs the critic's gradient, held near the data by imitation (DDPG+BC, after TD3+BC).

    `imitation` weighs the squared distance to the recorded action against a value scaled to 1. `smoothing`
    is noise on the action that the critic judges, so that no narrow peak of its errors is climbed.
    """
    mean, std = learner.actor(batch.features)
    action = Gaussian(mean, torch.full_like(mean, smoothing)).sample(1, learner.generator)
    _, merits = learner.target_critic.rank(batch.features, action)
    distance = (mean - batch.action).square().sum(-1).mean()
    spread = (std - smoothing).square().mean()  # the policy explores with it, if it goes on online
    loss = imitation * distance + spread - merits.mean() / (batch.value.abs().mean() + 1e-3)
    return loss, {"distance": distance}


class DdpgBc(ActorCritic):
    def __init__(self, new_actor: Callable[[], Actor], preset: Preset, seed: int) -> None:
        super().__init__(new_actor, preset.model_copy(update={"action_samples": 2}), seed)

    def policy_loss(self, batch: Evaluated) -> tuple[Tensor, dict[str, Tensor]]:
        return ddpg_bc_loss(self, batch, imitation=0.003, smoothing=0.2)


class WarmMpo(Mpo):
    """MPO, but for its first updates. Those see only old steps, on which MPO alone is erratic."""

    offline_updates = 0

    def policy_loss(self, batch: Evaluated) -> tuple[Tensor, dict[str, Tensor]]:
        if self.updates < self.offline_updates:  # looser than offline, since new steps will correct it
            return ddpg_bc_loss(self, batch, imitation=0.001, smoothing=0.35)
        return super().policy_loss(batch)


METHODS: dict[str, type[ActorCritic]] = {"crr": Crr, "ddpg-bc": DdpgBc, "mpo": Mpo}
