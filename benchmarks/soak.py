"""Long runs of the graph: does it leak, lose steps, or lose episodes when nodes are killed?

python benchmarks/soak.py watch OUT -- --speed 0 --episodes 1000 --updates-per-step 0.01
python benchmarks/soak.py kill OUT --kills 100
"""

import contextlib
import itertools
import json
import random
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
import psutil

from bof_bringup.progress import read_status
from bof_core import bag
from bof_core.run import RunFolder
from bof_sim.emulated import EmulatorLink

RESTARTABLE = ("learner", "monitor")
NEEDED = ("policy", "valve_blade", "bus process", "camera", "recorder", "pressure_sensor")
VICTIMS = [name for pair in zip(itertools.cycle(RESTARTABLE), NEEDED) for name in pair]
OPEN_A = 0.085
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


def own_mib(process: psutil.Process) -> float:
    """Without the pages of files, which the system drops and reads again as it likes."""
    memory = process.memory_info()
    return (memory.rss - memory.shared) / 2**20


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
                samples.append({n: (own_mib(p), p.num_fds()) for n, p in nodes(launcher).items()})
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


def wait_for(launcher: subprocess.Popen[str], condition):
    while not (value := condition()):
        assert launcher.poll() is None, launcher.communicate()[1]
        time.sleep(0.005)
    return value


def kill_one(name: str, launcher: subprocess.Popen[str], out: Path, rng: random.Random) -> float | None:
    """Kills it while air flows. Returns how long the coils stayed powered, unless the rig is to go on."""
    time.sleep(rng.uniform(0, 1))
    running = nodes(launcher)
    victim = running["valve_blade"].children()[0] if name == "bus process" else running[name]
    with contextlib.closing(EmulatorLink.find(RunFolder(out).read_settings().run_id)) as terminals:
        wait_for(launcher, lambda: max(terminals.probe()["currents_a"]) > OPEN_A)
        done, killed_ns = episodes_done(out), time.monotonic_ns()
        victim.kill()
        if name in RESTARTABLE:
            wait_for(
                launcher, lambda: episodes_done(out) > done and nodes(launcher).get(name, victim) != victim
            )
            return None
        while any((probe := terminals.probe())["currents_a"]):
            assert time.monotonic_ns() - killed_ns < 2e9, f"{name}: the valves are still open"
            time.sleep(0.005)
        return (probe["changes"][-1][0] - killed_ns) * 1e-9


@main.command()
@click.argument("out", type=Path)
@click.option("--kills", default=100)
def kill(out: Path, kills: int) -> None:
    """Kills the processes of a learning run on the emulated rig in turn, and resumes it when that ends it."""
    config = out.with_suffix(".yaml")
    config.write_text("control: {episode_steps: 10, reset_steps: 2, burst_probability: 1}")
    rng, kept, closed_s, launcher = random.Random(0), np.empty(0), defaultdict(list), None
    for number, name in zip(range(kills), itertools.cycle(VICTIMS), strict=False):
        if launcher is None:
            RunFolder(out).status.unlink(missing_ok=True)
            launcher = up(out, "--rig", "emulated", "--config", str(config), *["--resume"] * (number > 0))
            wait_for(launcher, lambda: episodes_done(out))
        family = psutil.Process(launcher.pid).children(recursive=True)
        if (after_s := kill_one(name, launcher, out, rng)) is None:
            print(f"{number + 1}: killed {name}; the rig went on", flush=True)
            continue
        launcher.communicate(timeout=90)
        launcher, episodes = None, bag.load(out).episodes
        complete = episodes["episode"][episodes["complete"]]
        assert np.isin(kept, complete).all(), f"{name}: earlier episodes are lost"
        assert len(complete) >= len(kept) + episodes_done(out), f"{name}: new episodes are lost"
        assert not psutil.wait_procs(family, timeout=5)[1], f"{name}: orphans"
        kept = complete
        closed_s[name].append(after_s)
        print(f"{number + 1}: killed {name}; closed after {after_s:.3f} s; {len(kept)} episodes", flush=True)
    if launcher:
        launcher.terminate()
        launcher.communicate()
    for name, times_s in closed_s.items():
        print(f"{name:16}{len(times_s)} kills; median {np.median(times_s):.3f} s, worst {max(times_s):.3f} s")


if __name__ == "__main__":
    main()
