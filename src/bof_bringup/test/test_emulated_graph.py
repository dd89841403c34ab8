"""The whole graph on `rig:=emulated`, judged at the terminals' outputs."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import psutil
from sensor_msgs.msg import Image

from bof_core import bag
from bof_core.stop import Latch
from bof_sim.emulated import EmulatorLink

EMULATED = ("--rig", "emulated", "--policy", "scripted")
ALL_OPEN = {"control": {"burst_probability": 1, "reset_steps": 10_000}}
# A frame that is on its way from the twin or the camera may still be answered.
LIMITS_S = {"policy": 0.15, "valve_blade": 0.15, "camera": 0.2, "twin": 0.2}
ENDINGS = [
    ("valve_blade", signal.SIGINT),
    ("valve_blade", signal.SIGTERM),
    ("valve_blade", signal.SIGKILL),
    ("policy", signal.SIGKILL),
    ("camera", signal.SIGTERM),
]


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
    control = {"reset_steps": 60, "burst_steps": 1, "burst_probability": 0.5, "episode_steps": 30}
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


def test_stalls_faults_and_signals_close_the_valves(graph):
    run = graph(*EMULATED, config=ALL_OPEN)
    with connect(run) as emulator, ExitStack() as cleanup:
        only_the_bus_and_the_terminals_leave_the_hosts_network(run)
        stall_each_node(run, emulator)
        break_the_rig(run, emulator)
        end_each_node(run, emulator, cleanup)
    run.process.kill()
    deadline = time.monotonic() + 20
    while run.orphans():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def only_the_bus_and_the_terminals_leave_the_hosts_network(run):
    host = Path("/proc/self/ns/net").readlink()
    apart = [child for child in run.children if Path(f"/proc/{child.pid}/ns/net").readlink() != host]
    assert sorted(child.cmdline()[2] for child in apart) == ["bof_driver.cycle", "bof_sim.emulated_world"]


def stall_each_node(run, emulator):
    """With the twin node frozen the terminals go on, but the camera gets no frames."""
    for name, limit_s in LIMITS_S.items():
        wait_until_open(run, emulator)
        (node := run.node(name)).suspend()
        assert closed_after_s(run, emulator, time.monotonic_ns()) < limit_s, name
        node.resume()


def break_the_rig(run, emulator):
    for switches, cause in [
        ({"broken_wire": True}, "broken wire"),
        ({"pressure_gain": 0.4}, "supply too low"),
        ({"cable_pulled": True}, "check the cable"),
    ]:
        wait_until_open(run, emulator)
        emulator.switch(**switches)
        run.wait_until(cause)
        run.wait_for(lambda: not any(emulator.probe()["currents_a"]), timeout_s=1)
        emulator.switch(broken_wire=False, pressure_gain=1, cable_pulled=False)


def end_each_node(run, emulator, cleanup):
    """The launcher is frozen: it cannot help, and one graph serves for all, each node started again."""
    nodes = {name: run.node(name) for name, _ in ENDINGS}
    starts = {name: (node.cmdline(), node.environ()) for name, node in nodes.items()}
    run.process.send_signal(signal.SIGSTOP)
    for name, number in ENDINGS:
        wait_until_open(run, emulator)
        ended = [nodes[name], *nodes[name].children()]
        nodes[name].send_signal(number)
        assert closed_after_s(run, emulator, time.monotonic_ns()) < LIMITS_S[name], (name, number)
        run.wait_for(lambda ended=ended: not any(map(is_alive, ended)))
        if (name, number) != ENDINGS[-1]:
            command, environment = starts[name]
            again = subprocess.Popen(command, env=environment | {"BOF_LAUNCHER_PID": str(os.getpid())})
            cleanup.enter_context(again)
            cleanup.callback(again.kill)
            nodes[name] = psutil.Process(again.pid)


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
