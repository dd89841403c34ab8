"""The EtherCAT bus as the valve blade's device."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bof_core.devices import Bus, BusReading
from bof_core.ros import STEADY, RigNode
from bof_driver.bus import Access, BusProcess
from bof_driver.link import BusError, Report

READING_S = 0.02


class EtherCatBus:
    """`find` is asked until it knows how the terminals are reached."""

    def __init__(
        self, node: RigNode, on_reading: Callable[[BusReading], None], find: Callable[[], Access | None]
    ) -> None:
        self._rig, self._on_reading, self._find = node.rig, on_reading, find
        self._process: BusProcess | None = None
        self._timer = node.create_timer(READING_S, self._read, clock=STEADY)

    def _read(self) -> None:
        if self._process is None and (access := self._find()):
            self._process = BusProcess(self._rig, access)
        report = self._process.latest() if self._process else Report()
        if report.refusal:
            raise BusError(*report.refusal)
        self._on_reading(BusReading(time.time_ns(), report.analog_value, report.analog_status, report.fault))

    def write(self, openings: NDArray[np.float32], command: Any = None) -> None:
        if self._process:
            self._process.write(openings.tolist())

    def close(self) -> None:
        self._timer.cancel()
        if self._process:
            self._process.close()


def open_bus(node: RigNode, on_reading: Callable[[BusReading], None]) -> Bus:
    return EtherCatBus(node, on_reading, lambda: Access.to_hardware(node.rig))
