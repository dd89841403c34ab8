"""Offline learning for one run. `bof offline` and the replay's learner node both drive it."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field

from bof_agent import tensor_file
from bof_agent.frames import new_actor
from bof_agent.imagination import batch_source
from bof_agent.metrics import Metrics
from bof_agent.offline import Method
from bof_agent.offline.coverage import Coverage
from bof_agent.offline.learners import METHODS, Crr
from bof_agent.offline.prior import fill
from bof_agent.policy_file import dump_policy
from bof_agent.presets import load_preset
from bof_agent.replay import Replay, batch_of, draw_spans
from bof_core import yamlfile
from bof_core.errors import BofError
from bof_core.files import write_atomically
from bof_core.run import RunFolder, RunSettings
from bof_core.steps import Steps
from bof_core.yamlfile import Section

LOG_PERIOD = 250
RESTART_SHARE = 0.2
"""Imagined boxes run for longer than online, since no recorded state need be one that the policy visits."""


class Evaluation(Section):
    updates: int
    score: float


class OfflineRun(Section):
    """What an offline run has beside its settings. It is stored as offline.json, and in the checkpoint."""

    format_version: Literal[1] = 1
    method: Method
    bags: tuple[str, ...]
    records: int = Field(ge=2)
    """In the bags, bursts included."""
    coverage: Coverage
    problems: tuple[str, ...] = ()
    planned_updates: int = Field(ge=1, lt=2**32)
    updates_per_evaluation: int = Field(ge=1)
    evaluation_episodes: int = Field(ge=0)
    updates: int = 0
    evaluations: tuple[Evaluation, ...] = ()

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        return yamlfile.from_json(offline_file(folder).read_bytes(), cls, str(offline_file(folder)))

    def write(self, folder: RunFolder) -> None:
        write_atomically(offline_file(folder), self.model_dump_json(indent=2).encode())


def offline_file(folder: RunFolder) -> Path:
    return folder.path / "offline.json"


class OfflineTraining:
    """Goes on from the folder's checkpoint, if it has one."""

    def __init__(self, settings: RunSettings, folder: RunFolder, run: OfflineRun) -> None:
        self.settings, self.folder, self.run = settings, folder, run
        preset = load_preset(settings.preset, settings.task).model_copy(
            update={"restart_share": RESTART_SHARE}
        )
        self.learner = METHODS[run.method](
            lambda: new_actor(settings.rig, preset.architecture), preset, settings.seed
        )
        self.preset = self.learner.preset
        self._source = batch_source(self.learner, settings.task, settings.rig)
        self.replay = Replay(run.records)
        if folder.checkpoint.exists():
            self._restore()
        self._metrics = Metrics(folder.metrics)

    def add(self, steps: Steps) -> None:
        """Takes records that are in order within each run id. They are relabelled as they are sampled."""
        fill(self.replay, steps, self.preset)

    def train(self, until: int) -> None:
        """Makes one draw's worth of updates, or fewer if that reaches `until`."""
        learner, settings, preset = self.learner, self.settings, self.preset
        parts = min(preset.updates_per_draw, until - learner.updates)
        rng = np.random.default_rng([settings.seed, learner.updates])
        spans = draw_spans(self.replay, parts * preset.batch_size, rng, settings.task, settings.rig, preset)
        left = 1 - learner.updates / self.run.planned_updates
        learner.set_learning_rate(preset.learning_rate * min(2 * left, 1))  # the last policy is the steadiest
        if isinstance(learner, Crr) and preset.imagined:
            learner.imitate(batch_of(spans, settings.task, settings.rig, preset), parts)
        for evaluated in learner.evaluate(self._source.batch(spans, rng), parts):
            learner.step(evaluated)
        if learner.updates % LOG_PERIOD < parts:
            statistics = {f"learner/{name}": value for name, value in learner.statistics().items()}
            self._metrics.write(statistics, learner.updates)

    def weights(self) -> bytes:
        """The content of a policy file."""
        task, rig = self.settings.task, self.settings.rig
        return dump_policy(self.learner.actor, self.preset.architecture, task, rig, self.learner.updates)

    def note_score(self, score: float) -> None:
        evaluations = (*self.run.evaluations, Evaluation(updates=self.learner.updates, score=score))
        self.run = self.run.model_copy(update={"evaluations": evaluations})
        self._metrics.write({"evaluation/mean_reward": score}, self.learner.updates)

    def save(self) -> None:
        """Writes the checkpoint, the policy and offline.json, each atomically and synced to disk."""
        self.run = self.run.model_copy(update={"updates": self.learner.updates})
        checkpoint = tensor_file.dump("offline checkpoint", self.run, self._source.state())
        write_atomically(self.folder.checkpoint, checkpoint)
        write_atomically(self.folder.policy, self.weights())
        self.run.write(self.folder)

    def close(self) -> None:
        self._metrics.close()

    def _restore(self) -> None:
        source = str(self.folder.checkpoint)
        content = self.folder.checkpoint.read_bytes()
        stored, tensors = tensor_file.parse("offline checkpoint", OfflineRun, content, source)
        if stored.method != self.run.method:
            raise BofError(f"cannot resume {self.folder.path} with another method: it has {stored.method}")
        tensor_file.restore(self._source.state(), tensors, source)
        self.learner.updates = stored.updates
        self.run = self.run.model_copy(update={"updates": stored.updates, "evaluations": stored.evaluations})
