import numpy as np
import pytest
from scipy.signal import lfilter

from bof_driver.dead_band import SAMPLE_S, fit_dead_band

CURRENTS_A = np.concatenate([np.linspace(0.04, 0.16, 150), np.linspace(0.16, 0.04, 150)])
NOISE_PA = np.random.default_rng(0).normal(0, 1000, 300)


@pytest.mark.parametrize(("knee_a", "lag_s"), [(0.065, 0.05), (0.1, 0.2), (0.125, 0.5)])
def test_the_knee_is_found_through_noise_and_lag(knee_a, lag_s):
    opening = np.maximum(CURRENTS_A - knee_a, 0) / (0.165 - knee_a)
    settled_pa = 600e3 / np.hypot(1, (1 + opening) / 4)
    kept = np.exp(-SAMPLE_S / lag_s)
    gauge_pa = settled_pa[0] + lfilter([1 - kept], [1, -kept], settled_pa - settled_pa[0])
    assert fit_dead_band(CURRENTS_A, gauge_pa + NOISE_PA) == pytest.approx(knee_a, abs=0.003)


@pytest.mark.parametrize("gauge_pa", [NOISE_PA, 0 * NOISE_PA, NOISE_PA + np.linspace(0, -20e3, 300)])
def test_a_valve_that_passes_no_air_has_none(gauge_pa):
    assert fit_dead_band(CURRENTS_A, 600e3 + gauge_pa) is None
