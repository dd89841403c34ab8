"""The valves without the graph, for commands that check or measure the rig. `bof stop` holds here too."""

import os
import time
from collections.abc import Callable, Sequence

from bof_core.errors import BofError
from bof_core.rig import VALVES, Rig
from bof_core.stop import Latch, Registration
from bof_driver.bus import Access, BusProcess
from bof_driver.link import STARTING, BusError, Report

START_TIMEOUT_S = 60.0
CLOSED = (0.0,) * VALVES


class StoppedError(BusError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            "stop", f"the emergency stop is latched ({reason})", "release it with bof stop --clear"
        )


class ManualBus:
    def __init__(self, rig: Rig, access: Access, purpose: str, dwell_s: float = 0.0) -> None:
        self._latch = Latch(access.rig_name)
        self._registration = Registration(f"{purpose} on the {access.rig_name} rig (process {os.getpid()})")
        self.process = BusProcess(rig, access, dwell_s)

    def _reports(self) -> list[Report]:
        time.sleep(0.01)
        reports = self.process.reports()
        if reason := self._latch.reason():
            self.process.write(CLOSED)
            self._registration.confirm()
            raise StoppedError(reason)
        return reports

    def wait(self, condition: Callable[[Report], object]) -> Report:
        deadline_s, fault = time.monotonic() + START_TIMEOUT_S, STARTING
        while time.monotonic() < deadline_s:
            for report in self._reports():
                if condition(report):
                    return report
                fault = report.fault
        raise BofError(f"after {START_TIMEOUT_S:.0f} s, {fault}")

    def start(self) -> Report:
        """Waits until the bus is ready, or has been refused."""
        return self.wait(lambda report: report.refusal or not report.fault)

    def drive(self, duration_s: float, currents_a: Callable[[float], Sequence[float]]) -> list[Report]:
        """Sets `currents_a(seconds since the call)` again and again, and returns the reports of that time."""
        start_s, reports = time.monotonic(), list[Report]()
        while (elapsed_s := time.monotonic() - start_s) < duration_s or len(reports) < 2:
            self.process.write_currents(currents_a(min(elapsed_s, duration_s)))
            reports += self._reports()
            if elapsed_s > duration_s + START_TIMEOUT_S:
                raise BofError("the bus process does not answer")
        return reports

    def close(self) -> None:
        self.process.close()
        self._registration.close()
