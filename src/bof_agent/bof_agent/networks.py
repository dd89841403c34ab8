"""What actors and critics are, and plain ones for any environment. Actions are scaled to [-1, 1]."""

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from bof_agent.presets import Architecture

MIN_STD = 1e-6
CACHED_VALUES = 2**17
"""A critic takes samples in blocks of about this many activations, which stay in the processor's cache."""


class Gaussian(NamedTuple):
    mean: Tensor
    std: Tensor

    def sample(self, count: int, generator: torch.Generator, mirrored: bool = False) -> Tensor:
        """Actions [count, state, dimension], not clipped. Mirrored ones come in pairs about the mean."""
        drawn = (count + 1) // 2 if mirrored else count
        noise = torch.randn((drawn, *self.mean.shape), generator=generator).to(self.mean.device)
        if mirrored:
            noise = torch.cat([noise, -noise])[:count]
        return torch.addcmul(self.mean, noise, self.std)


class Critic(nn.Module):
    """Maps features, and actions [sample, state, dimension], to values [sample, state]."""


class Actor(nn.Module):
    """`actor(actor.encode(observations))` is a Gaussian over actions."""

    action_size: int

    def encode(self, observations: Tensor) -> Tensor:
        """The input [state, feature] of both the actor and its critic. Nothing in it is learned."""
        return observations

    def new_critic(self) -> Critic:
        raise NotImplementedError


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the first weights of the networks built inside, and leaves the caller's generator as it was."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield


def hidden_layers(architecture: Architecture) -> list[nn.Module]:
    """All that follows the first linear layer, up to the last hidden activation."""
    width, kind = architecture.width, architecture.kind
    activation = {"acme": nn.ELU(inplace=True), "smooth": nn.GELU()}.get(kind, nn.ReLU(inplace=True))
    layers: list[nn.Module] = [nn.LayerNorm(width), nn.Tanh()] if kind == "acme" else [activation]
    for _ in range(architecture.depth - 1):
        layers += [nn.Linear(width, width), activation]
    return layers


def quiet_linear(inputs: int, outputs: int) -> nn.Linear:
    """An output layer that starts near zero."""
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        layer.weight.mul_(0.01)
        layer.bias.zero_()
    return layer


def to_std(raw: Tensor, initial_std: float) -> Tensor:
    return softplus(raw) * (initial_std / math.log(2)) + MIN_STD


class PlainActor(Actor):
    def __init__(self, observation_size: int, action_size: int, architecture: Architecture) -> None:
        super().__init__()
        self.observation_size, self.action_size = observation_size, action_size
        self.architecture = architecture
        self.layers = nn.Sequential(
            nn.Linear(observation_size, architecture.width),
            *hidden_layers(architecture),
            quiet_linear(architecture.width, 2 * action_size),
        )

    def forward(self, features: Tensor) -> Gaussian:
        mean, raw_std = self.layers(features).chunk(2, -1)
        return Gaussian(mean, to_std(raw_std, self.architecture.initial_std))

    def new_critic(self) -> Critic:
        return PlainCritic(self.observation_size, self.action_size, self.architecture)


class PlainCritic(Critic):
    def __init__(self, observation_size: int, action_size: int, architecture: Architecture) -> None:
        super().__init__()
        self.first = nn.Linear(observation_size + action_size, architecture.width)
        self.rest = nn.Sequential(*hidden_layers(architecture), quiet_linear(architecture.width, 1))

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        # The state's part of the first layer is the same for all samples.
        of_state, of_action = self.first.weight.split([features.shape[-1], actions.shape[-1]], 1)
        shared = torch.addmm(self.first.bias, features, of_state.T)
        at_once = len(actions) if shared.is_cuda else max(CACHED_VALUES // shared.numel(), 1)
        blocks = ((block @ of_action.T).add_(shared) for block in actions.clamp(-1, 1).split(at_once))
        return torch.cat([self.rest(block.flatten(0, 1)) for block in blocks]).view(actions.shape[:2])
