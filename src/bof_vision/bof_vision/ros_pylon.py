"""The frame source of a Basler camera."""

from collections.abc import Callable

from bof_core.devices import Frame, FrameSource
from bof_core.errors import BofError
from bof_core.ros import RigNode
from bof_vision.basler import BaslerCamera


def open_camera(node: RigNode, on_frame: Callable[[Frame], None]) -> FrameSource:
    if node.settings.rig_kind != "hardware":
        raise BofError(f"the {node.settings.rig_kind} rig does not look for real cameras")
    return BaslerCamera(node.rig, on_frame)
