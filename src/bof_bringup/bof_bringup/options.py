"""Options and output that several commands share."""

import itertools
import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
config = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A rig file; what it leaves out keeps its default.",
)
out = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The output folder.  [default: a new one in runs/]",
)
PRESETS = ("default", "paper")
preset = click.option("--preset", type=click.Choice(PRESETS), default="default")
RATIO = click.FloatRange(0.001, 100)
updates_per_step = click.option(
    "--updates-per-step",
    type=RATIO,
    help="More spare rig time, and fewer spare the processor.  [default: the preset's]",
)
resume = click.option("--resume", is_flag=True, help="Go on with the run in --out.")
seed = click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="Seeds all randomness.")


def rig_kind(default: str) -> Callable[[F], F]:
    return click.option(
        "--rig", "rig_kind", type=click.Choice(["sim", "emulated", "hardware"]), default=default
    )


def prior(command: F) -> F:
    bags = click.option(
        "--prior", multiple=True, type=click.Path(exists=True), help="A bag to relabel and learn from too."
    )
    mix = click.option("--mix", is_flag=True, help="Allow a prior from the twin on hardware, or the reverse.")
    return bags(mix(command))


def emit(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    """Prints a command's result on stdout, for programs or for people."""
    click.echo(json.dumps(result, allow_nan=False, default=str) if as_json else text)


def new_folder(name: str) -> Path:
    """Makes and returns the default output folder, which no other command has."""
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    for number in itertools.count(1):
        folder = Path("runs", stem if number == 1 else f"{stem}-{number}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder
