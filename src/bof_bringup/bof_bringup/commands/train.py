import sys
from pathlib import Path
from typing import Any

import click

from bof_bringup import options


@click.command("train")
@click.argument("task")
@click.option(
    "--steps",
    type=click.IntRange(min=1),
    default=10_000,
    help="The policy's steps in all, without reset bursts.",
)
@options.preset
@click.option("--policy", help="A policy file, a RUN or `shipped` to start from.")
@options.updates_per_step
@options.prior
@options.resume
@options.config
@options.seed
@options.out
@options.as_json
def command(
    task: str,
    steps: int,
    policy: str | None,
    out: Path | None,
    resume: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Learn TASK on the twin, in one process and without ROS."""
    import torch
    from tqdm import tqdm

    from bof_bringup import runs, summary
    from bof_bringup.interrupts import caught_signals
    from bof_bringup.twin_training import TwinRun, train

    torch.set_num_threads(1)
    settings = runs.make_settings(
        task,
        policies=[policy] if policy else [],
        rig_kind="twin",
        speed=0,
        resumed=out if resume else None,
        **given,
    )
    if not settings.learn:
        raise click.BadParameter(f"learning cannot start from '{policy}'", param_hint="--policy")
    folder = runs.folder_for(settings, out, resume)
    with (
        caught_signals() as interrupts,
        tqdm(
            total=steps, unit="step", mininterval=0.5 if sys.stderr.isatty() else 10, leave=False, delay=1
        ) as bar,
    ):

        def show(run: TwinRun) -> None:
            if run.score is not None:
                bar.set_postfix(score=f"{run.score:.3f}", refresh=False)
            bar.update(run.training.steps - bar.n)

        result = train(settings, folder, steps, resume, show, lambda: bool(interrupts))
    runs.write_report(folder)
    options.emit(result, summary.describe(result), as_json)
