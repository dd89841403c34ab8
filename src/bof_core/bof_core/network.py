"""Who can reach a node: by default, only this host."""

import os
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address
from pathlib import Path
from xml.etree import ElementTree

from bof_core.errors import BofError

_LOOPBACK = Path(__file__).with_name("loopback.xml")
_PROFILE = "BOF_DDS_PROFILE"


def confine_to_loopback() -> None:
    """Keeps other hosts out, whatever the shell's ROS variables say. It must precede rclpy.init."""
    for name in (
        "ROS_STATIC_PEERS",
        "ROS_DISCOVERY_SERVER",
        "ROS_LOCALHOST_ONLY",
        "FASTDDS_ENVIRONMENT_FILE",
    ):
        os.environ.pop(name, None)
    os.environ.update(
        RMW_IMPLEMENTATION="rmw_fastrtps_cpp",
        ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT",
        FASTRTPS_DEFAULT_PROFILES_FILE=os.environ.get(_PROFILE, str(_LOOPBACK)),
    )


def opened_to(peers: Sequence[IPv4Address], path: Path) -> dict[str, str]:
    """Writes a profile that also uses the interfaces that lead to `peers`, and returns a node's variables."""
    tree = ElementTree.parse(_LOOPBACK)
    for element in tree.iter():
        element.tag = element.tag.rpartition("}")[2]
    own = sorted({_own_address(peer) for peer in peers} - {"127.0.0.1"})
    locator = "<locator><udpv4><address>{}</address></udpv4></locator>"
    for tag, template, addresses in [
        ("interfaceWhiteList", "<address>{}</address>", own),
        ("metatrafficUnicastLocatorList", locator, own),
        ("initialPeersList", locator, peers),
    ]:
        next(tree.iter(tag)).extend([ElementTree.fromstring(template.format(each)) for each in addresses])
    tree.write(path)
    return {_PROFILE: str(path.resolve())}


def _own_address(peer: IPv4Address) -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as route:
        try:
            route.connect((str(peer), 7400))  # looks up the route, and sends nothing
        except OSError as error:
            raise BofError(f"no route to {peer}: {error.strerror}") from error
        return route.getsockname()[0]
