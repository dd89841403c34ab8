import time
from pathlib import Path
from typing import Any

import click

from bof_bringup import options


@click.command("up")
@click.argument("task")
@options.rig_kind("sim")
@click.option(
    "--episodes", type=click.IntRange(min=1), help="Complete episodes in all.  [default: until Ctrl-C]"
)
@click.option("--hours", type=click.FloatRange(0, min_open=True), help="Start no episode after this long.")
@click.option(
    "--speed", type=click.FloatRange(min=0), default=1.0, help="Times real time; 0 is as fast as it goes."
)
@click.option(
    "--policy",
    "policies",
    multiple=True,
    help="A policy file, a RUN or `shipped` to start from; or `scripted` or `external`, which do not learn.",
)
@click.option(
    "--learn/--no-learn", default=True, help="A frozen policy does not explore; by default it is `shipped`."
)
@options.preset
@options.updates_per_step
@options.prior
@click.option(
    "--namespace",
    default="",
    show_default=False,
    help="The ROS namespace.  [default: the first free one of /, /rig2, ...]",
)
@click.option(
    "--learner-at",
    metavar="ADDRESS",
    help="Take weights from `bof learn` there. Anyone on the network between can then move the valves.",
)
@click.option(
    "--restarts", type=click.IntRange(min=0), default=0, help="Resume this often after a node has died."
)
@click.option(
    "--notify", metavar="COMMAND", help="A shell command to call when the run cannot go on by itself."
)
@options.resume
@options.config
@options.seed
@options.out
@options.as_json
def command(
    task: str,
    hours: float | None,
    learner_at: str | None,
    restarts: int,
    notify: str | None,
    out: Path | None,
    resume: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Run the ROS graph on TASK: act, learn and record."""
    from bof_bringup import runs, summary
    from bof_bringup.graph import run_graph

    settings = runs.make_settings(
        task,
        resumed=out if resume else None,
        until_s=hours and time.time() + 3600 * hours,
        peers=[learner_at] if learner_at else [],
        **given,
    )
    result = run_graph(
        settings, runs.folder_for(settings, out, resume), resume, restarts=restarts, notify=notify
    )
    options.emit(result, summary.describe(result), as_json)
