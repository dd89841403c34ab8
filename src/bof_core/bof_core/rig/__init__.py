"""The rig file: one validated description of the box, its parts and its twin."""

from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from bof_core import yamlfile
from bof_core.rig.box import BALLS, VALVES, Box, Control
from bof_core.rig.bus import Bus, Pressure, Valves
from bof_core.rig.camera import Calibration, Camera
from bof_core.rig.twin import TwinParameters

__all__ = ["BALLS", "VALVES", "Rig", "load_rig"]


class Rig(yamlfile.Section):
    format_version: Literal[1] = 1
    box: Box = Box()
    control: Control = Control()
    bus: Bus = Bus()
    valves: Valves = Valves()
    pressure: Pressure = Pressure()
    camera: Camera = Camera()
    calibration: Calibration | None = None
    twin: TwinParameters = TwinParameters()

    @model_validator(mode="after")
    def _delay_leaves_time_to_act(self) -> Self:
        if self.twin.camera_delay_s >= self.control.max_command_age_s:
            raise ValueError("twin.camera_delay_s must be less than control.max_command_age_s")
        return self

    @model_validator(mode="after")
    def _valves_can_open(self) -> Self:
        dead_bands_a = self.valves.dead_bands_a(self.pressure.supply_gauge_pa)
        for valve, (channel, dead_band_a) in enumerate(zip(self.bus.outputs, dead_bands_a, strict=True), 1):
            if dead_band_a >= (top_a := self.valves.top_a(self.bus, channel)):
                raise ValueError(
                    f"valve {valve} opens at {dead_band_a:.3f} A, but terminal {channel.terminal} can give "
                    f"only {top_a:.3f} A within valves.rated_current_a"
                )
        return self


def load_rig(path: Path | str | None = None) -> Rig:
    """The default rig, with the file at `path` laid over it. A section may name a file that holds it."""
    if path is None:
        return Rig()
    data = yamlfile.read(path)
    for key, value in data.items():
        if isinstance(value, str) and value.lower().endswith((".yaml", ".yml")):
            data[key] = yamlfile.read(Path(path).parent / Path(value).expanduser())
    return yamlfile.validate(yamlfile.merged(Rig().model_dump(), data), Rig, str(path))
