"""The twin node of `rig:=emulated`: runs the emulated rig, and shows its balls to the camera's emulator."""

import time

import numpy as np
from bof_msgs.msg import TwinState

from bof_core.ros import NEWEST, STEADY, RigNode, run_node
from bof_sim.emulated import Emulator


class EmulatedNode(RigNode):
    def __init__(self) -> None:
        super().__init__("twin")
        self._emulator = Emulator(self.rig, self.run_id, self.settings.twin_seed)
        self._state = TwinState(run_id=self.run_id)
        self._states = self.create_publisher(TwinState, "twin/state", NEWEST)
        self.create_timer(self.rig.control.period_s, self._show, clock=STEADY)

    def _show(self) -> None:
        (steady_ns, view), state = self._emulator.stamped_view(), self._state
        state.stamp_ns = time.time_ns()
        state.exposure_ns = state.stamp_ns - (time.monotonic_ns() - steady_ns)
        state.tick, state.pressure_pa, state.visible = state.tick + 1, view.pressure_pa, view.visible.tolist()
        state.position_m = view.position_m.astype(np.float32).ravel()
        state.velocity_m_s = view.velocity_m_s.astype(np.float32).ravel()
        self._states.publish(state)

    def close(self) -> None:
        self._emulator.close()


def main() -> None:
    run_node(EmulatedNode)


if __name__ == "__main__":
    main()
