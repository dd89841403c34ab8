"""`bof flow`: optimises blowers through the differentiable fluid solver."""

import math
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bof_bringup import options
from bof_core.errors import BofError

if TYPE_CHECKING:
    from bof_flow import Iterate, Scene

_WORTH_COMPILING = 200  # iterations
_WORTH_THREADS = 200**2  # cells


@click.command()
@click.argument("name", metavar="SCENE")
@click.option("--iterations", type=click.IntRange(1, 10**6), default=1000, help="Steps of Adam.")
@click.option("--learning-rate", type=click.FloatRange(0, 10, min_open=True), default=0.05, help="Adam's.")
@click.option("--cells", type=int, help="Cells across the width.  [default: the scene's]")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="Where the solver runs.")
@click.option(
    "--compile/--no-compile",
    "compiled",
    default=None,
    help=f"Use torch.compile.  [default: from {_WORTH_COMPILING} iterations]",
)
@options.seed
@options.out
@options.as_json
def command(
    name: str,
    iterations: int,
    learning_rate: float,
    cells: int | None,
    device: str,
    compiled: bool | None,
    seed: int,
    out: Path | None,
    as_json: bool,
) -> None:
    """Find blower speeds that move an object through a fluid.

    SCENE is horizontal, vertical, nozzles, or a scene file of your own. Ctrl-C stops early and keeps the
    best controls so far.
    """
    import torch
    from tqdm import tqdm

    from bof_flow import FlowError, results

    scene = _read_scene(name, cells)
    if math.isnan(learning_rate):
        raise BofError("--learning-rate is not a number")
    if device == "cuda" and not torch.cuda.is_available():
        raise BofError("--device cuda: PyTorch finds no GPU")
    if out is not None:
        if out.exists() and any(out.iterdir()):
            raise BofError(f"{out} is not empty: choose another --out")
        out.mkdir(parents=True, exist_ok=True)
    if math.prod(scene.domain.counts) < _WORTH_THREADS:
        torch.set_num_threads(1)
    if compiled is None:
        compiled = iterations >= _WORTH_COMPILING

    out = out or options.new_folder(f"flow-{Path(name).stem}")
    best, losses, failure, interrupted = None, [], None, False
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        iterates = _iterates(scene, device, compiled, iterations, learning_rate, seed)
        with tqdm(total=iterations, desc=Path(name).stem) as bar:
            for iterate in iterates:
                losses.append(iterate.loss)
                if best is None or iterate.loss < best.loss:
                    best = iterate
                bar.set_postfix(loss=iterate.loss, best=best.loss, refresh=False)
                bar.update()
    except KeyboardInterrupt:
        interrupted = True
    except FlowError as error:
        failure = error
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
    if best is None:
        raise BofError(str(failure or "interrupted before the first iteration"))

    settings = {"learning_rate": learning_rate, "seed": seed, "interrupted": interrupted}
    try:
        summary = results.write(out, scene, best, losses, settings, device)
    except FlowError as error:
        failure = failure or error
    if failure:
        raise BofError(f"{failure}; the best controls so far are in {out}")
    options.emit({**summary, "out": out}, _text(summary, out), as_json)
    if interrupted:
        raise SystemExit(128 + signal.SIGINT)


def _read_scene(name: str, cells: int | None) -> "Scene":
    from bof_core import yamlfile
    from bof_flow import SHIPPED, Scene

    if name not in SHIPPED and not Path(name).exists():
        raise BofError(f"'{name}' is neither a file nor one of {', '.join(SHIPPED)}")
    scene = yamlfile.load(SHIPPED.get(name, name), Scene)
    if scene.loss is None or not scene.blowers:
        raise BofError(f"{name}: a scene to optimise needs blowers and a loss, such as 'loss: {{move: up}}'")
    if cells is None:
        return scene
    changed = yamlfile.merged(scene.model_dump(), {"domain": {"cells": cells}})
    return yamlfile.validate(changed, Scene, f"{name} with --cells {cells}")


def _iterates(
    scene: "Scene", device: str, compiled: bool, iterations: int, learning_rate: float, seed: int
) -> Iterator["Iterate"]:
    import torch
    from torch._dynamo.exc import TorchDynamoException

    from bof_flow import Solver, descend

    solver = Solver(scene, device=device, compiled=compiled)
    if compiled:
        click.echo("Compiling the solver, which takes up to a minute the first time.", err=True)
        try:
            solver.rollout(torch.zeros(1, len(scene.blowers), requires_grad=True)).poses.sum().backward()
        except TorchDynamoException:
            click.echo("That failed, so this run is slower. It needs g++ and Python's headers.", err=True)
            solver = Solver(scene, device=device)
    return descend(solver, iterations, learning_rate, seed)


def _text(summary: dict, out: Path) -> str:
    labels = {"start": "Start", "end": "End", "fine_end": "End on a grid twice as fine"}
    places = [
        f"{label}: {summary[key][0]:.3f}, {summary[key][1]:.3f}"
        for key, label in labels.items()
        if summary[key]
    ]
    heading = (
        f"Best loss in {summary['iterations']} iterations: {summary['loss']:.4g}. As fractions of the domain:"
    )
    return "\n".join([heading, *(f"  {place}" for place in places), f"Controls and pictures are in {out}"])
