"""The sped-up cart, whose speed is the control: minimise the integral of 10 x^2 + u^2 over one second."""

from dataclasses import dataclass

import numpy as np

from bof_cart import qlearning
from bof_cart.accelerated import Number

N = 20
DT = 1 / N
WEIGHT = 10.0
POSITIONS = np.arange(-120, 21) / 100
# A step at any of these speeds ends on the grid. The slowest come first: a cart that knows nothing rests.
SPEEDS = np.array(sorted(range(-40, 41), key=abs)) / 5
STARTS = np.flatnonzero((POSITIONS >= -1) & (POSITIONS <= 0))
UNTRIED = -20.0  # worse than resting, so that only exploration makes the cart try much else


def step_cost(x: Number, u: Number) -> Number:
    """The integral of the cost over one step, during which x moves at speed u."""
    return WEIGHT * (x**2 * DT + x * u * DT**2 + u**2 * DT**3 / 3) + u**2 * DT


def _riccati(t: Number) -> Number:
    """Solves P' = P^2 - WEIGHT with P(1) = 0, which gives the optimum in continuous time."""
    return np.sqrt(WEIGHT) * np.tanh(np.sqrt(WEIGHT) * (1 - t))


def optimal_cost(x: Number, t: float = 0) -> Number:
    return _riccati(t) * x**2


def optimal_speed(t: Number, x: Number) -> Number:
    return -_riccati(t) * x


def optimal_q(x: Number, u: Number) -> Number:
    """The value of taking the first step at speed `u`, and going on in the best way."""
    return -step_cost(x, u) - optimal_cost(x + u * DT, DT)


def optimal_position(t: Number, x0: float) -> Number:
    return x0 * np.cosh(np.sqrt(WEIGHT) * (1 - t)) / np.cosh(np.sqrt(WEIGHT))


def _world() -> qlearning.World:
    """A state is step * len(POSITIONS) + place. A move off the end of the track is impossible."""
    step, place, action = np.indices((N, len(POSITIONS), len(SPEEDS)))
    arrival = place + np.rint(SPEEDS[action] * DT * 100).astype(int)
    on_track = (arrival >= 0) & (arrival < len(POSITIONS))
    next_state = np.where(on_track & (step < N - 1), (step + 1) * len(POSITIONS) + arrival, qlearning.END)
    reward = np.where(on_track, -step_cost(POSITIONS[place], SPEEDS[action]), -np.inf)
    return qlearning.World(
        next_state.reshape(-1, len(SPEEDS)), reward.reshape(-1, len(SPEEDS)), STARTS, 1.0, N
    )


WORLD = _world()


@dataclass(frozen=True)
class Driver:
    """A learnt Q table, [N, POSITIONS, SPEEDS]."""

    q: np.ndarray
    exploration: float
    training_cost: float  # the mean over all episodes, exploration included

    def trip(self, x0: float) -> tuple[np.ndarray, np.ndarray, float]:
        """The N + 1 positions, N speeds and cost from the start on the grid that is nearest to `x0`."""
        start = int(np.abs(POSITIONS - x0).argmin())
        states, actions = qlearning.best_moves(WORLD, self.q.reshape(WORLD.reward.shape), start)
        u = SPEEDS[actions]
        return (
            POSITIONS[start] + np.append(0, np.cumsum(u * DT)),
            u,
            -float(WORLD.reward[states, actions].sum()),
        )

    def excess(self) -> float:
        """The share by which the cost, summed over all starts, is above the optimum."""
        return sum(self.trip(x0)[2] for x0 in POSITIONS[STARTS]) / optimal_cost(POSITIONS[STARTS]).sum() - 1


def train(episodes: int, exploration: float, seed: int) -> Driver:
    q = qlearning.first_guess(WORLD, UNTRIED)
    collected = qlearning.learn(WORLD, q, episodes, exploration, seed)
    return Driver(q.reshape(N, len(POSITIONS), len(SPEEDS)), exploration, -collected / episodes)
