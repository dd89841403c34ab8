from pathlib import Path

import click

from bof_bringup import options


@click.command("demo")
@click.option("--episodes", type=click.IntRange(min=1), default=10)
@options.resume
@options.seed
@options.out
@options.as_json
def command(episodes: int, resume: bool, seed: int, out: Path | None, as_json: bool) -> None:
    """Learn to hover a ball, with the whole graph on the twin."""
    from bof_bringup import runs, summary
    from bof_bringup.graph import run_graph

    settings = runs.make_settings("hover", episodes=episodes, speed=0, seed=seed)
    folder = runs.folder_for(settings, out, resume)
    result = run_graph(settings, folder, resume)
    options.emit(result, summary.describe(result), as_json)
