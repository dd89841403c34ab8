"""The policy file: an actor's weights, and what must match for them to mean the same."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field
from torch import Tensor

from bof_agent import tensor_file
from bof_agent.networks import Actor
from bof_agent.presets import Architecture
from bof_core import observation
from bof_core.errors import BofError
from bof_core.rig import Rig
from bof_core.rig.box import Box
from bof_core.run import RunFolder
from bof_core.task import Task
from bof_core.yamlfile import Section

SHIPPED = Path(__file__).parent / "policies"
MAX_BYTES = 256 * 2**20


class PolicyDescription(Section):
    format_version: Literal[1] = 1
    version: int = Field(ge=0, lt=2**32)
    """The number of updates behind the weights."""
    architecture: Architecture
    task: str
    """Only the name: a policy file holds nothing that could be run."""
    has_goal: bool
    box: Box
    rate_hz: float
    observation: dict[str, tuple[int, ...]]

    def check_fits(self, task: Task, rig: Rig, source: str) -> None:
        """A policy may be tried on any task, so long as it sees what it was trained to see."""
        if self.observation != observation.LAYOUT:
            raise BofError(f"{source} expects another observation layout: {self.observation}")
        sizes = [
            (f"box.{n}", getattr(self.box, n), getattr(rig.box, n))
            for n in ("width_m", "height_m", "nozzles_m")
        ]
        for what, trained, here in [("control rate (Hz)", self.rate_hz, rig.control.rate_hz), *sizes]:
            if not np.allclose(trained, here, rtol=0.02, atol=0):  # measuring the box again makes no new rig
                trained, here = np.round([trained, here], 4).tolist()
                raise BofError(f"{source} does not fit this rig: its {what} is {trained}, not {here}")
        if self.has_goal != (task.goal is not None):
            with_goal, without = (self.task, task.name) if self.has_goal else (task.name, self.task)
            raise BofError(
                f"{source} was trained on '{self.task}': '{with_goal}' has a goal, and '{without}' has none"
            )


def dump_policy(actor: Actor, architecture: Architecture, task: Task, rig: Rig, version: int) -> bytes:
    description = PolicyDescription(
        version=version,
        architecture=architecture,
        task=task.name,
        has_goal=task.goal is not None,
        box=rig.box,
        rate_hz=rig.control.rate_hz,
        observation=observation.LAYOUT,
    )
    return tensor_file.dump("policy", description, actor.state_dict())


def read_policy(
    source: str | Path | bytes, task: Task, rig: Rig
) -> tuple[PolicyDescription, dict[str, Tensor]]:
    """From a file, a RUN, `shipped` or a file's content."""
    if isinstance(source, bytes):
        content, name = source, "the policy"
    else:
        path = policy_path(source, task)
        if path.stat().st_size > MAX_BYTES:
            raise BofError(f"{path} is not a policy file: it is larger than {MAX_BYTES >> 20} MiB")
        content, name = path.read_bytes(), str(path)
    description, tensors = tensor_file.parse("policy", PolicyDescription, content, name)
    description.check_fits(task, rig, name)
    return description, tensors


def policy_path(source: str | Path, task: Task) -> Path:
    path = (
        SHIPPED / f"{task.shipped_name()}.safetensors" if source == "shipped" else Path(source).expanduser()
    )
    if path.is_dir():
        path = RunFolder(path).policy
    if not path.is_file():
        raise BofError(f"{path}: no such policy; give a policy file, a RUN, 'shipped' or 'scripted'")
    return path
