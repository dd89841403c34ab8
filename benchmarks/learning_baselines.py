"""Tunes the scripts' gains on the twin, and searches for the best fixed valve setting.

python benchmarks/learning_baselines.py tune [TASK...]    rewrites bof_agent/scripted.json
python benchmarks/learning_baselines.py fixed [TASK...]
python benchmarks/learning_baselines.py score [TASK...]   the shipped policies beside the scripts
"""

import json
from functools import partial

import click
import numpy as np

from bof_agent.policy import load_policy
from bof_agent.scripted import GAINS_FILE, script
from bof_bringup.baselines import TEST_SEEDS, best_fixed, tune
from bof_core.rig import Rig
from bof_core.task import TASKS, load_task
from bof_sim.rollouts import scores

SCORE_SEEDS = range(TEST_SEEDS.start, TEST_SEEDS.start + 120)

# Where each gain's search starts, and how far it looks at first.
CARRY = {
    "lean": (0.4, 0.2),
    "max_lean_m": (0.035, 0.015),
    "lead_s": (0.02, 0.03),
    "width_m": (0.08, 0.015),
    "widening": (0, 0.04),
    "cut": (0.15, 0.15),
    "base": (0.4, 0.15),
    "per_height": (1.2, 0.3),
    "lift": (1.4, 0.7),
    "damping": (0.25, 0.15),
}
HIGH = CARRY | {"base": (0.9, 0.4), "damping": (0.1, 0.2), "lead_s": (0.04, 0.03)}
STARTS = {
    "hover": HIGH | {"lean": (0.05, 0.1), "x": (0.4, 0.15)},
    "hover-center": HIGH | {"x": (0.5, 0.02)},
    "reach": CARRY,
    "rearrange": CARRY
    | {"x": (0.35, 0.1), "y": (0.2, 0.15), "foresight_s": (0.2, 0.2), "margin_m": (0.05, 0.04)},
    "stack": CARRY
    | {
        "x": (0.05, 0.1),
        "y": (0.1, 0.1),
        "gap_m": (0.15, 0.06),
        "follow": (0.7, 0.4),
        "lower_follow": (0.2, 0.3),
    }
    | {"lower_base": (0.3, 0.3), "lower_lift": (1, 0.7), "lower_damping": (0.2, 0.15)},
}


def tune_script(name, generations):
    task, rig, start = load_task(name), Rig(), STARTS[name]

    def controller(observations, parameters):
        return script(name, observations, rig, dict(zip(start, parameters.T[..., None], strict=True)))

    best = tune(task, rig, controller, *np.array(list(start.values())).T, generations).round(4)
    gains = json.loads(GAINS_FILE.read_text()) | {name: dict(zip(start, best.tolist(), strict=True))}
    GAINS_FILE.write_text(json.dumps(gains, indent=1) + "\n")
    return best, scores(task, rig, lambda observations: controller(observations, best[None]), TEST_SEEDS)


def shown(results):
    """The mean, with its 95% interval."""
    return f"{results.mean():.3f} +- {1.96 * results.std(ddof=1) / len(results) ** 0.5:.3f}"


@click.command(help=__doc__)
@click.argument("what", type=click.Choice(["tune", "fixed", "score"]))
@click.argument("names", nargs=-1, type=click.Choice(TASKS))
@click.option("--generations", default=14)
def main(what, names, generations):
    for name in names or TASKS:
        task, rig = load_task(name), Rig()
        if what == "score":
            acts = [
                partial(load_policy(source, task, rig).act, explore=False)
                for source in ("scripted", "shipped")
            ]
            scripted, shipped = (scores(task, rig, act, SCORE_SEEDS) for act in acts)
            print(
                f"{name}: script {shown(scripted)}, policy {shown(shipped)}, gain {shown(shipped - scripted)}"
            )
        else:
            found, results = (
                tune_script(name, generations) if what == "tune" else best_fixed(task, rig, generations)
            )
            print(f"{name}: {shown(results)} with {found.round(2).tolist()}", flush=True)


if __name__ == "__main__":
    main()
