"""The box's geometry and the timing of its control loop."""

from itertools import pairwise
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from bof_core.yamlfile import Section

Ball = Literal["orange", "purple", "green"]
BALLS: tuple[Ball, ...] = get_args(Ball)
VALVES = 9

PerValve = Annotated[tuple[float, ...], Field(min_length=VALVES, max_length=VALVES)]


class Box(Section):
    """Inner dimensions. The box frame starts at the bottom-left corner, with x right and y up."""

    width_m: float = Field(0.70, ge=0.2, le=3)
    height_m: float = Field(0.70, ge=0.2, le=3)
    depth_m: float = Field(0.06, gt=0, le=0.5)
    ball_radius_m: float = Field(0.02, ge=0.005, le=0.05)
    nozzles_x_m: PerValve | None = None
    """From left to right. Left out, the nozzles are evenly spaced."""

    @property
    def nozzles_m(self) -> tuple[float, ...]:
        return self.nozzles_x_m or tuple((i + 0.5) * self.width_m / VALVES for i in range(VALVES))

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if any(left >= right for left, right in pairwise((0, *self.nozzles_m, self.width_m))):
            raise ValueError("nozzles_x_m must rise from left to right, inside the box")
        if 2 * self.ball_radius_m >= min(self.depth_m, self.width_m / len(BALLS)):
            raise ValueError("the balls do not fit in the box")
        return self


class Control(Section):
    rate_hz: float = Field(20.0, ge=10, le=100)
    episode_steps: int = Field(1000, ge=1, le=100_000)
    reset_steps: int = Field(100, ge=1, le=10_000)
    """Random air bursts before each episode."""
    burst_steps: int = Field(10, ge=1)
    """How long one burst lasts."""
    burst_probability: float = Field(0.25, ge=0, le=1)
    """The chance that a valve is open in a burst."""
    max_coil_duty: float = Field(1.0, ge=0.01, le=1)
    """The share of the time that a coil may be powered. The rig rests after each episode to keep to it."""
    max_air_duty: float = Field(1.0, ge=0.01, le=1)
    """The same for the share of the time that any valve is open, to spare the compressor."""
    command_timeout_s: float = Field(0.11, gt=0, le=0.13)
    """The valves close when no command has come for this long."""
    max_command_age_s: float = Field(0.15, gt=0, le=0.5)
    """A command is stale when its frame was exposed longer ago than this."""

    @property
    def period_s(self) -> float:
        return 1 / self.rate_hz

    @model_validator(mode="after")
    def _timeout_outlasts_a_period(self) -> Self:
        if self.command_timeout_s <= self.period_s:
            raise ValueError("command_timeout_s must be longer than one control period")
        return self
