"""What the nodes need of a valve bus and of a camera. The drivers and the twin both provide it.

The node plan names a function `open(node, callback)` for each; it returns the device, which then hands
every reading or frame to the callback.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class BusReading:
    stamp_ns: int
    analog_value: int
    analog_status: int = 0
    fault: str = ""  # why the bus holds the valves closed; the run resumes once it is gone


class Bus(Protocol):
    def write(self, openings: NDArray[np.float32], command: Any = None) -> None:
        """Sets all valves at once, without blocking. `command` is the ValveCommand answered, if any."""

    def close(self) -> None:
        """Closes the valves, and lets go of the bus."""


@dataclass(frozen=True)
class Frame:
    pixels: NDArray[np.uint8]  # valid only until the callback returns
    encoding: str  # as sensor_msgs/Image names it, such as bayer_rggb8 or rgb8
    exposure_ns: int


class FrameSource(Protocol):
    def close(self) -> None: ...
