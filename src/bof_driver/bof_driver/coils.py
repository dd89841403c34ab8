"""From openings to coil currents to the terminals' counts, and the judgement of what is measured."""

from bof_core.rig import Rig
from bof_core.rig.bus import FULL_SCALE
from bof_driver.link import BusError

RAMP_SHARE = 0.25
"""The ramp ends at this share of the rating, where the catalogue's valve is still shut at any pressure."""
OVERCURRENT_CYCLES = 3
NO_CURRENT_S = 0.3

_SCALING = "measure it with an ammeter, then see 'Current scaling' in docs/hardware.md"


def _overcurrent(cause: str) -> BusError:
    return BusError("coils", f"overcurrent: {cause}", _SCALING, latches=True)


class Coil:
    def __init__(self, rig: Rig, valve: int) -> None:
        """`valve` counts from 1."""
        bus, self._valves = rig.bus, rig.valves
        self.valve, self.channel = valve, bus.outputs[valve - 1]
        model = bus.model_at(self.channel)
        self.wiring = (
            f"channel {self.channel.channel} of terminal {self.channel.terminal} "
            f"({bus.terminals[self.channel.terminal - 1]})"
        )
        self.is_measured = model.role == "current"
        self.top_a = rig.valves.top_a(bus, self.channel)
        self.readback_step_a = model.nominal_a / bus.readback_full_scale
        if not self.is_measured:
            self._full_scale_a = bus.amplifier_full_scale_a or 0.0
        elif bus.output_full_scale == "limit":
            self._full_scale_a = model.nominal_a * rig.valves.limit_percent(model) / 100
        else:
            self._full_scale_a = model.nominal_a
        self._slack_a = 0.003 * model.nominal_a  # the resolution of its measurement
        self._dead_band_a = rig.valves.dead_bands_a(rig.pressure.supply_gauge_pa)[valve - 1]
        self._catalogue_a = rig.valves.catalogue_dead_band_a(rig.pressure.supply_gauge_pa)
        rated_a = rig.valves.rated_current_a
        self.ramp_top_a = min(RAMP_SHARE * rated_a, max(0.6 * self._dead_band_a, 0.1 * rated_a), self.top_a)
        self._cycles_over, self._followed_s = 0, 0.0

    def current_a(self, opening: float, gauge_pa: float) -> float:
        """Spreads the openings above 0 between the dead band at this pressure and the top."""
        if not 0 < opening <= 1:
            return 0.0
        growth_a = self._valves.catalogue_dead_band_a(gauge_pa) - self._catalogue_a
        dead_band_a = min(self._dead_band_a + self._valves.sag_compensation * growth_a, self.top_a)
        return dead_band_a + opening * (self.top_a - dead_band_a)

    def counts(self, current_a: float) -> int:
        """The terminal's output value. Every current passes through here, and none above the top."""
        if not current_a > 0:
            return 0
        return min(int(min(current_a, self.top_a) / self._full_scale_a * FULL_SCALE), FULL_SCALE)

    def judge_ramp(self, set_a: float, measured_a: float) -> BusError | None:
        """What is wrong if `measured_a` flows at a step of the ramp. Too little counts only at its top."""
        tolerance_a = 0.1 * set_a + self._slack_a
        cause = f"valve {self.valve} draws {measured_a * 1e3:.1f} mA where {set_a * 1e3:.1f} mA was set"
        if measured_a > set_a + tolerance_a:
            return _overcurrent(cause)
        if set_a < self.ramp_top_a or measured_a >= set_a - tolerance_a:
            return None
        return self._not_wired() if measured_a < 0.01 * set_a else BusError("coils", cause, _SCALING)

    def watch(self, set_a: float, measured_a: float, now_s: float) -> None:
        """Takes each cycle's measurement, and raises on a current that stays too high or stays away."""
        rated_a = self._valves.rated_current_a
        self._cycles_over = self._cycles_over + 1 if measured_a > rated_a else 0
        if self._cycles_over >= OVERCURRENT_CYCLES:
            cause = (
                f"valve {self.valve} draws {measured_a * 1e3:.0f} mA, and is rated for {rated_a * 1e3:.0f} mA"
            )
            raise _overcurrent(cause)
        if set_a <= self.ramp_top_a or measured_a >= 0.5 * min(set_a, self.top_a):
            self._followed_s = now_s
        elif now_s - self._followed_s > NO_CURRENT_S:
            raise self._not_wired()

    def _not_wired(self) -> BusError:
        return BusError("coils", f"valve {self.valve} draws no current", f"check its wires at {self.wiring}")
