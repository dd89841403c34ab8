"""The EtherCAT terminals, the valves on them, and the air supply with its transmitter."""

import math
from bisect import bisect
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from bof_core.rig.box import VALVES
from bof_core.yamlfile import Section

ATMOSPHERE_PA = 101_325.0
FULL_SCALE = 32767
HEADROOM = 0.97
"""The share of a coil's rating that a full opening asks for."""


class Model(NamedTuple):
    product_code: int
    variant: int | None  # the low word of the revision; None accepts any
    role: Literal["coupler", "current", "voltage", "input"]
    channels: int = 0
    nominal_a: float = 0.0


MODELS = {
    "EK1100": Model(0x044C2C52, None, "coupler"),
    "EL2535": Model(0x09E73052, 0, "current", 2, 1.0),
    "EL2535-0002": Model(0x09E73052, 2, "current", 2, 2.0),
    "EL2535-0005": Model(0x09E73052, 5, "current", 2, 5.0),
    "EL2535-0050": Model(0x09E73052, 50, "current", 2, 0.05),
    "EL2535-0100": Model(0x09E73052, 100, "current", 2, 0.1),
    "EL4004": Model(0x0FA43052, 0, "voltage", 4),
    "EL4008": Model(0x0FA83052, 0, "voltage", 8),
    "EL3052": Model(0x0BEC3052, 0, "input", 2),
    "EL3062": Model(0x0BF63052, 0, "input", 2),
}

# The SMC PVQ30's catalogue curves: the pressure drop, and midway between where it opens and closes.
_CATALOGUE_PA = (200e3, 350e3, 500e3, 700e3)
_CATALOGUE_SHARE = tuple(milliamps / 165 for milliamps in (134, 118.5, 101, 69))


class Channel(Section):
    terminal: int = Field(ge=1)
    """The place on the rail; the coupler is 1."""
    channel: int = Field(ge=1)


class Bus(Section):
    interface: str = Field("", pattern=r"^[A-Za-z0-9_.-]{0,15}$")
    """The network interface that is cabled to the coupler, and to nothing else."""
    terminals: tuple[str, ...] = Field(("EK1100", *["EL2535"] * 5, "EL3052"), max_length=32)
    """Everything on the rail, in order."""
    valve_channels: Annotated[tuple[Channel, ...], Field(min_length=VALVES, max_length=VALVES)] | None = None
    """For the nozzles from left to right. Left out, they are the first nine outputs."""
    pressure_channel: Channel | None = None
    """Left out, it is the first input."""
    cycle_hz: float = Field(625.0, ge=500, le=2000)
    watchdog_s: float = Field(0.1, ge=0.02, le=0.12)
    """The terminals close the valves by themselves when no frame has come for this long."""
    output_full_scale: Literal["nominal", "limit"] = "nominal"
    """Whether an EL2535's output of 32767 stands for its nominal current or for the limit set on it."""
    readback_full_scale: int = Field(FULL_SCALE, ge=500, le=FULL_SCALE)
    """What an EL2535 reports as its actual current when the nominal current flows."""
    amplifier_full_scale_a: float | None = Field(None, ge=0.01, le=10)
    """The coil current at 10 V, for valves on voltage outputs."""

    def model_at(self, channel: Channel) -> Model:
        return MODELS[self.terminals[channel.terminal - 1]]

    def channels(self, *roles: str) -> list[Channel]:
        return [
            Channel(terminal=place, channel=number)
            for place, name in enumerate(self.terminals, 1)
            for number in range(1, MODELS[name].channels + 1)
            if MODELS[name].role in roles
        ]

    @property
    def outputs(self) -> tuple[Channel, ...]:
        return self.valve_channels or tuple(self.channels("current", "voltage")[:VALVES])

    @property
    def input(self) -> Channel:
        return self.pressure_channel or self.channels("input")[0]

    @field_validator("terminals")
    @classmethod
    def _terminals_are_known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(name.strip().upper().removesuffix("-0000") for name in names)
        if unknown := [name for name in names if name not in MODELS]:
            raise ValueError(f"unknown terminal {unknown[0]!r:.40}; known are {', '.join(MODELS)}")
        return names

    @model_validator(mode="after")
    def _channels_exist(self) -> Self:
        outputs, inputs = self.channels("current", "voltage"), self.channels("input")
        if len(outputs) < VALVES or not inputs:
            raise ValueError(f"the terminals must have {VALVES} outputs and an input between them")
        for valve, channel in enumerate(self.outputs, 1):
            where = f"valve {valve}: channel {channel.channel} of terminal {channel.terminal}"
            if channel not in outputs:
                raise ValueError(f"{where} is not an output (the coupler is terminal 1)")
            if channel in self.outputs[: valve - 1]:
                raise ValueError(f"{where} already drives another valve")
            if self.model_at(channel).role == "voltage" and self.amplifier_full_scale_a is None:
                raise ValueError(f"{where} is a voltage output, so amplifier_full_scale_a must be given")
        if self.input not in inputs:
            raise ValueError("pressure_channel is not an input (the coupler is terminal 1)")
        return self


class Valves(Section):
    rated_current_a: float = Field(0.165, ge=0.02, le=2)
    """From the coil's label. No command drives more."""
    dead_band_a: (
        Annotated[tuple[Annotated[float, Field(ge=0)], ...], Field(min_length=VALVES, max_length=VALVES)]
        | None
    ) = None
    """Where each valve begins to pass air at full supply, as `bof calibrate` measures it.

    Left out, it is the catalogue's.
    """
    sag_compensation: float = Field(1.0, ge=0, le=1)
    """The dead band grows as the supply sags; this share of the catalogue's growth is made up for."""

    def catalogue_dead_band_a(self, gauge_pa: float) -> float:
        gauge_pa = min(max(gauge_pa, _CATALOGUE_PA[0]), _CATALOGUE_PA[-1])
        i = bisect(_CATALOGUE_PA, gauge_pa, 1, len(_CATALOGUE_PA) - 1)
        (low_pa, high_pa), (low, high) = _CATALOGUE_PA[i - 1 : i + 1], _CATALOGUE_SHARE[i - 1 : i + 1]
        return self.rated_current_a * (low + (high - low) * (gauge_pa - low_pa) / (high_pa - low_pa))

    def dead_bands_a(self, supply_gauge_pa: float) -> tuple[float, ...]:
        return self.dead_band_a or (self.catalogue_dead_band_a(supply_gauge_pa),) * VALVES

    def limit_percent(self, model: Model) -> int:
        """The highest limit of a current terminal that keeps the coil within its rating."""
        return min(math.floor(100 * self.rated_current_a / model.nominal_a), 100)

    def top_a(self, bus: Bus, channel: Channel) -> float:
        """The current of a full opening."""
        model = bus.model_at(channel)
        if model.role == "current":
            return min(HEADROOM * self.rated_current_a, self.limit_percent(model) / 100 * model.nominal_a)
        return min(HEADROOM * self.rated_current_a, bus.amplifier_full_scale_a or 0.0)


class Pressure(Section):
    supply_gauge_pa: float = Field(600_000.0, gt=0, le=1_000_000)
    """The regulator's setting, with all valves closed."""
    full_scale_gauge_pa: float = Field(1_000_000.0, gt=0)
    """What the transmitter reads at the top of its range."""
    max_gauge_pa: float = Field(720_000.0, gt=0)
    """A supply above this pauses the run."""
    sag_openings: float = Field(4.0, gt=0)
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
