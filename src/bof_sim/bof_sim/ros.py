"""The twin as a valve bus, reached over topics."""

from collections.abc import Callable

import numpy as np
from bof_msgs.msg import TwinState, ValveCommand
from numpy.typing import NDArray

from bof_core.devices import BusReading
from bof_core.rig import VALVES
from bof_core.ros import QUEUED, RigNode


class TwinBus:
    def __init__(self, node: RigNode, on_reading: Callable[[BusReading], None]) -> None:
        self._run_id = node.run_id
        self._valves = node.create_publisher(ValveCommand, "twin/valves", QUEUED)
        raw = node.rig.pressure.raw
        node.subscribe(
            TwinState,
            "twin/state",
            lambda state: on_reading(BusReading(state.stamp_ns, raw(state.pressure_pa))),
        )

    def write(self, openings: NDArray[np.float32], command: ValveCommand | None = None) -> None:
        message = command or ValveCommand(run_id=self._run_id)
        message.openings = openings
        self._valves.publish(message)

    def close(self) -> None:
        self.write(np.zeros(VALVES, np.float32))
