"""What a scene consists of. Units are SI; x runs right and y up from the bottom-left corner."""

import itertools
import math
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("scenes").glob("*.yaml"))}
MAX_CELLS = 1024
MAX_CELL_REYNOLDS = 30  # central differences turn to noise where viscosity leaves a cell unsmoothed


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


_NOT_BOOLEAN = BeforeValidator(_not_boolean)
Side = Literal["left", "right", "bottom", "top"]
Boundary = Literal["wall", "slip", "open"]
Number = Annotated[float, Field(gt=-1e9, lt=1e9), _NOT_BOOLEAN]
Positive = Annotated[float, Field(ge=1e-9, le=1e6), _NOT_BOOLEAN]
Count = Annotated[int, _NOT_BOOLEAN]

# The axis that each side is normal to, and the sign of its outward normal.
SIDES: dict[Side, tuple[int, int]] = {"left": (0, -1), "right": (0, 1), "bottom": (1, -1), "top": (1, 1)}


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Domain(_Part):
    size: tuple[Positive, Positive] = (1.0, 1.0)
    cells: Count = Field(default=64, ge=8, le=MAX_CELLS)
    """Across the width. Cells are square, so the height must be a whole number of them."""
    left: Boundary = "wall"
    right: Boundary = "wall"
    bottom: Boundary = "wall"
    top: Boundary = "open"
    floor: Number = Field(default=0.0, ge=0)
    """The height of a grating that carries the bodies and lets the fluid through."""
    lid_speed: Number = 0.0
    """How fast a wall at the top slides to the right."""

    @property
    def spacing(self) -> float:
        return self.size[0] / self.cells

    @property
    def counts(self) -> tuple[int, int]:
        return self.cells, round(self.size[1] / self.spacing)

    @model_validator(mode="after")
    def _check(self) -> Self:
        rows = self.size[1] / self.spacing
        if abs(rows - round(rows)) > 1e-3 or not 8 <= round(rows) <= MAX_CELLS:
            raise ValueError(f"the height is {rows:.6g} cells, but must be a whole number, 8 to {MAX_CELLS}")
        if self.lid_speed and self.top != "wall":
            raise ValueError("lid_speed needs 'top: wall'")
        return self


class Blower(_Part):
    """An opening in a wall that blows straight into the domain."""

    side: Side = "bottom"
    at: Number
    """Its centre: x for the bottom and the top, y for the left and the right."""
    width: Positive
    max_speed: Positive = 1.0
    profile: Literal["flat", "parabolic"] = "flat"
    """Across the opening. The blower's speed is the peak of its profile."""


class Body(_Part):
    """A disc, given by its radius, or a box, given by its size."""

    radius: Positive | None = None
    size: tuple[Positive, Positive] | None = None
    position: tuple[Number, Number]
    angle: Number = 0.0
    """Anticlockwise, in radians."""
    velocity: tuple[Number, Number] = (0.0, 0.0)
    spin: Number = 0.0
    density_ratio: Number = Field(default=2.0, ge=1)
    """The body's density over the fluid's."""
    fixed: bool = False

    @property
    def area(self) -> float:
        return math.prod(self.size or (math.pi, (self.radius or 0) ** 2))

    def reach(self, direction: float) -> float:
        """How far the body extends from its centre in a direction, given in radians."""
        width, height = self.size or (0, 0)
        turn = direction - self.angle
        return self.radius or (width * abs(math.cos(turn)) + height * abs(math.sin(turn))) / 2

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.radius is None) == (self.size is None):
            raise ValueError("give either radius, for a disc, or size, for a box")
        if self.fixed and (any(self.velocity) or self.spin):
            raise ValueError("a fixed body has no velocity or spin")
        return self


class Loss(_Part):
    """Either a direction in which to move a body as far and fast as possible, or a goal for it."""

    move: Literal["left", "right", "up", "down"] | None = None
    goal: tuple[Number, Number] | None = None
    body: Count = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.move is None) == (self.goal is None):
            raise ValueError("give either move or goal")
        return self


class Scene(_Part):
    version: Count = Field(default=1, ge=1, le=1)
    domain: Domain = Domain()
    viscosity: Positive = 2e-3
    """Kinematic, in m²/s."""
    gravity: Number = 9.81
    """Downwards, in m/s²."""
    steps: Count = Field(default=45, ge=1, le=100_000)
    step_s: Positive = 0.05
    blowers: tuple[Blower, ...] = Field(default=(), max_length=64)
    bodies: tuple[Body, ...] = Field(default=(), max_length=16)
    loss: Loss | None = None

    @property
    def top_speed(self) -> float:
        """The fastest that anything drives the fluid at the start."""
        bodies = [math.hypot(*body.velocity) for body in self.bodies]
        return max([abs(self.domain.lid_speed), *bodies, *(blower.max_speed for blower in self.blowers)])

    def with_cells(self, cells: int) -> "Scene":
        """The same scene on another grid."""
        return Scene(**{**dict(self), "domain": Domain(**{**dict(self.domain), "cells": cells})})

    @model_validator(mode="after")
    def _check_resolution(self) -> Self:
        least = self.top_speed * self.domain.spacing / MAX_CELL_REYNOLDS
        if self.viscosity < least:
            raise ValueError(
                f"this grid cannot resolve {self.top_speed:g} m/s at a viscosity of {self.viscosity:g}: "
                f"raise viscosity to {least * 1.05:.2g} or more, or raise domain.cells"
            )
        return self

    @model_validator(mode="after")
    def _check_blowers(self) -> Self:
        domain, slack = self.domain, 1e-3 * self.domain.spacing
        if self.blowers and all(getattr(domain, side) != "open" for side in SIDES):
            raise ValueError("the blowers' fluid has no way out: make one side of the domain 'open'")
        for index, blower in enumerate(self.blowers):
            length = domain.size[1 - SIDES[blower.side][0]]
            if getattr(domain, blower.side) == "open":
                raise ValueError(f"blowers.{index} needs a wall, but the {blower.side} side is open")
            if abs(blower.at - length / 2) + blower.width / 2 > length / 2 + slack:
                raise ValueError(f"blowers.{index} reaches past its wall, which runs from 0 to {length:g}")
            if blower.width < domain.spacing - slack:
                raise ValueError(f"blowers.{index} is narrower than a cell ({domain.spacing:.3g})")
        for (i, a), (j, b) in itertools.combinations(enumerate(self.blowers), 2):
            if a.side == b.side and abs(a.at - b.at) < (a.width + b.width) / 2 - slack:
                raise ValueError(f"blowers.{i} and blowers.{j} overlap")
        return self

    @model_validator(mode="after")
    def _check_bodies(self) -> Self:
        domain, slack = self.domain, 1e-3 * self.domain.spacing
        for index, body in enumerate(self.bodies):
            if min(body.size or [2 * (body.radius or 0)]) < 3 * domain.spacing - slack:
                raise ValueError(f"bodies.{index} is thinner than three cells ({3 * domain.spacing:.3g})")
            for axis, length in enumerate(domain.size):
                if (
                    abs(body.position[axis] - length / 2) + body.reach(axis * math.pi / 2)
                    > length / 2 + slack
                ):
                    raise ValueError(f"bodies.{index} reaches outside the domain; position is its centre")
            if body.position[1] - body.reach(math.pi / 2) < domain.floor - slack and not body.fixed:
                raise ValueError(f"bodies.{index} reaches below the floor, at {domain.floor:g}")
        for (i, a), (j, b) in itertools.combinations(enumerate(self.bodies), 2):
            if not (a.fixed and b.fixed) and _gap(a, b) < -slack:
                raise ValueError(f"bodies.{i} and bodies.{j} overlap")
        return self

    @model_validator(mode="after")
    def _check_loss(self) -> Self:
        if self.loss is None:
            return self
        if self.loss.body >= len(self.bodies) or self.bodies[self.loss.body].fixed:
            raise ValueError(f"the loss needs bodies.{self.loss.body} to exist and be free to move")
        if self.loss.goal and not all(
            0 <= x <= n for x, n in zip(self.loss.goal, self.domain.size, strict=True)
        ):
            raise ValueError("loss.goal is outside the domain")
        return self


def _gap(a: Body, b: Body) -> float:
    """The widest clearance along the line of centres or an axis of either body."""
    dx, dy = b.position[0] - a.position[0], b.position[1] - a.position[1]
    axes = [math.atan2(dy, dx), *(body.angle + turn for body in (a, b) for turn in (0, math.pi / 2))]
    return max(abs(dx * math.cos(t) + dy * math.sin(t)) - a.reach(t) - b.reach(t) for t in axes)
