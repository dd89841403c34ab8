"""The network interface of the bus: that it is there, is ours alone, and may be used."""

import fcntl
import socket
import struct

from bof_driver.link import BusError

RIGHTS_PROGRAM = "bof-bus-rights"
"""A copy of setpriv with file capabilities. If it is on the PATH, the bus process is started through it."""

_GET_FLAGS, _UP, _RUNNING = 0x8913, 0x1, 0x40


def no_rights(interface: str) -> BusError:
    return BusError(
        "rights",
        f"the bus process lacks CAP_NET_RAW and CAP_NET_ADMIN for {interface}",
        f"install {RIGHTS_PROGRAM}, as 'Network rights' in docs/hardware.md shows",
    )


def claim(interface: str) -> socket.socket:
    """Returns a socket that keeps other bus processes off the interface until it is closed."""
    names = [name for _, name in socket.if_nameindex()]
    if interface not in names:
        raise BusError(
            "interface",
            f"there is no network interface {interface}" if interface else "no network interface is chosen",
            "set bus.interface in the rig file to the one that is cabled to the coupler "
            f"(this machine has {', '.join(name for name in names if name != 'lo') or 'none'})",
        )
    lock = socket.socket(socket.AF_UNIX)
    request = struct.pack("16s24x", interface.encode())
    (flags,) = struct.unpack_from("H", fcntl.ioctl(lock, _GET_FLAGS, request), 16)
    if not flags & _UP:
        cause, remedy = f"{interface} is down", f"run sudo ip link set {interface} up"
    elif not flags & _RUNNING:
        cause, remedy = (
            f"{interface} has no link",
            "check the cable to the coupler's upper port, and its 24 V",
        )
    else:
        try:
            lock.bind(f"\0bof-bus-{interface}")
            return lock
        except OSError:
            cause, remedy = f"another bof process drives {interface}", "end that one first"
    lock.close()
    raise BusError("interface", cause, remedy)
