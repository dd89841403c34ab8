"""Turns recorded steps into data for another task."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bof_core.bag.episodes import episode_table
from bof_core.bag.recording import Recording, load
from bof_core.errors import BofError
from bof_core.observation import HISTORY
from bof_core.rig import Rig
from bof_core.run import RunSettings
from bof_core.steps import End, Steps, acted, follows
from bof_core.task import Task

_BLOCK = 2**16


@dataclass(frozen=True)
class Dataset:
    steps: Steps
    rig: Rig
    problems: list[str]

    def stretches(self) -> Iterator[Steps]:
        """Each unbroken series of a policy's steps that holds at least one transition."""
        starts = np.flatnonzero(~self._linked()) + 1
        return (stretch for stretch in np.split(self.steps, starts) if len(stretch) > 1)

    @property
    def transitions(self) -> int:
        return int(np.count_nonzero(self._linked()))

    def _linked(self) -> NDArray[np.bool_]:
        return follows(self.steps[:-1], self.steps[1:]) & acted(self.steps[1:])


def windows(stretch: Steps) -> Steps:
    """The history [step, HISTORY] that the policy had at each step of an unbroken series."""
    return stretch[np.maximum(np.arange(len(stretch))[:, None] + np.arange(1 - HISTORY, 1), 0)]


def select(recording: Recording, rig: Rig | None = None, *, mix: bool = False) -> Dataset:
    """The steps that can be learned from. Every run must fit `rig`, by default that of the last run."""
    rig = rig or recorded_rig(recording)
    check_origins(recording, mix)
    for run_id in recording.runs:
        settings = recording.settings.get(run_id)
        if misfit := _misfit(settings.rig, rig) if settings else _off_rate(recording, run_id, rig):
            raise BofError(f"run {run_id} was recorded on a rig that does not fit: {misfit}")
    steps, problems = recording.steps, list(recording.problems)
    if not (valid := is_valid(steps)).all():
        problems.append(f"{(~valid).sum():,} steps hold values out of range or not finite, and are left out")
        steps = steps[valid]
    dataset = Dataset(steps, rig, problems)
    if not dataset.transitions:
        raise BofError("; ".join(["the bags hold no step that a policy took", *problems[:1]]))
    return dataset


def relabel(dataset: Dataset, task: Task) -> Dataset:
    """A copy with the goals and rewards of `task`."""
    steps = dataset.steps.copy()
    _set_goals(steps, task, dataset.rig)
    for start in range(0, len(steps), _BLOCK):
        block = steps[start : start + _BLOCK]
        block["reward"] = task.rewards(block, dataset.rig.box) * (block["end"] <= End.TIME_LIMIT)
    return replace(dataset, steps=steps)


def load_prior(settings: RunSettings) -> Dataset:
    """The old steps that an online run learns from beside its own."""
    recording = load(settings.prior)
    check_origins(recording, settings.mix, settings)
    return select(recording, settings.rig, mix=settings.mix)


def recorded_rig(recording: Recording) -> Rig:
    """The rig of the last run that has settings, or else the default rig."""
    known = [recording.settings[run_id].rig for run_id in recording.runs if run_id in recording.settings]
    return known[-1] if known else Rig()


def check_origins(recording: Recording, mix: bool, *others: RunSettings) -> None:
    """Refuses steps from the twin and from hardware together, unless `mix` is set."""
    origins = {_origin(settings) for settings in (*map(recording.settings.get, recording.runs), *others)}
    if len(origins) > 1 and not mix:
        raise BofError(f"this would mix steps from {' and '.join(sorted(origins))}: add --mix to allow it")


def _origin(settings: RunSettings | None) -> str:
    if settings is None:
        return "an unknown rig"
    return "hardware" if settings.rig_kind == "hardware" else "the twin"


def _misfit(recorded: Rig, wanted: Rig) -> str:
    """Names the first setting that gives positions, actions or time another meaning."""
    for section, name in [
        ("box", "width_m"),
        ("box", "height_m"),
        ("box", "depth_m"),
        ("box", "ball_radius_m"),
        ("box", "nozzles_m"),
        ("control", "rate_hz"),
        ("pressure", "supply_gauge_pa"),
    ]:
        old, new = (getattr(getattr(rig, section), name) for rig in (recorded, wanted))
        if not np.allclose(old, new, rtol=0.02, atol=0):  # measuring the box again makes no new rig
            return f"its {section}.{name} is {np.round(old, 4).tolist()}, not {np.round(new, 4).tolist()}"
    return ""


def _off_rate(recording: Recording, run_id: int, rig: Rig) -> str:
    """All that can be checked of a run without settings."""
    steps = recording.steps[recording.runs[run_id]][:_BLOCK]
    periods_ns = np.diff(steps["exposure_ns"])[follows(steps[:-1], steps[1:])]
    period_s = np.median(periods_ns) * 1e-9 if len(periods_ns) else rig.control.period_s
    if np.isclose(period_s, rig.control.period_s, rtol=0.05):
        return ""
    return f"its steps are {period_s:.3g} s apart, not {rig.control.period_s:.3g} s"


def is_valid(steps: Steps) -> NDArray[np.bool_]:
    valid = np.ones(len(steps), bool)
    for start in range(0, len(steps), _BLOCK):
        block, rows = steps[start : start + _BLOCK], valid[start : start + _BLOCK]
        rows &= ((block["action"] >= 0) & (block["action"] <= 1)).all(axis=1)
        for name in ("position_m", "goal_m", "pressure_pa", "reward"):
            rows &= np.isfinite(block[name]).reshape(len(block), -1).all(axis=1)
    return valid


def _set_goals(steps: Steps, task: Task, rig: Rig) -> None:
    """Keeps the goals that were recorded, and draws one for each episode that had none."""
    if task.goal is None:
        steps["goal_m"] = 0
        return
    episodes = episode_table(steps)
    for row, goal_m in zip(
        episodes, task.draw_goal_m(np.random.default_rng(0), rig.box, len(episodes)), strict=True
    ):
        if not steps["goal_m"][row["start"]].any():
            steps["goal_m"][row["start"] : row["stop"]] = goal_m
