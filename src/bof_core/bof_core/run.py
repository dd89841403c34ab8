"""A run: its settings, and the folder that holds all that it makes."""

import fcntl
import os
import secrets
import time
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from bof_core import __version__, yamlfile
from bof_core.errors import BofError
from bof_core.files import write_atomically
from bof_core.rig import Rig
from bof_core.task import Task

RigKind = Literal["sim", "emulated", "hardware", "twin"]
"""`twin` is the twin in process, with no graph and no rendered frames."""

Namespace = Annotated[str, Field(pattern=r"^(/[A-Za-z_][A-Za-z0-9_]*)*$")]

EXTERNAL = "external"
"""In place of a policy: another program sends the actions, through the real-time environment."""


def _new_run_id() -> int:
    return secrets.randbits(53)  # exact in any JSON reader


class RunSettings(yamlfile.Section):
    """Everything that defines a run. It is stored as settings.json, and in the bag."""

    format_version: Literal[1] = 1
    code_version: str = __version__
    run_id: int = Field(default_factory=_new_run_id)
    rig_kind: RigKind = "sim"
    rig: Rig = Rig()
    task: Task
    seed: int = Field(0, ge=0)
    namespace: Namespace = ""
    speed: float = Field(1.0, ge=0)
    """Times real time; 0 is as fast as it goes."""
    first_episode: int = Field(0, ge=0)
    """Above 0 in a resumed run."""
    episodes: int | None = Field(None, ge=1)
    """Complete episodes to run in this start; with none, it runs until it is interrupted."""
    until_s: float | None = None
    """No episode starts after this Unix time."""
    learn: bool = True
    preset: str = "default"
    updates_per_step: float | None = Field(None, gt=0, le=100)
    """In place of the preset's."""
    policies: tuple[str, ...] = ()
    """Files, `scripted`, `shipped` or `external`. Learning starts from the first; frozen ones take turns."""
    prior: tuple[str, ...] = ()
    """Bags whose steps are relabelled and mixed into learning."""
    mix: bool = False
    """The prior may hold steps of the twin where the rig is hardware, or the reverse."""

    peers: tuple[IPv4Address, ...] = ()
    """Where the learner and the rigs are on different hosts: the other side's addresses."""
    serves: tuple[Namespace, ...] = ()
    """For the learner on such a host: the rigs' namespaces."""

    @property
    def time_is_up(self) -> bool:
        return self.until_s is not None and time.time() >= self.until_s

    @property
    def lockstep(self) -> bool:
        return self.speed != 1

    @property
    def twin_seed(self) -> int:
        """A resumed run does not meet the same gusts again."""
        return self.seed + (self.first_episode << 32)

    @property
    def rig_name(self) -> str:
        """Names the rig's emergency stop. A machine's real rigs share one, so that no restart evades it."""
        return "hardware" if self.rig_kind == "hardware" else self.rig_kind + self.namespace

    @model_validator(mode="after")
    def _only_the_twin_changes_speed(self) -> Self:
        if self.lockstep and self.rig_kind in ("emulated", "hardware"):
            raise ValueError(f"the {self.rig_kind} rig runs only at speed 1")
        if self.peers and (self.lockstep or not self.learn):
            raise ValueError("a learner on another host needs a run that learns, at speed 1")
        return self

    def restarted(self) -> Self:
        """The same under a new id, so that nothing that was under way is taken for the new start's."""
        return self.model_copy(update={"run_id": _new_run_id()})

    def difference(self, other: "RunSettings") -> str:
        """What keeps one learner from serving both, and its value in `other`; empty if nothing does."""
        for name, ours, theirs in [
            ("task", self.task, other.task),
            ("kind of rig", self.rig_kind, other.rig_kind),
            ("preset", self.preset, other.preset),
            ("box", self.rig.box, other.rig.box),
            ("control rate", self.rig.control.rate_hz, other.rig.control.rate_hz),
        ]:
            if ours != theirs:
                return f"{name}: it has {getattr(theirs, 'name', theirs)}"
        return ""

    @classmethod
    def from_json(cls, text: str | bytes, source: str) -> Self:
        return yamlfile.from_json(text, cls, source)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def settings(self) -> Path:
        return self.path / "settings.json"

    @property
    def bag(self) -> Path:
        return self.path / "bag"

    @property
    def policy(self) -> Path:
        return self.path / "policy.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def status(self) -> Path:
        """Each node's latest diagnostics."""
        return self.path / "status.json"

    def read_settings(self) -> RunSettings:
        return RunSettings.from_json(self.settings.read_bytes(), str(self.settings))

    def write_settings(self, settings: RunSettings) -> None:
        write_atomically(self.settings, settings.model_dump_json(indent=2).encode())

    def claim(self, settings: RunSettings, resume: bool = False) -> int:
        """Takes the folder for a new run, or to go on with the one in it. The caller writes the settings.

        Returns a descriptor that keeps other runs out until it is closed or the process ends.
        """
        if resume and not self.settings.exists():
            raise BofError(f"{self.path} holds no run to resume")
        self.path.mkdir(parents=True, exist_ok=True)
        lock = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BofError(f"{self.path} is in use by a run that is still going") from None
            if resume:
                stored = self.read_settings()
                if difference := settings.difference(stored):
                    raise BofError(f"cannot resume {self.path} with another {difference}")
                if settings.updates_per_step != stored.updates_per_step:
                    ratio = stored.updates_per_step or "its preset's number of"
                    raise BofError(f"{self.path} makes {ratio} updates per step: keep to that")
            elif self.settings.exists():
                raise BofError(f"{self.path} already holds a run: add --resume, or choose another folder")
            elif any(self.path.iterdir()):
                raise BofError(f"{self.path} is not empty: choose another folder")
        except BofError:
            os.close(lock)
            raise
        return lock
