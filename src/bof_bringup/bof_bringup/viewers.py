"""How to open rviz and rqt on a run."""

import importlib.util
import shutil
import sys
from pathlib import Path
from typing import Literal

from bof_core.errors import BofError

RVIZ_FILE = Path(__file__).with_name("config") / "box.rviz"
PERSPECTIVE_FILE = RVIZ_FILE.with_suffix(".perspective")

_YIELDING = ("nice", "-n", "19")  # either tool can fill a core, and the control loop comes first


def viewer_command(tool: Literal["rviz", "rqt"], namespace: str) -> list[str]:
    """The command line for a run's namespace, which is "" or "/name". A missing tool is a BofError."""
    if tool == "rviz":
        _require(shutil.which("rviz2"), "rviz2")
        frame = f"{namespace}/box".lstrip("/")
        return [
            *_YIELDING,
            "rviz2",
            "-d",
            str(RVIZ_FILE),
            "-f",
            frame,
            "--ros-args",
            "-r",
            f"__ns:={namespace or '/'}",
        ]
    for package in ("rqt_gui", "rqt_plot", "rqt_runtime_monitor"):
        _require(importlib.util.find_spec(package), package)
    return [*_YIELDING, sys.executable, "-m", "bof_bringup.ros_rqt", namespace or "/"]


def _require(found: object, package: str) -> None:
    if not found:
        raise BofError(
            f"{package} is not in reach: install ros-jazzy-{package.replace('_', '-')} and source ROS 2, "
            "or use the live page"
        )
