"""The air supply and its transmitter."""

from pydantic import Field

from bof_core.yamlfile import Section

ATMOSPHERE_PA = 101_325.0
FULL_SCALE = 32767


class Pressure(Section):
    supply_gauge_pa: float = Field(600_000.0, gt=0, le=1_000_000)
    """The regulator's setting, with all valves closed."""
    full_scale_gauge_pa: float = Field(1_000_000.0, gt=0)
    """What the transmitter reads at the top of its range."""

    def absolute_pa(self, value: int) -> float:
        """The pressure that a terminal's raw reading stands for."""
        return ATMOSPHERE_PA + value / FULL_SCALE * self.full_scale_gauge_pa

    def raw(self, absolute_pa: float) -> int:
        return min(round((absolute_pa - ATMOSPHERE_PA) / self.full_scale_gauge_pa * FULL_SCALE), FULL_SCALE)
