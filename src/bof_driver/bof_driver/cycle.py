"""The bus process. It has no ROS, and trusts its parent with nothing: it keeps its own time limit on
commands, reads the emergency stop itself, and closes the valves when the parent is gone.
"""

import ctypes
import json
import select
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from statistics import fmean
from typing import Any, NoReturn

from bof_core.rig import VALVES, Rig
from bof_core.rig.bus import ATMOSPHERE_PA
from bof_core.stop import Latch
from bof_driver import link, supply
from bof_driver.coils import Coil
from bof_driver.ethercat import Inputs, Master
from bof_driver.link import BusError, Report

REPORT_S, STATE_CHECK_S, RETRY_S = 0.02, 0.25, 0.5
RAMP_STEPS, RAMP_STEP_S = (1 / 8, 1 / 4, 1 / 2, 1.0), 0.06
TIMEOUT_MARGIN_S = 0.01  # the parent's own time limit comes first
FROZEN_INPUT_S = 1.0
TOGGLE = 1 << 15
CLOSED = [0.0] * VALVES


def _on_parents_death(number: int) -> None:
    ctypes.CDLL(None).prctl(1, number, 0, 0, 0)  # PR_SET_PDEATHSIG


class Cycle:
    _master: Master

    def __init__(
        self, parent: socket.socket, rig: Rig, interface: str, rig_name: str, dwell_s: float
    ) -> None:
        self._dwell_s = dwell_s  # at the top of the ramp
        self._parent, self._rig, self._interface, self._latch = parent, rig, interface, Latch(rig_name)
        self._coils = [Coil(rig, valve) for valve in range(1, VALVES + 1)]
        self._report = Report()
        self._command: dict[str, Any] = {}
        self._currents_a = CLOSED  # what the command asks for
        self._gauge_pa = rig.pressure.supply_gauge_pa
        self._stop = self._latch.reason()
        self._ready_ns, self._failures, self._ramped, self._wants_watchdog_test = 0, 0, False, False
        self._due_s = self._cycled_s = self._report_due_s = self._states_due_s = 0.0
        self._cycles_frozen = 0
        self.ending = False

    def run(self) -> NoReturn:
        """Ends by EOFError."""
        while True:
            with ExitStack() as stack:
                try:
                    _on_parents_death(signal.SIGKILL)  # all is closed, and SOEM may block for seconds
                    self._master = Master(self._rig, self._interface, self._coils)
                    stack.callback(self._master.close)
                    self._master.start()
                    _on_parents_death(signal.SIGCONT)  # even if stopped, it lives to close the valves
                    self._cycled_s, self._cycles_frozen = time.monotonic(), 0
                    self._operate()
                except BusError as error:
                    self._failures += 1
                    self._report.analog_status = supply.INVALID
                    self._fail(error, final=self._failures > 1)  # a first start gets a second try
            deadline_s = time.monotonic() + RETRY_S
            while time.monotonic() < deadline_s:
                self._stop = self._latch.reason()
                self._tell_parent()
                self._hear_parent(REPORT_S)

    def _fail(self, error: BusError, final: bool) -> None:
        self._report.fault, self._command, self._currents_a = str(error), {}, CLOSED
        if final and not self._ready_ns:
            self._report.refusal = [error.part, error.cause, error.remedy]
        self._tell_parent()

    def _operate(self) -> None:
        """Runs the valves. The faults of a coil hold them closed, while the bus goes on cycling."""
        while not self._wants_watchdog_test:
            try:
                while not self._ramped:
                    self._ramp()
                self._report.fault, self._ready_ns = "", time.monotonic_ns()
                while not self._wants_watchdog_test:
                    self._check(self._cycle(None))
            except BusError as error:
                if error.part != "coils":
                    raise
                self._master.close_valves()
                if error.latches:
                    self._latch.set(self._stop or str(error))
                self._ramped = False
                self._fail(error, final=True)
                self._rest(RETRY_S)
        self._test_watchdog()

    def _rest(self, duration_s: float) -> None:
        """Cycles with the valves closed, and resets the errors that the terminals hold."""
        end_s = time.monotonic() + duration_s
        while (left_s := end_s - time.monotonic()) > 0:
            self._cycle(CLOSED, reset=0.1 < left_s < 0.2)

    def _ramp(self) -> None:
        """Proves scaling and wiring with currents too small to open a valve. The stop holds it back."""
        for share in RAMP_STEPS:
            set_a = [share * coil.ramp_top_a * coil.is_measured for coil in self._coils]
            settled_s = time.monotonic() + RAMP_STEP_S + self._dwell_s * (share == 1)
            samples: list[list[float]] = []
            while len(samples) < 8:
                inputs = self._cycle(set_a)
                if self._stop:
                    return
                self._check(inputs)
                if inputs and time.monotonic() > settled_s:
                    samples.append([current_a or 0.0 for current_a in inputs.currents_a])
            means_a = [fmean(column) for column in zip(*samples, strict=True)]
            results = list(zip(self._coils, set_a, means_a, strict=True))
            errors = [
                error
                for coil, a, mean_a in results
                if coil.is_measured and (error := coil.judge_ramp(a, mean_a))
            ]
            if errors or share == 1:
                self._report.ramp_a = [
                    (a, mean_a if coil.is_measured else None) for coil, a, mean_a in results
                ]
            if errors:
                raise max(errors, key=lambda error: error.latches)
        self._master.close_valves()
        self._ramped = True

    def _check(self, inputs: Inputs | None) -> None:
        if inputs is None:
            return
        for coil, set_a, measured_a in zip(self._coils, self._currents_a, inputs.currents_a, strict=True):
            if measured_a is not None:
                coil.watch(set_a, measured_a, self._cycled_s)
        if inputs.flagged:
            self._master.close_valves()
            self._report.fault = self._report.fault or f"valve {inputs.flagged[0].valve} reports an error"
            with ThreadPoolExecutor(1) as thread:
                diagnosis = thread.submit(self._master.diagnose, inputs.flagged[0])
                while not diagnosis.done():
                    self._cycle(CLOSED)
            raise diagnosis.result()

    def _test_watchdog(self) -> None:
        """Falls silent with a small current set, and sees whether the terminals cut it by themselves."""
        self._wants_watchdog_test, self._report.fault = False, "testing the watchdog"
        set_a = [coil.ramp_top_a * coil.is_measured for coil in self._coils]
        end_s = time.monotonic() + RAMP_STEP_S
        while time.monotonic() < end_s:
            self._cycle(set_a)
        time.sleep(self._rig.bus.watchdog_s + 0.03)
        self._report.watchdog_failures = [
            coil.valve
            for coil in self._coils
            if coil.is_measured and self._master.current_by_mailbox_a(coil) > coil.ramp_top_a / 2
        ]

    def _cycle(self, currents_a: list[float] | None, reset: bool = False) -> Inputs | None:
        """Waits for the next cycle or command, and sends `currents_a` or else what is commanded."""
        self._hear_parent(self._due_s - time.monotonic())
        now_s, report = time.monotonic(), self._report
        if now_s >= self._due_s:
            period_s = 1 / self._rig.bus.cycle_hz
            self._due_s = max(self._due_s + period_s, now_s + period_s / 4)
        if reporting := now_s >= self._report_due_s:
            self._stop = self._latch.reason()
            self._follow_command()  # the pressure has changed
        timeout_s = self._rig.control.command_timeout_s + TIMEOUT_MARGIN_S
        if self._stop or time.monotonic() - self._command.get("sent_ns", 0) * 1e-9 > timeout_s:
            self._command, self._currents_a = {}, CLOSED
        inputs = self._master.exchange(CLOSED if self._stop else currents_a or self._currents_a, reset)
        report.cycles += 1
        report.longest_cycle_s, self._cycled_s = max(report.longest_cycle_s, now_s - self._cycled_s), now_s
        if inputs:
            self._take_pressure(inputs)
            if now_s >= self._states_due_s:
                self._states_due_s = now_s + STATE_CHECK_S
                self._master.check_states()
        if reporting:
            self._report_due_s = max(self._report_due_s + REPORT_S, now_s + REPORT_S / 2)
            self._tell_parent()
        return inputs

    def _take_pressure(self, inputs: Inputs) -> None:
        report, pressure = self._report, self._rig.pressure
        toggled = (inputs.analog_status ^ report.analog_status) & TOGGLE
        self._cycles_frozen = 0 if toggled else self._cycles_frozen + 1
        report.analog_value, report.analog_status = inputs.analog_value, inputs.analog_status
        if self._cycles_frozen > FROZEN_INPUT_S * self._rig.bus.cycle_hz:
            cause = f"terminal {self._rig.bus.input.terminal} has stopped measuring the pressure"
            raise BusError("terminals", cause, "power-cycle it")
        sound = not inputs.analog_status & (supply.ERROR | supply.INVALID)
        gauge_pa = (
            pressure.absolute_pa(inputs.analog_value) - ATMOSPHERE_PA if sound else pressure.supply_gauge_pa
        )
        self._gauge_pa += (gauge_pa - self._gauge_pa) * 30 / self._rig.bus.cycle_hz  # a lag of 1/30 s

    def _hear_parent(self, timeout_s: float) -> None:
        if select.select([self._parent], [], [], max(timeout_s, 0))[0]:
            for message in link.receive(self._parent):
                self._wants_watchdog_test |= "test_watchdog" in message
                # What was sent before or during a fault never opens a valve after it.
                if not self._report.fault and message.get("sent_ns", 0) > self._ready_ns:
                    self._command = message
            self._follow_command()
        if self.ending:
            raise EOFError

    def _follow_command(self) -> None:
        if openings := self._command.get("openings"):
            pairs = zip(self._coils, openings, strict=True)
            self._currents_a = [coil.current_a(opening, self._gauge_pa) for coil, opening in pairs]
        else:
            self._currents_a = self._command.get("currents_a", CLOSED)

    def _tell_parent(self) -> None:
        self._report.steady_ns, self._report.stopped = time.monotonic_ns(), self._stop
        link.send(self._parent, vars(self._report))
        self._report.longest_cycle_s = 0.0


def main() -> None:
    parent = socket.socket(fileno=int(sys.argv[1]))
    setup = json.loads(parent.recv(link.MAX_MESSAGE))
    cycle = Cycle(parent, Rig(**setup.pop("rig")), **setup)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda *_: setattr(cycle, "ending", True))
    with suppress(EOFError):
        cycle.run()


if __name__ == "__main__":
    main()
