"""The accelerated cart as a Gymnasium environment. Importing this module registers `bof/Cart-v0`."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from bof_cart.accelerated import MAX_DISTANCE, MAX_FORCE, Cart, Number, Trip, check_start, drive

Policy = Callable[[np.ndarray], np.ndarray]  # observations [carts, 3] -> actions [carts, 1]


def observe(cart: Cart, step: int, x: Number, v: Number) -> np.ndarray:
    """Position, velocity and time. The best force depends on the time left, so a policy must see it."""
    return np.array([x, v, np.full_like(x, step / cart.n)], dtype=np.float32).T


def to_force(action: np.ndarray) -> Number:
    return MAX_FORCE * np.asarray(action, dtype=float).clip(-1, 1)[..., 0]


def play(cart: Cart, policy: Policy, starts: np.ndarray) -> Trip:
    """One episode from each start, all at once."""
    return drive(cart, starts, lambda k, x, v: to_force(policy(observe(cart, k, x, v))))


class CartEnv(gym.Env[np.ndarray, np.ndarray]):
    """The action is the force as a share of MAX_FORCE. An episode's rewards sum to minus its cost.

    Episodes start at rest anywhere in [-1, 0], or where `reset(options={"x0": ...})` says.
    """

    observation_space: gym.spaces.Box

    def __init__(self, cart: Cart | None = None) -> None:
        self.cart = cart or Cart()
        reach = MAX_DISTANCE + MAX_FORCE
        low, high = np.array([[-reach, -MAX_FORCE, 0], [reach, MAX_FORCE, 1]], dtype=np.float32)
        self.observation_space = gym.spaces.Box(low, high)
        self.action_space = gym.spaces.Box(-1, 1, (1,))
        self._step, self._x, self._v = self.cart.n, 0.0, 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        x0 = (options or {}).get("x0", self.np_random.uniform(-1, 0))
        check_start(x0)
        self._step, self._x, self._v = 0, float(x0), 0.0
        return observe(self.cart, self._step, self._x, self._v), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._step == self.cart.n:
            raise gym.error.ResetNeeded("no episode is under way: call reset()")
        u = to_force(action)
        self._x, self._v = self.cart.step(self._x, self._v, u)
        self._step += 1
        # The horizon is part of the problem: it terminates, so that no learner looks for value beyond it.
        ended = self._step == self.cart.n
        cost = self.cart.effort(u) + (self.cart.miss(self._x, self._v) if ended else 0)
        return observe(self.cart, self._step, self._x, self._v), -float(cost), ended, False, {}


gym.register("bof/Cart-v0", "bof_cart.env:CartEnv")
