"""Runs the node plan as child processes, and shows its progress."""

import contextlib
import json
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from bof_bringup import processes, runs
from bof_bringup.messages import ros_environment
from bof_bringup.plan import plan
from bof_bringup.processes import NodeProcess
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
        with _interrupts() as interrupts:
            nodes: list[NodeProcess] = []
            try:
                nodes.extend(
                    NodeProcess(spec, settings.namespace, folder, environment)
                    for spec in plan(settings, folder)
                )
                with contextlib.closing(_Progress(settings, folder)) as progress:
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


def read_status(folder: RunFolder) -> dict[str, Any]:
    try:
        return json.loads(folder.status.read_bytes())
    except FileNotFoundError:
        return {}


@contextlib.contextmanager
def _interrupts() -> Iterator[list[int]]:
    received: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    handlers = [signal.signal(number, lambda number, _: received.append(number)) for number in numbers]
    try:
        yield received
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)


def _supervise(
    nodes: list[NodeProcess], settings: RunSettings, progress: "_Progress", interrupts: list[int]
) -> None:
    watched = list(nodes)
    while not interrupts:
        for node in [node for node in watched if node.process.poll() is not None]:
            name = node.spec.name
            if name == "policy" and node.process.returncode == 0:
                return
            # Nothing can go on without the first weights, nor in lockstep without the next.
            needed = name == "learner" and (
                not progress.started or (settings.lockstep and node.starts > RESTARTS)
            )
            if needed or not node.spec.restartable:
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


class _Progress:
    def __init__(self, settings: RunSettings, folder: RunFolder) -> None:
        self._folder = folder
        self._said: dict[str, str] = {}
        self.started = False
        total = settings.episodes and settings.episodes * settings.rig.control.episode_steps
        where = f", in the namespace {settings.namespace}" if settings.namespace else ""
        tqdm.write(
            f"Running {settings.task.name} on the {settings.rig_kind} rig{where}; writing to {folder.path}",
            sys.stderr,
        )
        interval_s = 0.5 if sys.stderr.isatty() else 10
        self._bar = tqdm(total=total, unit="step", mininterval=interval_s, miniters=0, smoothing=0.1)

    def say(self, text: str) -> None:
        with contextlib.suppress(OSError):  # a closed terminal must not end the run
            self._bar.write(text, sys.stderr)

    def show(self) -> None:
        status = read_status(self._folder)
        if url := status.get("monitor", {}).get("values", {}).get("url"):
            self._news("url", f"Watch it at {url}")
        policy = status.get("policy", {"values": {}, "message": "starting"})
        values = policy["values"]
        self.started |= policy["message"] in ("running", "paused")
        if self.started or not policy["message"].startswith(("waiting", "starting")):
            self._news(
                "policy", "" if policy["message"] == "running" else f"Valves closed: {policy['message']}"
            )
        shown = {name: values[name] for name in ("episodes", "score") if name in values}
        self._bar.set_postfix(
            shown if policy["message"] == "running" else {"state": policy["message"]}, refresh=False
        )
        self._bar.update(int(values.get("steps", 0)) - self._bar.n)

    def _news(self, subject: str, text: str) -> None:
        if text and self._said.get(subject) != text:
            self.say(text)
        self._said[subject] = text

    def close(self) -> None:
        self._bar.leave = False
        self._bar.close()
