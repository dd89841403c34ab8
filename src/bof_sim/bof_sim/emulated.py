"""Starts the emulated rig in a network namespace of its own, and talks to it."""

import json
import os
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from bof_core.errors import BofError
from bof_core.rig import Rig
from bof_sim.terminals.switches import Switches
from bof_sim.twin import View

INTERFACE = "bof-emulated"
"""The master's end of the veth pair."""
MAX_MESSAGE = 200_000


def _address(name: object) -> str:
    return f"\0bof-emulator-{name}"  # abstract, so that no kind of exit leaves a file behind


def is_own(peer: socket.socket) -> bool:
    """Abstract sockets have no permissions, so each end checks that the other is the same user's."""
    _, uid, _ = struct.unpack("3I", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return uid == os.geteuid()


class EmulatorLink:
    """A connection to a running emulator. Its times are those of `time.monotonic_ns`."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    @staticmethod
    def find(name: object) -> "EmulatorLink | None":
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        if connection.connect_ex(_address(name)) == 0 and is_own(connection):
            return EmulatorLink(connection)
        connection.close()
        return None

    def _ask(self, what: str, **given: Any) -> Any:
        try:
            self._connection.send(json.dumps({"what": what, **given}).encode())
            return json.loads(self._connection.recv(MAX_MESSAGE))
        except (ConnectionError, ValueError):
            raise BofError("the emulated rig's process has ended") from None

    def entrance(self) -> tuple[str, ...]:
        """The start of a command line that runs in the emulator's network namespace."""
        return "nsenter", f"--target={self._ask('pid')['pid']}", "--user", "--net", "--preserve-credentials"

    def build(self, rig: Rig, seed: int = 0, **switches: Any) -> None:
        """Replaces the rig by a new one, just powered up."""
        self._ask("build", rig=rig.model_dump(), seed=seed, switches=Switches(**switches).model_dump())

    def switch(self, **switches: Any) -> int:
        """Sets some of the `Switches`, and returns when it did."""
        Switches(**switches)
        return self._ask("switch", **switches)["steady_ns"]

    def power_cycle(self, place: int) -> int:
        """The terminal forgets its address, state and settings."""
        return self._ask("power_cycle", place=place)["steady_ns"]

    def probe(self) -> dict[str, Any]:
        """The coils' currents now, at their peak and at each change, and the terminals' states."""
        return self._ask("probe")

    def stamped_view(self) -> tuple[int, View]:
        seen = self._ask("view")
        position_m, velocity_m_s = np.array(seen["position_m"]), np.array(seen["velocity_m_s"])
        return seen["steady_ns"], View(
            position_m, velocity_m_s, np.array(seen["visible"]), seen["pressure_pa"]
        )

    def view(self) -> View:
        return self.stamped_view()[1]

    def close(self) -> None:
        self._connection.close()


class Emulator(EmulatorLink):
    """Owns the emulator's process, which others find by `name`. That process ends when this one does."""

    def __init__(self, rig: Rig, name: object, seed: int = 0) -> None:
        trial = subprocess.run(["unshare", "-rn", "true"], capture_output=True, text=True)
        if trial.returncode:
            raise BofError(
                "the emulated rig needs user namespaces, which this system refuses "
                f"({trial.stderr.strip()}): see docs/hardware.md"
            )
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        super().__init__(ours)
        with theirs, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(_address(name))  # here, since such an address belongs to one network namespace
            descriptors = listener.fileno(), theirs.fileno()
            self._process = subprocess.Popen(
                ["unshare", "-rn", sys.executable, "-Pm", "bof_sim.emulated_world", *map(str, descriptors)],
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                process_group=0,
            )
        self.build(rig, seed)
        with suppress(PermissionError):  # real terminals do not wait for a processor
            os.sched_setscheduler(self._process.pid, os.SCHED_FIFO, os.sched_param(10))

    def close(self) -> None:
        super().close()
        self._process.kill()
        self._process.wait()
