from pathlib import Path

import click

from bof_bringup import extras, options
from bof_core.errors import BofError


@click.command("sweep")
@click.argument("tasks", metavar="TASK...", nargs=-1, required=True)
@click.option("--seeds", type=click.IntRange(1, 1000), default=3, help="How many, counting from --seed.")
@click.option("--preset", "presets", multiple=True, type=click.Choice(options.PRESETS), default=["default"])
@click.option(
    "--config",
    "configs",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A rig file; give several to compare them.",
)
@click.option(
    "--updates-per-step",
    "ratios",
    multiple=True,
    type=options.RATIO,
    help="Give several to compare them.  [default: the preset's]",
)
@click.option("--steps", type=click.IntRange(min=1), default=10_000, help="For each run.")
@click.option(
    "--workers", type=click.IntRange(min=1), help="Runs at once on this machine.  [default: its cores]"
)
@click.option(
    "--address", help="Of a Ray cluster whose nodes have bof and share --out.  [default: this machine]"
)
@options.resume
@options.seed
@options.out
@options.as_json
def command(
    tasks: tuple[str, ...],
    seeds: int,
    presets: tuple[str, ...],
    configs: tuple[Path, ...],
    ratios: tuple[float, ...],
    steps: int,
    workers: int | None,
    address: str | None,
    resume: bool,
    seed: int,
    out: Path | None,
    as_json: bool,
) -> None:
    """Train every combination in parallel, and compare the runs."""
    from tqdm import tqdm

    from bof_bringup import sweep
    from bof_bringup.cluster import in_parallel
    from bof_viz.report import write_report

    if resume and not (out and out.is_dir()):
        raise BofError("to resume a sweep, name its output folder")
    if out and not resume and out.exists() and any(out.iterdir()):
        raise BofError(f"{out} is not empty: add --resume, or choose another folder")
    out = out or options.new_folder("sweep")
    trials = sweep.trials(tasks, presets, configs, ratios, range(seed, seed + seeds), steps, out)
    extras.require("sweep")
    results = dict(
        tqdm(in_parallel(sweep.run_trial, trials, address, workers), total=len(trials), unit="run")
    )
    done = [trial for trial in trials if not isinstance(results[trial], BofError)]
    if done:
        write_report([trial.folder for trial in done], out / "report.html")
    if failed := [trial for trial in trials if trial not in done]:
        raise BofError(
            f"{len(failed)} of {len(trials)} runs failed; {failed[0].folder.name}: {results[failed[0]]}"
        )
    scores = {
        trial.group: [results[other] for other in trials if other.group == trial.group] for trial in trials
    }
    text = f"{sweep.describe(scores)}\nReport: {out / 'report.html'}"
    options.emit({"out": str(out), "scores": scores}, text, as_json)
