"""The simulated box: one control period at a time, seen through a late and imperfect camera."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bof_core.episode import Sensed
from bof_core.rig import BALLS, VALVES, Rig
from bof_core.rig.bus import ATMOSPHERE_PA
from bof_sim import physics

_BLOCK = 256  # periods of noise drawn at once


@dataclass(frozen=True)
class View:
    """What reaches the sensors: the balls as they were at the exposure, and the pressure now."""

    position_m: NDArray[np.float64]
    velocity_m_s: NDArray[np.float64]
    visible: NDArray[np.bool_]
    pressure_pa: float


class Twin:
    """The same seed and openings give the same motion, however often it is looked at.

    `position_m` and `velocity_m_s` [ball, xy] are the true state, and may be written to.
    """

    def __init__(self, rig: Rig, seed: int = 0) -> None:
        self.rig = rig
        self.tick = 0
        self._rng = np.random.default_rng(seed)
        self._constants = physics.constants(rig)
        dt = float(self._constants["dt"][0])
        self._substeps = round(rig.control.period_s / dt)
        self._state = np.zeros(1, physics.STATE)
        self._state["pressure"] = 1
        self._state["drift"] = self._rng.standard_normal(VALVES)
        self.position_m, self.velocity_m_s = self._state["position"][0], self._state["velocity"][0]
        thirds = self._rng.permutation(len(BALLS)) + 0.5
        self.position_m[:, 0] = thirds * rig.box.width_m / len(BALLS)
        self.position_m[:, 1] = rig.box.ball_radius_m
        self._trail = np.zeros((round(rig.twin.camera_delay_s / dt) + 1, len(BALLS), 4))
        self._trail[..., :2] = self.position_m
        self._command = np.zeros(VALVES)
        self._draw_noise()

    def step(self, openings: ArrayLike) -> None:
        """Runs one control period with these nine openings in [0, 1]."""
        self._command[:] = openings
        noise = self._air_noise[self.tick % _BLOCK]
        physics.advance(self._state, self._constants, self._command, noise, self._trail)
        self.tick += 1
        if self.tick % _BLOCK == 0:
            self._draw_noise()

    def view(self) -> View:
        state, row = self._state[0], self.tick % _BLOCK
        exposed = self._trail[(state["substeps"] + 1) % len(self._trail)].copy()  # the ring's oldest
        visible = self._visible[row].copy()
        for left, bottom, right, top in self.rig.twin.blind_spots_m:
            visible &= ~((exposed[:, :2] >= (left, bottom)) & (exposed[:, :2] <= (right, top))).all(axis=1)
        gauge_pa = state["pressure"] * self.rig.pressure.supply_gauge_pa + self._pressure_noise_pa[row]
        return View(exposed[:, :2], exposed[:, 2:], visible, float(ATMOSPHERE_PA + gauge_pa))

    def sense(self) -> Sensed:
        """What the camera and the detector would report, without rendering a frame."""
        view, period_ns = self.view(), round(self.rig.control.period_s * 1e9)
        exposure_ns = self.tick * period_ns
        return Sensed(
            exposure_ns=exposure_ns,
            position_m=view.position_m + self._camera_noise_m[self.tick % _BLOCK],
            seen=view.visible,
            pressure_pa=view.pressure_pa,
            actuation_ns=exposure_ns - period_ns + round(self.rig.twin.camera_delay_s * 1e9),
        )

    def _draw_noise(self) -> None:
        rng, twin = self._rng, self.rig.twin
        self._air_noise = rng.standard_normal((_BLOCK, self._substeps, physics.NOISE))
        self._camera_noise_m = rng.normal(0, twin.camera_noise_m, (_BLOCK, len(BALLS), 2))
        self._pressure_noise_pa = rng.normal(0, twin.pressure_noise_pa, _BLOCK)
        self._visible = rng.random((_BLOCK, len(BALLS))) >= twin.camera_dropout
