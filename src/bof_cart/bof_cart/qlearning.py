"""Tabular Q-learning, for any world in which an action always has the same outcome."""

from typing import NamedTuple

import numba
import numpy as np

END = -1  # the state after an episode's last step


class World(NamedTuple):
    """The rules as tables. The learner looks up only the moves that it makes, and which ones are possible."""

    next_state: np.ndarray  # [states, actions]
    reward: np.ndarray  # [states, actions]; -inf marks an impossible move
    starts: np.ndarray  # the states in which an episode may begin
    discount: float
    max_steps: int


def first_guess(world: World, value: float) -> np.ndarray:
    """The Q table of a learner that expects `value` from every move."""
    return np.where(np.isfinite(world.reward), value, -np.inf)


@numba.njit(cache=True)
def learn(world: World, q: np.ndarray, episodes: int, exploration: float, seed: int) -> float:
    """Improves `q` in place, and returns the rewards collected on the way.

    `exploration` is the chance of a random move. Of equally good moves, the first is taken.
    """
    collected = 0.0
    np.random.seed(seed)  # numba's own generator: NumPy's is not touched
    for _ in range(episodes):
        state = world.starts[np.random.randint(len(world.starts))]
        for _ in range(world.max_steps):
            action = q[state].argmax()
            if np.random.random() < exploration:
                action = np.random.randint(q.shape[1])
                while q[state, action] == -np.inf:
                    action = np.random.randint(q.shape[1])
            collected += world.reward[state, action]
            after = world.next_state[state, action]
            future = 0.0 if after == END else q[after].max()
            # With no chance in the outcome there is nothing to average, so the learning rate is 1.
            q[state, action] = world.reward[state, action] + world.discount * future
            if after == END:
                break
            state = after
    return collected


def best_moves(world: World, q: np.ndarray, state: int) -> tuple[list[int], list[int]]:
    """The states and actions of an episode without exploration."""
    states: list[int] = []
    actions: list[int] = []
    while state != END and len(states) < world.max_steps:
        states.append(state)
        actions.append(int(q[state].argmax()))
        state = int(world.next_state[state, actions[-1]])
    return states, actions
