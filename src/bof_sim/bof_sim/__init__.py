"""Simulated twin, renderer, software terminals and Gymnasium environments."""

import gymnasium

from bof_core.task import TASKS

for _task in TASKS:
    gymnasium.register(
        f"bof/{_task.title().replace('-', '')}-v0", "bof_sim.env:TwinEnv", kwargs={"task": _task}
    )
