"""bof data: what recordings hold, copies that ROS accepts, and exports for other tools."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bof_bringup import extras, options
from bof_core.errors import BofError

if TYPE_CHECKING:
    from bof_core.bag import Recording

bags = click.argument("bags", metavar="BAG...", nargs=-1, required=True, type=click.Path(path_type=Path))
mix = click.option("--mix", is_flag=True, help="Allow steps from the twin and from hardware together.")


@click.group()
def command() -> None:
    """Inspect, export and repair recordings. BAG is a run, a bag folder, or an .mcap or .db3 file."""


@command.command()
@bags
@click.option("--episodes", "each_episode", is_flag=True, help="Also list every episode.")
@options.as_json
def info(bags: tuple[Path, ...], each_episode: bool, as_json: bool) -> None:
    """Show the episodes, gaps, tasks and scores in recordings."""
    from bof_core.bag import load
    from bof_core.rig import BALLS
    from bof_core.steps import End

    recording = load(bags)
    episodes = recording.episodes
    runs = [_run(recording, run_id) for run_id in recording.settings | recording.runs]
    result: dict[str, Any] = _totals(episodes) | {"runs": runs, "problems": recording.problems}
    lines = _table(runs, ["run_id", "task", "rig", *_totals(episodes)])
    if each_episode:
        result["episode_list"] = [
            {name: row[name].item() for name in ("run_id", "episode", "complete", "steps", "gaps", "score")}
            | {"missed_steps": row["missed"].item(), "end": End(row["end"]).name.lower()}
            | {f"{ball}_unseen": share for ball, share in zip(BALLS, row["unseen"].tolist(), strict=True)}
            for row in episodes
        ]
        lines += ["", *_table(result["episode_list"])]
    lines += ["", f"{result['episodes']:,} complete episodes, {result['steps']:,} steps"]
    options.emit(result, "\n".join(lines + _warnings(recording.problems)), as_json)


@command.command()
@bags
@click.option("--format", "kind", type=click.Choice(["parquet", "minari"]), default="parquet")
@click.option("--task", "task_name", metavar="TASK", help="Replace goals and rewards with this task's.")
@mix
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A file for Parquet; a folder named like hover-v0 for Minari.  [default: a new one in runs/]",
)
@options.as_json
def export(
    bags: tuple[Path, ...], kind: str, task_name: str | None, mix: bool, out: Path | None, as_json: bool
) -> None:
    """Write recordings as a Parquet table, or as a Minari dataset for offline-RL libraries."""
    extras.require("export")
    from bof_core.bag import load
    from bof_core.bag.dataset import check_origins, relabel, select
    from bof_core.bag.export import write_minari, write_parquet
    from bof_core.steps import acted
    from bof_core.task import load_task

    task = load_task(task_name) if task_name else None
    recording = load(bags)
    if kind == "minari":
        tasks = {settings.task.model_dump_json() for settings in recording.settings.values()}
        if len(tasks) > 1 and task is None:
            raise BofError("the bags hold the rewards of different tasks: choose one with --task")
        dataset = select(recording, mix=mix)
        dataset = relabel(dataset, task) if task else dataset
        out = out or options.new_folder("export") / "steps-v0"
        write_minari(dataset, recording, task, out)
        count, problems = dataset.transitions, dataset.problems
    else:
        check_origins(recording, mix)
        source = relabel(select(recording, mix=mix), task) if task else recording
        if out is None or out.is_dir():
            out = (out or options.new_folder("export")) / "steps.parquet"
        write_parquet(source.steps, recording, task, out)
        count, problems = int(acted(source.steps).sum()), source.problems
    result = {"out": out, "format": kind, "steps": count, "problems": problems}
    options.emit(result, "\n".join([f"Wrote {count:,} steps to {out}", *_warnings(problems)]), as_json)


@command.command()
@click.argument("bag", type=click.Path(path_type=Path))
@options.out
@options.as_json
def repair(bag: Path, out: Path | None, as_json: bool) -> None:
    """Copy all that can be read of a bag into one that `ros2 bag` accepts. The original is not changed."""
    from bof_core.bag.repair import repair
    from bof_core.bag.storage import storage_files

    storage_files(bag)  # so that a mistyped BAG leaves no folder behind
    out = out or options.new_folder("repaired")
    count, problems = repair(bag, out)
    result = {"out": out, "messages": count, "problems": problems}
    options.emit(result, "\n".join([f"Wrote {count:,} messages to {out}", *_warnings(problems)]), as_json)


def _run(recording: "Recording", run_id: int) -> dict[str, Any]:
    settings, episodes = recording.settings.get(run_id), recording.episodes
    return {
        "run_id": run_id,
        "task": settings and settings.task.name,
        "rig": settings and settings.rig_kind,
        **_totals(episodes[episodes["run_id"] == run_id]),
    }


def _totals(episodes: Any) -> dict[str, Any]:
    scores = episodes["score"][episodes["complete"]]
    return {
        "episodes": len(scores),
        "incomplete": len(episodes) - len(scores),
        "steps": int(episodes["steps"].sum()),
        "gaps": int(episodes["gaps"].sum()),
        "missed_steps": int(episodes["missed"].sum()),
        "mean_reward": float(scores.mean()) if len(scores) else None,
        "best_reward": float(scores.max()) if len(scores) else None,
    }


def _table(rows: list[dict[str, Any]], names: list[str] | None = None) -> list[str]:
    def cell(value: Any) -> str:
        text = "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
        return text if text.isprintable() else ascii(text)  # a task's name comes from the bag

    names = names or list(rows[0] if rows else ())
    cells = [[name.replace("_", " ") for name in names], *([cell(row[n]) for n in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.rjust, line, widths)) for line in cells]


def _warnings(problems: list[str]) -> list[str]:
    return [f"Warning: {problem}" for problem in problems]
