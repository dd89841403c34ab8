"""bof offline: a policy for a new task, from recordings alone."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from bof_agent import offline as defaults
from bof_bringup import options
from bof_bringup.commands import data


@click.command("offline")
@click.argument("task")
@data.bags
@click.option(
    "--method",
    type=click.Choice(defaults.METHOD_NAMES),
    default=defaults.METHOD_NAMES[0],
    help="How the policy is extracted.",
)
@click.option("--updates", type=click.IntRange(1, 10**9), default=defaults.UPDATES, help="In all.")
@options.preset
@click.option(
    "--evaluations",
    type=click.IntRange(min=0),
    default=defaults.EVALUATIONS,
    help="How often the policy is tested.",
)
@click.option("--episodes", type=click.IntRange(1, 10_000), default=defaults.EPISODES, help="In each test.")
@click.option(
    "--rig",
    "rig_kind",
    type=click.Choice(["sim", "emulated", "hardware"]),
    help="Test through the graph on this rig.  [default: the twin, in process]",
)
@click.option(
    "--running",
    metavar="RUN",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Test on the rig that `bof up TASK --policy external --out RUN` is running.",
)
@data.mix
@options.resume
@options.config
@options.seed
@options.out
@options.as_json
def command(
    task: str, bags: tuple[Path, ...], out: Path | None, resume: bool, as_json: bool, **given: Any
) -> None:
    """Relabel recordings for TASK, and learn it from them alone."""
    if given["running"] and (given["rig_kind"] or given["config"]):
        raise click.UsageError("a running rig has its own settings: leave out --rig and --config")
    import torch
    from tqdm import tqdm

    from bof_bringup import offline, runs
    from bof_bringup.interrupts import caught_signals

    torch.set_num_threads(1)
    settings, run, dataset = offline.examine(task, bags, **given)
    folder = runs.folder_for(settings, out, resume)
    with (
        offline.claimed(settings, run, folder, resume),
        caught_signals() as interrupts,
        closing(offline.Session(settings, folder, run, given["running"], interrupts)) as session,
    ):
        click.echo(offline.introduce(settings, run), err=True)
        session.training.add(dataset.steps)
        del dataset
        with tqdm(
            total=run.planned_updates,
            initial=session.updates,
            unit="update",
            mininterval=1,
            leave=False,
            delay=1,
        ) as bar:
            while not (session.done or interrupts):
                session.advance()
                if session.score is not None:
                    bar.set_postfix(score=f"{session.score:.3f}", refresh=False)
                bar.update(session.updates - bar.n)
    summary = offline.conclude(folder)
    options.emit(summary, offline.describe(summary), as_json)
