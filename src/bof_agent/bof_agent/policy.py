"""Policies: from an observation to nine openings."""

from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bof_agent.scripted import ScriptedPolicy
from bof_core.rig import Rig
from bof_core.task import Task


class Policy(Protocol):
    version: int
    """The number of updates behind it."""

    def reset(self, seed: int) -> None:
        """Starts an episode, and seeds its exploration noise."""

    def act(self, observation: NDArray[np.float32], explore: bool) -> NDArray[np.float32]:
        """Openings in [0, 1]. Without exploring, `observation` may also be a batch."""

    def take(self, content: bytes) -> None:
        """Swaps in the weights of a policy file. The exploration noise goes on as it was."""


def load_policy(source: str | Path | bytes, task: Task, rig: Rig) -> Policy:
    """From a policy file or its content, a RUN, `shipped` or `scripted`. One that does not fit is refused."""
    if isinstance(source, str) and source == "scripted":
        return ScriptedPolicy(task.shipped_name(), rig)
    from bof_agent.network_policy import NetworkPolicy  # a script starts without torch

    return NetworkPolicy(source, task, rig)
