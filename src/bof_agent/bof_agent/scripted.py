"""Hand-written controllers: the baselines that a learned policy has to beat.

Each is built from one move, `carry`. Their gains, in scripted.json, are tuned on the twin by
benchmarks/learning_baselines.py.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bof_core.errors import BofError
from bof_core.observation import SLICES
from bof_core.rig import BALLS, Rig

GAINS_FILE = Path(__file__).with_suffix(".json")

Gains = dict[str, Any]
"""Each a number, or a column [state, 1] that tries many at once."""
Array = NDArray[np.floating]


class _Ball(NamedTuple):
    """Columns [state, 1], in metres and seconds."""

    x: Array
    y: Array
    vx: Array
    vy: Array


def carry(ball: _Ball, x_m: Any, y_m: Any, nozzles_m: Array, g: Gains) -> Array:
    """A jet that follows the ball, leans towards the goal, and blows harder while the ball is too low."""
    lean_m = np.clip(g["lean"] * (x_m - ball.x), -abs(g["max_lean_m"]), abs(g["max_lean_m"]))
    centre_m = ball.x + g["lead_s"] * ball.vx + lean_m
    width_m = np.maximum(g["width_m"] + g["widening"] * ball.y, 0.01)
    strength = g["base"] + g["per_height"] * y_m + g["lift"] * (y_m - ball.y) - g["damping"] * ball.vy
    shape = (1 + g["cut"]) * np.exp(-np.square((nozzles_m - centre_m) / width_m)) - g["cut"]
    return (np.maximum(strength, 0) * shape).clip(0, 1)


def script(task_name: str, observations: Array, rig: Rig, g: Gains) -> Array:
    """Openings [state, valve] for observations [state, SIZE]."""
    size_m, nozzles_m = np.array([rig.box.width_m, rig.box.height_m]), np.array(rig.box.nozzles_m)
    position_m = (
        (observations[:, SLICES["position"]].reshape(len(observations), -1, 2)[:, -len(BALLS) :] + 1)
        * size_m
        / 2
    )
    state = np.concatenate([position_m, observations[:, SLICES["velocity"]].reshape(position_m.shape)], -1)
    orange, purple, _ = (_Ball(*columns) for columns in state.transpose(1, 2, 0)[..., None])

    if task_name == "reach":
        x_m, y_m = ((observations[:, SLICES["goal"]] + 1) * size_m / 2).T[..., None]
        return carry(orange, x_m, y_m, nozzles_m, g)
    if task_name == "rearrange":  # Carry a ball home while it is, or soon will be, on the wrong side.
        jets = [
            carry(ball, size_m[0] * (0.5 + side * g["x"]), size_m[1] * g["y"], nozzles_m, g)
            * (side * (ball.x + g["foresight_s"] * ball.vx - size_m[0] / 2) < g["margin_m"])
            for ball, side in [(orange, 1), (purple, -1)]
        ]
        return np.maximum(*jets)
    if task_name == "stack":  # Bring both balls to one place, and each towards the other.
        place_m, lower = (
            size_m[0] * g["x"],
            g | {name[6:]: g[name] for name in g if name.startswith("lower_")},
        )
        return np.maximum(
            carry(orange, place_m + g["follow"] * (purple.x - place_m), purple.y + g["gap_m"], nozzles_m, g),
            carry(
                purple, place_m + lower["follow"] * (orange.x - place_m), size_m[1] * g["y"], nozzles_m, lower
            ),
        )
    return carry(orange, size_m[0] * g["x"], size_m[1], nozzles_m, g)


class ScriptedPolicy:
    version = 0

    def __init__(self, task_name: str, rig: Rig) -> None:
        self._task_name, self._rig = task_name, rig
        self._gains = json.loads(GAINS_FILE.read_text())[task_name]

    def reset(self, seed: int) -> None:
        """A script draws no noise."""

    def act(self, observation: NDArray[np.float32], explore: bool) -> NDArray[np.float32]:
        openings = script(self._task_name, np.atleast_2d(observation), self._rig, self._gains)
        return openings.astype(np.float32).reshape(*observation.shape[:-1], -1)

    def take(self, content: bytes) -> None:
        raise BofError("a script cannot learn: add --no-learn")
