"""Records one run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from bof_core.bag.folder import BagFolder
from bof_core.bag.storage import Topic
from bof_core.bag.topics import SETTINGS_TYPE, STEP_TYPE, describe, pack_settings
from bof_core.errors import BofError
from bof_core.run import RunSettings
from bof_core.steps import Steps, serialise

SPLIT_BYTES = 64 * 2**20
METADATA_EVERY_S = 10.0


class BagWriter:
    """Writes a rosbag2, or adds files to one. Each file starts with the settings and holds whole episodes.

    Messages of a real-time run are stamped by the wall clock. Those of a faster or slower one are stamped
    by its steps, so that `ros2 bag play` shows every run at the rig's own pace.
    """

    def __init__(self, folder: Path, settings: RunSettings, split_bytes: int = SPLIT_BYTES) -> None:
        self.folder, self.settings, self._split_bytes = Path(folder), settings, split_bytes
        self._topics: dict[str, Topic] = {}
        self._steps = self._topic("steps", STEP_TYPE)
        self._full, self._metadata_due_s = False, 0.0
        self._real_time = settings.rig_kind != "twin" and not settings.lockstep
        self._period_ns = round(settings.rig.control.period_s * 1e9)
        self._bag = BagFolder(self.folder)
        self._log_ns = max((file.end_ns for file in self._bag.contents), default=0) or time.time_ns()
        with self._writing():
            self._start_file()

    def add_steps(self, steps: Steps) -> None:
        """Takes records in order. An episode is on the disk once its last record has been added."""
        with self._writing():
            for row, end in enumerate(steps["end"].tolist()):
                if self._full:
                    self._bag.finish_file()
                    self._start_file()
                self._log_ns += 0 if self._real_time else self._period_ns
                self._write(self._steps, serialise(steps[row : row + 1]))
                if end:
                    self._end_episode()

    def add(self, topic: str, type_name: str, serialised: bytes) -> None:
        """Takes any other message. A relative topic goes under the run's namespace."""
        with self._writing():
            self._write(self._topic(topic, type_name), serialised)

    def flush(self) -> None:
        """Makes what has been added outlive this process."""
        with self._writing():
            self._bag.flush()

    def close(self) -> None:
        if self._bag.is_open:
            with self._writing():
                self._bag.finish_file()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _end_episode(self) -> None:
        self._bag.sync()
        self._full = self._bag.file_bytes >= self._split_bytes
        if time.monotonic() >= self._metadata_due_s:  # only ROS's tools read it, but they believe it
            self._bag.write_metadata()
            self._metadata_due_s = time.monotonic() + METADATA_EVERY_S

    def _start_file(self) -> None:
        self._full = False
        self._bag.start_file()
        self._write(self._topic("settings", SETTINGS_TYPE), pack_settings(self.settings))
        self._bag.sync()
        self._bag.write_metadata()

    def _topic(self, name: str, type_name: str) -> Topic:
        if name not in self._topics:
            full_name = name if name.startswith("/") else f"{self.settings.namespace}/{name}"
            self._topics[name] = describe(full_name, type_name)
        return self._topics[name]

    def _write(self, topic: Topic, serialised: bytes) -> None:
        if self._real_time:
            self._log_ns = max(self._log_ns + 1, time.time_ns())
        self._bag.write(topic, self._log_ns, serialised)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._bag.abandon_file()
            raise BofError(
                f"cannot write the bag {self.folder}: {error.strerror}; the episodes so far are kept"
            ) from error
