"""Step records as NumPy arrays, laid out exactly as bof_msgs/Step is serialised."""

import re
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

INTERFACES = Path(__file__).parent / "interfaces"
"""The source of the bof_msgs package."""

_DEFINITION = (INTERFACES / "msg" / "Step.msg").read_text()
_CONSTANTS = {name: int(value) for name, value in re.findall(r"(?m)^uint8 ([A-Z_]+)=(\d+)", _DEFINITION)}
_CDR_LITTLE_ENDIAN = b"\x00\x01\x00\x00"

STEP = np.dtype(
    [
        (name, kind, ((int(count) // 2, 2) if name == "position_m" else (int(count),)) if count else ())
        for kind, count, name in re.findall(r"(?m)^(\w+)(?:\[(\d+)\])? ([a-z_]+)", _DEFINITION)
    ]
)
"""One record. `position_m` has the shape [ball, xy]."""

Steps = NDArray[Any]  # of STEP; NumPy cannot type the fields


class Phase(IntEnum):
    RESET = _CONSTANTS["PHASE_RESET"]
    ACTIVE = _CONSTANTS["PHASE_ACTIVE"]


class End(IntEnum):
    NONE = _CONSTANTS["END_NONE"]
    TIME_LIMIT = _CONSTANTS["END_TIME_LIMIT"]
    PAUSED = _CONSTANTS["END_PAUSED"]
    STOPPED = _CONSTANTS["END_STOPPED"]
    FAULT = _CONSTANTS["END_FAULT"]
    SHUTDOWN = _CONSTANTS["END_SHUTDOWN"]


def serialise(step: Steps) -> bytes:
    """One record as a serialised ROS message."""
    return _CDR_LITTLE_ENDIAN + step.tobytes()


def deserialise(message: bytes) -> Steps:
    """A serialised ROS message as a read-only array of one record."""
    return np.frombuffer(message, STEP, count=1, offset=len(_CDR_LITTLE_ENDIAN))


def follows(before: Steps, after: Steps) -> NDArray[np.bool_]:
    """Where `after` is the very next step of the same episode and phase, with nothing missed between."""
    return (
        (after["run_id"] == before["run_id"])
        & (after["episode"] == before["episode"])
        & (after["phase"] == before["phase"])
        & (after["step"] == before["step"] + 1)
        & ~after["gap"]
    )


def acted(steps: Steps) -> NDArray[np.bool_]:
    """Where a record is the outcome of one of the policy's actions. Scores and step counts use these."""
    return (steps["phase"] == Phase.ACTIVE) & (steps["step"] > 0) & (steps["end"] <= End.TIME_LIMIT)
