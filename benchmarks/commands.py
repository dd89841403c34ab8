"""Times each command and each Python entry point at two sizes, start-up included.

Usage: python benchmarks/commands.py FOLDER [NAME...]
Later cases read what earlier ones leave in FOLDER. Each starts a process of its own.
"""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from bags import write_day

from bof_core.rig import Rig
from bof_sim.render import ENCODING, Renderer
from bof_vision.pixels import to_rgb

# The line to run, with {n} for the size; the smaller size; and its unit.
COMMANDS = {
    "--help": ("--help", 0, ""),
    "stop": ("stop", 0, ""),
    "stop --clear": ("stop --clear", 0, ""),
    "config": ("config", 0, ""),
    "env": ("env", 0, ""),
    "train": ("train hover --steps {n} --out train{n}", 1000, "steps"),
    "eval": ("eval hover --episodes {n}", 10, "episodes"),
    "up": ("up hover --speed 0 --episodes {n} --out up{n}", 1, "episodes"),
    "offline": ("offline hover-center train10000 --updates {n} --out offline{n}", 400, "updates"),
    "sweep": ("sweep hover --steps 200 --seeds {n} --out sweep{n}", 1, "seeds"),
    "data info": ("data info bag{n}", 100_000, "steps"),
    "data export": ("data export bag{n} --out bag{n}.parquet", 100_000, "steps"),
    "data repair": ("data repair bag{n} --out repaired{n}", 100_000, "steps"),
    "report": ("report bag{n} --out report{n}", 100_000, "steps"),
    "detect": ("detect {frames}", 10, "pictures"),
    "calibrate": ("calibrate {frames} --out calibration{n}", 3, "pictures"),
    "doctor": ("doctor --rig emulated", 0, ""),
    "flow": ("flow horizontal --iterations {n} --out flow{n}", 3, "iterations"),
    "cart maze": ("cart maze --episodes {n}", 1000, "episodes"),
    "cart sped-up": ("cart sped-up --episodes {n}", 100_000, "episodes"),
    "cart accelerated": ("cart accelerated --method adjoint --n {n}", 30, "forces"),
}
PYTHON = {
    "Twin.step": (
        "from bof_sim.twin import Rig, Twin; twin = Twin(Rig(), 0)\n"
        "for _ in range({n}): twin.step([0.5] * 9)",
        10_000,
        "steps",
    ),
    "bof/Hover-v0": (
        "import gymnasium, bof_sim; env = gymnasium.make('bof/Hover-v0')\n"
        "for _ in range({n}):\n env.reset()\n while not env.step([0.5] * 9)[3]: pass",
        3,
        "episodes",
    ),
    "bof/Cart-v0": (
        "import gymnasium, bof_cart.env; env = gymnasium.make('bof/Cart-v0')\n"
        "for _ in range({n}):\n env.reset()\n while not env.step([0.5])[2]: pass",
        300,
        "episodes",
    ),
    "GymTraining": (
        "import gymnasium; from bof_agent.gym_training import GymTraining\n"
        "GymTraining(gymnasium.make('Pendulum-v1')).learn({n})",
        500,
        "steps",
    ),
    "bag.load": ("from bof_core.bag import load; load('bag{n}')", 100_000, "steps"),
    "Detector.find": (
        "import cv2; from bof_vision.detector import Detector\n"
        "detector, rgb = Detector(), cv2.imread('frame.png')[..., ::-1].copy()\n"
        "for _ in range({n}): detector.find(rgb)",
        100,
        "frames",
    ),
}


def prepare(folder):
    if not (folder / "frame.png").exists():
        for steps in (100_000, 1_000_000):
            write_day(folder / f"bag{steps}", 0, 1000, steps)
        position_m = np.array([(0.1, 0.6), (0.35, 0.35), (0.6, 0.02)])
        rgb = to_rgb(Renderer(Rig()).render(position_m, np.zeros(6), [True] * 3), ENCODING)
        cv2.imwrite(str(folder / "frame.png"), rgb[..., ::-1])


def seconds(name, size, folder):
    line = (COMMANDS | PYTHON)[name][0].format(n=size, frames="frame.png " * min(size, 1000))
    arguments = ["-c", line] if name in PYTHON else ["-m", "bof_bringup", *shlex.split(line)]
    environment = os.environ | {"BOF_STATE_DIR": str(folder / "state")}  # `stop` must reach no other run
    start_s = time.monotonic()
    result = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if result.returncode:
        sys.exit(f"{name}: {result.stderr}")
    return time.monotonic() - start_s


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    prepare(folder)
    print("| | Size | Seconds | At ten times the size |\n| --- | --- | --- | --- |")
    for name in sys.argv[2:] or COMMANDS | PYTHON:
        _, size, unit = (COMMANDS | PYTHON)[name]
        times = [f"{seconds(name, n, folder):.1f}" for n in ([size, 10 * size] if size else [0])] + [""]
        label = name if name in PYTHON else f"bof {name}"
        print(f"| `{label}` | {f'{size:,} {unit}' if size else ''} | {times[0]} | {times[1]} |", flush=True)
