"""Who can reach the graph, tried between two network namespaces that the test makes."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from bof_bringup.progress import read_status
from bof_core import bag
from bof_core.run import RunFolder
from bof_core.steps import End

BOF = [sys.executable, "-m", "bof_bringup"]
RIG, OTHER = "192.0.2.1", "192.0.2.2"


def on_two_hosts(role, folder):
    """Runs this file as the rig's host, in namespaces whose processes all end with it."""
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    result = subprocess.run(
        [*unshare, sys.executable, __file__, role, folder], capture_output=True, text=True, timeout=250
    )
    assert result.returncode == 0, result.stderr


def test_a_learner_on_another_host_serves_two_rigs_and_catches_up_after_a_partition(tmp_path):
    from bof_agent.policy import load_policy
    from bof_agent.training import Training

    on_two_hosts("two_rigs", tmp_path)
    recordings = [bag.load(tmp_path / name) for name in ("left", "right")]
    for recording in recordings:
        assert recording.steps["sequence"].tolist() == list(range(len(recording.steps)))
        assert set(recording.episodes["end"][:-1]) <= {End.TIME_LIMIT}
        assert recording.steps["policy_version"].max() > 0
    settings = RunFolder(tmp_path / "learner").read_settings()
    assert load_policy(tmp_path / "left", settings.task, settings.rig).version > 0
    assert Training(settings, RunFolder(tmp_path / "learner")).rig_steps == sum(
        len(r.steps) for r in recordings
    )


def test_another_host_cannot_reach_the_graph_and_a_tool_on_this_host_can(tmp_path):
    on_two_hosts("rig_host", tmp_path)
    other, local = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("other", "local"))
    assert other["heard_plain_node"], "the link itself must work, or the test shows nothing"
    assert (other["heard_graph"], other["command_listeners"]) == (0, 0)
    assert local["heard_graph"]
    assert local["command_listeners"]


def configure(interface, address):
    from pyroute2 import IPRoute

    with IPRoute() as ip:
        while not (found := ip.link_lookup(ifname=interface)):
            time.sleep(0.02)
        ip.addr("add", index=found[0], address=address, prefixlen=24)
        for index in (1, found[0]):
            ip.link("set", index=index, state="up")
        while (
            ip.link("get", index=found[0])[0].get("operstate") != "UP"
        ):  # DDS passes over a link that is down
            time.sleep(0.02)


def link_to(role, folder, **variables):
    """Starts this file as the other host, at the far end of a new link."""
    from pyroute2 import IPRoute

    other = subprocess.Popen(
        ["unshare", "--net", sys.executable, __file__, role, folder], env=os.environ | variables
    )
    while Path(f"/proc/{other.pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink():
        time.sleep(0.02)
    with IPRoute() as ip:
        ip.link("add", ifname="rig", kind="veth", peer={"ifname": "other", "net_ns_pid": other.pid})
    configure("rig", RIG)
    return other


def workstation(folder):
    configure("other", OTHER)
    sources = ["--from", f"{RIG}/left", "--from", f"{RIG}/right"]
    os.execv(
        sys.executable, [*BOF, "learn", "hover", "--rig", "sim", *sources, "--out", str(folder / "learner")]
    )


def two_rigs(folder):
    from pyroute2 import IPRoute

    learner = link_to("workstation", folder)
    (folder / "rig.yaml").write_text("control: {reset_steps: 5}")
    common = ["up", "hover", "--learner-at", OTHER, "--config", folder / "rig.yaml", "--out"]
    rigs = [
        subprocess.Popen([*BOF, *common, folder / name, "--namespace", name]) for name in ("left", "right")
    ]

    def wait_for(value, condition):
        folders = [RunFolder(folder / name) for name in ("left", "right")]
        while not all(
            condition(float(read_status(f).get("policy", {"values": {}})["values"].get(value, 0)))
            for f in folders
        ):
            assert all(process.poll() is None for process in (learner, *rigs))
            time.sleep(0.1)

    wait_for("steps", lambda steps: steps > 10)
    with IPRoute() as ip:
        ip.link("set", ifname="rig", state="down")
        wait_for("policy_age_s", lambda age_s: age_s > 22)  # longer than DDS waits for a silent peer
        ip.link("set", ifname="rig", state="up")
    wait_for("policy_version", lambda version: version > 0)
    for process in (*rigs, learner):
        process.terminate()
        assert process.wait() == 0


def rig_host(folder):
    """Runs the graph with a shell that asks for it to be open, beside an ordinary node."""
    for name in ("ROS_LOCALHOST_ONLY", "FASTRTPS_DEFAULT_PROFILES_FILE", "ROS_AUTOMATIC_DISCOVERY_RANGE"):
        os.environ.pop(name, None)
    other = link_to("other_host", folder, ROS_STATIC_PEERS=RIG)
    graph = subprocess.Popen(
        [*BOF, "up", "hover", "--policy", "scripted", "--out", folder / "run"],
        env=os.environ | {"ROS_STATIC_PEERS": OTHER, "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"},
    )
    try:
        listen(folder / "local.json", speak=True, until=lambda seen: other.poll() is not None)
    finally:
        graph.terminate()
        other.kill()
        graph.wait()


def other_host(folder):
    """Listens until well after both the plain node and the graph are known to be up."""
    configure("other", OTHER)
    local, steady = folder / "local.json", []

    def long_enough(seen):
        if seen["heard_plain_node"] and local.exists() and json.loads(local.read_text())["heard_graph"]:
            steady.append(time.monotonic())
        return steady and steady[-1] - steady[0] > 4

    listen(folder / "other.json", speak=False, until=long_enough)


def listen(path, speak, until):
    """A node with ROS's default settings."""
    import rclpy
    from bof_msgs.msg import Balls, ValveCommand
    from std_msgs.msg import Empty

    from bof_core.files import write_atomically

    rclpy.init()
    node, balls, plain = rclpy.create_node(path.stem), [], []
    node.create_subscription(Balls, "balls", balls.append, 10)
    node.create_subscription(Empty, "plain", plain.append, 10)
    commands = node.create_publisher(ValveCommand, "valves/command", 10)
    if speak:
        publisher = node.create_publisher(Empty, "plain", 10)
        node.create_timer(0.1, lambda: publisher.publish(Empty()))
    deadline, seen = time.monotonic() + 45, {"heard_plain_node": 0}
    while not until(seen) and time.monotonic() < deadline:
        rclpy.spin_once(node, timeout_sec=0.1)
        listeners = commands.get_subscription_count()
        seen = {"heard_graph": len(balls), "heard_plain_node": len(plain), "command_listeners": listeners}
        write_atomically(path, json.dumps(seen).encode(), sync=False)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
