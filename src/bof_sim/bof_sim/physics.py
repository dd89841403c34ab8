"""The twin's reduced-order model: Gaussian jets, the return flow of a closed box, drag and contacts."""

import math
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from bof_core.rig import BALLS, VALVES, Rig

GRAVITY = 9.81
SUBSTEP_S = 0.005
_BALLS = len(BALLS)
NOISE = VALVES + 2 * _BALLS + 1
"""Normal deviates that one substep takes: each jet's angle, each ball's gust, one nozzle's drift."""

Array = NDArray[np.float64]
_jit = numba.njit(cache=True, error_model="numpy")

STATE = np.dtype(
    [
        ("substeps", np.int64),
        ("pressure", np.float64),  # gauge, as a share of the regulator's setting
        ("spool", np.float64, VALVES),  # the command after hysteresis
        ("opening", np.float64, VALVES),
        ("drift", np.float64, VALVES),
        ("angle", np.float64, VALVES),
        ("momentum", np.float64, VALVES),
        ("gust", np.float64, (_BALLS, 2)),
        ("position", np.float64, (_BALLS, 2)),
        ("velocity", np.float64, (_BALLS, 2)),
    ]
)


def constants(rig: Rig) -> NDArray[np.void]:
    """The rig's numbers as one record that compiled code can read."""
    substeps = math.ceil(rig.control.period_s / SUBSTEP_S - 1e-9)
    values = rig.twin.model_dump(exclude={"blind_spots_m"}) | rig.box.model_dump(exclude={"nozzles_x_m"})
    values |= {"nozzles_m": rig.box.nozzles_m, "dt": rig.control.period_s / substeps}
    return np.array([tuple(values.values())], [(k, np.float64, np.shape(v)) for k, v in values.items()])


@_jit
def advance(states: Any, records: Any, command: Array, noise: Array, trail: Array) -> None:
    """One substep for each row of `noise`. `trail` is a ring of past [ball, (x, y, vx, vy)]."""
    s, c = states[0], records[0]
    for k in range(len(noise)):
        _move_valves(s, c, command)
        _stir(s, c, noise[k])
        _move_balls(s, c)
        _collide(s, c)
        s.substeps += 1
        for ball in range(_BALLS):
            for axis in range(2):
                trail[s.substeps % len(trail), ball, axis] = s.position[ball, axis]
                trail[s.substeps % len(trail), ball, 2 + axis] = s.velocity[ball, axis]


@_jit
def _move_valves(s: Any, c: Any, command: Array) -> None:
    """Hysteresis, dead band and lag of each valve, and the sag of their shared supply."""
    dead = min(c.valve_dead_band * (2 - s.pressure), 0.9)
    play, total = c.valve_hysteresis / 2, 0.0
    valve_rate = -math.expm1(-c.dt / c.valve_lag_s)
    for i in range(VALVES):
        s.spool[i] = min(max(s.spool[i], command[i] - play), command[i] + play)
        target = max(s.spool[i] - dead, 0.0) / (1 - dead) if command[i] > 0 else 0.0
        s.opening[i] += (min(target, 1.0) - s.opening[i]) * valve_rate
        if target == 0 and s.opening[i] < 1e-4:
            s.opening[i] = 0.0
        total += s.opening[i]
        gain = c.nozzle_gains[i] * math.exp(c.drift_fraction * s.drift[i])
        s.momentum[i] = c.jet_momentum_n * gain * (s.opening[i] * s.pressure) ** 2
    steady = 1 / math.sqrt(1 + (total / c.supply_capacity) ** 2)
    s.pressure += (steady - s.pressure) * -math.expm1(-c.dt / c.supply_lag_s)


@_jit
def _ornstein_uhlenbeck(dt: float, time_s: float) -> tuple[float, float]:
    """The factors of the old value and of a normal deviate that keep a variance of 1."""
    kept = math.exp(-dt / time_s)
    return kept, math.sqrt(1 - kept * kept)


@_jit
def _stir(s: Any, c: Any, noise: Array) -> None:
    kept, fresh = _ornstein_uhlenbeck(c.dt, c.jet_wander_s)
    for i in range(VALVES):
        s.angle[i] = kept * s.angle[i] + fresh * noise[i]
    kept, fresh = _ornstein_uhlenbeck(c.dt, c.gust_s)
    for ball in range(_BALLS):
        for axis in range(2):
            s.gust[ball, axis] = kept * s.gust[ball, axis] + fresh * noise[VALVES + 2 * ball + axis]
    kept, fresh = _ornstein_uhlenbeck(c.dt * VALVES, c.drift_s)  # slow, so the nozzles take turns
    s.drift[s.substeps % VALVES] = kept * s.drift[s.substeps % VALVES] + fresh * noise[-1]


@_jit
def _air(s: Any, c: Any, x: float, y: float) -> tuple[float, float, float, float]:
    """At a point: the jets' speed U, dU^2/dx, and the air's velocity sideways and up."""
    width, height, rho = c.width_m, c.height_m, c.air_density_kg_m3
    total, centre = 0.0, 0.0
    for i in range(VALVES):
        total += s.momentum[i]
        centre += s.momentum[i] * c.nozzles_m[i]
    if total == 0:
        return 0.0, 0.0, 0.0, 0.0
    centre /= total
    spread2 = (c.jet_spread * (y + c.ball_radius_m)) ** 2 + c.ball_radius_m**2
    breadth2 = math.pi * spread2
    thickness = 1 / math.sqrt(math.sqrt(1 / breadth2**2 + 1 / c.depth_m**4))
    scale = 1 / (rho * math.sqrt(breadth2) * thickness)

    speed2, slope, left = 0.0, 0.0, 0.0  # `left` is the share of the jets that rises left of x
    for i in range(VALVES):
        bend = c.jet_bending * y / height * (centre - c.nozzles_m[i])
        axis = min(max(c.nozzles_m[i] + bend + c.jet_wander_rad * s.angle[i] * y, 0.0), width)
        for image in (axis, -axis, 2 * width - axis):  # the side walls are mirrors
            offset = x - image
            if offset * offset < 16 * spread2:
                part = s.momentum[i] * scale * math.exp(-offset * offset / spread2)
                speed2 += part
                slope -= 2 * offset / spread2 * part
        left += s.momentum[i] / total * 0.5 * (1 + (x - axis) / math.sqrt((x - axis) ** 2 + spread2))

    # The air that the jets entrain comes back down everywhere; continuity gives the sideways flow.
    entrained = c.entrainment * math.sqrt(total / rho) / c.depth_m
    blocked = math.exp(-(height - y) / c.ceiling_layer_m)
    corner2 = (min(x, width - x) ** 2 + (height - y) ** 2) / c.corner_size_m**2
    speed = math.sqrt(speed2)
    up = (speed - entrained * y / width) * (1 - blocked) * (1 - c.corner_loss * math.exp(-corner2))
    sideways = entrained * (x / width - left) * (1 - blocked - blocked * y / c.ceiling_layer_m)
    return speed, slope, sideways, up


@_jit
def _wake(s: Any, c: Any, ball: int) -> float:
    """The share of the rising air that the balls below leave to this one."""
    share = 1.0
    for other in range(_BALLS):
        dx, dy = s.position[ball, 0] - s.position[other, 0], s.position[ball, 1] - s.position[other, 1]
        if dy > 0 and abs(dx) < 5 * c.ball_radius_m:
            share *= 1 - c.wake_deficit * math.exp(-dy / c.wake_length_m - (dx / c.ball_radius_m) ** 2 / 2)
    return share


@_jit
def _move_balls(s: Any, c: Any) -> None:
    radius = c.ball_radius_m
    drag = 0.5 * c.air_density_kg_m3 * c.drag_coefficient * math.pi * radius**2 / c.ball_mass_kg
    for ball in range(_BALLS):
        position, velocity = s.position[ball], s.velocity[ball]
        speed, slope, sideways, up = _air(s, c, position[0], position[1])
        if up > 0:
            up *= _wake(s, c, ball)
        sideways += c.gust_fraction * speed * s.gust[ball, 0] - velocity[0]
        up += c.gust_fraction * speed * s.gust[ball, 1] - velocity[1]
        rate = drag * math.sqrt(sideways**2 + up**2)
        rate /= 1 + rate * c.dt  # implicit, so that no setting is unstable
        velocity[0] += c.dt * (rate * sideways + drag * c.centring * radius * slope)
        velocity[1] += c.dt * (rate * up - GRAVITY)
    for ball in range(_BALLS):
        for axis in range(2):
            s.position[ball, axis] += c.dt * s.velocity[ball, axis]


@_jit
def _collide(s: Any, c: Any) -> None:
    radius, position, velocity = c.ball_radius_m, s.position, s.velocity
    resting = 4 * GRAVITY * c.dt  # slower contacts do not bounce
    for a in range(_BALLS):
        for b in range(a):
            dx, dy = position[a, 0] - position[b, 0], position[a, 1] - position[b, 1]
            distance = math.sqrt(dx * dx + dy * dy)
            if distance < 2 * radius:
                normal = (dx / distance, dy / distance) if distance > 0 else (1.0, 0.0)
                closing = (velocity[b, 0] - velocity[a, 0]) * normal[0]
                closing += (velocity[b, 1] - velocity[a, 1]) * normal[1]
                impulse = max(closing, 0.0) * (1 + c.restitution * (closing > resting)) / 2
                for axis in range(2):
                    position[a, axis] += normal[axis] * (radius - distance / 2)
                    position[b, axis] -= normal[axis] * (radius - distance / 2)
                    velocity[a, axis] += normal[axis] * impulse
                    velocity[b, axis] -= normal[axis] * impulse
    for ball in range(_BALLS):
        for axis, size in enumerate((c.width_m, c.height_m)):
            inside = min(max(position[ball, axis], radius), size - radius)
            if (position[ball, axis] - inside) * velocity[ball, axis] > 0:
                velocity[ball, axis] *= -c.restitution if abs(velocity[ball, axis]) > resting else 0.0
            position[ball, axis] = inside
        if position[ball, 1] == radius:
            friction = c.rolling_resistance * GRAVITY * c.dt
            velocity[ball, 0] -= min(max(velocity[ball, 0], -friction), friction)
