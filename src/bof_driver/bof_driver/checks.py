"""What `bof doctor` checks of the bus, the coils and the air. Each check rests on those before it."""

from collections.abc import Iterator
from contextlib import closing
from statistics import fmean
from typing import NamedTuple

from bof_core.rig import VALVES, Rig
from bof_core.rig.bus import ATMOSPHERE_PA
from bof_driver.bus import Access
from bof_driver.coils import Coil
from bof_driver.link import BusError, Report
from bof_driver.manual import CLOSED, ManualBus
from bof_driver.supply import SupplyCheck

MIN_CYCLE_HZ = 500


class Check(NamedTuple):
    name: str
    ok: bool | None
    """None if it could not be made."""
    detail: str
    remedy: str = ""


_COILS = [f"coil {valve}" for valve in range(1, VALVES + 1)]
_NAMES = [
    "stop",
    "interface",
    "rights",
    "terminals",
    *_COILS,
    "supply",
    "supply under flow",
    "bus timing",
    "watchdog",
]


def check_bus(rig: Rig, access: Access) -> Iterator[Check]:
    """Yields every check once. All valves open for a second or two."""
    left = list(_NAMES)
    with closing(ManualBus(rig, access, "bof doctor", dwell_s=2.0)) as bus:
        try:
            for check in _checks(rig, access, bus):
                left.remove(check.name)
                yield check
        except BusError as error:
            name = error.part if error.part in left else left[0]
            left.remove(name)
            yield Check(name, False, error.cause, error.remedy)
    yield from (Check(name, None, "not checked") for name in left)


def _checks(rig: Rig, access: Access, bus: ManualBus) -> Iterator[Check]:
    report = bus.start()
    refusal = BusError(*report.refusal) if report.refusal else None
    for name, detail in [
        ("stop", "not latched"),
        ("interface", f"{access.interface} has a link"),
        ("rights", "the bus process may send raw frames"),
        ("terminals", f"{', '.join(rig.bus.terminals)} are set up and in OP"),
    ]:
        if refusal and (
            refusal.part == name or (name == "terminals" and refusal.part == "coils" and not report.ramp_a)
        ):
            raise refusal
        yield Check(name, True, detail)
    coils = [Coil(rig, valve) for valve in range(1, VALVES + 1)]
    yield from map(_coil, coils, report.ramp_a)

    resting = bus.drive(1.0, lambda _: CLOSED)
    yield (supply := _supply(rig, resting))
    yield _timing(rig, resting)
    if refusal:
        return
    if supply.ok:
        yield _supply_under_flow(rig, bus.drive(2.0, lambda _: [coil.top_a for coil in coils]))
    if any(coil.is_measured for coil in coils):
        bus.process.test_watchdog()
        yield _watchdog(rig, bus.wait(lambda report: report.watchdog_failures is not None))


def _coil(coil: Coil, ramp_a: tuple[float, float | None]) -> Check:
    (set_a, measured_a), name = ramp_a, _COILS[coil.valve - 1]
    if measured_a is None:
        return Check(name, None, "a voltage output measures no current; bof calibrate shows whether it opens")
    if error := coil.judge_ramp(set_a, measured_a):
        return Check(name, False, error.cause, error.remedy)
    return Check(name, True, f"draws {measured_a * 1e3:.1f} mA where {set_a * 1e3:.1f} mA is set")


def _settled_gauge_pa(rig: Rig, reports: list[Report]) -> float:
    return fmean(rig.pressure.absolute_pa(report.analog_value) for report in reports[-10:]) - ATMOSPHERE_PA


def _supply_fault(name: str, rig: Rig, report: Report, total_opening: float) -> Check | None:
    fault = SupplyCheck(rig.pressure).update(0, report.analog_value, report.analog_status, total_opening)
    cause, _, remedy = fault.rpartition(": ")
    return Check(name, False, cause, remedy) if fault else None


def _supply(rig: Rig, reports: list[Report]) -> Check:
    gauge_pa, wanted_pa = _settled_gauge_pa(rig, reports), rig.pressure.supply_gauge_pa
    detail = f"{gauge_pa / 1e3:.0f} kPa with the valves closed"
    if fault := _supply_fault("supply", rig, reports[-1], 0):
        return fault
    if abs(gauge_pa - wanted_pa) > 0.1 * wanted_pa:
        remedy = f"set the regulator to {wanted_pa / 1e3:.0f} kPa, or correct the rig file's pressure section"
        return Check("supply", False, detail, remedy)
    return Check("supply", True, detail)


def _supply_under_flow(rig: Rig, reports: list[Report]) -> Check:
    name, gauge_pa = "supply under flow", _settled_gauge_pa(rig, reports)
    if fault := next((report.fault for report in reports if report.fault), ""):
        cause, _, remedy = fault.rpartition(": ")
        return Check(name, False, cause, remedy)
    share = gauge_pa / rig.pressure.supply_gauge_pa
    detail = f"{gauge_pa / 1e3:.0f} kPa with all valves open"
    if share > 0.99:
        return Check(name, False, f"{detail}, so no air flows", "check the hoses, and the amplifiers' power")
    if share > 0:
        detail += f", which fits pressure.sag_openings: {VALVES / (share**-2 - 1) ** 0.5:.1f}"
    if fault_check := _supply_fault(name, rig, reports[-1], VALVES):
        return Check(
            name, False, detail, f"{fault_check.remedy}; if they are sound, put that in the rig file"
        )
    return Check(name, True, detail)


def _timing(rig: Rig, reports: list[Report]) -> Check:
    first, last = reports[0], reports[-1]
    rate_hz = (last.cycles - first.cycles) / (last.steady_ns - first.steady_ns) * 1e9
    longest_s = max(report.longest_cycle_s for report in reports[1:])
    detail = f"{rate_hz:.0f} cycles a second, the longest {longest_s * 1e3:.1f} ms"
    if rate_hz >= MIN_CYCLE_HZ and longest_s < rig.bus.watchdog_s / 2:
        return Check("bus timing", True, detail)
    return Check(
        "bus timing", False, detail, "end other programs, or see 'Real-time priority' in docs/hardware.md"
    )


def _watchdog(rig: Rig, report: Report) -> Check:
    if report.watchdog_failures:
        detail = f"the current of valve {report.watchdog_failures[0]} stays on when the frames stop"
        return Check("watchdog", False, detail, "do not run unattended, and replace that terminal")
    return Check(
        "watchdog", True, f"the terminals cut the current {rig.bus.watchdog_s:g} s after the last frame"
    )
