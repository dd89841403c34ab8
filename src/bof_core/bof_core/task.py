"""Tasks: a reward that is a product of terms, each a pure function of one recorded step."""

import importlib
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import AfterValidator, Field, model_validator

from bof_core import yamlfile
from bof_core.errors import BofError
from bof_core.rig.box import BALLS, Ball, Box
from bof_core.steps import Steps

_SHIPPED = Path(__file__).parent / "tasks"
TASKS = sorted(path.stem for path in _SHIPPED.glob("*.yaml"))

Values = NDArray[np.floating]

_trusted: dict[str, Callable[[Steps, Box], ArrayLike]] = {}
"""Users' reward functions. Only `Task.trust` fills it, so a task that was merely parsed runs nothing."""


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= span[0] <= span[1] <= 1:
        raise ValueError("must be [low, high], as fractions of the box from 0 to 1")
    return span


Span = Annotated[tuple[float, float], AfterValidator(_rising)]
Scale = Annotated[float, Field(ge=0.001, le=3)]


def closeness(distance_m: Values, scale_m: float) -> Values:
    """1 at no distance and a half at `scale_m`. Its long tail shows a learner the way from afar."""
    return 1 / (1 + np.square(distance_m / scale_m))


class _BallTerm(yamlfile.Section):
    ball: Ball

    @property
    def balls(self) -> tuple[Ball, ...]:
        return (self.ball,)

    def _position_m(self, steps: Steps) -> Values:
        return steps["position_m"][..., BALLS.index(self.ball), :]


class Height(_BallTerm):
    """0 on the floor, 1 at the ceiling."""

    term: Literal["height"]

    def value(self, steps: Steps, box: Box) -> Values:
        above_floor_m = self._position_m(steps)[..., 1] - box.ball_radius_m
        return (above_floor_m / (box.height_m - 2 * box.ball_radius_m)).clip(0, 1)


class Rectangle(yamlfile.Section):
    """A part of the box, in fractions of its width and height."""

    x: Span = (0, 1)
    y: Span = (0, 1)

    def corners_m(self, box: Box) -> Values:
        return np.array([self.x, self.y], np.float32).T * np.array([box.width_m, box.height_m], np.float32)


class Region(_BallTerm, Rectangle):
    """Closeness to a rectangle, which may be as thin as a line or a point."""

    term: Literal["region"]
    scale_m: Scale = 0.05

    def value(self, steps: Steps, box: Box) -> Values:
        position_m = self._position_m(steps)
        outside_m = position_m - position_m.clip(*self.corners_m(box))
        return closeness(np.hypot(outside_m[..., 0], outside_m[..., 1]), self.scale_m)


class Offset(_BallTerm):
    """Closeness to lying `distance_m` right of (x) or above (y) another ball."""

    term: Literal["offset"]
    other: Ball
    axis: Literal["x", "y"]
    distance_m: float = Field(default=0, ge=-3, le=3)
    scale_m: Scale = 0.05

    @property
    def balls(self) -> tuple[Ball, ...]:
        return self.ball, self.other

    @model_validator(mode="after")
    def _two_balls(self) -> Self:
        if self.ball == self.other:
            raise ValueError("'ball' and 'other' must differ")
        return self

    def value(self, steps: Steps, box: Box) -> Values:
        offset_m = self._position_m(steps) - steps["position_m"][..., BALLS.index(self.other), :]
        return closeness(offset_m[..., "xy".index(self.axis)] - self.distance_m, self.scale_m)


class Goal(_BallTerm):
    """Closeness to the episode's goal."""

    term: Literal["goal"]
    scale_m: Scale = 0.1

    def value(self, steps: Steps, box: Box) -> Values:
        error_m = self._position_m(steps) - steps["goal_m"]
        return closeness(np.hypot(error_m[..., 0], error_m[..., 1]), self.scale_m)


class Python(yamlfile.Section):
    """A user's `function(steps, box)`, which returns a value in [0, 1] for each record of a flat array."""

    term: Literal["python"]
    function: str = Field(pattern=r"^.+:\w+$")
    """`module:name` or `file.py:name`."""
    balls: tuple[Ball, ...] = BALLS
    """The balls that it reads."""

    def value(self, steps: Steps, box: Box) -> Values:
        if self.function not in _trusted:
            raise BofError(f"the stored task names {self.function}, which is never run: give its task file")
        records = steps.reshape(-1).copy()
        try:
            values = np.asarray(_trusted[self.function](records, box), np.float32)
        except Exception as error:
            raise BofError(f"the reward function {self.function} failed: {error!r}") from error
        if values.shape != records.shape or not ((values >= 0) & (values <= 1)).all():
            raise BofError(f"the reward function {self.function} must return one value in [0, 1] per step")
        return values.reshape(steps.shape)

    def load(self) -> Callable[[Steps, Box], ArrayLike]:
        source, _, name = self.function.rpartition(":")
        try:
            names = (
                runpy.run_path(source) if source.endswith(".py") else vars(importlib.import_module(source))
            )
        except Exception as error:
            raise BofError(f"cannot load {source}: {error!r}") from error
        if not callable(names.get(name)):
            raise BofError(f"{source} has no function '{name}'")
        return names[name]


Term = Annotated[Height | Region | Offset | Goal | Python, Field(discriminator="term")]


class Task(yamlfile.Section):
    format_version: Literal[1] = 1
    name: str = Field(min_length=1, max_length=200)
    reward: Annotated[tuple[Term, ...], Field(min_length=1, max_length=100)]
    goal: Rectangle | None = None
    """Where each episode's goal is drawn."""

    @model_validator(mode="after")
    def _goal_is_drawn(self) -> Self:
        if self.goal is None and any(isinstance(term, Goal) for term in self.reward):
            raise ValueError("a 'goal' term needs a line such as 'goal: {x: [0.1, 0.9], y: [0.1, 0.9]}'")
        return self

    @property
    def balls(self) -> tuple[Ball, ...]:
        """The balls that the reward depends on."""
        return tuple(ball for ball in BALLS if any(ball in term.balls for term in self.reward))

    @property
    def goal_ball(self) -> Ball | None:
        return next((term.ball for term in self.reward if isinstance(term, Goal)), None)

    def rewards(self, steps: Steps, box: Box) -> NDArray[np.float32]:
        """The reward of each record, in [0, 1]. It is 0 while one of its balls is unseen."""
        product = np.ones(steps.shape, np.float32)
        for term in self.reward:
            product *= term.value(steps, box)
            for ball in term.balls:
                product *= steps["seen"][..., BALLS.index(ball)]
        return product

    def draw_goal_m(
        self, rng: np.random.Generator, box: Box, count: int | None = None
    ) -> NDArray[np.float32]:
        """One goal [xy], or `count` of them."""
        shape = (2,) if count is None else (count, 2)
        if self.goal is None:
            return np.zeros(shape, np.float32)
        low_m, high_m = self.goal.corners_m(box)
        return rng.uniform(low_m, high_m, shape).astype(np.float32)

    def shipped_name(self) -> str:
        """The shipped task with the same reward. Names alone would match a user's own hover.yaml."""
        for name in TASKS:
            if load_task(name).reward == self.reward:
                return name
        raise BofError(f"no policy or script is shipped for the task '{self.name}': give a policy or a RUN")

    def trust(self) -> Self:
        """Imports the functions that the task names. Never call it on a task from a bag or a policy file."""
        _trusted.update({term.function: term.load() for term in self.reward if isinstance(term, Python)})
        return self


def load_task(name_or_path: str | Path) -> Task:
    """One of TASKS, or a user's task file."""
    path = _SHIPPED / f"{name_or_path}.yaml" if name_or_path in TASKS else Path(name_or_path)
    if not path.exists():
        raise BofError(f"'{name_or_path}' is neither a task file nor one of {', '.join(TASKS)}")
    task = yamlfile.validate({"name": path.stem} | yamlfile.read(path), Task, str(path))
    return task.model_copy(update={"reward": tuple(_anchored(t, path.parent) for t in task.reward)}).trust()


def _anchored(term: Term, folder: Path) -> Term:
    """The term with its Python file named in full, so that every node finds it."""
    if not isinstance(term, Python) or ".py:" not in term.function:
        return term
    file, _, name = term.function.rpartition(":")
    return term.model_copy(update={"function": f"{(folder / Path(file).expanduser()).resolve()}:{name}"})
