"""What passes between the bus process and its parent: one JSON object in each packet of a socket pair."""

import json
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bof_core.errors import BofError
from bof_driver.supply import INVALID

MAX_MESSAGE = 65_536
STARTING = "the bus is starting"


class BusError(BofError):
    """`part` is the check of `bof doctor` that it fails. With `latches`, it sets the emergency stop."""

    def __init__(self, part: str, cause: str, remedy: str, *, latches: bool = False) -> None:
        super().__init__(f"{cause}: {remedy}")
        self.part, self.cause, self.remedy, self.latches = part, cause, remedy, latches


@dataclass
class Report:
    """The bus as it is now. The bus process sends one 50 times a second."""

    steady_ns: int = 0
    fault: str = STARTING
    """Why the valves are held closed."""
    refusal: list[str] | None = None
    """Part, cause and remedy of a fault that kept the bus from ever becoming ready."""
    stopped: str = ""
    """Why the emergency stop is latched, once a frame has closed the valves for it."""
    analog_value: int = 0
    analog_status: int = INVALID
    ramp_a: list[tuple[float, float | None]] = field(default_factory=list)
    """Each coil's set and measured current, where the latest ramp ended."""
    watchdog_failures: list[int] | None = None
    """The valves that kept their current in the watchdog's test, once that has run."""
    cycles: int = 0
    longest_cycle_s: float = 0.0
    """Since the last report."""


def send(connection: socket.socket, message: dict[str, Any]) -> None:
    """Never waits: if the other end has stalled or gone, the message is dropped."""
    with suppress(BlockingIOError, ConnectionError):
        connection.send(json.dumps(message).encode(), socket.MSG_DONTWAIT)


def receive(connection: socket.socket) -> list[dict[str, Any]]:
    """All messages that are waiting. Raises EOFError if the other end has gone."""
    messages = []
    try:
        while packet := connection.recv(MAX_MESSAGE, socket.MSG_DONTWAIT):
            messages.append(json.loads(packet))
    except BlockingIOError:
        return messages
    except ConnectionError:
        pass
    raise EOFError
