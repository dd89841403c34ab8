"""The parent's end of the bus process."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from bof_core.errors import BofError
from bof_core.rig import Rig
from bof_driver import link
from bof_driver.interface import RIGHTS_PROGRAM
from bof_driver.link import Report
from bof_driver.supply import INVALID

SILENT_S = 0.15


@dataclass(frozen=True)
class Access:
    """How a rig's terminals are reached."""

    interface: str
    rig_name: str = "hardware"
    """Whose emergency stop counts."""
    prefix: tuple[str, ...] = ()
    """The start of the bus process's command line, which gives it rights or a network namespace."""

    @staticmethod
    def to_hardware(rig: Rig) -> "Access":
        prefix = (RIGHTS_PROGRAM, "--inh-caps=+net_raw,+net_admin", "--ambient-caps=+net_raw,+net_admin")
        works = (
            shutil.which(RIGHTS_PROGRAM)
            and not subprocess.run([*prefix, "true"], capture_output=True).returncode
        )
        return Access(rig.bus.interface, prefix=prefix if works else ())


@contextmanager
def _real_time_priority() -> Iterator[None]:
    """For a child that is started meanwhile, if the user may have it."""
    before = os.sched_getscheduler(0), os.sched_getparam(0)
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
    try:
        yield
    finally:
        os.sched_setscheduler(0, *before)


class BusProcess:
    """No method waits for the bus, except `close`. Start it from the main thread, with which it dies."""

    def __init__(self, rig: Rig, access: Access, dwell_s: float = 0.0) -> None:
        """`dwell_s` holds the top of the ramp, for an ammeter to be read."""
        self._child, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        sections = rig.model_dump(include={"control", "bus", "valves", "pressure"})
        sections["twin"] = {"camera_delay_s": 0}  # valid with any control section
        setup = {"interface": access.interface, "rig_name": access.rig_name, "dwell_s": dwell_s}
        link.send(self._child, {"rig": sections, **setup})
        with theirs, _real_time_priority():
            self.process = subprocess.Popen(
                [*access.prefix, sys.executable, "-Pm", "bof_driver.cycle", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is for the parent, which then closes the bus
            )
        self._latest = Report()

    def write(self, openings: Iterable[float]) -> None:
        link.send(self._child, {"sent_ns": time.monotonic_ns(), "openings": list(map(float, openings))})

    def write_currents(self, currents_a: Iterable[float]) -> None:
        """Passes over the dead band's mapping, but not the limits."""
        link.send(self._child, {"sent_ns": time.monotonic_ns(), "currents_a": list(map(float, currents_a))})

    def test_watchdog(self) -> None:
        link.send(self._child, {"test_watchdog": True})

    def reports(self) -> list[Report]:
        """Those that came since the last call."""
        try:
            reports = [Report(**message) for message in link.receive(self._child)]
        except EOFError:
            code = self.process.wait()
            how = f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"
            raise BofError(f"the bus process {how}") from None
        self._latest = reports[-1] if reports else self._latest
        return reports

    def latest(self) -> Report:
        """The newest report. One that has grown old holds a fault, and no pressure."""
        self.reports()
        if time.monotonic_ns() - self._latest.steady_ns < SILENT_S * 1e9:
            return self._latest
        fault = self._latest.fault or "the bus process does not answer"
        return replace(self._latest, fault=fault, analog_status=INVALID)

    def close(self) -> None:
        self._child.close()
        try:
            self.process.wait(1.0)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
