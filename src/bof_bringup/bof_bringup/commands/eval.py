from pathlib import Path
from typing import Any

import click

from bof_bringup import options


@click.command("eval")
@click.argument("task")
@click.option(
    "--policy",
    "policies",
    multiple=True,
    default=["shipped"],
    help="A policy file, a RUN, `shipped` or `scripted`. Give several to compare them.",
)
@click.option(
    "--rig",
    "rig_kind",
    type=click.Choice(["sim", "emulated", "hardware"]),
    help="Run the graph on this rig, and record it.  [default: the twin, in process]",
)
@click.option("--episodes", type=click.IntRange(1, 100_000), default=10, help="For each policy.")
@click.option("--speed", type=click.FloatRange(min=0), help="Times real time.  [default: 0 on sim, else 1]")
@options.config
@options.seed
@options.out
@options.as_json
def command(
    task: str,
    policies: tuple[str, ...],
    rig_kind: str | None,
    episodes: int,
    speed: float | None,
    out: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Score frozen policies on TASK, as the mean reward per step."""
    import numpy as np
    import torch
    from tqdm import tqdm

    from bof_bringup import evaluation, runs
    from bof_bringup.graph import run_graph
    from bof_core import bag

    if rig_kind is None and (out or speed is not None):
        raise click.UsageError("--out and --speed need --rig")
    torch.set_num_threads(1)
    total = episodes * len(policies)
    speed = float(rig_kind in ("emulated", "hardware")) if speed is None else speed
    settings = runs.make_settings(
        task,
        policies=policies,
        rig_kind=rig_kind or "twin",
        learn=False,
        episodes=total,
        speed=speed,
        **given,
    )
    result = {"task": settings.task.name, "rig": settings.rig_kind}
    if rig_kind is None:
        rows = tqdm(
            evaluation.twin_episodes(settings, episodes), total=total, unit="episode", leave=False, delay=1
        )
        table = np.concatenate(list(rows))
    else:
        folder = runs.folder_for(settings, out)
        run_graph(settings, folder)
        table, result["out"] = bag.load(folder.bag).episodes, str(folder.path)
    result |= evaluation.score(policies, table)
    options.emit(result, evaluation.describe(result), as_json)
