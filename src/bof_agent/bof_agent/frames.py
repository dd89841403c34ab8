"""Networks that act in the balls' frames: the actor mixes kernels, and the critic looks through them."""

import numpy as np
import torch
from torch import Tensor, nn

from bof_agent.features import KERNELS, STATE, encode
from bof_agent.networks import Actor, Critic, Gaussian, PlainActor, hidden_layers, quiet_linear, to_std
from bof_agent.presets import Architecture
from bof_core import observation
from bof_core.rig import BALLS, VALVES, Rig

DISTRACTOR_ATTENTION = 0.25
CLOSED_BIAS = -0.6
"""Valves start mostly closed, since each open one takes pressure from the others."""
HEAD = 32

# Adam moves all weights alike, so these gains set how fast each path learns.
KERNEL_GAIN, FIXED_GAIN = 2.0, 0.1
VALUE_GAIN, ADVANTAGE_GAIN = 3.0, 0.3


def _split(features: Tensor) -> tuple[Tensor, Tensor]:
    return features[:, :STATE], features[:, STATE:].view(-1, KERNELS, VALVES)


def _network(architecture: Architecture, last: nn.Linear) -> nn.Sequential:
    return nn.Sequential(nn.Linear(STATE, architecture.width), *hidden_layers(architecture), last)


class FramesActor(Actor):
    """Means and stds are each a mix of the kernels, plus a term for each nozzle in the box's frame."""

    action_size = VALVES

    def __init__(self, rig: Rig, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.layers = _network(architecture, quiet_linear(architecture.width, 2 * (KERNELS + VALVES)))
        self._constants = (
            np.array(rig.box.nozzles_m, np.float32),
            np.array([rig.box.width_m, rig.box.height_m], np.float32),
            rig.control.period_s,
            np.array(
                [1 if ball in architecture.balls else DISTRACTOR_ATTENTION for ball in BALLS], np.float32
            ),
            BALLS.index(architecture.goal_ball) if architecture.goal_ball else -1,
        )
        self.encode(torch.zeros(1, observation.SIZE))  # compiles now, and not in a control step

    def encode(self, observations: Tensor) -> Tensor:
        return torch.from_numpy(encode(np.ascontiguousarray(observations.numpy()), *self._constants))

    def forward(self, features: Tensor) -> Gaussian:
        state, kernels = _split(features)
        mix, fixed = self.layers(state).view(len(state), 2, -1).split_with_sizes([KERNELS, VALVES], 2)
        mean, raw_std = torch.baddbmm(fixed, mix, kernels, beta=FIXED_GAIN, alpha=KERNEL_GAIN).unbind(1)
        return Gaussian(mean + CLOSED_BIAS, to_std(raw_std, self.architecture.initial_std))

    def new_critic(self) -> Critic:
        return FramesCritic(self.architecture)


class FramesCritic(Critic):
    """The state sets the biases and output weights of one small layer, so further actions cost little."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        last = nn.Linear(architecture.width, 2 * HEAD + 1)
        self.trunk, self.action = _network(architecture, last), nn.Linear(KERNELS + 1, HEAD, bias=False)
        with torch.no_grad():
            last.weight[HEAD:] *= 0.1
            last.bias[HEAD:] = 0
            self.action.weight *= 2

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        state, kernels = _split(features)
        bias, weight, value = self.trunk(state)[:, None].split_with_sizes([HEAD, HEAD, 1], 2)
        hidden = self.action(_felt(kernels, actions)).add_(bias).relu_()
        return torch.baddbmm(value, weight, hidden.mT, beta=VALUE_GAIN, alpha=ADVANTAGE_GAIN).squeeze(1).T


def _felt(kernels: Tensor, actions: Tensor) -> Tensor:
    """Actions as the balls feel them: [state, sample, KERNELS + 1].

    A jet's momentum goes with the square of its opening, and the supply sags with the sum of openings.
    """
    openings = (actions.transpose(0, 1).clamp(-1, 1) + 1) / 2
    total = openings.sum(2, True) / 4
    return torch.cat([torch.bmm(openings * openings, kernels.mT), total], 2)


def new_actor(rig: Rig, architecture: Architecture) -> Actor:
    """An untrained actor for the box."""
    if architecture.kind == "frames":
        return FramesActor(rig, architecture)
    return PlainActor(observation.SIZE, VALVES, architecture)
