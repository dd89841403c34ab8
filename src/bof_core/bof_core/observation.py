"""What a policy sees: a pure function of the last few step records."""

import numpy as np
from numpy.typing import NDArray

from bof_core.rig import BALLS, VALVES, Rig
from bof_core.rig.bus import ATMOSPHERE_PA
from bof_core.steps import Steps

HISTORY = 4
PAST_ACTIONS = 2
LIMIT = 10.0

LAYOUT = {
    "position": (HISTORY, len(BALLS), 2),  # oldest first; the box spans [-1, 1]
    "velocity": (len(BALLS), 2),  # m/s
    "seen": (len(BALLS),),
    "pressure": (1,),  # 1 at the regulator's setting, -1 at none
    "action": (PAST_ACTIONS, VALVES),  # oldest first; 0 is closed, 1 is open
    "goal": (2,),  # as positions are
}
_ENDS = np.cumsum([np.prod(shape) for shape in LAYOUT.values()]).tolist()
SLICES = {name: slice(start, end) for name, start, end in zip(LAYOUT, [0, *_ENDS], _ENDS, strict=False)}
SIZE: int = _ENDS[-1]


def supply_share(steps: Steps, rig: Rig) -> NDArray[np.float32]:
    """The gauge pressure, as a share of the regulator's setting."""
    return (steps["pressure_pa"] - np.float32(ATMOSPHERE_PA)) / np.float32(rig.pressure.supply_gauge_pa)


def observe(windows: Steps, rig: Rig) -> NDArray[np.float32]:
    """Observations [batch, SIZE] from records [batch, HISTORY], oldest first.

    A window never spans a gap or a reset: there, it repeats the first record that came after.
    """
    half_box_m = np.array([rig.box.width_m, rig.box.height_m], np.float32) / 2
    position_m, seen, newest = windows["position_m"], windows["seen"], windows[:, -1]
    seen_twice = (seen[:, -1] & seen[:, -2])[..., None]
    parts = {
        "position": position_m / half_box_m - 1,
        "velocity": (position_m[:, -1] - position_m[:, -2]) * rig.control.rate_hz * seen_twice,
        "seen": seen[:, -1],
        "pressure": 2 * supply_share(newest, rig) - 1,
        "action": windows["action"][:, -PAST_ACTIONS:],
        "goal": newest["goal_m"] / half_box_m - 1,
    }
    columns = [parts[name].reshape(len(windows), -1) for name in LAYOUT]
    return np.concatenate(columns, axis=1, dtype=np.float32).clip(-LIMIT, LIMIT)
