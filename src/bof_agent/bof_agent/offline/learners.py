"""The learners on offer for recorded steps: the online one, and the paper's."""

from collections.abc import Callable

import torch
from torch import Tensor

from bof_agent.learner import ActorCritic, Batch, Evaluated, Mpo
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
        changes = {"swap_share": 0, "learn_from_bursts": False}
        super().__init__(
            new_actor, preset.model_copy(update=changes | {"action_samples": BASELINE_SAMPLES}), seed
        )
        self._recorded: list[tuple[Tensor, Tensor]] = []

    def imitate(self, recorded: Batch, parts: int) -> None:
        """Takes the steps for the next `parts` updates of the policy. Imagined ones teach only the critic."""
        features, action = (
            self.actor.encode(torch.from_numpy(recorded.observation)),
            torch.tensor(recorded.action),
        )
        self._recorded = list(zip(*(x.to(self.device).chunk(parts) for x in (features, action)), strict=True))

    def policy_loss(self, batch: Evaluated) -> tuple[Tensor, dict[str, Tensor]]:
        features, action = self._recorded.pop() if self.preset.imagined else (batch.features, batch.action)
        policy = self.actor(features)
        with torch.no_grad():
            actions = torch.cat([action[None], policy.sample(BASELINE_SAMPLES, self.generator)])
            values = self.target_critic(features, actions)
            advantage = values[0] - values[1:].mean(0)
            weight = (advantage / (self.temperature * advantage.std() + 1e-8)).exp().clamp(max=MAX_WEIGHT)
        return -(weight * log_likelihood(policy, action)).mean(), {"weight": weight}


METHODS: dict[str, type[ActorCritic]] = {"mpo": Mpo, "crr": Crr}
