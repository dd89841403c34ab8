"""Where a learner's batches come from: recorded steps, or its own policy played on a learned model.

Recorded steps show what an older policy did, perhaps for another task. Imagined ones show what this policy
would do, and they can be tried twice with the same luck, which no rig allows.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bof_agent.dynamics import LUCK, Dynamics
from bof_agent.learner import ActorCritic, Batch
from bof_agent.replay import Spans, as_bytes, batch_of
from bof_core.observation import HISTORY, observe
from bof_core.rig import VALVES, Rig
from bof_core.steps import STEP, Steps
from bof_core.task import Task


class Recorded:
    def __init__(self, learner: ActorCritic, task: Task, rig: Rig) -> None:
        self._learner, self._task, self._rig = learner, task, rig

    def batch(self, spans: Spans, rng: np.random.Generator) -> Batch:
        """As many transitions as there are recorded `spans`, which is a number of whole batches."""
        return batch_of(spans, self._task, self._rig, self._learner.preset)

    def state(self) -> dict[str, Tensor]:
        """The live tensors of the learner and of this source. Copying into them restores a checkpoint."""
        return self._learner.state()


class Imagined(Recorded):
    """Many imagined boxes side by side. Now and then, each starts again from a recorded state.

    One action moves the return by only a few percent of its noise. So boxes come in pairs that start alike,
    meet the same gusts and differ in their first action alone: the difference of their returns is its doing.
    """

    def __init__(self, learner: ActorCritic, task: Task, rig: Rig) -> None:
        super().__init__(learner, task, rig)
        preset = learner.preset
        self._dynamics = Dynamics(rig, learner.seed, learner.device)
        self._paths = np.zeros((preset.updates_per_draw * preset.batch_size, HISTORY + preset.n_step), STEP)

    def batch(self, spans: Spans, rng: np.random.Generator) -> Batch:
        preset, paths = self._learner.preset, self._paths[: len(spans.before)]
        self._dynamics.fit(spans.first_steps(), len(paths) // preset.batch_size)

        raw, pairs = as_bytes(paths), len(paths) // 2
        again = (rng.random(pairs) < preset.restart_share) | ~raw[::2].any((1, 2))
        starts = np.where(again[:, None, None], as_bytes(spans.before)[:pairs], raw[::2, -HISTORY:])
        raw[:, :HISTORY] = starts.repeat(2, 0)
        raw[:, HISTORY:] = raw[:, HISTORY - 1, None]  # for the goal, and all else that no action changes

        noise = rng.standard_normal((preset.n_step, pairs, VALVES), np.float32).repeat(2, 1)
        noise[0, 1::2] *= -1
        luck = rng.logistic(size=(preset.n_step, pairs, *LUCK)).astype(np.float32).repeat(2, 1)
        for step in range(preset.n_step):
            window = paths[:, step : step + HISTORY + 1]
            window["action"][:, -1] = self._openings(window[:, :-1], noise[step])
            self._dynamics.complete(window, luck[step])
        outcomes = paths[:, HISTORY:]
        imagined = Spans(paths[:, :HISTORY], paths[:, -HISTORY:], outcomes, np.ones(outcomes.shape, bool))
        return super().batch(imagined, rng)

    def state(self) -> dict[str, Tensor]:
        model = {f"dynamics.{name}": tensor for name, tensor in self._dynamics.state().items()}
        return super().state() | model | {"imagined": torch.from_numpy(as_bytes(self._paths))}

    @torch.no_grad()
    def _openings(self, windows: Steps, noise: NDArray[np.float32]) -> NDArray[np.float32]:
        actor, observations = self._learner.actor, torch.from_numpy(observe(windows, self._rig))
        mean, std = (x.cpu().numpy() for x in actor(actor.encode(observations).to(self._learner.device)))
        return ((mean + std * noise).clip(-1, 1) + 1) / 2


def batch_source(learner: ActorCritic, task: Task, rig: Rig) -> Recorded:
    return (Imagined if learner.preset.imagined else Recorded)(learner, task, rig)
