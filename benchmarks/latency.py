"""Latency from frame to valve, against the usual layout's: python benchmarks/latency.py

Both run the real graph on the twin, in real time, with the shipped hover policy. In the usual layout the
camera node is replaced by one that publishes the whole frame, and one that runs SimpleBlobDetector on it.
"""

import dataclasses
import os
import tempfile
from pathlib import Path
from unittest import mock

import click
import numpy as np

from bof_bringup import graph
from bof_bringup.plan import plan
from bof_core import bag
from bof_core.rig import Rig
from bof_core.run import RunFolder, RunSettings
from bof_core.steps import acted
from bof_core.task import load_task

HERE = Path(__file__).resolve().parent


def usual_plan(settings, folder):
    nodes = plan(settings, folder)
    nodes.remove(camera := next(node for node in nodes if node.name == "camera"))
    replace = {"package": HERE.name, "executable": "latency"}
    return [*nodes, *(dataclasses.replace(camera, name=name, **replace) for name in ("camera", "blobs"))]


def latencies_ms(layout, steps):
    rig = Rig.model_validate({"control": {"episode_steps": steps, "reset_steps": 40}})
    settings = RunSettings(task=load_task("hover"), rig=rig, episodes=1, learn=False, policies=("shipped",))
    with tempfile.TemporaryDirectory() as path, mock.patch.object(graph, "plan", layout):
        graph.run_graph(settings, folder := RunFolder(Path(path, "run")), report=False)
        recorded = bag.load(folder.bag).steps
    return 1e3 * recorded["latency_s"][acted(recorded)]


@click.command()
@click.option("--steps", default=500, help="In each round, for each layout.")
@click.option("--rounds", default=1)
def main(steps, rounds):
    os.environ["PYTHONPATH"] = os.pathsep.join(
        [str(HERE), str(HERE.parent), *filter(None, [os.getenv("PYTHONPATH")])]
    )
    layouts = {"Box o' Flows": plan, "usual layout": usual_plan}
    runs = [[latencies_ms(layout, steps) for layout in layouts.values()] for _ in range(rounds)]
    pooled = [np.concatenate(each) for each in zip(*runs, strict=True)]
    figures = np.array([np.percentile(each, [50, 99, 100]) for each in pooled])
    print(f"{'':14}{'median ms':>10}{'p99 ms':>10}{'worst ms':>10}{'steps':>10}")
    for name, row, each in zip(layouts, figures, pooled, strict=True):
        print(f"{name:14}" + "".join(f"{value:10.2f}" for value in row) + f"{len(each):10}")
    print(f"{'ratio':14}" + "".join(f"{value:10.2f}" for value in figures[0] / figures[1]))


if __name__ == "__main__":
    main()
