from pathlib import Path
from typing import Any

import click

from bof_bringup import options


@click.command("learn")
@click.argument("task")
@click.option(
    "--from",
    "sources",
    multiple=True,
    required=True,
    metavar="ADDRESS/NAMESPACE",
    help="A rig that was started with --learner-at, such as 192.0.2.1/left.",
)
@options.rig_kind("hardware")
@options.preset
@options.updates_per_step
@options.prior
@options.resume
@options.config
@options.seed
@options.out
def command(task: str, sources: tuple[str, ...], out: Path | None, resume: bool, **given: Any) -> None:
    """Learn TASK on this host, from rigs on others, until Ctrl-C.

    It opens the learner to the networks that lead to those rigs.
    """
    from bof_bringup import runs
    from bof_bringup.graph import run_learner

    addresses, _, namespaces = zip(*(source.partition("/") for source in sources), strict=True)
    if len(set(namespaces)) < len(namespaces):
        raise click.BadParameter("each rig needs a namespace of its own", param_hint="--from")
    serves = [f"/{namespace}".rstrip("/") for namespace in namespaces]
    settings = runs.make_settings(
        task, resumed=out if resume else None, peers=addresses, serves=serves, **given
    )
    run_learner(settings, runs.folder_for(settings, out, resume), resume)
