"""The valve_blade node: the only way to the valves."""

import os
import pkgutil
import time

from bof_msgs.msg import AnalogInput, ValveCommand, ValveState
from std_srvs.srv import Trigger

from bof_core.devices import Bus, BusReading
from bof_core.ros import ERROR, NEWEST, OK, STEADY, Health, RigNode, run_node
from bof_core.stop import Latch, Registration
from bof_driver.guard import Guard

WATCH_S = 0.01


class ValveBlade(RigNode):
    def __init__(self) -> None:
        super().__init__("valve_blade")
        self._guard = Guard(self.rig.control)
        self._latch = Latch(self.settings.rig_name)
        self._registration = Registration(
            f"{self.settings.rig_kind} rig of {self.folder.path} (process {os.getpid()})"
        )
        self._stopped, self._fault = self._latch.reason(), "waiting for the bus"
        self._reading_ns = 0
        self._guard.hold(True)
        self._state = ValveState(run_id=self.run_id)
        self._states = self.create_publisher(ValveState, "valves/state", NEWEST)
        self._inputs = self.create_publisher(AnalogInput, "analog_input", NEWEST)
        open_bus = pkgutil.resolve_name(
            self.parameter("bus", "The function that opens the bus, as module:name.")
        )
        self._bus: Bus = open_bus(self, self._on_reading)
        self.subscribe(ValveCommand, "valves/command", self._on_command)
        self.create_service(Trigger, "estop/set", self._on_set)
        self.create_service(Trigger, "estop/clear", self._on_clear)
        self.create_timer(WATCH_S, self._watch, clock=STEADY)
        self.create_timer(0.5, lambda: self._states.publish(self._state), clock=STEADY)

    def _now_ns(self) -> int:
        return self._reading_ns if self.settings.lockstep else time.time_ns()

    def _steady_s(self) -> float:
        """The timeout stretches with a twin in slow motion."""
        return time.monotonic() * min(self.settings.speed or 1, 1)

    def _on_command(self, command: ValveCommand) -> None:
        if self._guard.command(
            command.openings, (self._now_ns() - command.exposure_ns) * 1e-9, self._steady_s()
        ):
            self._write(command)

    def _write(self, command: ValveCommand | None = None) -> None:
        self._bus.write(self._guard.openings, command)
        state = self._state
        state.latency_s = (time.monotonic_ns() - command.arrival_steady_ns) * 1e-9 if command else 0.0
        state.exposure_ns = command.exposure_ns if command else 0
        state.actuation_ns, state.openings = self._now_ns(), self._guard.openings
        state.stopped, state.fault = bool(self._stopped), self._stopped or self._fault
        self._states.publish(state)

    def _hold(self, stopped: str, fault: str) -> None:
        if (stopped, fault) != (self._stopped, self._fault):
            self._stopped, self._fault = stopped, fault
            self._guard.hold(bool(stopped or fault))
            self._write()
            self.get_logger().info(
                f"valves held closed: {stopped or fault}" if stopped or fault else "valves ready"
            )

    def _watch(self) -> None:
        self._hold(self._latch.reason(), self._fault)
        if self._stopped:
            self._registration.confirm()
        if self._guard.expire(self._steady_s()):
            self._write()

    def _on_reading(self, reading: BusReading) -> None:
        self._reading_ns = reading.stamp_ns
        self._hold(self._stopped, reading.fault)
        self._inputs.publish(
            AnalogInput(
                run_id=self.run_id,
                stamp_ns=reading.stamp_ns,
                value=reading.analog_value,
                status=reading.analog_status,
                openings=self._guard.openings,
            )
        )

    def _on_set(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._hold(self._stopped or "estop/set was called", self._fault)  # before the disk is touched
        self._latch.set(self._stopped)
        response.success, response.message = True, "the valves are closed, and the stop is latched"
        return response

    def _on_clear(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._latch.clear()
        self._watch()
        response.success = not self._stopped
        response.message = self._stopped or "the stop is cleared; episode/start goes on with the run"
        return response

    def health(self) -> Health:
        trouble = f"emergency stop: {self._stopped}" if self._stopped else self._fault
        values = {
            "bus_state": self._fault or "operational",
            "stopped": bool(self._stopped),
            "command_timeouts": self._guard.timeouts,
            "stale_commands": self._guard.refused["stale"],
            "invalid_commands": self._guard.refused["invalid"],
        }
        return Health(ERROR if trouble else OK, trouble or "running", values)

    def close(self) -> None:
        try:
            self._hold(self._stopped, "the valve blade has shut down")
        finally:
            self._bus.close()
        self._registration.close()


def main() -> None:
    run_node(ValveBlade)


if __name__ == "__main__":
    main()
