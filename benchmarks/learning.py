"""How many steps each learner needs to reach a task's threshold on the twin.

    python benchmarks/learning.py run [--task T]... [--learner L]... [--seed S]... [--rig NAME] [--ratio R]
    python benchmarks/learning.py show
    python benchmarks/learning.py tune

The curves run in parallel, as `bof sweep` runs do. Each finished one is stored in learning.json and is not
run again, so `run` can be stopped at any time. A peer stops once it has had `--ratio` times the median steps
of `default`. TQC and CrossQ need sb3-contrib.
"""

import json
import math
import statistics
import time
from collections import ChainMap
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import click
import torch
from learning_peers import LEARNERS, Sb3

from bof_bringup.cluster import in_parallel
from bof_core.errors import BofError
from bof_core.files import write_atomically
from bof_core.rig import Rig
from bof_core.task import TASKS, load_task
from bof_sim.rollouts import scores

RESULTS = Path(__file__).with_suffix(".json")
FIGURE = Path(__file__).parents[1] / "docs/img/learning-curves.png"

THRESHOLDS = {"hover": 0.71, "rearrange": 0.88, "stack": 0.21, "reach": 0.45, "hover-center": 0.40}
"""90% of each script's score, from learning_baselines.py."""
SEEDS = (201, 202, 203)
"""No setting was tuned on these."""
TEST_EPISODES = {"hover": 8, "hover-center": 12, "stack": 12, "rearrange": 16, "reach": 24}
AIMED_RATIO = {("hover", "paper"): 10}

GAINS = Rig().twin.nozzle_gains
FAULTS = {
    "weak-jets": {"jet_momentum_n": 0.8 * Rig().twin.jet_momentum_n},
    "dead-nozzle": {"nozzle_gains": (*GAINS[:3], 0, *GAINS[4:])},
    "late-camera": {"camera_delay_s": 2 * Rig().twin.camera_delay_s},
}
FAULTS["all-three"] = dict(ChainMap(*FAULTS.values()))
RIGS = {"standard": Rig()} | {name: Rig(twin=fault) for name, fault in FAULTS.items()}
HARDER_HOVER = {"weak-jets": 0.66, "all-three": 0.61}
"""With weaker jets, a ball cannot be held as high: 90% of the script's score on these twins."""


def threshold(task, rig):
    return HARDER_HOVER.get(rig, THRESHOLDS[task]) if task == "hover" else THRESHOLDS[task]


class Curve(NamedTuple):
    task: str
    rig: str
    learner: str
    seed: int
    limit: int
    """In steps of the policy."""
    tuning: tuple[float, float] | None = None

    @property
    def key(self):
        return "/".join(map(str, self[:4]))


def checkpoints(limit):
    """Every 250 steps, and later about every 25%."""
    steps = 0
    while steps < limit:
        yield steps
        steps += max(250, steps // 1000 * 250)
    yield limit


def measure(curve):
    """Rows of (policy's steps, rig's steps, CPU seconds, score), until the threshold or the limit."""
    torch.set_num_threads(1)
    task, rig, rows, cpu_s = load_task(curve.task), RIGS[curve.rig], [], 0.0
    tests = range(2_000_000, 2_000_000 + TEST_EPISODES[curve.task])
    make = partial(Sb3, "SAC", tuning=curve.tuning) if curve.tuning else LEARNERS[curve.learner]
    with closing(make(task, rig, curve.seed)) as learner:
        for steps in checkpoints(curve.limit):
            if rows:
                start_s = time.process_time()
                learner.advance(steps - rows[-1][0])
                cpu_s += time.process_time() - start_s
            bursts = math.ceil(steps / rig.control.episode_steps) * rig.control.reset_steps
            score = float(scores(task, rig, learner.act, tests).mean())
            rows.append([steps, steps + bursts, round(cpu_s, 1), round(score, 3)])
            if score >= threshold(curve.task, curve.rig):
                break
    return rows


def measured(curves, **cluster):
    for curve, rows in in_parallel(measure, curves, **cluster) if curves else ():
        if isinstance(rows, BofError):
            raise click.ClickException(f"{curve.key}: {rows}")
        print(curve.key, curve.tuning or "", *(f"{row[0]}:{row[3]}" for row in rows), flush=True)
        yield curve, rows


def allowance(task, rig, name, ratio):
    """The policy's steps in which a peer has `ratio` times the rig steps that `default` needed."""
    if not (ours := grouped().get((task, rig, "default"))):
        raise click.UsageError(f"run `default` on {task} first")
    rig_steps = statistics.median(rows[-1][1] for rows in ours) * (ratio or AIMED_RATIO.get((task, name), 4))
    control = RIGS[rig].control
    return math.ceil(rig_steps / (1 + control.reset_steps / control.episode_steps) / 50) * 50


def read():
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {"format_version": 1, "curves": {}}


def grouped():
    groups = {}
    for key, rows in read()["curves"].items():
        task, rig, learner, _ = key.split("/")
        groups.setdefault((task, rig, learner), []).append(rows)
    return dict(sorted(groups.items(), key=lambda item: (*item[0][:2], list(LEARNERS).index(item[0][2]))))


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.option("--task", "tasks", multiple=True, type=click.Choice(TASKS), default=list(THRESHOLDS))
@click.option("--learner", "names", multiple=True, type=click.Choice(list(LEARNERS)), default=list(LEARNERS))
@click.option("--seed", "seeds", multiple=True, type=int, default=SEEDS)
@click.option("--rig", "rigs", multiple=True, type=click.Choice(list(RIGS)), default=["standard"])
@click.option("--ratio", type=float, help="[default: 10 for paper on hover, else 4]")
@click.option("--limit", default=20_000, help="The most steps that `default` gets.")
@click.option("--workers", type=int, help="[default: this machine's cores]")
@click.option("--address", help="Of a Ray cluster.")
def run(tasks, names, seeds, rigs, ratio, limit, **cluster):
    # `default` comes first, since it sets how far the others go.
    for group in ({"default"} & {*names}, [name for name in names if name != "default"]):
        stored, curves = read()["curves"], []
        for task, rig, name, seed in product(tasks, rigs, group, seeds):
            curve = Curve(
                task, rig, name, seed, limit if name == "default" else allowance(task, rig, name, ratio)
            )
            steps, _, _, score = stored.get(curve.key, [[0] * 4])[-1]
            if score < threshold(task, rig) and steps < curve.limit:
                curves.append(curve)
        for curve, rows in measured(curves, **cluster):
            results = read()
            results["curves"][curve.key] = rows
            write_atomically(RESULTS, json.dumps(results).replace(']], "', ']],\n"').encode() + b"\n")


@main.command()
@click.option("--workers", type=int)
def tune(workers):
    """SAC on hover with several learning rates and first entropy coefficients, on a seed of its own."""
    tunings = product((3e-4, 1e-3, 3e-3), (0.0002, 0.002, 0.02, 0.2))
    curves = [Curve("hover", "standard", "sac", 1, 3000, tuning) for tuning in tunings]
    last = {
        curve.tuning: statistics.mean(row[3] for row in rows[-3:])
        for curve, rows in measured(curves, workers=workers)
    }
    print("The best, by its last three tests:", max(last, key=last.get))


@main.command()
def show():
    """Prints the table, and draws the curves."""
    print("| Task | Twin | Learner | Seeds | Rig steps: median (range) | CPU s | Score: first, last |")
    print("| --- " * 7 + "|")
    for (task, rig, name), curves in grouped().items():
        # A curve that was stopped needs more than any that arrived.
        ends = sorted((rows[-1][3] < threshold(task, rig), rows[-1][1], rows[-1][2]) for rows in curves)
        low, middle, high = (f"{'> ' * ends[i][0]}{ends[i][1]:,}" for i in (0, len(ends) // 2, -1))
        first, last = (statistics.median(rows[i][3] for rows in curves) for i in (0, -1))
        stopped, _, cpu_s = ends[len(ends) // 2]
        steps = middle if low == high else f"{middle} ({low} to {high})"
        cpu = f"{'> ' * stopped}{cpu_s:.0f}"
        print(f"| {task}", rig, name, len(curves), steps, cpu, f"{first:.2f}, {last:.2f} |", sep=" | ")
    draw()


def draw():
    from matplotlib.figure import Figure

    groups = {(task, name): curves for (task, rig, name), curves in grouped().items() if rig == "standard"}
    tasks = [task for task in THRESHOLDS if (task, "default") in groups]
    figure, lines = Figure(figsize=(3 * len(tasks) + 1, 3.6), layout="constrained"), {}
    panels = dict(zip(tasks, figure.subplots(1, len(tasks), squeeze=False, sharey=True)[0], strict=True))
    for (task, name), curves in groups.items():
        for rows in curves:
            colour = f"C{list(LEARNERS).index(name)}"
            (lines[name],) = panels[task].plot(
                [row[1] / 1000 for row in rows], [row[3] for row in rows], colour, lw=1.2
            )
    for task, panel in panels.items():
        panel.axhline(THRESHOLDS[task], color="grey", ls="--", lw=1)
        panel.set(title=task, xlabel="thousands of rig steps", ylim=(0, 1))
    panels[tasks[0]].set_ylabel("score on the twin")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(lines), frameon=False)
    figure.savefig(FIGURE, dpi=80)


if __name__ == "__main__":
    main()
