"""Judges the air supply from the transmitter's readings. Only their stamps tell the time."""

import math

from bof_core.rig.bus import ATMOSPHERE_PA, Pressure

# The status word of an analog input.
OVERRANGE, ERROR, INVALID = 1 << 1, 1 << 6, 1 << 14

RECOVERY_S = 1.0
"""The time constant allowed to the supply for rising again after valves close."""
TRIP_S, CLEAR_S = 0.5, 1.0
"""A pressure must be out of bounds this long to be a fault, and any fault gone this long to be over."""


class SupplyCheck:
    def __init__(self, pressure: Pressure) -> None:
        self.pressure = pressure
        self.fault = ""
        self._expected_pa = pressure.supply_gauge_pa
        self._stamp_ns: int | None = None
        self._agreed_ns = 0  # when a reading last agreed with `fault`

    def update(self, stamp_ns: int, value: int, status: int, total_opening: float) -> str:
        """Takes one reading, and returns why the run must pause, if it must."""
        if status & INVALID:
            self._stamp_ns = None  # the first valid reading is judged afresh
            self.fault = "no pressure reading: the bus is down"
            return self.fault
        first = self._stamp_ns is None
        elapsed_s = 0.0 if self._stamp_ns is None else max(stamp_ns - self._stamp_ns, 0) * 1e-9
        self._stamp_ns = stamp_ns
        settled_pa = self.pressure.sagged_gauge_pa(total_opening)
        behind_pa = max(settled_pa - self._expected_pa, 0.0)
        self._expected_pa = settled_pa - behind_pa * math.exp(-elapsed_s / RECOVERY_S)

        finding = self._finding(self.pressure.absolute_pa(value) - ATMOSPHERE_PA, status)
        patience_s = CLEAR_S if self.fault else 0.0 if status & ERROR else TRIP_S
        if first or bool(finding) == bool(self.fault) or stamp_ns - self._agreed_ns >= patience_s * 1e9:
            self._agreed_ns = stamp_ns
            if finding.partition("(")[0] != self.fault.partition("(")[0]:  # one fault keeps one wording
                self.fault = finding
        return self.fault

    def _finding(self, gauge_pa: float, status: int) -> str:
        if status & ERROR and not status & OVERRANGE:
            return "broken wire at the pressure transmitter: check its loop and its 24 V"
        if gauge_pa > self.pressure.max_gauge_pa or status & OVERRANGE:
            return (
                f"supply too high ({gauge_pa / 1e3:.0f} kPa, over the limit of "
                f"{self.pressure.max_gauge_pa / 1e3:.0f} kPa): turn the regulator down"
            )
        if gauge_pa < self.pressure.min_fraction * self._expected_pa:
            return (
                f"supply too low ({gauge_pa / 1e3:.0f} kPa, where the rig file expects "
                f"{self._expected_pa / 1e3:.0f} kPa at this flow): check compressor, regulator and hoses"
            )
        return ""
