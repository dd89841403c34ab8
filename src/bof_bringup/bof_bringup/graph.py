"""Runs the node plan as child processes."""

import contextlib
import time
from typing import Any

from bof_bringup import processes, runs
from bof_bringup.interrupts import caught_signals
from bof_bringup.messages import ros_environment
from bof_bringup.plan import plan
from bof_bringup.processes import NodeProcess
from bof_bringup.progress import Progress, read_status
from bof_bringup.summary import summarise
from bof_core.errors import BofError
from bof_core.run import RunFolder, RunSettings
from bof_core.stop import Latch

RESTARTS = 3
"""How often a node that the rig can do without is started again."""


def run_graph(
    settings: RunSettings, folder: RunFolder, resume: bool = False, report: bool = True
) -> dict[str, Any]:
    """Runs until the episodes are done or it is interrupted, and returns the summary.

    If a node that the loop needs ends, the others are ended too, and a BofError names it.
    """
    if reason := Latch(settings.rig_name).reason():
        raise BofError(f"the emergency stop is latched ({reason}): clear it with bof stop --clear")
    environment = ros_environment()
    with runs.prepared(settings, folder, resume) as settings:
        with caught_signals() as interrupts:
            nodes: list[NodeProcess] = []
            try:
                nodes.extend(
                    NodeProcess(spec, settings.namespace, folder, environment)
                    for spec in plan(settings, folder)
                )
                with contextlib.closing(Progress(settings, folder)) as progress:
                    _supervise(nodes, settings, progress, interrupts)
            finally:
                _shut_down(nodes)
        summary = summarise(settings, folder, read_status(folder)) | {"interrupted": bool(interrupts)}
        if report:
            runs.write_report(folder)
        failed = [
            node for node in nodes if node.spec.name in ("learner", "recorder") and node.process.returncode
        ]
        if failed and summary["steps"]:  # it could not save what it had
            raise BofError(failed[0].cause())
        if not interrupts and summary["episodes"] != settings.episodes:
            raise BofError(nodes[0].cause())
        return summary


def _supervise(
    nodes: list[NodeProcess], settings: RunSettings, progress: Progress, interrupts: list[int]
) -> None:
    watched = list(nodes)
    while not interrupts:
        for node in [node for node in watched if node.process.poll() is not None]:
            name = node.spec.name
            if name == "policy" and node.process.returncode == 0:
                return
            # Nothing can go on without the first weights, nor in lockstep without the next.
            needed = name == "learner" and (not progress.started or settings.lockstep)
            refused_settings = node.process.returncode == 1 and not progress.started
            if (needed and (refused_settings or node.starts > RESTARTS)) or not node.spec.restartable:
                raise BofError(node.cause())
            if node.starts > RESTARTS:
                progress.say(f"{node.cause()}; the run goes on without it")
                watched.remove(node)
            else:
                progress.say(f"{node.cause()}; starting it again")
                node.start()
        progress.show()
        time.sleep(0.05)


def _shut_down(nodes: list[NodeProcess]) -> None:
    """First the nodes that can open a valve, so that the recorder and the learner get the last step."""
    processes.end([node for node in nodes if node.spec.name in ("policy", "valve_blade")], patience_s=5)
    processes.end(nodes, patience_s=60)
