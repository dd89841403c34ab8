"""Stable-Baselines3's PPO, set up to get close to an optimum."""

import math
from collections.abc import Callable

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv

from bof_cart.env import Policy
from bof_cart.training import Watch

ENVS = 32
ROLLOUT_STEPS = 30
# The deviation of the exploration noise falls on a schedule. Left to PPO, it shrinks before the policy is
# good; held high, it teaches a policy that counts on the force bound to cut the noise off.
FIRST_NOISE, LAST_NOISE = 0.2, 0.04


def learn(make_env: Callable[[], gym.Env], steps: int, seed: int, watch: Watch) -> Policy:
    """A `training.Learner`. It takes as many whole rollouts as fit into `steps`."""
    model = PPO(
        "MlpPolicy",
        DummyVecEnv([make_env] * ENVS),
        gamma=1.0,  # any discount would pose another problem, with another optimum
        gae_lambda=0.9,
        n_steps=ROLLOUT_STEPS,
        batch_size=240,
        n_epochs=8,
        learning_rate=lambda remaining: 2e-3 * remaining**1.5,
        policy_kwargs={
            "activation_fn": torch.nn.ReLU,
            # A short memory lets Adam forget the huge gradients of the first episodes.
            "optimizer_kwargs": {"betas": (0.9, 0.99), "fused": True},
        },
        seed=seed,
        device="cpu",
    )
    log_noise = model.policy.log_std.requires_grad_(False)

    def policy(observations: np.ndarray) -> np.ndarray:
        return model.predict(observations, deterministic=True)[0]

    class BeforeEachRollout(BaseCallback):
        def _on_rollout_start(self) -> None:
            log_noise.fill_(
                math.log(FIRST_NOISE * (LAST_NOISE / FIRST_NOISE) ** (model.num_timesteps / steps))
            )
            watch(model.num_timesteps, policy)

        def _on_step(self) -> bool:
            return True

    model.learn(steps - steps % (ENVS * ROLLOUT_STEPS), BeforeEachRollout())
    return policy
