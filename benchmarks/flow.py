"""The fluid solver's figures in docs/flow.md.

    python benchmarks/flow.py speed --cells 64     # beside PhiFlow, if phiflow and jax are installed
    python benchmarks/flow.py accuracy             # likewise
    python benchmarks/flow.py memory
    python benchmarks/flow.py baselines RUN...     # RUN is the output of `bof flow`

Everything runs on one core, and times are CPU times.
"""

import importlib.util
import json
import multiprocessing
import os
import resource
import time
from pathlib import Path

import click
import numpy as np
import torch

from bof_core import yamlfile
from bof_flow import SHIPPED, Blower, Body, Domain, Loss, Scene, Solver, scene_loss, validation

TOLERANCES = 1e-5, 1e-3  # of PhiFlow's pressure solve: its default, and a loose one


def jets(cells, steps=45):
    """Eight jets under a disc. A step moves the fastest jet by one cell, so neither solver subdivides it."""
    return Scene(
        domain=Domain(cells=cells),
        viscosity=0.004,
        steps=steps,
        step_s=1 / (4 * cells),
        blowers=[Blower(at=(i + 0.5) / 8, width=0.08, max_speed=4) for i in range(8)],
        bodies=[Body(radius=0.1, position=(0.5, 0.3), density_ratio=4)],
        loss=Loss(move="up"),
    )


def simulation(scene, compiled=False, checkpoint=False):
    solver = Solver(scene, compiled=compiled)

    def run(speeds):
        speeds = torch.tensor(speeds, requires_grad=True)
        poses = solver.rollout(speeds, checkpoint=checkpoint).poses
        scene_loss(scene, poses).backward()
        return poses[0, 1:, 0, :2].detach().numpy(), speeds.grad.numpy()

    return run


def random_speeds(scene):
    return 4 * np.random.default_rng(0).random((scene.steps, len(scene.blowers)), dtype=np.float32)


def phiflow():
    if importlib.util.find_spec("phi") and importlib.util.find_spec("jax"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # JAX starts a thread for each core
        return importlib.import_module("flow_phiflow")
    print("PhiFlow is left out: pip install phiflow==3.4.0 jax")
    return None


@click.group()
def main():
    torch.set_num_threads(1)


@main.command()
@click.option("--cells", default=64)
@click.option("--scene", "name", type=click.Choice(["jets", "vertical"]), default="jets")
@click.option("--repeats", default=5)
@click.option("--tolerance", "tolerances", multiple=True, default=TOLERANCES)
def speed(cells, name, repeats, tolerances):
    """A rollout and its gradient. The solvers take turns, and each one's best time counts."""
    scene = jets(cells) if name == "jets" else yamlfile.load(SHIPPED[name], Scene).with_cells(cells)
    runs = {"eager": simulation(scene), "compiled": simulation(scene, compiled=True)}
    if peer := phiflow():
        runs |= {f"PhiFlow {tolerance:g}": peer.simulation(scene, tolerance) for tolerance in tolerances}
    speeds, times, outcomes = random_speeds(scene), {label: [] for label in runs}, {}
    for _ in range(1 + repeats):
        for label, run in runs.items():
            for _ in range(1 if "PhiFlow" in label else 3):  # the first finds the caches cold
                start = time.process_time()
                outcomes[label] = run(speeds)
                times[label].append(time.process_time() - start)
    for label, (path, gradient) in outcomes.items():
        correlation = np.corrcoef(gradient.ravel(), outcomes["eager"][1].ravel())[0, 1]
        ratios = [f"{min(times[label]) / min(times[own]):.1f} x {own}" for own in ("eager", "compiled")]
        print(
            f"{label:14} {1e3 * min(times[label]):6.0f} ms ({', '.join(ratios)}); "
            f"ends at {path[-1].round(4)}, gradient correlation {correlation:.3f}"
        )


@main.command()
def accuracy():
    """Errors on flows whose answers are known."""
    for cells in 8, 16, 32:
        print(f"Taylor-Green, {cells} cells: {validation.taylor_green(cells):.2e}")
    for cells in 10, 20:
        print(f"Schäfer-Turek drag, {cells} cells a diameter: {validation.cylinder_drag(cells):+.2%}")
    print(f"Cavity, 64 cells: {validation.cavity(64):.2%}")
    if peer := phiflow():
        for tolerance in TOLERANCES:
            print(f"Cavity, 64 cells, PhiFlow {tolerance:g}: {peer.cavity(64, tolerance):.2%}")


def peak_mb(cells, steps, checkpoint):
    torch.set_num_threads(1)
    peaks = []
    for scene in jets(cells, 2), jets(cells, steps):
        simulation(scene, checkpoint=checkpoint)(random_speeds(scene))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    return peaks[1] - peaks[0]


@main.command()
def memory():
    """Peak resident memory of an eager rollout and its gradient, over that of two steps."""
    cases = [(cells, steps, kept) for cells in (64, 128) for steps in (45, 450) for kept in (False, True)]
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for (cells, steps, checkpoint), peak in zip(cases, pool.starmap(peak_mb, cases, 1), strict=True):
            print(f"{cells} cells, {steps} steps, checkpoint={checkpoint}: {peak:.0f} MB")


@main.command()
@click.argument("runs", nargs=-1, type=click.Path(exists=True, path_type=Path))
@torch.no_grad()
def baselines(runs):
    """How far each run moves its body in the loss's direction, beside controls that nobody optimised."""
    for run in runs:
        scene = Scene.model_validate(json.loads((run / "result.json").read_text())["scene"])
        axis, sign = {"left": (0, -1), "right": (0, 1), "down": (1, -1), "up": (1, 1)}[scene.loss.move]
        solver, shape = Solver(scene), (scene.steps, len(scene.blowers))
        found = torch.tensor(np.loadtxt(run / "controls.csv", delimiter=",", skiprows=1)[None, :, 2:])
        torch.manual_seed(0)
        cases = {
            "optimised": (solver, found),
            "optimised, grid x 2": (Solver(scene.with_cells(2 * scene.domain.cells)), found),
            "optimised, grid x 4": (Solver(scene.with_cells(4 * scene.domain.cells)), found),
            "zero": (solver, torch.zeros(1, *shape)),
            "full": (solver, solver.max_speeds.expand(1, *shape)),
            "1000 random, new each step": (solver, solver.max_speeds * torch.rand(1000, *shape)),
            "1000 random, held": (
                solver,
                solver.max_speeds * torch.rand(1000, 1, shape[1]).expand(-1, *shape),
            ),
        }
        for label, (simulator, speeds) in cases.items():
            paths = torch.cat([simulator.rollout(batch).poses for batch in speeds.split(20)])
            moved = sign * (paths[:, -1] - paths[:, 0])[:, scene.loss.body, axis] / scene.domain.size[axis]
            print(f"{run.name}, {label}: {moved.max():.3f}", flush=True)


if __name__ == "__main__":
    main()
