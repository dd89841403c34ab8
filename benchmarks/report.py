"""Times `bof report` on a million steps, beside loading them. The limit is twice the loading plus 10 s.

Run: python benchmarks/report.py
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bof_agent.scripted import ScriptedPolicy
from bof_core.bag import BagWriter, load
from bof_core.episode import Episodes
from bof_core.run import RunSettings
from bof_core.task import TASKS, load_task
from bof_sim.twin import Twin

CASES = {
    "one run of 2 episodes": [("hover", 2)],
    "one run of a million steps": [("reach", 1000)],
    "five tasks of 200,000 steps": [(task, 200) for task in TASKS],
}


def record(folder: Path, task: str, count: int) -> Path:
    """One scripted episode, repeated with other goals and made-up timing. As `sim`, it gets every figure."""
    settings, rng = RunSettings(task=load_task(task), rig_kind="sim", speed=0), np.random.default_rng(0)
    twin, policy = Twin(settings.rig), ScriptedPolicy(task, settings.rig)
    episodes = Episodes(settings.rig, settings.task, settings.run_id, seed=0)
    episodes.begin()
    records = [episodes.sense(twin.sense())]
    while episodes.running:
        acting = episodes.wants_action
        twin.step(episodes.act(policy.act(episodes.observation(), False)) if acting else episodes.burst())
        records.append(episodes.sense(twin.sense()))
    steps = np.concatenate(records)
    with BagWriter(folder, settings) as bag:
        for number in range(count):
            steps["episode"], steps["goal_m"] = number, settings.task.draw_goal_m(rng, settings.rig.box)
            steps["reward"] = settings.task.rewards(steps, settings.rig.box)
            steps["latency_s"] = rng.lognormal(-5.5, 0.3, len(steps))
            bag.add_steps(steps)
            steps["sequence"] += len(steps)
    return folder


def children_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> None:
    print("| Case | Loading (CPU s) | Report (CPU s) | Report (wall s) | Limit (s) | Page (MB) |")
    for name, runs in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            bags, page = (
                [record(Path(folder, task), task, count) for task, count in runs],
                Path(folder, "r.html"),
            )
            start_s = time.process_time()
            load(bags)
            load_s, before_s, start_s = time.process_time() - start_s, children_s(), time.monotonic()
            command = [sys.executable, "-m", "bof_bringup", "report", *bags, "--out", page]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            figures = [
                load_s,
                children_s() - before_s,
                time.monotonic() - start_s,
                2 * load_s + 10,
                page.stat().st_size / 1e6,
            ]
            print(f"| {name} |", *(f"{figure:.1f} |" for figure in figures))


if __name__ == "__main__":
    main()
