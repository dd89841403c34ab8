"""Many episodes side by side, for searches and learning curves: several times as fast as one by one."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from bof_core.observation import HISTORY, observe
from bof_core.rig import Rig
from bof_core.steps import STEP
from bof_core.task import Task
from bof_sim.env import TwinEnv


def scores(
    task: Task, rig: Rig, act: Callable[[NDArray[np.float32]], NDArray[np.floating]], seeds: Sequence[int]
) -> NDArray[np.float32]:
    """The mean reward of the first episode of `TwinEnv` with each seed.

    `act` maps observations [episode, SIZE] to openings [episode, valve].
    """
    envs = [TwinEnv(task, rig) for _ in seeds]
    records = np.zeros((len(seeds), HISTORY + rig.control.episode_steps), STEP)
    for env, seed, row in zip(envs, seeds, records, strict=True):
        env.reset(seed=int(seed))
        row[:] = env.newest
    action, position_m, seen, pressure_pa = (
        records[name] for name in ("action", "position_m", "seen", "pressure_pa")
    )
    for now in range(HISTORY, records.shape[1]):
        action[:, now] = act(observe(records[:, now - HISTORY : now], rig)).clip(0, 1)
        for i, env in enumerate(envs):
            env.twin.step(action[i, now])
            sensed = env.twin.sense()
            position_m[i, now], seen[i, now], pressure_pa[i, now] = (
                sensed.position_m,
                sensed.seen,
                sensed.pressure_pa,
            )
        np.copyto(position_m[:, now], position_m[:, now - 1], where=~seen[:, now, :, None])
    return task.rewards(records[:, HISTORY:], rig.box).mean(1)
