"""Networks that see and act in the balls' frames.

Air acts on a ball through the nozzles that are near it, wherever in the box that is. So each ball carries
a few Gaussian kernels over the nozzles. The actor mixes kernels into openings, and the critic sees
openings through the same kernels: what is learned at one nozzle holds at all nine.
"""

import torch
from torch import Tensor, nn

from bof_agent.networks import Actor, Gaussian, PlainActor, hidden_layers, quiet_linear, to_std
from bof_agent.presets import Architecture
from bof_core import observation
from bof_core.rig import BALLS, VALVES, Rig

OFFSETS_M = (-0.12, -0.06, 0.0, 0.06, 0.12)
KERNEL_WIDTH_M = 0.05
KERNELS = len(BALLS) * len(OFFSETS_M)
STATE = 4 * len(BALLS) + 3 + 2 * KERNELS + 1
HEAD = 64
CLOSED_BIAS = -0.6


def _split(features: Tensor) -> tuple[Tensor, Tensor]:
    return features[:, :STATE], features[:, STATE:].unflatten(1, (KERNELS, VALVES))


class FramesActor(Actor):
    action_size = VALVES
    centres: Tensor

    def __init__(self, rig: Rig, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, self.half_width_m, self.lead_s = (
            architecture,
            rig.box.width_m / 2,
            rig.control.period_s,
        )
        nozzles_m = torch.tensor(rig.box.nozzles_m) - self.half_width_m
        self.register_buffer("centres", nozzles_m - torch.tensor(OFFSETS_M)[:, None], persistent=False)
        self.layers = nn.Sequential(
            nn.Linear(STATE, architecture.width),
            *hidden_layers(architecture),
            quiet_linear(architecture.width, KERNELS + 2 * VALVES),
        )

    def encode(self, observations: Tensor) -> Tensor:
        part = {name: observations[:, where] for name, where in observation.SLICES.items()}
        position, velocity = part["position"][:, -2 * len(BALLS) :], part["velocity"]
        x_m = position[:, ::2] * self.half_width_m + velocity[:, ::2] * self.lead_s
        kernels = (
            ((self.centres - x_m[..., None, None]) / KERNEL_WIDTH_M)
            .square()
            .clamp(max=30)
            .mul(-0.5)
            .exp()
            .flatten(1, 2)
        )
        past = part["action"].unflatten(1, (-1, VALVES))
        felt = (past @ kernels.mT).flatten(1)
        state = [position * 2, velocity, part["pressure"], part["goal"] * 2, felt, past[:, -1].mean(1, True)]
        return torch.cat([*state, kernels.flatten(1)], 1)

    def forward(self, features: Tensor) -> Gaussian:
        state, kernels = _split(features)
        mix, fixed, raw_std = self.layers(state).split([KERNELS, VALVES, VALVES], 1)
        mean = (mix[..., None] * kernels).sum(1) + 0.3 * fixed + CLOSED_BIAS
        return Gaussian(mean, to_std(raw_std, self.architecture.initial_std))

    def new_critic(self) -> nn.Module:
        return FramesCritic(self.architecture)


class FramesCritic(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            nn.Linear(STATE, architecture.width),
            *hidden_layers(architecture),
            nn.Linear(architecture.width, 2 * HEAD + 1),
        )
        self.action = nn.Linear(KERNELS + 1, HEAD, bias=False)

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        state, kernels = _split(features)
        bias, gain, value = self.trunk(state)[:, None].split([HEAD, HEAD, 1], -1)
        openings = (actions.clamp(-1, 1).transpose(0, 1) + 1) / 2
        felt = torch.cat([openings @ kernels.mT, openings.mean(-1, True)], -1)
        return (((self.action(felt) + bias).relu_() * gain).sum(-1) + value[..., 0]).T


def new_actor(rig: Rig, architecture: Architecture) -> Actor:
    """An untrained actor for the box."""
    if architecture.kind == "frames":
        return FramesActor(rig, architecture)
    return PlainActor(observation.SIZE, VALVES, architecture)
