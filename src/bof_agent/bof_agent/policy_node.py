"""The policy node: answers each frame with nine openings, and publishes the steps."""

import math
import time

import numpy as np
from bof_msgs.msg import Balls, Hold, Settings, Step, Supply, ValveCommand, ValveState, Weights
from numpy.typing import NDArray
from rclpy.duration import Duration
from std_srvs.srv import Trigger

from bof_agent.control import CLOSED, Controller
from bof_agent.policy import load_policy
from bof_agent.weights import WeightsInbox
from bof_core.episode import Sensed
from bof_core.ros import ERROR, LATCHED, LOSSLESS, NEWEST, OK, QUEUED, STEADY, WARN, Health, RigNode, run_node
from bof_core.run import EXTERNAL
from bof_core.steps import End, serialise

SILENCE_S = 1.0
"""A node that has been silent for this long is at fault."""


class PolicyNode(RigNode):
    def __init__(self) -> None:
        super().__init__("policy")
        settings = self.settings
        frozen = [] if settings.learn else [name for name in settings.policies if name != EXTERNAL]
        self._policies = [load_policy(name, settings.task, self.rig) for name in frozen]
        self._control = Controller(
            settings, self._policies, lambda step: self._steps.publish(serialise(step))
        )
        self._heard_s = dict.fromkeys(["camera", "pressure_sensor", "valve_blade"], -math.inf)
        self._balls, self._supply, self._valves, self._echo = Balls(), Supply(), ValveState(), ValveState()
        self._command = ValveCommand(run_id=self.run_id)
        self._answered_ns = self._recorder_limit = 0
        self._inbox = WeightsInbox(settings, self.folder, self._policies)
        self._latencies_s: list[float] = []
        self._rate = (time.monotonic(), 0)

        self._commands = self.create_publisher(ValveCommand, "valves/command", NEWEST)
        self._steps = self.create_publisher(Step, "steps", self.steps_qos)
        self._holds = self.create_publisher(Hold, "twin/hold", QUEUED)
        self._settings = self.create_publisher(Settings, "settings", LATCHED)
        self._settings.publish(Settings(run_id=self.run_id, json=settings.model_dump_json()))
        self.subscribe(Balls, "balls", self._on_balls)
        self.subscribe(Supply, "supply", self._on_supply)
        self.subscribe(ValveState, "valves/state", self._on_valves, QUEUED)
        self.subscribe(Hold, "twin/hold", self._on_hold, QUEUED)
        if settings.learn:
            self.subscribe(Weights, "policy/weights", self._on_weights, LATCHED)
        if self._control.external:
            self.subscribe(ValveCommand, "policy/action", self._on_action)
        self.create_service(Trigger, "episode/start", self._on_start)
        self.create_service(Trigger, "episode/pause", self._on_pause)
        self.create_timer(0.2, self._watch, clock=STEADY)

    def _on_balls(self, balls: Balls) -> None:
        self._balls, self._heard_s["camera"] = balls, time.monotonic()
        if balls.exposure_ns == self._command.exposure_ns:  # a lockstep twin has not heard the answer
            self._commands.publish(self._command)
        self._answer()

    def _on_supply(self, supply: Supply) -> None:
        self._supply, self._heard_s["pressure_sensor"] = supply, time.monotonic()
        if self.settings.lockstep:
            self._answer()

    def _on_valves(self, valves: ValveState) -> None:
        self._valves, self._heard_s["valve_blade"] = valves, time.monotonic()
        if valves.exposure_ns:
            self._echo = valves
        self._control.set_stopped(valves.stopped)

    def _on_hold(self, hold: Hold) -> None:
        if hold.node == "recorder":
            self._recorder_limit = hold.steps

    def _answer(self) -> None:
        balls, control, lockstep = self._balls, self._control, self.settings.lockstep
        if balls.exposure_ns == self._answered_ns or (
            lockstep and self._supply.stamp_ns < self._twin_stamp_ns()
        ):
            return
        # A lockstep twin shows no frame before it has the last command.
        valves, period_s = self._valves, self.rig.control.period_s
        applied = lockstep or (valves.exposure_ns == self._answered_ns and valves.latency_s < period_s)
        self._answered_ns = balls.exposure_ns
        control.set_fault(self._fault())
        if not lockstep and self._out_of_date():
            self._send(CLOSED, balls)
            return
        sensed = Sensed(
            balls.exposure_ns,
            balls.position_m.reshape(-1, 2),
            np.array(balls.seen),
            self._supply.pressure_pa,
            self._echo.actuation_ns,
            self._echo.latency_s,
            applied,
        )
        step = control.frame(sensed)
        try:
            if (openings := control.openings()) is not None:
                self._send(openings, balls)
        finally:
            if step is not None:
                self._steps.publish(serialise(step))
                self._latencies_s.append(sensed.latency_s)
        self._inbox.adopt_due(control.episodes.sequence)  # just after a command there is most time

    def _twin_stamp_ns(self) -> int:
        return self._balls.exposure_ns + round(self.rig.twin.camera_delay_s * 1e9)

    def _out_of_date(self) -> bool:
        """The frame or the pressure is too old to act on."""
        frame_age_s = (time.time_ns() - self._balls.exposure_ns) * 1e-9
        supply_age_s = time.monotonic() - self._heard_s["pressure_sensor"]
        return (
            frame_age_s > self.rig.control.max_command_age_s
            or supply_age_s > self.rig.control.command_timeout_s
        )

    def _fault(self) -> str:
        patience_s = math.inf if self.settings.lockstep else SILENCE_S
        for name, heard_s in self._heard_s.items():
            if time.monotonic() - heard_s >= patience_s:
                return f"waiting for {name}"
        if fault := self._valves.fault or self._supply.fault or self._balls.fault:
            return fault
        if (
            not self._recorder_limit
            or self._control.episodes.sequence > self._recorder_limit + LOSSLESS.depth // 2
        ):
            return "waiting for recorder"
        return "" if self._policies or self._control.external else "waiting for learner"

    def _send(self, openings: NDArray[np.float32], frame: Balls | ValveCommand) -> None:
        command, control = self._command, self._control
        command.exposure_ns, command.arrival_steady_ns = frame.exposure_ns, frame.arrival_steady_ns
        command.openings, command.steps = openings, control.episodes.sequence
        command.idle = not control.episodes.running and bool(control.paused or control.fault or control.done)
        self._commands.publish(command)

    def _on_action(self, action: ValveCommand) -> None:
        if self._control.episodes.wants_action and np.isfinite(action.openings).all():
            current = action.exposure_ns == self._answered_ns
            if not current:  # it answers an older frame, whose arrival is long past
                action.arrival_steady_ns = self._balls.arrival_steady_ns - (
                    self._answered_ns - action.exposure_ns
                )
            self._send(self._control.episodes.act(action.openings), self._balls if current else action)

    def _on_weights(self, weights: Weights) -> None:
        self._inbox.put(weights.policy.tobytes(), weights.steps)
        self._hold_clock()

    def _hold_clock(self) -> None:
        if self.settings.lockstep and self.settings.learn:
            self._holds.publish(Hold(run_id=self.run_id, node="policy", steps=self._inbox.limit))

    def _watch(self) -> None:
        self._control.set_fault(self._fault())
        self._hold_clock()
        self.finished = self._control.done and self._recorder_limit > 0  # even a run of no steps has a bag

    def _on_start(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = self._control.start()
        episodes = self._control.episodes
        started = f"running from episode {episodes.next_episode - episodes.running}"
        response.message = started if response.success else f"the stop is latched: {self._valves.fault}"
        return response

    def _on_pause(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._control.pause()
        self._send(CLOSED, self._balls)
        response.success, response.message = True, "paused, with the valves closed"
        return response

    def health(self) -> Health:
        control, now_s = self._control, time.monotonic()
        (then_s, frames), self._rate = self._rate, (now_s, control.episodes.sequence)
        latencies_s, self._latencies_s = self._latencies_s, []
        values = {
            "episodes": control.completed,
            "steps": control.steps,
            "missed_steps": control.missed,
            "loop_rate_hz": round((control.episodes.sequence - frames) / (now_s - then_s), 1),
            "latency_ms": round(1e3 * max(latencies_s, default=0.0), 2),
        }
        if control.score is not None:
            values["score"] = round(control.score, 3)
        if self.settings.learn:
            values["policy_version"] = max((policy.version for policy in self._policies), default=0)
            values["policy_age_s"] = round(self._inbox.age_s, 1)
        if control.stopped:
            return Health(ERROR, f"emergency stop: {self._valves.fault}", values)
        if control.stuck:
            return Health(ERROR, f"{control.stuck}; free it, then start the episodes again", values)
        if control.fault:
            return Health(WARN, self._inbox.refusal or control.fault, values)
        state = (
            "paused" if control.paused else "resting" if control.rest else self._inbox.refusal or "running"
        )
        return Health(OK, "finished" if control.done else state, values)

    def close(self) -> None:
        self._control.pause(End.SHUTDOWN)
        self._send(CLOSED, self._balls)
        self._steps.wait_for_all_acked(Duration(seconds=1))
        self._inbox.close()


def main() -> None:
    run_node(PolicyNode)


if __name__ == "__main__":
    main()
