"""The policy loss of MPO (Abdolmaleki et al., 2018), with decoupled constraints and an action penalty."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from bof_agent.networks import Gaussian
from bof_agent.presets import Epsilons

MIN_RAW_DUAL = -18.0


class Duals(NamedTuple):
    """The Lagrange multipliers, each stored as a raw value."""

    temperatures: Tensor  # [2]: of the values, and of the action penalty
    alpha_mean: Tensor  # [dimension]
    alpha_std: Tensor  # [dimension]


def positive(raw: Tensor) -> Tensor:
    return softplus(raw) + 1e-8


def e_step(values: Tensor, temperatures: Tensor, epsilons: Tensor) -> tuple[Tensor, Tensor]:
    """Weights [sample, state] of the sampled actions, and the loss that tunes the temperatures.

    `values` is [objective, sample, state]. Each objective has its own temperature, and the weights add.
    """
    tempered = values / temperatures[:, None, None]
    log_total = tempered.logsumexp(1, keepdim=True)
    loss = temperatures * (epsilons + log_total.mean((1, 2)) - math.log(values.shape[1]))
    return (tempered.detach() - log_total.detach()).exp().sum(0), loss.sum()


def constraint(kl: Tensor, alpha: Tensor, epsilon: float) -> Tensor:
    """Penalises the divergence [dimension], and raises its multiplier while it is above the bound."""
    return (alpha.detach() * kl + alpha * (epsilon - kl.detach())).sum()


def mpo_loss(
    online: Gaussian, target: Gaussian, actions: Tensor, q: Tensor, raw: Duals, epsilons: Epsilons
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss of the policy and the duals, and its statistics.

    The Gaussians are [state, dimension]. `actions` [sample, state, dimension] are drawn from `target`,
    and `q` [sample, state] holds their values.
    """
    temperatures = positive(raw.temperatures)
    penalty = -torch.linalg.vector_norm(actions - actions.clamp(-1, 1), dim=-1)
    bounds = q.new_tensor([epsilons.temperature, epsilons.penalty])
    weights, temperature_loss = e_step(torch.stack([q, penalty]), temperatures, bounds)

    # A Gaussian's weighted log-likelihood needs only these moments, so no gradient flows through the samples.
    noise = (actions - target.mean) / target.std
    weighted = weights[..., None] * noise
    total, first, second = 2.0, weighted.sum(0), (weighted * noise).sum(0)
    shift, ratio = (online.mean - target.mean) / target.std, target.std / online.std
    half_shift_squared, half_ratio_squared, log_ratio = shift.square() / 2, ratio.square() / 2, ratio.log()
    fit_mean = total * half_shift_squared - first * shift
    fit_std = second * half_ratio_squared - total * log_ratio
    constant = second / 2 + total * (2 * target.std.log() + math.log(2 * math.pi))

    kl_mean, kl_std = half_shift_squared.mean(0), (half_ratio_squared - log_ratio).mean(0) - 0.5
    loss = (
        (fit_mean + fit_std + constant).sum() / q.shape[1]
        + constraint(kl_mean, positive(raw.alpha_mean), epsilons.mean)
        + constraint(kl_std, positive(raw.alpha_std), epsilons.std)
        + temperature_loss
    )
    return loss, {"temperature": temperatures[0], "kl_mean": kl_mean, "kl_std": kl_std}
