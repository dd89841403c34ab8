"""A learned model of one step of the box. All balls share it, so each step teaches it three times."""

import math

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, huber_loss, softplus

from bof_agent.networks import hidden_layers, seeded
from bof_agent.optimiser import Adam, Averaged
from bof_agent.presets import Architecture
from bof_core.observation import HISTORY, supply_share
from bof_core.rig import BALLS, VALVES, Rig
from bof_core.rig.bus import ATMOSPHERE_PA
from bof_core.steps import Steps

Array = NDArray[np.float32]

WIDTH = 64
LEARNING_RATE, WEIGHT_DECAY = 1e-2, 0.2
AVERAGED_UPDATES = 200
KICK_M_S = 1 / 3
"""The unit of a change in velocity from one step to the next."""
PRESSURE_UNIT = 0.015
"""Of a change in the supply's share. It is small, so that the cost of air is learned early."""
MIN_LOG_SCALE = -3.5
UNSEEN_LOGIT = -5.0
"""At first, a ball is taken to be in sight."""

_BALLS = len(BALLS)
LUCK = (_BALLS, 3)
"""The standard logistic deviates of one step: for each ball's x, its y, and whether it is seen."""
_LAGS = 3  # the actions that still move a ball
_OFFSETS = np.array([0, 0.5, -0.5, 1.1, -1.1, 2.2, -2.2])  # of the kernels, in nozzle pitches
_WIDTHS = np.array([0.35, 0.35, 0.35, 0.5, 0.5, 0.9, 0.9])
_OWN, _NEIGHBOURS = 18, 6
_AIR = _OWN + _NEIGHBOURS
_NOZZLES = _AIR + _LAGS * (1 + len(_OFFSETS))
_INPUTS = _NOZZLES + VALVES
_jit = numba.njit(cache=True, error_model="numpy")


class Dynamics:
    """Predicts each ball's change of velocity with its spread, whether it is seen, and the pressure.

    Its input is windows [state, HISTORY + 1] of records. The last holds the action, and its outcome.
    """

    def __init__(self, rig: Rig, seed: int, device: torch.device) -> None:
        self._rig, self._device = rig, device
        self._size_m = np.array([rig.box.width_m, rig.box.height_m], np.float32)
        self._kick_m = KICK_M_S * rig.control.period_s
        with seeded(seed):
            hidden = hidden_layers(Architecture(width=WIDTH))
            self._network = nn.Sequential(nn.Linear(_INPUTS, WIDTH), *hidden, nn.Linear(WIDTH, 6)).to(device)
        self._optimiser = Adam(self._network.parameters(), LEARNING_RATE, max_norm=10)
        self._averaged = Averaged(self._network, self._optimiser, AVERAGED_UPDATES)

    def fit(self, windows: Steps, parts: int) -> None:
        """Makes one update on each of `parts` parts of the windows."""
        position_m, share = windows["position_m"], supply_share(windows[:, -2:], self._rig)
        outcomes = np.empty((len(windows), _BALLS, 4), np.float32)
        outcomes[..., :2] = (position_m[:, -1] - 2 * position_m[:, -2] + position_m[:, -3]) / self._kick_m
        outcomes[..., 2] = ~windows["seen"][:, -1]
        outcomes[..., 3] = np.diff(share) / PRESSURE_UNIT
        wanted = torch.from_numpy(outcomes).flatten(0, 1).to(self._device)
        for inputs, outcome in zip(self._inputs(windows).chunk(parts), wanted.chunk(parts), strict=True):
            kick, unseen, rise = outcome.split_with_sizes([2, 1, 1], 1)
            mean, log_scale, logit, predicted_rise = _outputs(self._network(inputs))
            # A logistic distribution, since bounces give the errors long tails.
            z = (kick - mean).div(log_scale.exp()).abs()
            loss = ((z + 2 * softplus(-z) + log_scale) * (1 - unseen)).mean()
            loss = loss + binary_cross_entropy_with_logits(logit, unseen) + huber_loss(predicted_rise, rise)
            loss.backward()
            self._optimiser.step()
            self._optimiser.weights.mul_(1 - LEARNING_RATE * WEIGHT_DECAY)
            self._averaged.follow()

    def complete(self, windows: Steps, luck: Array) -> None:
        """Writes the outcome of each window's last action into that record. `luck` is [state, *LUCK]."""
        mean, log_scale, logit, rise = (
            part.cpu().numpy().reshape(len(windows), _BALLS, -1)
            for part in _outputs(self._averaged.network(self._inputs(windows)))
        )
        seen = luck[..., 2:] > logit
        earlier_m, now_m = windows["position_m"][:, -3], windows["position_m"][:, -2]
        kick = (mean + np.exp(log_scale) * luck[..., :2].clip(-5, 5)).clip(-30, 30)
        radius_m, outcome = self._rig.box.ball_radius_m, windows[:, -1]
        next_m = (2 * now_m - earlier_m + self._kick_m * kick).clip(radius_m, self._size_m - radius_m)
        outcome["position_m"], outcome["seen"] = np.where(seen, next_m, now_m), seen[..., 0]
        share = supply_share(windows[:, -2], self._rig) + PRESSURE_UNIT * rise.mean((1, 2))
        outcome["pressure_pa"] = ATMOSPHERE_PA + self._rig.pressure.supply_gauge_pa * share.clip(0, 1.5)

    def state(self) -> dict[str, Tensor]:
        """The live tensors: copying into them restores a checkpoint."""
        return self._optimiser.state() | {"average": self._averaged.weights}

    def _inputs(self, windows: Steps) -> Tensor:
        box = self._rig.box
        inputs = _encode(
            np.ascontiguousarray(windows["position_m"][:, :HISTORY]),
            np.ascontiguousarray(windows["seen"][:, :HISTORY]),
            np.ascontiguousarray(windows["action"][:, -_LAGS:]),
            supply_share(windows[:, -2], self._rig),
            np.array(box.nozzles_m, np.float32),
            self._size_m,
            box.ball_radius_m,
            self._kick_m,
        )
        return torch.from_numpy(inputs).flatten(0, 1).to(self._device)


def _outputs(raw: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    mean, log_scale, logit, rise = raw.split_with_sizes([2, 2, 1, 1], 1)
    return mean, log_scale.clamp(MIN_LOG_SCALE, 2), logit + UNSEEN_LOGIT, rise


@_jit
def _encode(
    position_m: Array,
    seen: NDArray[np.bool_],
    actions: Array,
    supply: Array,
    nozzles_m: Array,
    size_m: Array,
    radius_m: float,
    kick_m: float,
) -> Array:
    """Inputs [state, ball, _INPUTS]: the ball's own motion, the balls near it, and the air that it gets."""
    inputs = np.zeros((len(position_m), _BALLS, _INPUTS), np.float32)
    pitch = size_m[0] / VALVES
    for row in range(len(inputs)):
        for ball in range(_BALLS):
            out, path = inputs[row, ball], position_m[row, :, ball]
            for axis in range(2):
                at, size, own = path[3, axis], size_m[axis], out[7 * axis :]
                move, earlier = at - path[2, axis], path[2, axis] - path[1, axis]
                own[0], own[1] = 3.5 * (at / size - 0.5), move / kick_m / 2
                own[2] = min(max((move - earlier) / kick_m, -3), 3)
                own[3] = min(max((earlier - path[1, axis] + path[0, axis]) / kick_m, -3), 3)
                own[4] = (min(max(at + move, radius_m), size - radius_m) - at - move) / kick_m  # a bounce
                own[5] = 2 * math.exp(-max(at / radius_m - 1, 0))
                own[6] = 2 * math.exp(-max((size - at) / radius_m - 1, 0))
            out[14] = 2 * math.exp(-max(path[3, 1], 0) / (2 * pitch))
            out[15], out[16], out[17] = not seen[row, 3, ball], not seen[row, 2, ball], 4 * supply[row] - 3

            for other in range(_BALLS):
                if other != ball:
                    dx = (path[3, 0] - position_m[row, 3, other, 0]) / radius_m
                    dy = (path[3, 1] - position_m[row, 3, other, 1]) / radius_m
                    vx = dx - (path[2, 0] - position_m[row, 2, other, 0]) / radius_m
                    vy = dy - (path[2, 1] - position_m[row, 2, other, 1]) / radius_m
                    near = 2 * math.exp(-((dx + vx / 2) ** 2 + (dy + vy / 2) ** 2) / 6)
                    for i, value in enumerate((dx, dy, vx, vy, 1.0)):
                        out[_OWN + i] += near * value
                    if dy > 0:  # the other ball is in the way of the air
                        out[_OWN + 5] += 2 * math.exp(-dx * dx / 3 - dy / 8)

            for valve in range(VALVES):
                for lag in range(_LAGS):
                    out[_AIR + lag] += actions[row, lag, valve] / 3
                for k in range(len(_OFFSETS)):
                    u = ((nozzles_m[valve] - path[3, 0]) / pitch - _OFFSETS[k]) / _WIDTHS[k]
                    if abs(u) < 3.5:
                        weight = 3 * supply[row] ** 2 * math.exp(-u * u / 2)
                        for lag in range(_LAGS):
                            out[_AIR + _LAGS * (k + 1) + lag] += weight * actions[row, lag, valve] ** 2
                        if k == 0:  # by name too, since one may be weak or dead
                            out[_NOZZLES + valve] = weight / 2 * actions[row, 1, valve] ** 2
    return inputs
