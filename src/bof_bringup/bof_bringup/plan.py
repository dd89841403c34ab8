"""Which nodes make up a run. `bof up` and the launch files both start this plan."""

import os
from dataclasses import dataclass, field

from bof_core import network
from bof_core.run import RunFolder, RunSettings


@dataclass(frozen=True)
class NodeSpec:
    name: str
    package: str
    executable: str
    """Installed by colcon under this name, and run by `bof up` as the module EXECUTABLE_node."""
    parameters: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    restartable: bool = False
    """The rig runs on without it. The end of any other node ends the run."""


def plan(settings: RunSettings, folder: RunFolder) -> list[NodeSpec]:
    environment = {"BOF_LAUNCHER_PID": str(os.getpid()), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def node(
        name: str, package: str, executable: str = "", restartable: bool = False, **parameters: str
    ) -> NodeSpec:
        parameters["run"] = str(folder.path.resolve())
        opened = {}
        if settings.peers and name in ("policy", "learner"):  # the other nodes stay on loopback
            opened = network.opened_to(settings.peers, folder.path / "dds.xml")
        return NodeSpec(name, package, executable or name, parameters, environment | opened, restartable)

    if settings.serves:
        return [node("learner", "bof_agent")]

    bus = {
        "sim": "bof_sim.ros:TwinBus",
        "emulated": "bof_bringup.ros_emulated:open_bus",
        "hardware": "bof_driver.ros:open_bus",
    }[settings.rig_kind]
    source = {
        "sim": "bof_sim.ros_camera",
        "emulated": "bof_bringup.ros_emulated_camera",
        "hardware": "bof_vision.ros_image" if settings.rig.camera.topic else "bof_vision.ros_pylon",
    }[settings.rig_kind]
    nodes = [
        node("policy", "bof_agent"),
        node("valve_blade", "bof_driver", bus=bus),
        node("pressure_sensor", "bof_driver"),
        node("camera", "bof_vision", source=f"{source}:open_camera"),
        node("recorder", "bof_agent"),
        node("monitor", "bof_viz", restartable=True),
    ]
    if settings.learn and not settings.peers:
        nodes.append(node("learner", "bof_agent", restartable=True))
    if settings.rig_kind != "hardware":
        nodes.append(node("twin", "bof_sim", "emulated" if settings.rig_kind == "emulated" else "twin"))
    return nodes
