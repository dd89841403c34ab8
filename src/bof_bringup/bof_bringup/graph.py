"""Runs the node plan as child processes."""

import contextlib
import os
import time
from typing import Any

from bof_bringup import processes, runs
from bof_bringup.interrupts import caught_signals
from bof_bringup.messages import ros_environment
from bof_bringup.notify import Notifier
from bof_bringup.plan import plan
from bof_bringup.processes import NodeProcess
from bof_bringup.progress import Progress, read_status, say
from bof_bringup.summary import summarise
from bof_core.errors import BofError
from bof_core.run import RunFolder, RunSettings
from bof_core.stop import Latch

RESTARTS = 3
"""How often a node that the rig can do without is started again."""


class NodeDied(BofError):
    pass


def run_graph(
    settings: RunSettings,
    folder: RunFolder,
    resume: bool = False,
    report: bool = True,
    restarts: int = 0,
    notify: str | None = None,
) -> dict[str, Any]:
    """Runs until the episodes are done, the time is up or it is interrupted, and returns the summary.

    If a node that the loop needs ends, the others are ended too. The run is then resumed, at most
    `restarts` times; after that, a BofError names the node.
    """
    notifier, run_ids = Notifier(notify, folder), []
    try:
        while True:
            if reason := Latch(settings.rig_name).reason():
                raise BofError(f"the emergency stop is latched ({reason}): clear it with bof stop --clear")
            environment = ros_environment()
            with runs.prepared(settings, folder, resume) as start, caught_signals() as interrupts:
                run_ids.append(start.run_id)
                try:
                    _run(start, folder, environment, notifier, interrupts)
                    break
                except NodeDied as death:
                    if interrupts or len(run_ids) > restarts:
                        raise
                    if settings.episodes and runs.progress_of(folder)[1] >= settings.episodes:
                        break
                    say(f"{death}; resuming ({len(run_ids)} of {restarts})")
            settings, resume = settings.restarted(), True
    except BofError as error:
        notifier.tell(str(error), wait_s=30)
        raise
    if interrupts and not runs.has_bag(folder):
        raise BofError("interrupted before the run had started")
    summary = summarise(start, folder, read_status(folder), run_ids) | {"interrupted": bool(interrupts)}
    if report:
        runs.write_report(folder)
    return summary


def run_learner(settings: RunSettings, folder: RunFolder, resume: bool) -> None:
    """The learner alone, for rigs on other hosts."""
    environment = ros_environment()
    with runs.prepared(settings, folder, resume) as settings, caught_signals() as interrupts:
        learner = NodeProcess(plan(settings, folder)[0], settings.namespace, folder, environment)
        try:
            with learner.log.open() as log:
                log.seek(0, os.SEEK_END)
                while not interrupts and learner.process.poll() is None:
                    for line in log:
                        say(line.rpartition("]: ")[2].rstrip())
                    time.sleep(0.2)
        finally:
            processes.end([learner], patience_s=60)
        if not interrupts or learner.process.returncode:
            raise BofError(learner.cause())


def _run(
    settings: RunSettings,
    folder: RunFolder,
    environment: dict[str, str],
    notifier: Notifier,
    interrupts: list[int],
) -> None:
    nodes: list[NodeProcess] = []
    try:
        nodes.extend(
            NodeProcess(spec, settings.namespace, folder, environment) for spec in plan(settings, folder)
        )
        with contextlib.closing(Progress(settings, folder, notifier)) as progress:
            _supervise(nodes, settings, progress, notifier, interrupts)
    finally:
        # First the nodes that can open a valve, so that the recorder and the learner get the last step.
        processes.end([node for node in nodes if node.spec.name in ("policy", "valve_blade")], patience_s=5)
        processes.end(nodes, patience_s=60)
    for node in nodes:
        if progress.started and node.spec.name in ("learner", "recorder") and node.process.returncode:
            raise BofError(node.cause())  # it could not save what it had
    if (
        not (interrupts or settings.time_is_up)
        and summarise(settings, folder, {})["episodes"] != settings.episodes
    ):
        raise NodeDied(nodes[0].cause())


def _supervise(
    nodes: list[NodeProcess],
    settings: RunSettings,
    progress: Progress,
    notifier: Notifier,
    interrupts: list[int],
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
                raise NodeDied(node.cause())
            if node.starts > RESTARTS:
                say(news := f"{node.cause()}; the run goes on without it")
                if name == "learner":  # the rest of the night would teach nothing
                    notifier.tell(news)
                watched.remove(node)
            else:
                say(f"{node.cause()}; starting it again")
                node.start()
        progress.show()
        time.sleep(0.05)
