from pathlib import Path
from typing import Any

import click

from bof_bringup import options


@click.command("up")
@click.argument("task")
@click.option("--rig", "rig_kind", type=click.Choice(["sim", "emulated", "hardware"]), default="sim")
@click.option(
    "--episodes", type=click.IntRange(min=1), help="Complete episodes in all.  [default: until Ctrl-C]"
)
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
    "--learn/--no-learn", default=True, help="Without learning, the policy is frozen and does not explore."
)
@click.option("--preset", type=click.Choice(["default", "paper"]), default="default")
@click.option(
    "--prior", multiple=True, type=click.Path(exists=True), help="A bag to relabel and learn from too."
)
@click.option("--mix", is_flag=True, help="Allow a prior from the twin on hardware, or the reverse.")
@click.option(
    "--namespace", default="", help="The ROS namespace.  [default: the first free one of /, /rig2, ...]"
)
@click.option("--resume", is_flag=True, help="Go on with the run in --out.")
@options.config
@options.seed
@options.out
@options.as_json
def command(task: str, out: Path | None, resume: bool, as_json: bool, **given: Any) -> None:
    """Run the ROS graph on TASK: act, learn and record."""
    from bof_bringup import runs, summary
    from bof_bringup.graph import run_graph

    settings = runs.make_settings(task, **given)
    result = run_graph(settings, runs.folder_for(settings, out, resume), resume)
    options.emit(result, summary.describe(result), as_json)
