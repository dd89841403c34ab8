"""Loads the steps and settings of one or more bags."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bof_core.bag.episodes import episode_table
from bof_core.bag.storage import Topic, messages, storage_files
from bof_core.bag.topics import (
    IMAGE_TYPE,
    SETTINGS_TYPE,
    STEP_TYPE,
    has_our_layout,
    unpack_image,
    unpack_settings,
)
from bof_core.errors import BofError
from bof_core.run import RunSettings
from bof_core.steps import STEP, Steps, serialise

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_HEADER = serialise(np.zeros(0, STEP))


@dataclass(frozen=True)
class Recording:
    steps: Steps
    """Each run id's records in order, without duplicates. Run ids come in the order of reading."""
    settings: dict[int, RunSettings]
    """By run id. A run whose settings were not recorded has none, and is named in `problems`."""
    problems: list[str] = field(default_factory=list)
    """What was lost, in words."""

    @cached_property
    def episodes(self) -> NDArray[np.void]:
        """One EPISODE row for each episode, complete or not."""
        return episode_table(self.steps)

    @cached_property
    def runs(self) -> dict[int, slice]:
        """Where each run id's records are in `steps`."""
        return _runs(self.steps)


def load(paths: Paths) -> Recording:
    """Reads runs, bag folders or single files: finished, still being written, or cut off."""
    reader = _Reader()
    for path in _listed(paths):
        found = [reader.read(file) for file in storage_files(path)]
        if not any(found):
            causes = "".join(f"; {problem}" for problem in reader.problems[:1])
            raise BofError(f"{path} holds no steps: it has no topic of the type {STEP_TYPE}{causes}")
    steps = _in_order(np.frombuffer(reader.records, STEP))
    recording = Recording(steps, reader.settings, reader.problems)
    for run_id, rows in recording.runs.items():
        sequence = steps["sequence"][rows]
        if run_id not in reader.settings:
            reader.problems.append(f"run {run_id}: its settings are not in the bag")
        if sequence[0]:
            reader.problems.append(
                f"run {run_id}: its first {sequence[0]:,} step messages are not in the bag"
            )
        if lost := int(sequence[-1] - sequence[0]) + 1 - len(sequence):
            places = np.count_nonzero(np.diff(sequence) > 1)
            reader.problems.append(f"run {run_id}: {lost:,} step messages were lost, in {places:,} place(s)")
    return recording


def keyframes(paths: Paths) -> Iterator[tuple[int, bytes]]:
    """The stamp in nanoseconds and the image file of each camera keyframe, one at a time."""
    for path in _listed(paths):
        for file in storage_files(path):
            for topic, _, data in messages(file, report=lambda _: None):
                if topic.type_name == IMAGE_TYPE and topic.name.endswith("camera/keyframe"):
                    yield unpack_image(data)


def _listed(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


class _Reader:
    def __init__(self) -> None:
        self.records = bytearray()  # grows in place, so a long recording is never held twice
        self.settings: dict[int, RunSettings] = {}
        self.problems: list[str] = []
        self._files: dict[Path, bool] = {}
        self._settings_messages: set[bytes] = set()

    def read(self, file: Path) -> bool:
        """Says whether the file has any message of ours."""
        if file.resolve() not in self._files:
            self._files[file.resolve()] = self._read(file)
        return self._files[file.resolve()]

    def _read(self, file: Path) -> bool:
        records, end, malformed = self.records, len(_HEADER) + STEP.itemsize, 0
        ours: set[Topic] = set()
        step_topic = None
        for topic, _, data in messages(file, lambda problem: self.problems.append(f"{file} {problem}")):
            if topic is not step_topic:
                if topic.type_name not in (STEP_TYPE, SETTINGS_TYPE):
                    continue
                if topic not in ours and not has_our_layout(topic):
                    raise BofError(
                        f"{file}: {topic.name} was recorded with another version of {topic.type_name}"
                    )
                ours.add(topic)
                if topic.type_name == SETTINGS_TYPE:
                    self._take_settings(data, str(file))
                    continue
                step_topic = topic
            if 0 <= len(data) - end < 4 and data[1] == _HEADER[1]:  # DDS may pad to four bytes
                records += data[4:end]
            else:
                malformed += 1
        if malformed:
            self.problems.append(f"{file} has {malformed:,} step messages of a wrong size or byte order")
        return bool(ours)

    def _take_settings(self, message: bytes, source: str) -> None:
        if message not in self._settings_messages:
            self._settings_messages.add(message)
            try:
                settings = unpack_settings(message, source)
                self.settings[settings.run_id] = settings
            except BofError as error:
                self.problems.append(f"settings cannot be read: {error}")


def _runs(steps: Steps) -> dict[int, slice]:
    ids = steps["run_id"]
    edges = [0, *(np.flatnonzero(ids[1:] != ids[:-1]) + 1).tolist(), len(steps)] if len(steps) else [0]
    return {int(ids[start]): slice(start, stop) for start, stop in pairwise(edges)}


def _in_order(steps: Steps) -> Steps:
    ids, sequence = steps["run_id"], steps["sequence"]
    same_run = ids[1:] == ids[:-1]
    run_count = len(steps) - np.count_nonzero(same_run)
    if len(_runs(steps)) == run_count and (~same_run | (sequence[1:] > sequence[:-1])).all():
        return steps
    _, first_row, run = np.unique(ids, return_index=True, return_inverse=True)
    order = np.lexsort((sequence, first_row[run]))
    new = np.append(True, (np.diff(run[order]) != 0) | (np.diff(sequence[order]) != 0))
    return steps.take(order[new])
