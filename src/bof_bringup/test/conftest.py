"""Starts the real graph through the real command, and watches it from a node of the test's own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from bof_bringup.messages import ros_environment
from bof_bringup.progress import read_status
from bof_core.run import RunFolder

BOF = [sys.executable, "-m", "bof_bringup"]


def wait_for(condition, timeout_s=200.0):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value


class Graph:
    """`bof up` as a child process. `config` is a rig file's content."""

    def __init__(self, path, *arguments, config=None, task="hover"):
        self.folder, self._stderr = RunFolder(path), path.with_suffix(".stderr")
        command = [*BOF, "up", task, "--json", "--out", str(path), *map(str, arguments)]
        if config:
            path.with_suffix(".yaml").write_text(json.dumps(config))
            command += ["--config", str(path.with_suffix(".yaml"))]
        with self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True)
        self.children = []

    @property
    def stderr(self):
        return self._stderr.read_text()

    def status(self, node="policy"):
        return read_status(self.folder).get(node, {"message": "", "values": {}})

    def wait_for(self, condition, timeout_s=200.0):
        """Fails at once if the run ends first."""

        def checked():
            value = condition()
            assert value or self.process.poll() is None, self.stderr
            return value

        return wait_for(checked, timeout_s)

    def wait_until(self, message="running"):
        """Until the policy reports this."""
        self.wait_for(lambda: message in self.status()["message"])
        self.children = psutil.Process(self.process.pid).children(recursive=True)
        return self

    def node(self, name):
        """The node's psutil.Process, if it is there."""
        children = psutil.Process(self.process.pid).children()
        return next((child for child in children if f"__node:={name}" in child.cmdline()), None)

    def result(self, timeout_s=300.0):
        stdout, _ = self.process.communicate(timeout=timeout_s)
        assert self.process.returncode == 0, self.stderr
        return json.loads(stdout)

    def orphans(self):
        living = []
        for child in self.children:
            with contextlib.suppress(psutil.NoSuchProcess):
                living += [child] * (child.is_running() and child.status() != "zombie")
        return living

    def close(self):
        if self.process.poll() is None:
            self.children = psutil.Process(self.process.pid).children(recursive=True)
            self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        for child in self.children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.send_signal(signal.SIGKILL)


class Probe:
    """A node beside a run's. `call(service)` raises a BofError if the call is refused."""

    def __init__(self, settings):
        from bof_bringup.ros_client import Client

        client = Client("probe", settings.namespace)
        self.settings, self.node, self.call, self.close = settings, client.node, client.call, client.close

    def watch(self, kind, topic, qos=100):
        """A list of the topic's messages, which grows. It holds at least one on return."""
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return wait_for(lambda: messages)


@pytest.fixture
def graph(tmp_path, monkeypatch):
    """graph(*arguments, config=None, task="hover", name=None) starts a run, which ends with the test."""
    ros_environment()
    monkeypatch.setenv("BOF_STATE_DIR", str(tmp_path / "state"))
    started = []

    def start(*arguments, name=None, **options):
        started.append(Graph(tmp_path / (name or f"run{len(started)}"), *arguments, **options))
        return started[-1]

    yield start
    for run in started:
        run.close()


@pytest.fixture
def probe():
    """probe(run) makes a Probe in that run's namespace."""
    environment, probes = dict(os.environ), []
    yield lambda run: probes.append(Probe(run.folder.read_settings())) or probes[-1]
    for each in probes:
        each.close()
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture
def bof():
    """bof(*arguments) runs a command to its end."""
    return lambda *arguments: subprocess.run(
        [*BOF, *map(str, arguments)], capture_output=True, text=True, timeout=120
    )
