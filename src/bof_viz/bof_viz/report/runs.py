"""Loads what a report shows, and gathers runs that differ only in their seed."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bof_core.bag import Recording, load
from bof_core.errors import BofError
from bof_core.run import RunFolder, RunSettings
from bof_core.steps import STEP, Steps, acted
from bof_core.task import Python, Task
from bof_viz.scene import SOURCES

LAST_EPISODES = 100

_INCIDENTAL = {"run_id", "seed", "first_episode", "episodes", "namespace", "speed", "code_version"}
_UNKNOWN = Task(name="unknown task", reward=(Python(term="python", function="not:recorded"),))


@dataclass(frozen=True)
class Run:
    """One run with all its resumptions or, where frozen policies took turns, one policy's share of it."""

    name: str
    path: Path
    settings: RunSettings
    records: Steps
    episodes: NDArray[Any]
    """Rows of bof_core.bag.EPISODE in which the policy acted. They index `records`."""
    policy: str
    method: str
    """How it learned offline; empty in any other run."""

    @property
    def offline(self) -> bool:
        return bool(self.method)

    @property
    def has_settings(self) -> bool:
        return self.settings.task != _UNKNOWN

    @property
    def source(self) -> str:
        return SOURCES[self.settings.rig_kind] if self.has_settings else "Twin or hardware not recorded"

    @cached_property
    def scored(self) -> NDArray[Any]:
        """The complete episodes, if there are any: one that was cut short is not comparable with them."""
        complete = self.episodes["complete"]
        return self.episodes[complete] if complete.any() else self.episodes

    @cached_property
    def last_steps(self) -> Steps:
        return np.concatenate([np.zeros(0, STEP), *map(self.steps, self.scored[-LAST_EPISODES:])])

    def steps(self, episode: np.void) -> Steps:
        records = self.records[episode["start"] : episode["stop"]]
        return records[acted(records)]


@dataclass(frozen=True)
class Group:
    label: str
    runs: list[Run]

    @property
    def settings(self) -> RunSettings:
        return self.runs[0].settings

    @property
    def source(self) -> str:
        return self.runs[0].source

    @cached_property
    def last_steps(self) -> Steps:
        return np.concatenate([run.last_steps for run in self.runs])

    @property
    def span(self) -> str:
        """What `last_steps` covers, in words."""
        counts = [len(run.scored[-LAST_EPISODES:]) for run in self.runs]
        if len(counts) == 1:
            return f"last {counts[0]} episodes" if counts[0] > 1 else "one episode"
        if len(set(counts)) == 1 and counts[0] > 1:
            return f"last {counts[0]} episodes of each of {len(counts)} runs"
        return f"{sum(counts)} episodes from the ends of {len(counts)} runs"


def load_runs(paths: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """The runs, and what is wrong with their recordings."""
    runs: list[Run] = []
    problems: list[str] = []
    for path, name in _names(paths).items():
        folder = RunFolder(path)
        stored = folder.read_settings() if folder.settings.is_file() else None
        if stored and not any(folder.bag.glob("*")):  # it ended before the recorder began
            recording = Recording(np.zeros(0, STEP), {stored.run_id: stored})
        else:
            recording = load(path)
        problems += [f"{name}: {problem}" for problem in recording.problems]
        settings = ({stored.run_id: stored} if stored else {}) | recording.settings
        if unknown := recording.runs.keys() - settings.keys():
            problems.append(f"{name}: without settings, the default box and control rate are assumed")
            settings |= {
                run_id: RunSettings.model_validate({"run_id": run_id, "task": _UNKNOWN}) for run_id in unknown
            }
        if not settings:
            raise BofError(f"{path} holds neither steps nor settings that can be read")
        runs += _runs_in(name, path, recording, settings)
    return runs, problems


def group_runs(runs: Sequence[Run]) -> list[Group]:
    """Labels name the task, and what tells a group from the others with that task."""
    gathered: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        if len(run.episodes):
            gathered[json.dumps(_traits(run))].append(run)
    groups = []
    for members in gathered.values():
        task, traits = members[0].settings.task.name, _traits(members[0])
        rivals = [_traits(other[0]) for other in gathered.values() if other[0].settings.task.name == task]
        differing = [key for key, value in traits.items() if any(rival.get(key) != value for rival in rivals)]
        told = [f"{key.rpartition('.')[2]}: {shortened(str(traits[key]), 24)}" for key in differing]
        details = ", ".join(told if len(told) <= 2 else [shortened(members[0].name, 40)])
        groups.append(Group(shortened(task, 40) + (f" ({details})" if details else ""), members))
    return groups


def flattened(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def shortened(text: str, length: int) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def _traits(run: Run) -> dict[str, Any]:
    settings = run.settings.model_dump(mode="json", exclude=_INCIDENTAL | {"policies"})
    return flattened(settings) | {"policy": run.policy, "method": run.method or "online"}


def _names(paths: Sequence[Path]) -> dict[Path, str]:
    """Each run once, named by as much of its path as tells it from the others."""
    places: dict[Path, Path] = {}
    for path in map(Path, paths):
        place = path.resolve()
        if place.name == "bag" and RunFolder(place.parent).settings.is_file():
            path = place = place.parent
        places.setdefault(place, path)
    shared = os.path.commonpath([place.parent for place in places])
    return {
        path: os.fsencode(place.relative_to(shared)).decode(errors="replace")
        for place, path in places.items()
    }


def _offline_method(file: Path) -> str:
    try:
        return str(json.loads(file.read_bytes())["method"]) if file.is_file() else ""
    except (ValueError, KeyError, TypeError) as error:
        raise BofError(f"{file} is damaged: it names no method") from error


def _runs_in(name: str, path: Path, recording: Recording, known: dict[int, RunSettings]) -> Iterator[Run]:
    """A resumed run has several run ids. So has a bag that was recorded across unrelated runs."""
    table = recording.episodes[np.flatnonzero(recording.episodes["steps"])]
    chains: list[list[RunSettings]] = []
    for settings in [known[run_id] for run_id in recording.runs] or [*known.values()][-1:]:
        if chains and settings.first_episode > 0 and settings.task == chains[-1][-1].task:
            chains[-1].append(settings)
        else:
            chains.append([settings])
    method = _offline_method(path / "offline.json")
    for number, chain in enumerate(chains, 1):
        settings, label = chain[-1], name if len(chains) == 1 else f"{name} #{number}"
        episodes = table[np.isin(table["run_id"], np.array([start.run_id for start in chain], np.uint64))]
        if settings.learn or method or not settings.policies:
            yield Run(label, path, settings, recording.steps, episodes, "", method)
            continue
        for index, policy in enumerate(settings.policies):
            share = episodes[episodes["policy_index"] == index]
            called = label if len(settings.policies) == 1 else f"{label}: {policy}"
            yield Run(called, path, settings, recording.steps, share, policy, method)
