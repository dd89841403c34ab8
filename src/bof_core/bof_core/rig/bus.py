"""The air supply and its transmitter."""

import math
from typing import Self

from pydantic import Field, model_validator

from bof_core.yamlfile import Section

ATMOSPHERE_PA = 101_325.0
FULL_SCALE = 32767


class Pressure(Section):
    supply_gauge_pa: float = Field(600_000.0, gt=0, le=1_000_000)
    """The regulator's setting, with all valves closed."""
    full_scale_gauge_pa: float = Field(1_000_000.0, gt=0)
    """What the transmitter reads at the top of its range."""
    max_gauge_pa: float = Field(720_000.0, gt=0)
    """A supply above this pauses the run."""
    sag_openings: float = Field(5.0, gt=0)
    """The sum of openings at which a sound supply has sagged to 71%."""
    min_fraction: float = Field(0.6, ge=0, le=0.95)
    """A supply below this share of what a sound one gives at the same flow pauses the run."""

    def absolute_pa(self, value: int) -> float:
        """The pressure that a terminal's raw reading stands for."""
        return ATMOSPHERE_PA + value / FULL_SCALE * self.full_scale_gauge_pa

    def raw(self, absolute_pa: float) -> int:
        return min(round((absolute_pa - ATMOSPHERE_PA) / self.full_scale_gauge_pa * FULL_SCALE), FULL_SCALE)

    def sagged_gauge_pa(self, total_opening: float) -> float:
        """Where a sound supply settles while the openings add up to `total_opening`."""
        return self.supply_gauge_pa / math.hypot(1, total_opening / self.sag_openings)

    @model_validator(mode="after")
    def _limits_are_in_order(self) -> Self:
        if not self.supply_gauge_pa < self.max_gauge_pa < self.full_scale_gauge_pa:
            raise ValueError("supply_gauge_pa, max_gauge_pa and full_scale_gauge_pa must rise in that order")
        return self
