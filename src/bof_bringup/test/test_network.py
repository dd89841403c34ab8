"""Who can reach the graph, tried between two network namespaces that the test makes."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

RIG, OTHER = "192.0.2.1", "192.0.2.2"


def test_another_host_cannot_reach_the_graph_and_a_tool_on_this_host_can(tmp_path):
    command = ["unshare", "--map-root-user", "--net", sys.executable, __file__, "rig", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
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


def rig_host(folder):
    """Runs the graph with a shell that asks for it to be open, beside an ordinary node."""
    from pyroute2 import IPRoute

    for name in ("ROS_LOCALHOST_ONLY", "FASTRTPS_DEFAULT_PROFILES_FILE", "ROS_AUTOMATIC_DISCOVERY_RANGE"):
        os.environ.pop(name, None)
    other = subprocess.Popen(
        ["unshare", "--net", sys.executable, __file__, "other", folder],
        env=os.environ | {"ROS_STATIC_PEERS": RIG},
    )
    while Path(f"/proc/{other.pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink():
        time.sleep(0.02)
    with IPRoute() as ip:
        ip.link("add", ifname="rig", kind="veth", peer={"ifname": "other", "net_ns_pid": other.pid})
    configure("rig", RIG)
    graph = subprocess.Popen(
        [sys.executable, "-m", "bof_bringup", "up", "hover", "--policy", "scripted", "--out", folder / "run"],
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
    {"rig": rig_host, "other": other_host}[sys.argv[1]](Path(sys.argv[2]))
