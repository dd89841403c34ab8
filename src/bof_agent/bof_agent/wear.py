"""Looks after an unattended rig: rests for the coils and the compressor, and balls that are stuck."""

import math

import numpy as np

from bof_core.rig import BALLS, VALVES, Rig
from bof_core.steps import Phase, Steps
from bof_core.task import Task

STUCK_BURSTS = 60
"""A free ball sits through this many bursts by chance less than once in ten million times."""


class Wear:
    def __init__(self, rig: Rig, task: Task) -> None:
        self._rig = rig
        self._watched = [BALLS.index(ball) for ball in task.balls]
        self._steps: list[Steps] = []
        self._place_m = np.zeros((len(BALLS), 2))
        self._still_frames = np.zeros(len(BALLS))
        self._limits = np.array([rig.control.max_coil_duty] * VALVES + [rig.control.max_air_duty])

    def add(self, step: Steps) -> None:
        self._steps.append(step)

    def end_episode(self) -> tuple[int, str]:
        """The frames of rest that bring this episode within the duty limits, and which ball is stuck."""
        steps, self._steps = (
            np.frombuffer(b"".join(map(np.ndarray.tobytes, self._steps)), self._steps[0].dtype),
            [],
        )
        control, powered = self._rig.control, steps["action"] > 0
        frames_on = np.append(powered.sum(axis=0), powered.any(axis=1).sum())
        rest = max(math.ceil((frames_on / self._limits).max()) - len(steps), 0)

        away_m = np.linalg.norm(steps["position_m"] - self._place_m, axis=-1).max(axis=0)
        moved = away_m > self._rig.box.ball_radius_m / 2
        self._place_m[moved] = steps["position_m"][-1, moved]
        self._still_frames = ~moved * (self._still_frames + (steps["phase"] == Phase.RESET).sum())
        stuck = [
            ball for ball in self._watched if self._still_frames[ball] >= STUCK_BURSTS * control.burst_steps
        ]
        self._still_frames[stuck] = 0
        return rest, f"the resets no longer move the {BALLS[stuck[0]]} ball" if stuck else ""
