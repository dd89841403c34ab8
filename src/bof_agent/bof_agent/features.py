"""An observation in the balls' frames.

Air acts on a ball through the nozzles that are near it, wherever in the box that is. So each ball carries
a few Gaussian kernels over the nozzles, and what is learned about one nozzle holds for all nine.
"""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from bof_core.observation import PAST_ACTIONS, SLICES
from bof_core.rig import BALLS, VALVES

Array = NDArray[np.float32]

_BALLS = len(BALLS)
PER_BALL = 5
KERNELS = _BALLS * PER_BALL
KERNEL_SPACING = 0.77  # in nozzle pitches, as all short lengths here are
KERNEL_WIDTH = 0.64
_OWN, _PAIR, _GOAL = 10, 3, 4
STATE = _BALLS * (_OWN + _PAIR) + _GOAL + 1 + PAST_ACTIONS * (KERNELS + 1)
SIZE = STATE + KERNELS * VALVES
"""A row of features holds the state, then the kernels [KERNELS, VALVES]."""
_VELOCITY_GAIN = 1.5

_POSITION = SLICES["position"].stop - 2 * _BALLS  # the newest
_VELOCITY, _SEEN, _PRESSURE, _ACTION, _TARGET = (
    SLICES[name].start for name in ("velocity", "seen", "pressure", "action", "goal")
)
_jit = numba.njit(cache=True, error_model="numpy")


@_jit
def encode(
    observations: Array, nozzles_m: Array, size_m: Array, period_s: float, attention: Array, goal_ball: int
) -> Array:
    """Features [state, SIZE]. All that concerns a ball is scaled by its `attention`."""
    features = np.zeros((len(observations), SIZE), np.float32)
    width, height = size_m[0], size_m[1]
    pitch = width / VALVES
    at = np.empty((_BALLS, 2))
    for row in range(len(observations)):
        o, out = observations[row], features[row]
        for ball in range(_BALLS):  # where it will be when the action takes hold
            for axis in range(2):
                i = 2 * ball + axis
                at[ball, axis] = (o[_POSITION + i] + 1) / 2 * size_m[axis] + period_s * o[_VELOCITY + i]

        n = 0
        for ball in range(_BALLS):
            x, y, gain = at[ball, 0], at[ball, 1], attention[ball]
            low = gain * math.exp(-max(y, 0) / (2 * pitch))  # near the floor, single jets are felt
            across, along = _between_nozzles(x, nozzles_m, pitch)
            for value in (
                gain * 3.5 * (x / width - 0.5),
                gain * 3.5 * (y / height - 0.5),
                gain * _VELOCITY_GAIN * o[_VELOCITY + 2 * ball],
                gain * _VELOCITY_GAIN * o[_VELOCITY + 2 * ball + 1],
                o[_SEEN + ball] - 1.0,
                2 * low,
                low * across,
                low * along,
                gain * (math.exp(-max(x, 0) / pitch) - math.exp(-max(width - x, 0) / pitch)),
                gain * math.exp(-max(height - y, 0) / pitch),
            ):
                out[n] = value
                n += 1
            other = (ball + 1) % _BALLS
            both = max(gain, attention[other]) * math.sqrt(min(gain, attention[other]))
            dx, dy = (x - at[other, 0]) / pitch, (y - at[other, 1]) / pitch
            out[n], out[n + 1], out[n + 2] = (
                both * _squash(dx),
                both * _squash(dy),
                2 * both / (1 + 2 * dx**2),
            )
            n += _PAIR
            for valve in range(VALVES):
                for k in range(PER_BALL):
                    u = ((nozzles_m[valve] - x) / pitch - (k - PER_BALL // 2) * KERNEL_SPACING) / KERNEL_WIDTH
                    if abs(u) < 4:
                        out[STATE + (ball * PER_BALL + k) * VALVES + valve] = gain * math.exp(-u * u / 2)

        if goal_ball >= 0:
            for axis in range(2):
                error = ((o[_TARGET + axis] + 1) / 2 * size_m[axis] - at[goal_ball, axis]) / pitch
                out[n + axis], out[n + 2 + axis] = _squash(error), 0.3 * error
        out[n + _GOAL] = 2 * o[_PRESSURE] - 1
        n += _GOAL + 1

        for past in range(PAST_ACTIONS):  # air that is still on its way, as the critic sees an action
            for valve in range(VALVES):
                opening = o[_ACTION + past * VALVES + valve]
                for k in range(KERNELS):
                    out[n + k] += opening * opening * out[STATE + k * VALVES + valve]
                out[n + KERNELS] += opening / 4
            n += KERNELS + 1
    return features


@_jit
def _squash(pitches: float) -> float:
    return pitches / math.sqrt(2 + pitches**2)


@_jit
def _between_nozzles(x: float, nozzles_m: Array, pitch: float) -> tuple[float, float]:
    """The cosine and sine of the ball's place on the row of nozzles, with one turn to a pitch."""
    offset = x - nozzles_m[0]
    for nozzle in nozzles_m:
        if abs(x - nozzle) < abs(offset):
            offset = x - nozzle
    return math.cos(2 * math.pi * offset / pitch), math.sin(2 * math.pi * offset / pitch)
