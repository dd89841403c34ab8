"""Opens rqt with our perspective, for the namespace given as the only argument.

rqt_plot needs absolute names, and silently drops a topic that it has not yet discovered. So this fills in the
namespace, and waits for the topics in the ROS context that rqt then uses.
"""

import contextlib
import re
import sys
import tempfile
import time
from pathlib import Path

import rclpy
from rclpy.signals import SignalHandlerOptions

from bof_bringup.viewers import PERSPECTIVE_FILE
from bof_core.network import confine_to_loopback

PATIENCE_S = 120.0

_PLOTTED = re.compile(r"'(/[\w/]+)(/[\w\[\]]+)'")


def perspective(namespace: str) -> tuple[str, set[str]]:
    """The file's content for this namespace, and the topics that it plots."""
    text = _PLOTTED.sub(
        lambda name: f"'{namespace.rstrip('/')}{name[1]}{name[2]}'", PERSPECTIVE_FILE.read_text()
    )
    return text, {topic for topic, _ in _PLOTTED.findall(text)}


def main() -> None:
    from rqt_gui.main import Main

    text, topics = perspective(sys.argv[1])
    confine_to_loopback()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node, deadline = rclpy.create_node("rqt_waiting"), time.monotonic() + PATIENCE_S
    print(f"rqt opens once a run is up in the namespace {sys.argv[1]}", file=sys.stderr)
    while missing := sorted(topic for topic in topics if not node.count_publishers(topic)):
        if time.monotonic() > deadline:
            sys.exit(f"Error: nothing publishes {', '.join(missing)}: is a run up in this namespace?")
        time.sleep(0.1)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, PERSPECTIVE_FILE.name)
        file.write_text(text)
        sys.exit(Main().main(["rqt", "--perspective-file", str(file)]))


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
