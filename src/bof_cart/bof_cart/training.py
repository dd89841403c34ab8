"""Holds any learner to the accelerated cart's optimum while it trains."""

from collections.abc import Callable
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from bof_cart.accelerated import Cart, Trip, check_start, solve_exactly
from bof_cart.env import CartEnv, Policy, play

TEST_STARTS = np.linspace(-1, 0, 50)
TEST_EVERY = 1000
MAX_EPISODE_STEPS = 500

# A learner takes (make_env, steps, seed, watch) and returns its policy. It calls watch(steps_done, policy)
# before it learns anything, and then as often as it likes.
Watch = Callable[[int, Policy], None]
Learner = Callable[[Callable[[], gym.Env], int, int, Watch], Policy]

# Networks learn best from numbers near 1.
_CENTRE, _GAIN = np.array([[-0.3, 0.4, 0.5], [2, 1.4, 2]], dtype=np.float32)
_REWARD_GAIN = 0.1


@dataclass(frozen=True)
class Training:
    """The trips from one start before and after training, and the tests on the way."""

    before: Trip
    after: Trip
    steps: np.ndarray  # [tests]
    costs: np.ndarray  # [tests, TEST_STARTS]
    optima: np.ndarray  # [TEST_STARTS]


def check(cart: Cart) -> None:
    if cart.n > MAX_EPISODE_STEPS:
        raise ValueError(f"n must be at most {MAX_EPISODE_STEPS} for a learner, not {cart.n}")


def train(cart: Cart, x0: float, learner: Learner, steps: int, seed: int) -> Training:
    """Trains on random starts in [-1, 0]. The result is the last policy, not the one that tested best."""
    check_start(x0)
    check(cart)
    tests: dict[int, np.ndarray] = {}
    trips: list[Trip] = []

    def make_env() -> gym.Env:
        env = CartEnv(cart)
        space = gym.spaces.Box(_scale(env.observation_space.low), _scale(env.observation_space.high))
        scaled = gym.wrappers.TransformObservation(env, _scale, space)
        return gym.wrappers.TransformReward(scaled, lambda reward: _REWARD_GAIN * float(reward))

    def test(done: int, policy: Policy) -> None:
        trip = play(cart, lambda seen: policy(_scale(seen)), np.append(TEST_STARTS, x0))
        tests[done] = trip.cost[:-1]
        trips.append(Trip(trip.x[:, -1], trip.v[:, -1], trip.u[:, -1], trip.cost[-1]))
        bar.set_postfix_str(f"mean cost {tests[done].mean():.3f}", refresh=False)
        bar.update(done - bar.n)

    def watch(done: int, policy: Policy) -> None:
        if not tests or done // TEST_EVERY > max(tests) // TEST_EVERY:
            test(done, policy)

    with tqdm(total=steps, unit="step", disable=None) as bar:
        test(steps, learner(make_env, steps, seed, watch))
    optima = np.array([solve_exactly(cart, start).cost for start in TEST_STARTS])
    return Training(trips[0], trips[-1], np.array(list(tests)), np.array(list(tests.values())), optima)


def _scale(observation: np.ndarray) -> np.ndarray:
    return (observation - _CENTRE) * _GAIN
