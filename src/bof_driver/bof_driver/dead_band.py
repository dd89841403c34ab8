"""Measures each valve's dead band from the drop of the supply pressure as its current rises and falls."""

import time
from collections.abc import Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.signal import lfilter
from tqdm import tqdm

from bof_core.errors import BofError
from bof_core.rig import VALVES, Rig
from bof_core.rig.bus import ATMOSPHERE_PA
from bof_driver.bus import Access
from bof_driver.coils import Coil
from bof_driver.link import BusError, Report
from bof_driver.manual import ManualBus
from bof_driver.supply import SupplyCheck

SETTLE_S, SWEEP_S, SAMPLE_S = 1.5, 6.0, 0.02
_LAGS_S = np.geomspace(0.02, 1.0, 16)

Array = NDArray[np.float64]


def fit_dead_band(currents_a: Array, gauge_pa: Array) -> float | None:
    """The current past which the pressure drops, from samples SAMPLE_S apart; None if it never does.

    The drop is taken to follow the current above the dead band, and its square, through one lag.
    """
    knees_a = np.linspace(currents_a.min(), currents_a.max(), 200)[:-8]
    excess = np.maximum(currents_a - knees_a[:, None], 0) / np.ptp(currents_a)
    drop_pa = gauge_pa.mean() - gauge_pa
    fits = []
    for kept in np.exp(-SAMPLE_S / _LAGS_S):
        terms = lfilter([1 - kept], [1, -kept], np.stack([excess, excess**2], axis=-1), axis=1)
        terms -= terms.mean(axis=1, keepdims=True)
        fits += [(nnls(term, drop_pa)[1], knee_a) for term, knee_a in zip(terms, knees_a, strict=True)]
    residual, knee_a = min(fits)
    return float(knee_a) if residual < 0.7 * np.linalg.norm(drop_pa) else None


def _sweep(bus: ManualBus, rig: Rig, coil: Coil, companion: Coil) -> float:
    """With a second valve wide open, the first trickle already shows: the drop grows as the flow's square."""

    def current_a(elapsed_s: float) -> float:
        share = 1 - abs(2 * max(elapsed_s - SETTLE_S, 0) / SWEEP_S - 1)
        return coil.ramp_top_a + share * (coil.top_a - coil.ramp_top_a)

    def currents_a(elapsed_s: float) -> list[float]:
        wanted_a = {coil.valve: current_a(elapsed_s), companion.valve: companion.top_a}
        return [wanted_a.get(valve, 0.0) for valve in range(1, VALVES + 1)]

    start_ns = time.monotonic_ns()
    reports = bus.drive(SETTLE_S + SWEEP_S, currents_a)
    _require_sound(rig, reports, total_opening=2)
    times_s = np.arange(SETTLE_S, SETTLE_S + SWEEP_S, SAMPLE_S)
    gauge_pa = np.interp(
        times_s,
        [(report.steady_ns - start_ns) * 1e-9 for report in reports],
        [rig.pressure.absolute_pa(report.analog_value) - ATMOSPHERE_PA for report in reports],
    )
    knee_a = fit_dead_band(np.array([current_a(time_s) for time_s in times_s]), gauge_pa)
    if knee_a is None:
        raise BofError(
            f"valve {coil.valve} does not lower the supply pressure: check its hoses and its nozzle"
        )
    # The valve opened at a supply that had already sagged a little.
    catalogue_a = rig.valves.catalogue_dead_band_a
    growth_a = catalogue_a(gauge_pa[:25].mean()) - catalogue_a(rig.pressure.supply_gauge_pa)
    return round(max(float(knee_a - growth_a), 0.0), 4)


def _require_sound(rig: Rig, reports: list[Report], total_opening: float) -> None:
    check = SupplyCheck(rig.pressure)
    for r in reports:
        if fault := r.fault or check.update(r.steady_ns, r.analog_value, r.analog_status, total_opening):
            raise BofError(f"cannot measure the dead bands: {fault}")


def measure_dead_bands(
    rig: Rig, access: Access, valves: Sequence[int] = range(1, VALVES + 1)
) -> tuple[float, ...]:
    """For `valves.dead_band_a`: midway between where each valve opens and closes, at full supply."""
    with closing(ManualBus(rig, access, "bof calibrate")) as bus:
        report = bus.start()
        if report.refusal:
            raise BusError(*report.refusal)
        _require_sound(rig, [report], total_opening=0)
        return tuple(
            _sweep(bus, rig, Coil(rig, valve), Coil(rig, (valve + 3) % VALVES + 1))
            for valve in tqdm(valves, "dead bands", unit="valve", disable=None)
        )
