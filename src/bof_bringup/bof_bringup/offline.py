"""An offline run: checks the bags, trains on them, and tests the policy every so often."""

import contextlib
import os
import signal
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bof_agent.offline import coverage
from bof_agent.offline.training import OfflineRun, OfflineTraining, offline_file
from bof_bringup import runs
from bof_bringup.offline_evaluation import EnvEvaluator, GraphEvaluator
from bof_core import bag, yamlfile
from bof_core.bag.dataset import Dataset, select
from bof_core.errors import BofError
from bof_core.rig import load_rig
from bof_core.run import EXTERNAL, RunFolder, RunSettings
from bof_core.steps import End
from bof_core.task import Task, load_task

SAVE_EVERY_S = 30.0


def examine(
    task: str,
    bags: Sequence[Path | str],
    *,
    method: str,
    updates: int,
    evaluations: int,
    episodes: int,
    rig_kind: str | None = None,
    running: Path | None = None,
    config: Path | str | None = None,
    mix: bool = False,
    **others: Any,
) -> tuple[RunSettings, OfflineRun, Dataset]:
    """Reads the bags, and plans the run. Nothing is written yet."""
    new_task = load_task(task)
    # Limits and calibration that drive a rig come from the user's rig file, never from a bag.
    rig = load_rig(config) if config or rig_kind else None
    if running:
        live = _running_settings(running, new_task)
        rig, rig_kind = live.rig, live.rig_kind
    dataset = select(bag.load(bags), rig, mix=mix)
    settings = {"task": new_task, "rig": dataset.rig, "rig_kind": rig_kind or "twin", "learn": False}
    settings["speed"] = float(rig_kind in ("emulated", "hardware"))
    run = {
        "method": method,
        "bags": [str(Path(path).resolve()) for path in bags],
        "records": len(dataset.steps),
        "coverage": coverage.measure(dataset, new_task),
        "problems": dataset.problems,
        "planned_updates": updates,
        "updates_per_evaluation": -(-updates // max(evaluations, 1)),
        "evaluation_episodes": episodes if evaluations > 0 else 0,
    }
    return (
        yamlfile.validate(settings | others | {"mix": mix}, RunSettings, ""),
        yamlfile.validate(run, OfflineRun, ""),
        dataset,
    )


def _running_settings(running: Path, task: Task) -> RunSettings:
    live = RunFolder(running).read_settings()
    if EXTERNAL not in live.policies or live.task != task:
        raise BofError(
            f"to be tested on, {running} must be started as: bof up {task.name} --policy {EXTERNAL}"
        )
    return live


def introduce(settings: RunSettings, run: OfflineRun) -> str:
    lines = [f"Coverage of {settings.task.name}: {run.coverage.describe()}"]
    return "\n".join(lines + [f"Warning: {text}" for text in (*run.problems, *run.coverage.warnings)])


@contextlib.contextmanager
def claimed(
    settings: RunSettings, run: OfflineRun, folder: RunFolder, resume: bool = False
) -> Iterator[None]:
    """Takes the folder for as long as the run lasts, and writes what the run is."""
    lock = folder.claim(settings, resume)
    try:
        if not resume:
            run.write(folder)
        elif not offline_file(folder).exists():
            raise BofError(f"{folder.path} holds an online run: resume it with bof up or bof train")
        folder.write_settings(settings)
        yield
    finally:
        os.close(lock)


class Session:
    """Trains and tests in turn. The tests' episodes make up the run's own bag, and are never trained on."""

    def __init__(
        self,
        settings: RunSettings,
        folder: RunFolder,
        run: OfflineRun,
        running: Path | None = None,
        interrupts: list[int] | None = None,
    ) -> None:
        """`running` is the folder of a rig to test on, and `interrupts` the signals received so far."""
        self._interrupts = [] if interrupts is None else interrupts
        self._episode = runs.progress_of(folder)[0]
        self.training = OfflineTraining(settings, folder, run)
        self._saved_s = time.monotonic()
        self._evaluator: EnvEvaluator | GraphEvaluator = (
            EnvEvaluator(settings, folder, running, lambda: bool(self._interrupts))
            if running or settings.rig_kind == "twin"
            else GraphEvaluator(settings, folder, lambda: self._interrupts.append(signal.SIGINT))
        )

    @property
    def updates(self) -> int:
        return self.training.learner.updates

    @property
    def score(self) -> float | None:
        evaluations = self.training.run.evaluations
        return evaluations[-1].score if evaluations else None

    @property
    def done(self) -> bool:
        return self.updates >= self.training.run.planned_updates and not self._test_due

    def advance(self) -> None:
        """Does the next test, or a few milliseconds of training."""
        run = self.training.run
        if self._test_due:
            self.training.save()
            self._test()
        else:
            next_test = (self.updates // run.updates_per_evaluation + 1) * run.updates_per_evaluation
            self.training.train(until=min(next_test, run.planned_updates))
            if time.monotonic() - self._saved_s < SAVE_EVERY_S:
                return
        self.training.save()
        self._saved_s = time.monotonic()

    def close(self) -> None:
        with contextlib.closing(self.training), contextlib.closing(self._evaluator):
            self.training.save()

    @property
    def _test_due(self) -> bool:
        run = self.training.run
        tested = run.evaluations[-1].updates if run.evaluations else 0
        at_mark = self.updates % run.updates_per_evaluation == 0 or self.updates >= run.planned_updates
        return bool(run.evaluation_episodes) and at_mark and self.updates > tested

    def _test(self) -> None:
        count = self.training.run.evaluation_episodes
        episodes = bag.episode_table(self._evaluator.run(self._episode, count))
        self._episode += len(episodes)
        if episodes["complete"].sum() == count:
            self.training.note_score(float(episodes["score"][episodes["complete"]].mean()))
        elif not self._interrupts:
            cause = End(episodes["end"][-1]).name.lower()
            raise BofError(f"the rig ended a test early ({cause}); add --resume to go on from here")


def conclude(folder: RunFolder) -> dict[str, Any]:
    """Writes the report, and returns the summary."""
    run = OfflineRun.read(folder)
    if run.evaluations:
        runs.write_report(folder)
    return {
        "out": str(folder.path),
        "mean_reward": run.evaluations[-1].score if run.evaluations else None,
        "interrupted": run.updates < run.planned_updates,
        **run.model_dump(include={"method", "updates", "evaluations", "coverage", "problems"}),
        "warnings": run.coverage.warnings,
    }


def describe(summary: dict[str, Any]) -> str:
    rows = {"Learner": "{method}, {updates:,} updates".format(**summary)}
    if summary["interrupted"]:
        rows["Learner"] += "; stopped early, so bof offline --resume goes on"
    if summary["evaluations"]:
        rows["Tests"] = " ".join(f"{test['score']:.3f}" for test in summary["evaluations"])
        rows["Score"] = (
            f"{summary['mean_reward']:.3f} per step (the data: {summary['coverage']['data_score']:.3f})"
        )
    if summary["problems"]:
        rows["Data"] = "; ".join(summary["problems"])
    rows["Folder"] = summary["out"]
    return "\n".join(f"{name:<16}{text}" for name, text in rows.items())
