"""Parameters of the twin. They are textbook values or chosen by hand, not fitted to a real rig."""

from typing import Annotated

from pydantic import Field

from bof_core.rig.box import VALVES
from bof_core.yamlfile import Section

Gain = Annotated[float, Field(ge=0, le=4)]


class TwinParameters(Section):
    ball_mass_kg: float = Field(0.0027, ge=0.001, le=1)
    drag_coefficient: float = Field(0.6, gt=0, le=2)
    air_density_kg_m3: float = Field(1.2, gt=0, le=3)
    restitution: float = Field(0.8, ge=0, le=1)
    rolling_resistance: float = Field(0.003, ge=0, le=1)

    valve_lag_s: float = Field(0.03, gt=0)
    valve_dead_band: float = Field(0.04, ge=0, le=0.45)
    """What the driver's mapping leaves of the dead band at full supply. It grows as the supply sags."""
    valve_hysteresis: float = Field(0.05, ge=0, le=0.5)
    supply_lag_s: float = Field(0.2, gt=0)
    supply_capacity: float = Field(4.0, gt=0)
    """The sum of openings at which the supply has sagged to 71%."""

    jet_momentum_n: float = Field(0.85, ge=0, le=5)
    """Of one fully open nozzle at full supply."""
    nozzle_gains: tuple[Gain, ...] = Field(
        (1.03, 1.05, 1.0, 1.02, 1.0, 0.97, 0.93, 0.86, 0.8), min_length=VALVES, max_length=VALVES
    )
    """Each nozzle's share of that momentum, left to right; 0 is a dead nozzle."""
    jet_spread: float = Field(0.085, gt=0, le=1)
    jet_bending: float = Field(0.3, ge=0, le=1)
    """How far the jets have bent towards their centre of momentum at the ceiling."""
    entrainment: float = Field(0.12, ge=0, le=2)
    """Sets the return flow that the closed box forces."""
    ceiling_layer_m: float = Field(0.04, gt=0)
    corner_loss: float = Field(0.5, ge=0, le=1)
    """The share of the upward flow lost in the top corners."""
    corner_size_m: float = Field(0.2, gt=0)
    centring: float = Field(0.25, ge=0, le=2)
    """The sideways force that draws a ball into a jet."""
    wake_deficit: float = Field(0.5, ge=0, le=1)
    wake_length_m: float = Field(0.12, gt=0)

    jet_wander_rad: float = Field(0.04, ge=0, le=0.5)
    jet_wander_s: float = Field(0.3, gt=0)
    gust_fraction: float = Field(0.09, ge=0, le=1)
    gust_s: float = Field(0.05, gt=0)
    drift_fraction: float = Field(0.04, ge=0, le=0.3)
    """Slow drift of each nozzle's momentum, as from oil that gathers in it."""
    drift_s: float = Field(1800.0, gt=0)

    camera_delay_s: float = Field(0.03, ge=0)
    """From exposure to the valves."""
    camera_noise_m: float = Field(0.0005, ge=0)
    """Used where no frames are rendered."""
    camera_dropout: float = Field(0.003, ge=0, le=1)
    """The chance that a ball is not seen in a frame."""
    blind_spots_m: tuple[tuple[float, float, float, float], ...] = ()
    """Rectangles (left, bottom, right, top) in which the camera sees no ball."""
    pressure_noise_pa: float = Field(1000.0, ge=0)
