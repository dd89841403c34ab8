"""Long runs of the graph: does it leak, lose steps, or lose episodes when nodes are killed?

python benchmarks/soak.py watch OUT -- --speed 0 --episodes 1000 --updates-per-step 0.01
python benchmarks/soak.py kill OUT --kills 100
"""

import contextlib
import json
import random
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np
import psutil

from bof_bringup.progress import read_status
from bof_core import bag
from bof_core.run import RunFolder

SHARES = (0.25, 0.5, 0.92, 1)
"""Of the run. In one of 1000 episodes, the replay buffer is full at 91%."""


def up(out: Path, *arguments: str) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "bof_bringup", "up", "hover", "--json", "--out", str(out), *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def nodes(launcher: subprocess.Popen[str]) -> dict[str, psutil.Process]:
    found = {}
    for child in psutil.Process(launcher.pid).children():
        with contextlib.suppress(psutil.Error):
            found |= {word.removeprefix("__node:="): child for word in child.cmdline() if "__node:=" in word}
    return found


def episodes_done(out: Path) -> int:
    return int(read_status(RunFolder(out)).get("recorder", {"values": {}})["values"].get("episodes", 0))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("out", type=Path)
@click.argument("arguments", nargs=-1)
def watch(out: Path, arguments: tuple[str, ...]) -> None:
    """Each node's memory and descriptors as the run goes on."""
    launcher, samples = up(out, *arguments), []
    while True:
        try:
            stdout, stderr = launcher.communicate(timeout=2)
            break
        except subprocess.TimeoutExpired:
            with contextlib.suppress(psutil.Error):
                samples.append(
                    {n: (p.memory_info().rss / 2**20, p.num_fds()) for n, p in nodes(launcher).items()}
                )
    if launcher.returncode:
        sys.exit(stderr)
    samples = [sample for sample in samples if len(sample) == max(map(len, samples))]
    print(f"{'MiB, descriptors':16}", *(f"{share:>10.0%}" for share in SHARES))
    for name in samples[0]:
        values = np.array([sample[name] for sample in samples])
        ends = [round(share * len(values)) for share in SHARES]
        # The median of 15 samples leaves out the copies that a checkpoint takes for a moment.
        medians = [np.median(values[max(end - 15, 0) : end], 0) for end in ends]
        print(f"{name:16}", *(f"{memory_mib:6.0f},{files:3.0f}" for memory_mib, files in medians))
    sequence = bag.load(out).steps["sequence"]
    print(f"records missing from the bag: {int(sequence[-1]) + 1 - len(sequence)}")
    print({name: value for name, value in json.loads(stdout).items() if name != "scores"})


@main.command()
@click.argument("out", type=Path)
@click.option("--kills", default=100)
def kill(out: Path, kills: int) -> None:
    """Kills each node in turn at a random moment, then the run if it lives on, and resumes it."""
    config = out.with_suffix(".yaml")
    config.write_text("control: {episode_steps: 100, reset_steps: 20}")
    rng, kept = random.Random(0), np.empty(0)
    for number in range(kills):
        launcher = up(out, "--speed", "0", "--config", str(config), *["--resume"] * (number > 0))
        while RunFolder(out).status.exists() and launcher.poll() is None:
            time.sleep(0.01)
        while not episodes_done(out):
            assert launcher.poll() is None, launcher.communicate()[1]
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 1))
        name, victim = sorted((running := nodes(launcher)).items())[number % len(running)]
        done = episodes_done(out)
        victim.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            launcher.wait(2)
        launcher.terminate()
        launcher.communicate()
        recording = bag.load(out)
        complete = recording.episodes["episode"][recording.episodes["complete"]]
        assert np.isin(kept, complete).all() and len(complete) >= len(kept) + done, f"{name}: lost episodes"
        assert not psutil.wait_procs(running.values(), timeout=5)[1], f"{name}: orphans"
        kept = complete
        print(f"{number + 1}: killed {name}; {len(kept)} complete episodes")


if __name__ == "__main__":
    main()
