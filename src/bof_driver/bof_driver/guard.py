"""Decides what the valves may do: command checks, the command timeout, faults and the emergency stop."""

from collections import Counter

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bof_core.rig import VALVES
from bof_core.rig.box import Control


class Guard:
    """`openings` is what the valves may be set to. Nothing but a fresh, valid command makes it non-zero."""

    def __init__(self, control: Control) -> None:
        self._control = control
        self.openings: NDArray[np.float32] = np.zeros(VALVES, np.float32)
        self.refused: Counter[str] = Counter()
        self.timeouts = 0
        self._held = False
        self._expiry_s = 0.0

    def command(self, openings: ArrayLike, age_s: float, steady_s: float) -> bool:
        """Takes a command whose frame is `age_s` old. Returns False if it is ignored as stale.

        An invalid command closes the valves, and a closing one is never too old.
        """
        openings = np.array(openings, np.float32)
        if not ((openings >= 0) & (openings <= 1)).all():  # NaN fails both
            self.refused["invalid"] += 1
            openings[:] = 0
        elif openings.any() and not abs(age_s) <= self._control.max_command_age_s:
            self.refused["stale"] += 1
            return False
        self.openings = openings * (not self._held)
        self._expiry_s = steady_s + self._control.command_timeout_s
        return True

    def hold(self, held: bool) -> None:
        """While held, by the stop or a fault, the valves are closed. Release does not open them."""
        self._held = held
        if held:
            self.openings = np.zeros(VALVES, np.float32)

    def expire(self, steady_s: float) -> bool:
        """Closes the valves if commands have stopped, and says whether it did so now."""
        if steady_s < self._expiry_s or not self.openings.any():
            return False
        self.openings = np.zeros(VALVES, np.float32)
        self.timeouts += 1
        return True
