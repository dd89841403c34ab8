"""The policy loss of MPO (Abdolmaleki et al., 2018), with decoupled constraints and an action penalty."""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

from bof_agent.networks import Gaussian
from bof_agent.presets import Epsilons

MIN_RAW_DUAL = -18.0


def e_step(values: Tensor, temperatures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Weights of the sampled actions, their divergence from equal weights, and the weighted value.

    `values` and the weights are [objective, sample, state]; each objective has its own temperature.
    """
    _, samples, states = values.shape
    log_weights = (values / temperatures[:, None, None]).log_softmax(1)
    weights = log_weights.exp()
    kl = (weights * log_weights).sum((1, 2)) / states + math.log(samples)
    return weights, kl, (weights * values).sum() / states


def mpo_loss(
    online: Gaussian, target: Gaussian, actions: Tensor, q: Tensor, raw_duals: Tensor, epsilons: Epsilons
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss of the policy and the duals, and its statistics.

    The Gaussians are [state, dimension]. `actions` [sample, state, dimension] are drawn from `target`, and
    `q` [sample, state] holds their values. `raw_duals` holds the temperatures of the values and of the
    action penalty, then a multiplier for each dimension's mean, then one for each dimension's std.
    """
    states, dimensions = target.mean.shape
    duals = softplus(raw_duals) + 1e-8
    shift, ratio = (online.mean - target.mean) / target.std, target.std / online.std
    ratio_squared, log_ratio = ratio * ratio, ratio.log()

    with torch.no_grad():
        temperatures, alpha_mean, alpha_std = duals.split([2, dimensions, dimensions])
        penalty = -torch.linalg.vector_norm(actions - actions.clamp(-1, 1), dim=-1)
        weights, kl_weights, weighted_value = e_step(torch.stack([q, penalty]), temperatures)

        # A Gaussian's weighted log-likelihood needs only these moments, so no gradient meets the samples.
        noise = (actions - target.mean) / target.std
        weighted = weights.sum(0)[..., None] * noise
        total, first, second = len(weights), weighted.sum(0), (weighted * noise).sum(0)

        kl_mean, kl_std = (shift * shift).mean(0) / 2, (ratio_squared / 2 - log_ratio).mean(0) - 0.5
        bounds = [
            epsilons.temperature,
            epsilons.penalty,
            *[epsilons.mean] * dimensions,
            *[epsilons.std] * dimensions,
        ]
        slack = q.new_tensor(bounds) - torch.cat([kl_weights, kl_mean, kl_std])
        constant = weighted_value + (second / 2 + 2 * total * target.std.log() - alpha_std / 2).sum() / states
        constant += total * dimensions * math.log(2 * math.pi)

    # M-step: the mean is fitted with the target's std, and the std with the target's mean. Each KL penalty
    # has the form of its likelihood, so its multiplier just adds to the weights.
    fit_mean = ((total + alpha_mean) / 2 * shift - first) * shift
    fit_std = (second + alpha_std) / 2 * ratio_squared - (total + alpha_std) * log_ratio
    loss = (fit_mean + fit_std).sum() / states + duals @ slack + constant
    return loss, {"temperature": temperatures[0], "kl_mean": kl_mean, "kl_std": kl_std}
