"""Old recordings as a warm start for online learning."""

import numpy as np

from bof_agent.presets import Preset
from bof_agent.replay import Replay, Spans, draw_spans, usable
from bof_core.bag.dataset import load_prior
from bof_core.run import RunSettings
from bof_core.steps import Steps

HEAD_START_STEPS = 6_000
"""The most steps of a prior that are owed updates. These are paid before any air is spent."""
NEW_SHARE, RAMP_STEPS = 0.5, 2_000
"""New steps fill this much of each batch once there are this many; fewer would be learned by heart."""
_BLOCK = 2**18


def fill(replay: Replay, steps: Steps, preset: Preset) -> None:
    """Adds a long recording a part at a time, so that it is never copied whole."""
    for start in range(0, len(steps), _BLOCK):
        replay.add(usable(steps[start : start + _BLOCK], preset))


class Prior:
    """A second replay buffer, which new steps never push out."""

    def __init__(self, settings: RunSettings, preset: Preset) -> None:
        self._settings, self._preset = settings, preset
        dataset = load_prior(settings)
        self.head_start = min(dataset.transitions, HEAD_START_STEPS)
        self._replay = Replay(len(dataset.steps))
        fill(self._replay, dataset.steps, preset)

    def draw_with(self, new: Replay, count: int, rng: np.random.Generator) -> Spans:
        """Old and new transitions, shuffled."""
        old = self._replay.transitions
        share = max(
            NEW_SHARE * min(new.transitions / RAMP_STEPS, 1), new.transitions / (new.transitions + old)
        )
        fresh = int(share * count)
        parts = [
            draw_spans(replay, size, rng, self._settings.task, self._settings.rig, self._preset)
            for replay, size in [(new, fresh), (self._replay, count - fresh)]
            if size
        ]
        order = rng.permutation(count)
        return Spans(*(np.concatenate(columns)[order] for columns in zip(*parts, strict=True)))
