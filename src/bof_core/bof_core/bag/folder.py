"""Writes a rosbag2 folder: numbered MCAP files, and the metadata.yaml that lists them."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcap.writer import Writer
from ruamel.yaml import YAML

from bof_core.bag.storage import Topic, files_in, messages
from bof_core.bag.topics import dump_yaml
from bof_core.files import write_atomically


@dataclass
class Contents:
    """What metadata.yaml says of one file."""

    name: str
    counts: Counter[Topic] = field(default_factory=Counter)
    start_ns: int = 0
    end_ns: int = 0

    def count(self, topic: Topic, log_ns: int) -> None:
        if log_ns < self.start_ns or not self.counts:
            self.start_ns = log_ns
        self.end_ns = max(self.end_ns, log_ns)
        self.counts[topic] += 1


class BagFolder:
    """Adds files to a folder. Files that are there already are listed, and never opened for writing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.contents = [_survey(file) for file in files_in(path)]
        self.is_open = False

    @property
    def file_bytes(self) -> int:
        return self._file.tell()

    def start_file(self) -> None:
        stem = self.path.resolve().name
        taken = [contents.name.partition(".mcap")[0].rpartition("_")[2] for contents in self.contents]
        name = f"{stem}_{max((int(number) + 1 for number in taken if number.isdecimal()), default=0)}.mcap"
        self._file = (self.path / name).open("xb")
        self.is_open = True
        self._mcap = Writer(self._file)
        self._mcap.start(profile="ros2")
        self._channels: dict[Topic, int] = {}
        self.contents.append(Contents(name))

    def write(self, topic: Topic, log_ns: int, data: bytes) -> None:
        if topic not in self._channels:
            definition = topic.definition.encode()
            schema = self._mcap.register_schema(topic.type_name, topic.definition_format, definition)
            details = {"offered_qos_profiles": topic.qos, "topic_type_hash": topic.type_hash}
            self._channels[topic] = self._mcap.register_channel(topic.name, "cdr", schema, details)
        self._mcap.add_message(self._channels[topic], log_ns, data, log_ns)
        self.contents[-1].count(topic, log_ns)

    def flush(self) -> None:
        self._mcap.flush()

    def sync(self) -> None:
        self._mcap.flush()
        os.fsync(self._file.fileno())

    def finish_file(self) -> None:
        own = dump_yaml(_metadata(self.contents[-1:]))  # `ros2 bag` reads this when given the file alone
        self._mcap.add_metadata("rosbag2", {"serialized_metadata": own})
        self._mcap.finish()
        self._file.flush()
        os.fsync(self._file.fileno())
        self.abandon_file()
        self.write_metadata()

    def abandon_file(self) -> None:
        """Closes the file as it is."""
        if self.is_open:
            self.is_open = False
            with suppress(OSError):  # the error that led here has been raised already
                self._file.close()

    def write_metadata(self) -> None:
        """Also makes the names of new files outlive a power cut."""
        text = dump_yaml({"rosbag2_bagfile_information": _metadata(self.contents)})
        write_atomically(self.path / "metadata.yaml", text.encode())
        for folder in (self.path, self.path.parent):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _survey(file: Path) -> Contents:
    contents = Contents(file.name)
    for topic, log_ns, _ in messages(file, report=lambda _: None):
        contents.count(topic, log_ns)
    return contents


def _metadata(files: list[Contents]) -> dict[str, Any]:
    files = [file for file in files if file.counts]
    topics = {topic.name: topic for file in files for topic in file.counts}
    counts: Counter[str] = Counter()
    for file in files:
        for topic, count in file.counts.items():
            counts[topic.name] += count
    return {
        "version": 9,
        "storage_identifier": "mcap",
        **_extent(files),
        "topics_with_message_count": [
            {
                "topic_metadata": {
                    "name": name,
                    "type": topic.type_name,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": YAML(typ="safe").load(topic.qos) or [],
                    "type_description_hash": topic.type_hash,
                },
                "message_count": counts[name],
            }
            for name, topic in topics.items()
        ],
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [file.name for file in files],
        "files": [{"path": file.name, **_extent([file])} for file in files],
        "custom_data": None,
        "ros_distro": "jazzy",
    }


def _extent(files: list[Contents]) -> dict[str, Any]:
    start_ns = min((file.start_ns for file in files), default=0)
    return {
        "starting_time": {"nanoseconds_since_epoch": start_ns},
        "duration": {"nanoseconds": max((file.end_ns for file in files), default=0) - start_ns},
        "message_count": sum(file.counts.total() for file in files),
    }
