"""Many episodes side by side, for searches and learning curves: several times as fast as one by one."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from bof_core.observation import HISTORY, observe
from bof_core.rig import Rig
from bof_core.task import Task
from bof_sim.env import TwinEnv


def scores(
    task: Task, rig: Rig, act: Callable[[NDArray[np.float32]], NDArray[np.floating]], seeds: Sequence[int]
) -> NDArray[np.float32]:
    """The mean reward of the first episode of `TwinEnv` with each seed.

    `act` maps observations [episode, SIZE] to openings [episode, valve].
    """
    envs = {seed: TwinEnv(task, rig) for seed in seeds}
    for seed, env in envs.items():
        env.reset(seed=seed)
    twins = [copy.deepcopy(envs[seed].twin, {id(rig): rig}) for seed in seeds]
    records = np.array([envs[seed].newest for seed in seeds]).repeat(HISTORY + rig.control.episode_steps, 1)
    action, position_m, seen, pressure_pa = (
        records[name] for name in ("action", "position_m", "seen", "pressure_pa")
    )
    for now in range(HISTORY, records.shape[1]):
        action[:, now] = act(observe(records[:, now - HISTORY : now], rig)).clip(0, 1)
        for i, twin in enumerate(twins):
            twin.step(action[i, now])
            sensed = twin.sense()
            position_m[i, now], seen[i, now], pressure_pa[i, now] = (
                sensed.position_m,
                sensed.seen,
                sensed.pressure_pa,
            )
        np.copyto(position_m[:, now], position_m[:, now - 1], where=~seen[:, now, :, None])
    return task.rewards(records[:, HISTORY:], rig.box).mean(1)
