"""Learns hover-center from recordings of hover: against online training, d3rlpy's CRR, and with --prior.

Usage: python benchmarks/offline.py FOLDER [--seeds 11 12 13] [--only NAME ...] [--picture FILE]
Every seed learns from one recording of hover.
Runs and results stay in FOLDER, and what is there is not done again. The row d3rlpy needs that library.
"""

import argparse
import json
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from learning_peers import Ours

from bof_agent.offline import METHOD_NAMES, UPDATES
from bof_agent.policy import load_policy
from bof_agent.presets import load_preset
from bof_bringup.cli import main as cli
from bof_core.bag import load
from bof_core.bag.dataset import relabel, select, windows
from bof_core.observation import HISTORY, SLICES, observe
from bof_core.rig import Rig
from bof_core.task import load_task
from bof_sim.rollouts import scores

TASK = load_task("hover-center")
HOVER_STEPS = 16_000
ONLINE_STEPS = {"online": 12_000, "prior": 3_000}
OFFLINE = {name: ("--method", name) for name in METHOD_NAMES} | {"quick": ("--updates", UPDATES // 4)}
TEST_EVERY = 1_000
PEER_UPDATES = 10_000
TEST_EPISODES = 20
TEST_SEED = 3000
CENTRE_M = 0.05

Act = Callable[[np.ndarray], np.ndarray]


def bof(out: Path, *arguments: object) -> tuple[Act, float]:
    """The policy that a command leaves, and its CPU time."""
    clock = out.with_suffix(".cpu")
    if not clock.exists():
        start_s = time.process_time()
        cli([*map(str, arguments), "--out", str(out)], standalone_mode=False)
        clock.write_text(str(time.process_time() - start_s))
    policy = load_policy(out, TASK, Rig())
    return lambda observation: policy.act(observation, explore=False), float(clock.read_text())


def peer(source: Path, seed: int) -> tuple[Act, float]:
    """d3rlpy's CRR on the same observations, with our discount and n-step returns, and scaled inputs."""
    import d3rlpy

    start_s, preset = time.process_time(), load_preset("default", TASK)
    dataset = relabel(select(load(source)), TASK)
    episodes = [
        d3rlpy.dataset.Episode(
            observe(windows(stretch), dataset.rig),
            np.roll(stretch["action"], -1, axis=0),  # d3rlpy stores each action with the state before it
            np.roll(stretch["reward"], -1)[:, None],
            terminated=False,
        )
        for stretch in dataset.stretches()
    ]
    picker = d3rlpy.dataset.MultiStepTransitionPicker(preset.n_step, preset.discount)
    buffer = d3rlpy.dataset.create_infinite_replay_buffer(episodes, transition_picker=picker)
    d3rlpy.seed(seed)
    crr = d3rlpy.algos.CRRConfig(
        gamma=preset.discount,
        observation_scaler=d3rlpy.preprocessing.StandardObservationScaler(),
        action_scaler=d3rlpy.preprocessing.MinMaxActionScaler(np.zeros(9), np.ones(9)),
    ).create(device="cpu:0")
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    crr.fit(buffer, n_steps=PEER_UPDATES, n_steps_per_epoch=PEER_UPDATES, **quiet)
    return crr.predict, time.process_time() - start_s


def online(name: str, source: Path, seed: int) -> dict[str, Any]:
    """From scratch or with the prior, tested every TEST_EVERY new steps."""
    start_s, curve = time.process_time(), []
    with closing(Ours("default", TASK, Rig(), seed, prior=[str(source)] * (name == "prior"))) as learner:
        for steps in range(0, ONLINE_STEPS[name] + 1, TEST_EVERY):
            learner.advance(TEST_EVERY if steps else 0)
            tested_s = time.process_time()
            result = test(learner.act)
            curve.append(result["score"])
            start_s += time.process_time() - tested_s
        return result | {"curve": curve, "cpu_s": time.process_time() - start_s}


def test(act: Act) -> dict[str, Any]:
    box, seen = Rig().box, []

    def watched(observations: np.ndarray) -> np.ndarray:
        seen.append(observations[:, SLICES["position"]].reshape(len(observations), HISTORY, -1, 2)[:, -1, 0])
        return act(observations)

    score = scores(TASK, Rig(), watched, range(TEST_SEED, TEST_SEED + TEST_EPISODES)).mean()
    x_m, y_m = ((np.concatenate(seen) + 1) / 2 * [box.width_m, box.height_m]).T
    return {
        "score": float(score),
        "centred": np.mean(abs(x_m - box.width_m / 2) < CENTRE_M),
        "heatmap": np.histogram2d(y_m, x_m, 28, [[0, box.height_m], [0, box.width_m]])[0].tolist(),
    }


def measure(name: str, folder: Path, seed: int) -> dict[str, Any]:
    source, out = folder / "hover-0", folder / f"{name}-{seed}"
    if not (file := out.with_suffix(".json")).exists():
        act, cpu_s = bof(source, "train", "hover", "--steps", HOVER_STEPS)
        if name == "shipped":  # online too, for longer
            act, cpu_s = partial(load_policy("shipped", TASK, Rig()).act, explore=False), float("nan")
        elif name == "d3rlpy":
            act, cpu_s = peer(source, seed)
        elif name in OFFLINE:
            act, cpu_s = bof(
                out, "offline", TASK.name, source, *OFFLINE[name], "--evaluations", 0, "--seed", seed
            )
        result = online(name, source, seed) if name in ONLINE_STEPS else test(act) | {"cpu_s": cpu_s}
        file.write_text(json.dumps(result))
    return json.loads(file.read_text())


def steps_needed(rows: list[dict[str, Any]], score: float) -> list[int | None]:
    """For each seed, the new steps until a test first reaches the score."""
    return [next((i * TEST_EVERY for i, x in enumerate(row["curve"]) if x >= score), None) for row in rows]


def draw(results: dict[str, list[dict[str, Any]]], file: Path) -> None:
    import matplotlib.pyplot as plt

    box = Rig().box
    titles = {
        "hover": "The hover policy",
        METHOD_NAMES[0]: "Offline, from its recording",
        "shipped": "Online, from scratch",
    }
    figure, axes = plt.subplots(1, 3, figsize=(8, 3.1), sharey=True, layout="constrained")
    for axis, (name, title) in zip(axes, titles.items(), strict=True):
        visits = np.sum([result["heatmap"] for result in results[name]], axis=0)
        axis.imshow(np.sqrt(visits), origin="lower", extent=(0, box.width_m, 0, box.height_m), cmap="inferno")
        score = np.mean([result["score"] for result in results[name]])
        axis.set_title(f"{title}: {score:.2f}", fontsize=10)
        axis.set_xlabel("x (m)")
    axes[0].set_ylabel("y (m)")
    figure.savefig(file, dpi=100)


def main() -> None:
    names = ["hover", "online", "shipped", *OFFLINE, "d3rlpy", "prior"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13])
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--picture", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    results = {
        name: [measure(name, arguments.folder, seed) for seed in arguments.seeds] for name in arguments.only
    }
    for name, rows in results.items():
        score, centred, cpu_s = (np.mean([row[key] for row in rows]) for key in ("score", "centred", "cpu_s"))
        each = " ".join(f"{row['score']:.3f}" for row in rows)
        print(f"{name:8} score {score:.3f} ({each}), {centred:.0%} of steps centred, {cpu_s:.0f} CPU s")
    if {"online", "prior"} <= set(results):
        goal = 0.9 * np.mean([row["score"] for row in results["online"]])
        for name in ONLINE_STEPS:
            print(
                f"{name:8} new steps to {goal:.3f}, 90% of the online score:",
                steps_needed(results[name], goal),
            )
    if arguments.picture:
        draw(results, arguments.picture)


if __name__ == "__main__":
    main()
