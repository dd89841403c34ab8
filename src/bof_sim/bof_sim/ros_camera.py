"""The frame source of `rig:=sim`."""

from collections.abc import Callable

from bof_msgs.msg import TwinState

from bof_core.devices import Frame, FrameSource
from bof_core.ros import RigNode
from bof_sim.render import ENCODING, Renderer


class _TwinCamera:
    def __init__(self, node: RigNode, on_frame: Callable[[Frame], None]) -> None:
        self._node, self._on_frame = node, on_frame
        self._renderer = Renderer(node.rig, node.settings.seed)
        self._subscription = node.subscribe(TwinState, "twin/state", self._expose)

    def _expose(self, state: TwinState) -> None:
        pixels = self._renderer.render(state.position_m, state.velocity_m_s, state.visible, state.tick)
        self._on_frame(Frame(pixels, ENCODING, state.exposure_ns))

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)


def open_camera(node: RigNode, on_frame: Callable[[Frame], None]) -> FrameSource:
    return _TwinCamera(node, on_frame)
