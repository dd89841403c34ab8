"""The frame source of `rig:=emulated`: the Basler driver, on an emulator that shows the twin."""

import collections
import threading
from collections.abc import Callable

from bof_msgs.msg import TwinState

from bof_bringup.cameras import EmulatedCamera
from bof_core.devices import Frame, FrameSource
from bof_core.ros import RigNode


def open_camera(node: RigNode, on_frame: Callable[[Frame], None]) -> FrameSource:
    newest, arrived = collections.deque[TwinState](maxlen=1), threading.Condition()

    def on_state(state: TwinState) -> None:
        with arrived:
            newest.append(state)
            arrived.notify()

    def wait() -> tuple[TwinState, int] | None:
        with arrived:
            if not arrived.wait_for(lambda: newest, timeout=0.1):
                return None
            state = newest.pop()
        return state, state.exposure_ns

    node.subscribe(TwinState, "twin/state", on_state)
    return EmulatedCamera(node.rig, on_frame, wait, node.settings.seed)
