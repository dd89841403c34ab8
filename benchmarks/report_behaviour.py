"""Plays the shipped policies on the twin, and prints what the docs compare with the paper.

Run: python benchmarks/report_behaviour.py FOLDER [TASK]...; then bof report FOLDER/* draws them.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from bof_agent.policy import load_policy
from bof_core.bag import BagWriter
from bof_core.run import RunSettings
from bof_core.task import TASKS, load_task
from bof_sim.env import TwinEnv
from bof_viz.report.maps import mean_by_goal, reach_errors_m
from bof_viz.report.runs import Group, group_runs, load_runs

EPISODES, REACH_EPISODES = 20, 60


def play(folder: Path, name: str) -> None:
    settings = RunSettings(task=load_task(name), rig_kind="twin", speed=0, learn=False, policies=("shipped",))
    policy = load_policy("shipped", settings.task, settings.rig)
    with BagWriter(folder, settings) as bag:
        env = TwinEnv(settings.task, settings.rig, bag.add_steps, run_id=settings.run_id)
        for episode in range(REACH_EPISODES if settings.task.goal else EPISODES):
            observation, ended = env.reset(seed=0, options={"episode": episode})[0], False
            while not ended:
                observation, _, _, ended, _ = env.step(policy.act(observation, explore=False))


def describe(group: Group) -> None:
    steps, box = group.last_steps, group.settings.rig.box
    x_m, y_m = steps["position_m"].transpose(2, 1, 0)  # each [ball, step]: orange, purple, green
    from_wall_m = np.minimum(x_m, box.width_m - x_m)
    shares = {
        "orange in the top third": y_m[0] > 2 / 3 * box.height_m,
        "orange within 10 cm of the centre line": abs(x_m[0] - box.width_m / 2) < 0.1,
        "orange within 10 cm of the left wall": x_m[0] < 0.1,
        "orange within 10 cm of the right wall": x_m[0] > box.width_m - 0.1,
        "purple and green within 10 cm of a bottom corner": (from_wall_m[1:] < 0.1) & (y_m[1:] < 0.1),
        "orange right and purple left": (x_m[0] > box.width_m / 2) & (x_m[1] < box.width_m / 2),
        "orange above purple, within 7 cm sideways": (y_m[0] > y_m[1]) & (abs(x_m[0] - x_m[1]) < 0.07),
        "all valves under 5% open": (steps["action"] < 0.05).all(axis=1),
    }
    print(f"{group.label}, {group.span}")
    print(f"  mean opening {steps['action'].mean():.2f}; orange's mean height {y_m[0].mean():.2f} m")
    for text, held in shares.items():
        print(f"  {held.mean():4.0%} of steps: {text}")
    if group.settings.task.goal:
        print("  error (cm) by thirds of the box, top row first:")
        print((100 * mean_by_goal(*reach_errors_m(group, 0), box, 3))[::-1].round())


if __name__ == "__main__":
    torch.set_num_threads(1)
    for task in sys.argv[2:] or TASKS:
        if (bag_folder := Path(sys.argv[1], task)).exists():
            sys.exit(f"{bag_folder} exists")
        play(bag_folder, task)
        describe(group_runs(load_runs([bag_folder])[0])[0])
