"""A mouse (M) in a maze, with a trap (T), and a long and a short way to the cheese (C)."""

from dataclasses import dataclass

import numpy as np

from bof_cart import qlearning

Cell = tuple[int, int]  # row, column

LAYOUT = (
    "###T##",
    "#.....",
    "#.###.",
    "M.###.",
    "#.###.",
    "#..C..",
)
CELLS = {(row, col): kind for row, line in enumerate(LAYOUT) for col, kind in enumerate(line) if kind != "#"}
HEADINGS = {"east": (0, 1), "south": (1, 0), "west": (0, -1), "north": (-1, 0)}  # clockwise
TURNS = (-1, 1, 0, 2)  # left, right, ahead, back: the mouse's habit, where it knows no better
REWARDS = {".": -1.0, "M": -1.0, "C": 10.0, "T": -10.0}
DISCOUNT = 0.8
# An untried move is worth as much as wandering for ever. A higher guess would itself make the mouse explore.
UNTRIED = -5.0

STATES = [(cell, heading) for cell in CELLS for heading in range(4)]
START = next(state for state, (cell, heading) in enumerate(STATES) if CELLS[cell] == "M" and heading == 0)


def move(state: int, action: int) -> tuple[Cell, int]:
    """The cell and heading to which an action leads, were there no walls."""
    (row, col), heading = STATES[state]
    heading = (heading + TURNS[action]) % 4
    down, right = list(HEADINGS.values())[heading]
    return (row + down, col + right), heading


def _world() -> qlearning.World:
    next_state = np.full((len(STATES), len(TURNS)), qlearning.END)
    reward = np.full(next_state.shape, -np.inf)
    for state, action in np.ndindex(next_state.shape):
        cell, heading = move(state, action)
        if cell in CELLS:
            reward[state, action] = REWARDS[CELLS[cell]]
            if CELLS[cell] not in "CT":
                next_state[state, action] = STATES.index((cell, heading))
    return qlearning.World(next_state, reward, np.array([START]), DISCOUNT, max_steps=100)


WORLD = _world()


def preferences(q: np.ndarray) -> dict[tuple[Cell, Cell], float]:
    """The value of each move between two cells about which something has been learnt."""
    values: dict[tuple[Cell, Cell], float] = {}
    for state, action in np.argwhere(np.isfinite(q) & (q != UNTRIED)):
        cells = STATES[state][0], move(state, action)[0]
        values[cells] = max(q[state, action], values.get(cells, -np.inf))
    return values


@dataclass(frozen=True)
class Mouse:
    """What a mouse has learnt, and the way that it would now take."""

    q: np.ndarray
    episodes: int
    exploration: float
    cells: list[Cell]
    moves: list[str]
    cost: float  # minus the sum of the rewards


def train(episodes: int, exploration: float, seed: int) -> Mouse:
    q = qlearning.first_guess(WORLD, UNTRIED)
    qlearning.learn(WORLD, q, episodes, exploration, seed)
    states, actions = qlearning.best_moves(WORLD, q, START)
    way = [move(state, action) for state, action in zip(states, actions, strict=True)]
    return Mouse(
        q,
        episodes,
        exploration,
        cells=[STATES[START][0], *(cell for cell, _ in way)],
        moves=[list(HEADINGS)[heading] for _, heading in way],
        cost=-float(WORLD.reward[states, actions].sum()),
    )
