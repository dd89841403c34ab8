"""Networks that act in the balls' frames: the actor mixes kernels, and the critic looks through them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from bof_agent.features import KERNELS, KICKS, PER_BALL, STATE, VELOCITIES, encode
from bof_agent.networks import Actor, Critic, Gaussian, PlainActor, hidden_layers, quiet_linear, to_std
from bof_agent.presets import Architecture
from bof_core import observation
from bof_core.rig import BALLS, VALVES, Rig

DISTRACTOR_ATTENTION = 0.25
CLOSED_BIAS = -0.6
"""Valves start mostly closed, since each open one takes pressure from the others."""
HEAD = 32
KICK_WEIGHT = 36.0
VALUE_SHARE = 0.2
"""Of an action's value in its merit: it covers what kicks do not, such as saving air."""

# Adam moves all weights alike, so these gains set how fast each path learns.
KERNEL_GAIN, FIXED_GAIN = 2.0, 0.1
VALUE_GAIN, ADVANTAGE_GAIN = 3.0, 0.3


def _split(features: Tensor) -> tuple[Tensor, Tensor]:
    return features[:, :STATE], features[:, STATE + KICKS :].view(-1, KERNELS, VALVES)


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
    """Learns values, and also how an action kicks each ball.

    The state sets the biases and output weights of one small layer, so further actions cost little.

    One step's action moves the return by a few percent of its noise, so values alone are slow to tell
    actions apart. But the kick is plain to see, and so is what a ball's velocity is worth. By the chain
    rule, their product ranks actions with far less data.
    """

    own: Tensor
    counted: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        # A ball's kick is linear in what its own kernels feel, the sum of openings and a constant.
        own = [[*range(b * PER_BALL, (b + 1) * PER_BALL), KERNELS, KERNELS + 1] for b in range(len(BALLS))]
        self.register_buffer("own", torch.tensor(own).repeat_interleave(2, 0), persistent=False)
        # What a distractor's velocity is worth is too slight to measure, so its kicks do not count.
        counted = torch.tensor([float(ball in architecture.balls) for ball in BALLS]).repeat_interleave(2)
        self.register_buffer("counted", counted, persistent=False)
        self._outputs = [HEAD, HEAD, 1, self.own.numel()]
        last = nn.Linear(architecture.width, sum(self._outputs))
        self.trunk, self.action = _network(architecture, last), nn.Linear(KERNELS + 2, HEAD, bias=False)
        with torch.no_grad():
            last.weight[HEAD:] *= 0.1
            last.bias[HEAD:] = 0
            self.action.weight *= 2

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        state, kernels = _split(features)
        return self._heads(state, _felt(kernels, actions))[0]

    def rank(self, features: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        state, kernels = _split(features)
        felt = _felt(kernels, actions)
        values, response = self._heads(state, felt)
        with torch.enable_grad():
            state = state.detach().requires_grad_()
            (slopes,) = torch.autograd.grad(self._heads(state, felt.detach().mean(1, True))[0].sum(), state)
        worth = ((slopes[:, VELOCITIES] * self.counted)[..., None] * response).flatten(1)
        worth = torch.zeros_like(felt[:, 0]).index_add_(1, self.own.flatten(), worth)
        return values, VALUE_SHARE * values + torch.bmm(worth[:, None], felt.mT).squeeze(1).T

    def loss(self, features: Tensor, action: Tensor, value: Tensor, next_features: Tensor) -> Tensor:
        """Camera and valves are late, so the action's kick is the one seen three steps on."""
        state, kernels = _split(features)
        felt = _felt(kernels, action[None])
        values, response = self._heads(state, felt)
        kicks, seen = (response * felt[:, 0, self.own]).sum(2), next_features[:, STATE : STATE + KICKS]
        # Huber's loss, since bounces and collisions give both errors long tails.
        return huber_loss(values[0], value, delta=0.5) + KICK_WEIGHT * huber_loss(kicks, seen, delta=0.3)

    def _heads(self, state: Tensor, felt: Tensor) -> tuple[Tensor, Tensor]:
        """Values [sample, state], and the kicks' response to what is felt [state, KICKS, input]."""
        bias, weight, value, response = self.trunk(state)[:, None].split_with_sizes(self._outputs, 2)
        hidden = self.action(felt).add_(bias).relu_()
        values = torch.baddbmm(value, weight, hidden.mT, beta=VALUE_GAIN, alpha=ADVANTAGE_GAIN)
        return values.squeeze(1).T, response.view(-1, *self.own.shape)


def _felt(kernels: Tensor, actions: Tensor) -> Tensor:
    """Actions as the balls feel them: [state, sample, KERNELS + 2].

    A jet's momentum goes with the square of its opening, and the supply sags with the sum of openings.
    """
    openings = (actions.transpose(0, 1).clamp(-1, 1) + 1) / 2
    total = openings.sum(2, True) / 4
    return torch.cat([torch.bmm(openings * openings, kernels.mT), total, torch.ones_like(total)], 2)


def new_actor(rig: Rig, architecture: Architecture) -> Actor:
    """An untrained actor for the box."""
    if architecture.kind == "frames":
        return FramesActor(rig, architecture)
    return PlainActor(observation.SIZE, VALVES, architecture)
