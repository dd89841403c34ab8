"""The valve blade's device on `rig:=emulated`: the EtherCAT bus, in the twin node's network namespace."""

from collections.abc import Callable
from contextlib import closing

from bof_bringup.emulated import access_to
from bof_core.devices import Bus, BusReading
from bof_core.ros import RigNode
from bof_driver.bus import Access
from bof_driver.ros import EtherCatBus
from bof_sim.emulated import EmulatorLink


def open_bus(node: RigNode, on_reading: Callable[[BusReading], None]) -> Bus:
    def find() -> Access | None:
        if emulator := EmulatorLink.find(node.run_id):
            with closing(emulator):
                return access_to(emulator, node.settings.rig_name)
        return None

    return EtherCatBus(node, on_reading, find)
