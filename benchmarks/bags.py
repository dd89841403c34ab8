"""Times `bof_core.bag.load` against rosbags with decoding, on a day of steps and on ten days.

One day is laid out as the recorder writes it: a chunk every half second, with diagnostics mixed in.
The others have a chunk for each episode, which is far quicker to write.
Each reader runs in a fresh process. Usage: python benchmarks/bags.py [--days 10] [--folder DIR]
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rosbags.highlevel import AnyReader

from bof_core.bag import BagWriter, load
from bof_core.bag.topics import STEP_TYPE
from bof_core.run import RunSettings
from bof_core.steps import STEP, End, Phase
from bof_core.task import load_task

DAY = 1_000_000
EPISODE = 1000
NODES = 8


def write_day(folder: Path, seed: int, chunk_steps: int, count: int = DAY) -> None:
    settings, rng = RunSettings(task=load_task("hover"), speed=0), np.random.default_rng(seed)
    steps = np.zeros(count, STEP)
    steps["run_id"], steps["sequence"], steps["phase"] = settings.run_id, np.arange(count), Phase.ACTIVE
    steps["episode"], steps["step"] = np.divmod(np.arange(count), EPISODE)
    steps["end"][EPISODE - 1 :: EPISODE], steps["seen"] = End.TIME_LIMIT, True
    for name in ("position_m", "action", "pressure_pa", "reward", "latency_s"):
        steps[name] = rng.random(steps[name].shape, np.float32)
    with BagWriter(folder, settings) as writer:
        for start in range(0, count, chunk_steps):
            writer.add_steps(steps[start : start + chunk_steps])
            for _ in range(NODES // 2):
                writer.add("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray", b"\0\1" + bytes(250))
            writer.flush()


def ours(folders: list[Path]) -> int:
    recording = load(folders)
    return len(recording.steps) * bool(recording.episodes["complete"].all())


def rosbags(folders: list[Path]) -> int:
    with AnyReader(folders) as reader:
        wanted = [connection for connection in reader.connections if connection.msgtype == STEP_TYPE]
        return sum(bool(reader.deserialize(data, STEP_TYPE)) for _, _, data in reader.messages(wanted))


def timed(reader: Callable[[list[Path]], int], folders: list[Path]) -> tuple[int, float, float]:
    start_s = time.process_time()
    count = reader(folders)
    return count, time.process_time() - start_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=10)
    parser.add_argument("--folder", type=Path, help="Keeps the bags, for the next time.")
    arguments = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch, spawn.Pool(1, maxtasksperchild=1) as pool:
        recorded, *days = (Path(arguments.folder or scratch, f"day{n}") for n in range(1 + arguments.days))
        for seed, folder in enumerate([recorded, *days]):
            if not folder.exists():
                pool.apply(write_day, (folder, seed, 10 if folder == recorded else EPISODE))
        for reader, folders in [(rosbags, [recorded]), (ours, [recorded]), (ours, days[:1]), (ours, days)]:
            count, cpu_s, peak_gb = pool.apply(timed, (reader, folders))
            assert count == DAY * len(folders)
            print(f"{reader.__name__:8}{count:>12,} steps {cpu_s:7.2f} CPU s {peak_gb:6.2f} GB at most")


if __name__ == "__main__":
    main()
