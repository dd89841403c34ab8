"""CPU time of one MPO update, sampling from the replay buffer included, on one thread."""

import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import torch

from bof_agent.presets import PRESETS, Architecture, load_preset
from bof_agent.training import Training
from bof_core.run import RunFolder, RunSettings
from bof_core.task import load_task
from bof_sim.env import TwinEnv

TASK = load_task("hover")
MEASURED = {name: load_preset(name, TASK) for name in PRESETS} | {
    "2 x 256 ReLU, batch 256, 20 samples": PRESETS["paper"].model_copy(
        update={"architecture": Architecture(kind="plain", width=256)}
    )
}


@contextmanager
def filled(preset):
    """A learner that holds one episode of random actions."""
    with (
        tempfile.TemporaryDirectory() as path,
        closing(Training(RunSettings(task=TASK), RunFolder(Path(path)), preset)) as training,
    ):
        env = TwinEnv(TASK, record=training.add)
        env.reset(seed=0)
        while not env.step(env.action_space.sample())[3]:
            pass
        yield training


def seconds_each(update, count=20):
    start_s = time.process_time()
    for _ in range(count):
        update()
    return (time.process_time() - start_s) / count


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name, preset in MEASURED.items():
        with filled(preset) as training:
            median_s = sorted(seconds_each(training.update) for _ in range(3))[1]
        print(f"{name}: {median_s * 1e3:.1f} ms")
