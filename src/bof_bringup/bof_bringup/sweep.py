"""Trains every combination of tasks, presets, rig files, ratios of updates and seeds on the twin."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bof_bringup import runs
from bof_core import bag
from bof_core.bag.episodes import FINAL_EPISODES
from bof_core.errors import BofError
from bof_core.run import RunFolder, RunSettings


@dataclass(frozen=True)
class Trial:
    """It travels to a worker, so the settings are JSON."""

    group: str  # what it has in common with its other seeds
    settings: str
    folder: Path
    steps: int


def trials(
    tasks: Sequence[str],
    presets: Sequence[str],
    configs: Sequence[Path],
    ratios: Sequence[float],
    seeds: Sequence[int],
    steps: int,
    out: Path,
) -> list[Trial]:
    """Checks every file before anything runs."""
    made = []
    files: Sequence[Path | None] = [*configs] or [None]
    rates: Sequence[float | None] = [*ratios] or [None]
    for task, preset, config, ratio, seed in itertools.product(tasks, presets, files, rates, seeds):
        settings = runs.make_settings(
            task, config, rig_kind="twin", speed=0, preset=preset, updates_per_step=ratio, seed=seed
        )
        varied = ([config.stem] if config else []) + ([f"ratio{ratio:g}"] if len(ratios) > 1 else [])
        group = "-".join([Path(task).stem, preset, *varied])
        made.append(Trial(group, settings.model_dump_json(), out.resolve() / f"{group}-seed{seed}", steps))
    if len({trial.folder for trial in made}) < len(made):
        raise BofError("two tasks or rig files have the same file name, or a value is given twice")
    return made


def run_trial(trial: Trial) -> float | None:
    """Trains, or goes on where a worker was killed. Returns the score of the last episodes."""
    import torch

    from bof_bringup.twin_training import train

    torch.set_num_threads(1)
    settings, folder = RunSettings.from_json(trial.settings, trial.group).restarted(), RunFolder(trial.folder)
    settings.task.trust()
    if (resume := folder.settings.exists()) and folder.read_settings().rig != settings.rig:
        raise BofError(f"{folder.path} was started with other rig settings")
    train(settings, folder, trial.steps, resume)
    episodes = bag.load(folder.bag).episodes
    scores = episodes["score"][episodes["complete"]][-FINAL_EPISODES:]
    return float(scores.mean()) if len(scores) else None


def describe(scores: dict[str, list[Any]]) -> str:
    width = max(map(len, scores))
    return "\n".join(
        f"{group:<{width}}  " + "  ".join("-" if score is None else f"{score:.3f}" for score in values)
        for group, values in scores.items()
    )
