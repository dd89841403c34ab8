"""The twin node: the simulated box, in real time or in lockstep with the other nodes."""

import time

import numpy as np
from bof_msgs.msg import Hold, TwinState, ValveCommand
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from bof_core.rig import VALVES
from bof_core.ros import NEWEST, QUEUED, STEADY, Health, RigNode, run_node
from bof_sim.twin import Twin

REPEAT_S = 0.25
CLOSED = np.zeros(VALVES, np.float32)


class TwinNode(RigNode):
    def __init__(self) -> None:
        super().__init__("twin")
        self.twin = Twin(self.rig, self.settings.twin_seed)
        self.twin.step(CLOSED)  # compiles the model before anything waits for it
        self.period_s = self.rig.control.period_s
        self.state = TwinState(run_id=self.run_id)
        self._states = self.create_publisher(TwinState, "twin/state", NEWEST)
        self.shown_s = 0.0
        self._pace = Lockstep(self) if self.settings.lockstep else RealTime(self)
        self.subscribe(ValveCommand, "twin/valves", self._pace.on_valves, QUEUED)

    def show(self, stamp_ns: int, openings: np.ndarray) -> None:
        view, state = self.twin.view(), self.state
        state.stamp_ns, state.exposure_ns = stamp_ns, stamp_ns - round(self.rig.twin.camera_delay_s * 1e9)
        state.tick, state.pressure_pa, state.openings = self.twin.tick, view.pressure_pa, openings
        state.position_m = view.position_m.astype(np.float32).ravel()
        state.velocity_m_s = view.velocity_m_s.astype(np.float32).ravel()
        state.visible = view.visible.tolist()
        self.repeat()

    def repeat(self) -> None:
        self._states.publish(self.state)
        self.shown_s = time.monotonic()

    def health(self) -> Health:
        return Health(values={"simulated_s": round(self.twin.tick * self.period_s, 1)})


class RealTime:
    """Like the real box, it waits for nobody."""

    def __init__(self, node: TwinNode) -> None:
        self._node = node
        self._openings, self._heard_s, self._ticked_s = CLOSED, 0.0, time.monotonic()
        node.create_timer(node.period_s, self._tick, clock=STEADY)

    def on_valves(self, valves: ValveCommand) -> None:
        self._openings, self._heard_s = valves.openings, time.monotonic()

    def _tick(self) -> None:
        node, now_s = self._node, time.monotonic()
        if now_s - self._heard_s > node.rig.control.command_timeout_s:  # as the terminals' watchdog does
            self._openings = CLOSED
        periods = int((now_s - self._ticked_s) / node.period_s + 0.1)
        for _ in range(periods):
            node.twin.step(self._openings)
        if periods:
            self._ticked_s += periods * node.period_s
            node.show(time.time_ns() - round((now_s - self._ticked_s) * 1e9), self._openings)


class Lockstep:
    """Holds each tick until it has that frame's command, and no node's Hold is in the way."""

    def __init__(self, node: TwinNode) -> None:
        self._node = node
        self._holds = dict.fromkeys(["recorder", "policy"] if node.settings.learn else ["recorder"], 0)
        self._answer: ValveCommand | None = None
        self._started, self._due_s = False, 0.0
        self._clocks = node.create_publisher(Clock, "/clock", NEWEST)
        node.subscribe(Hold, "twin/hold", self._on_hold, QUEUED)
        node.create_timer(
            max(node.period_s / max(node.settings.speed, 1), 0.001), self._advance, clock=STEADY
        )
        node.create_timer(REPEAT_S / 5, self._repeat, clock=STEADY)
        node.show(time.time_ns(), CLOSED)

    def on_valves(self, valves: ValveCommand) -> None:
        if valves.exposure_ns == self._node.state.exposure_ns:
            self._answer = valves
            self._advance()

    def _on_hold(self, hold: Hold) -> None:
        self._holds[hold.node] = hold.steps
        self._advance()

    def _advance(self) -> None:
        node, answer, now_s = self._node, self._answer, time.monotonic()
        if (
            answer is None
            or now_s < self._due_s
            or (not answer.idle and answer.steps >= min(self._holds.values()))
        ):
            return
        speed = 1 if answer.idle else node.settings.speed  # a paused run burns no processor time
        self._due_s = max(self._due_s + (node.period_s / speed if speed else 0.0), now_s)
        self._started |= not answer.idle
        if self._started:  # however long the start-up took, the first episode meets the same box
            node.twin.step(answer.openings)
        self._answer = None
        node.show(node.state.stamp_ns + round(node.period_s * 1e9), answer.openings)

    def _repeat(self) -> None:
        """Shows the tick again to nodes that were not there yet, and gives tools the time."""
        if self._answer is None and time.monotonic() - self._node.shown_s > REPEAT_S:
            self._node.repeat()
        self._clocks.publish(Clock(clock=Time(nanoseconds=self._node.state.stamp_ns).to_msg()))


def main() -> None:
    run_node(TwinNode)


if __name__ == "__main__":
    main()
