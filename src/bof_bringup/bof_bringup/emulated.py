"""Joins the hardware drivers to the emulated rig."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from bof_core.rig import Rig
from bof_driver.bus import Access
from bof_sim.emulated import INTERFACE, Emulator, EmulatorLink


def access_to(emulator: EmulatorLink, rig_name: str = "emulated") -> Access:
    """Whatever interface the rig file names, only the emulator's is used."""
    return Access(INTERFACE, rig_name, emulator.entrance())


@dataclass(frozen=True)
class Bench:
    access: Access
    emulator: Emulator | None = None


@contextmanager
def open_rig(rig: Rig, kind: str) -> Iterator[Bench]:
    """The `hardware` or `emulated` rig, for a command that runs no graph."""
    if kind == "hardware":
        yield Bench(Access.to_hardware(rig))
    else:
        with closing(Emulator(rig, secrets.token_hex(8))) as emulator:
            yield Bench(access_to(emulator), emulator)
