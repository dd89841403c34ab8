import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bof_core.rig.bus import ATMOSPHERE_PA, Pressure
from bof_driver.supply import ERROR, INVALID, OVERRANGE, SupplyCheck

PRESSURE = Pressure()


def faults(readings):
    """The verdict on each (gauge pressure, status, sum of openings), 50 ms apart."""
    check = SupplyCheck(PRESSURE)
    return [
        check.update(i * 50_000_000, PRESSURE.raw(ATMOSPHERE_PA + gauge_pa), status, total)
        for i, (gauge_pa, status, total) in enumerate(readings)
    ]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 4.5, 9]), st.integers(1, 60)), max_size=12),
    st.floats(0.05, 1),
)
def test_the_normal_sag_is_never_a_fault(phases, lag_s):
    rng, gauge_pa, readings = np.random.default_rng(0), 600e3, []
    for total, steps in [(9, 100), (0, 20), *phases]:
        for _ in range(steps):
            gauge_pa += (600e3 / math.hypot(1, total / 4) - gauge_pa) * -math.expm1(-0.05 / lag_s)
            readings.append((gauge_pa + rng.normal(0, 1e3), 0, total))
    assert not any(faults(readings))


@pytest.mark.parametrize(
    ("reading", "cause", "within"),
    [
        ((0, ERROR | 1, 0), "broken wire", 0),
        ((800e3, 0, 0), "too high", 10),
        ((1e6, ERROR | OVERRANGE, 0), "too high", 0),
        ((290e3, 0, 0), "too low", 10),  # which is normal with all valves open
        ((120e3, 0, 9), "too low", 10),
        ((600e3, INVALID, 0), "bus is down", 0),
    ],
)
def test_a_fault_is_named_and_ends(reading, cause, within):
    sound = [(600e3, 0, 0)]
    verdicts = faults(sound * 5 + [reading] * 20 + sound * 25)
    assert not any(verdicts[:5])
    assert all(cause in verdict for verdict in verdicts[5 + within : 25])
    assert verdicts[-1] == ""


def test_no_air_at_the_start_is_a_fault_at_once():
    assert "too low" in faults([(0, 0, 0)])[0]


def test_a_spike_is_no_fault():
    assert not any(faults([(600e3, 0, 0), (900e3, 0, 0), (0, 0, 0), (600e3, 0, 0)]))
