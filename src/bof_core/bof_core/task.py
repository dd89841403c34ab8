"""Tasks: a reward that is a product of terms, each a pure function of recorded steps."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from bof_core import yamlfile
from bof_core.errors import BofError
from bof_core.rig.box import BALLS, Ball, Box
from bof_core.steps import Steps

_SHIPPED = Path(__file__).parent / "tasks"
TASKS = sorted(path.stem for path in _SHIPPED.glob("*.yaml"))


class Height(yamlfile.Section):
    """0 on the floor, 1 at the ceiling."""

    term: Literal["height"]
    ball: Ball

    def value(self, steps: Steps, box: Box) -> NDArray[np.float32]:
        ball = BALLS.index(self.ball)
        height = (steps["position_m"][..., ball, 1] - box.ball_radius_m) / (
            box.height_m - 2 * box.ball_radius_m
        )
        return height.clip(0, 1) * steps["seen"][..., ball]


class Task(yamlfile.Section):
    format_version: Literal[1] = 1
    name: str
    reward: Annotated[tuple[Height, ...], Field(min_length=1)]

    def rewards(self, steps: Steps, box: Box) -> NDArray[np.float32]:
        """The reward of each record, in [0, 1]."""
        return np.prod([term.value(steps, box) for term in self.reward], axis=0, dtype=np.float32)

    def draw_goal_m(self, rng: np.random.Generator, box: Box) -> NDArray[np.float32]:
        return np.zeros(2, np.float32)


def load_task(name_or_path: str | Path) -> Task:
    """One of TASKS, or a user's task file."""
    path = _SHIPPED / f"{name_or_path}.yaml" if name_or_path in TASKS else Path(name_or_path)
    if not path.exists():
        raise BofError(f"'{name_or_path}' is neither a task file nor one of {', '.join(TASKS)}")
    return yamlfile.validate({"name": path.stem} | yamlfile.read(path), Task, str(path))
