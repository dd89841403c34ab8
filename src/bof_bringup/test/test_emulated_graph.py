"""The whole graph on `rig:=emulated`, judged at the terminals' outputs."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack, closing

import numpy as np
import psutil
from sensor_msgs.msg import Image

from bof_core import bag
from bof_core.stop import Latch
from bof_sim.emulated import EmulatorLink

EMULATED = ("--rig", "emulated", "--policy", "scripted")
ALL_OPEN = {"control": {"burst_probability": 1, "reset_steps": 10_000}}


def connect(run):
    run.wait_until("running")
    return closing(EmulatorLink.find(run.folder.read_settings().run_id))


def wait_until_open(run, emulator):
    run.wait_for(lambda: min(emulator.probe()["currents_a"]) > 0.15)


def closed_after_s(run, emulator, since_ns):
    """By the terminals' stamps, less the longest time for which a busy machine held the cycle up."""
    time.sleep(0.25)
    probe = run.wait_for(lambda: not any((probe := emulator.probe())["currents_a"]) and probe)
    closed_ns = probe["changes"][-1][0]
    cycles_ns = [stamp for stamp in probe["cycles"] if since_ns <= stamp <= closed_ns]
    return (closed_ns - since_ns - max(np.diff([since_ns, *cycles_ns]), default=0)) * 1e-9


def test_an_episode_completes_while_a_viewer_that_never_reads_delays_nothing(graph, probe):
    control = {"reset_steps": 80, "burst_steps": 1, "burst_probability": 0.5, "episode_steps": 60}
    run = graph(*EMULATED, "--episodes", 1, config={"control": control})
    with connect(run) as emulator:
        viewer, viewed = probe(run), []
        viewer.node.create_subscription(
            Image, "camera/image_raw", lambda _: (viewed.append(1), time.sleep(2)), 1
        )
        run.wait_for(lambda: viewed)
        since_ns = time.monotonic_ns()
        time.sleep(1)
        stamps_ns = [stamp for stamp, _ in emulator.probe()["changes"] if stamp > since_ns]
    assert np.median(np.diff(stamps_ns)) < 0.075e9
    assert run.result()["episodes"] == 1
    assert not run.orphans()
    steps = bag.load(run.folder.path).steps
    assert (
        steps["position_m"][..., 1].max() > 0.3
    )  # the air that the coils let through was seen to lift a ball


def test_stalls_and_faults_close_the_valves_and_the_run_goes_on_after_them(graph):
    run = graph(*EMULATED, config=ALL_OPEN)
    with connect(run) as emulator:
        # With the twin node frozen the terminals go on, but the camera gets no frames.
        for name in ("policy", "valve_blade", "camera", "twin"):
            wait_until_open(run, emulator)
            (node := run.node(name)).suspend()
            # A frame that is on its way may still be answered.
            limit_s = 0.15 if name in ("policy", "valve_blade") else 0.3
            assert closed_after_s(run, emulator, time.monotonic_ns()) < limit_s, name
            node.resume()

        for switches, cause in [
            ({"broken_wire": True}, "broken wire"),
            ({"pressure_gain": 0.4}, "supply too low"),
            ({"cable_pulled": True}, "check the cable"),
        ]:
            wait_until_open(run, emulator)
            emulator.switch(**switches)
            run.wait_until(cause)
            assert not any(emulator.probe()["currents_a"])
            emulator.switch(broken_wire=False, pressure_gain=1, cable_pulled=False)
        wait_until_open(run, emulator)

    commands = [" ".join(child.cmdline()) for child in run.children]
    assert sum("bof_driver.cycle" in command or "emulated_world" in command for command in commands) == 2
    host = os.readlink("/proc/self/ns/net")  # noqa: PTH115
    for child, command in zip(run.children, commands, strict=True):
        assert (os.readlink(f"/proc/{child.pid}/ns/net") == host) == ("--ros-args" in command)  # noqa: PTH115
    run.process.kill()
    deadline = time.monotonic() + 20
    while run.orphans():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_valves_close_on_each_signal_to_each_node_with_no_help_from_the_launcher(graph):
    run = graph(*EMULATED, config=ALL_OPEN)
    with connect(run) as emulator, ExitStack() as stack:
        nodes = {name: run.node(name) for name in ("policy", "valve_blade", "camera")}
        run.process.send_signal(signal.SIGSTOP)  # so that one graph serves all, with each node started again
        for name, node in nodes.items():
            command, environment = node.cmdline(), node.environ() | {"BOF_LAUNCHER_PID": str(os.getpid())}
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
                wait_until_open(run, emulator)
                children = node.children()
                node.send_signal(number)
                limit_s = 0.3 if name == "camera" else 0.15
                assert closed_after_s(run, emulator, time.monotonic_ns()) < limit_s, (name, number)
                run.wait_for(lambda ended=(node, *children): not any(map(is_alive, ended)))
                again = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
                stack.callback(again.wait, 30)
                stack.callback(again.terminate)
                node = psutil.Process(again.pid)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_wrong_scaling_ends_the_run_with_its_cause_and_latches_the_stop(graph):
    run = graph(*EMULATED, config={"bus": {"output_full_scale": "limit"}})
    assert run.process.wait(90) == 1
    assert "the valve_blade node failed: overcurrent: valve 1" in run.stderr.splitlines()[-1]
    assert "overcurrent" in Latch(run.folder.read_settings().rig_name).reason()
