"""Copies all that can be read of a damaged bag into a sound one."""

from functools import cache
from pathlib import Path

from rosbags.rosbag2.metadata import dump_qos_v9, parse_qos

from bof_core.bag.folder import BagFolder
from bof_core.bag.output import new_output
from bof_core.bag.storage import Topic, messages, storage_files
from bof_core.bag.topics import dump_yaml
from bof_core.errors import BofError


def repair(source: Path, out: Path) -> tuple[int, list[str]]:
    """Writes every topic of `source` to a new bag. Returns the number of messages, and what was lost."""
    files, problems = storage_files(source), list[str]()
    with new_output(out) as folder:
        bag = BagFolder(folder)
        try:
            for file in files:
                lost: list[str] = []
                for topic, log_ns, data in messages(file, lost.append):
                    if not bag.is_open:
                        bag.start_file()
                    bag.write(_in_version_9(topic), log_ns, data)
                if bag.is_open:
                    bag.finish_file()
                problems += [f"{file} {problem}" for problem in lost]
        finally:
            bag.abandon_file()
        if not bag.contents:
            raise BofError("; ".join([f"{source} holds no message that can be read", *problems[:1]]))
    return sum(file.counts.total() for file in bag.contents), problems


@cache
def _in_version_9(topic: Topic) -> Topic:
    """Older bags number the QoS policies; version 9 names them."""
    return topic._replace(qos=dump_yaml(dump_qos_v9(parse_qos(topic.qos))))
