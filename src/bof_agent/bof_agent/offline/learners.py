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
        super().__init__(new_actor, preset.model_copy(update={"action_samples": BASELINE_SAMPLES}), seed)

    def policy_loss(self, batch: Evaluated) -> tuple[Tensor, dict[str, Tensor]]:
        policy = self.actor(batch.features)
        with torch.no_grad():
            actions = torch.cat([batch.action[None], policy.sample(BASELINE_SAMPLES, self.generator)])
            _, merits = self.target_critic.rank(batch.features, actions)
            advantage = merits[0] - merits[1:].mean(0)
            weight = (advantage / (self.temperature * advantage.std() + 1e-8)).exp().clamp(max=MAX_WEIGHT)
        return -(weight * log_likelihood(policy, batch.action)).mean(), {"weight": weight}


class DdpgBc(ActorCritic):
    """Climbs the critic's gradient, held near the data by imitation (DDPG+BC, after TD3+BC)."""

    imitation = 0.003
    """The weight of the squared distance to the recorded action, beside a value scaled to 1."""
    smoothing = 0.2
    """Noise on the action that the critic judges, so that no narrow peak of its errors is climbed."""

    def __init__(self, new_actor: Callable[[], Actor], preset: Preset, seed: int) -> None:
        super().__init__(new_actor, preset.model_copy(update={"action_samples": 2}), seed)

    def policy_loss(self, batch: Evaluated) -> tuple[Tensor, dict[str, Tensor]]:
        mean, std = self.actor(batch.features)
        action = Gaussian(mean, torch.full_like(mean, self.smoothing)).sample(1, self.generator)
        _, merits = self.target_critic.rank(batch.features, action)
        distance = (mean - batch.action).square().sum(-1).mean()
        spread = (std - self.smoothing).square().mean()
        loss = self.imitation * distance + spread - merits.mean() / (batch.value.abs().mean() + 1e-3)
        return loss, {"distance": distance}


METHODS: dict[str, type[ActorCritic]] = {"crr": Crr, "ddpg-bc": DdpgBc, "mpo": Mpo}
