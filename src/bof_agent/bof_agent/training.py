"""Online learning for one run. The learner node and `bof train` both drive it."""

from typing import Literal

import numpy as np
import torch

from bof_agent import tensor_file
from bof_agent.frames import new_actor
from bof_agent.imagination import batch_source
from bof_agent.learner import Evaluated, Mpo
from bof_agent.metrics import Metrics
from bof_agent.offline.prior import Prior
from bof_agent.policy_file import dump_policy, read_policy
from bof_agent.presets import Preset, load_preset
from bof_agent.replay import Replay, Spans, draw_spans, usable
from bof_core import bag
from bof_core.errors import BofError
from bof_core.files import write_atomically
from bof_core.rig import BALLS
from bof_core.run import RunFolder, RunSettings
from bof_core.steps import STEP, End, Steps, acted
from bof_core.yamlfile import Section

LOG_PERIOD = 250
CRITIC_HEAD_START = 1000
"""Updates for which a given policy is left alone, so that an untrained critic does not undo it."""


class Progress(Section):
    """What a checkpoint holds beside its tensors."""

    format_version: Literal[1] = 1
    preset: Preset
    steps: int
    rig_steps: int
    updates: int
    first_version: int
    next_sequence: dict[int, int]


class Training:
    """Goes on from the folder's checkpoint and bag, or starts anew. `preset` overrides the settings'."""

    def __init__(self, settings: RunSettings, folder: RunFolder, preset: Preset | None = None) -> None:
        self.settings, self.folder = settings, folder
        self.preset = preset or load_preset(settings.preset, settings.task)
        if ratio := settings.updates_per_step:
            self.preset = self.preset.model_copy(update={"updates_per_step": ratio})
        self.steps = 0  # that a policy chose
        self.rig_steps = 0  # reset bursts included
        self._first_version = 0
        self._next_sequence: dict[int, int] = {}
        self._pending: list[Steps] = []
        self._drawn: list[Evaluated] = []
        self._episode: dict[int, list[Steps]] = {}
        if folder.checkpoint.exists():
            self._restore()
        elif settings.policies:
            self._start_from(settings.policies[0])
        else:
            self._build()
        self._prior = Prior(settings, self.preset) if settings.prior else None
        self._metrics = Metrics(folder.metrics)
        if any(folder.bag.glob("*.mcap")):
            self._catch_up()

    def add(self, steps: Steps) -> None:
        """Takes records in the order of their arrival, and drops those that it has had."""
        new = np.zeros(len(steps), bool)
        for i, (run_id, sequence) in enumerate(
            zip(steps["run_id"].tolist(), steps["sequence"].tolist(), strict=True)
        ):
            if sequence >= self._next_sequence.get(run_id, 0):
                new[i], self._next_sequence[run_id] = True, sequence + 1
        steps = steps[new]
        self._pending.append(steps)
        self.steps += int(acted(steps).sum())
        self.rig_steps += len(steps)

    @property
    def due(self) -> int:
        """The updates that are owed, to hold the preset's ratio of updates to steps."""
        steps = self.steps + (self._prior.head_start if self._prior else 0)
        if steps < self.preset.warmup_steps:
            return 0
        owed = int(steps * self.preset.updates_per_step) - self.learner.updates
        return owed if owed > 0 and (self._prior or self.replay.transitions) else 0

    @property
    def replay(self) -> Replay:
        if self._pending:
            steps, self._pending = np.concatenate(self._pending), []
            self._replay.add(usable(steps, self.preset))
            self._log_episodes(steps)
        return self._replay

    def draw(self, count: int, rng: np.random.Generator) -> Spans:
        if self._prior:
            return self._prior.draw_with(self.replay, count, rng)
        return draw_spans(self.replay, count, rng, self.settings.task, self.settings.rig, self.preset)

    def update(self) -> None:
        updates, parts = self.learner.updates, self.preset.updates_per_draw
        if not self._drawn:
            if (quick := self.preset.quick_updates) and updates > quick:
                self.learner.set_learning_rate(self.preset.learning_rate * max(quick / updates, 0.04) ** 0.5)
            rng = np.random.default_rng([self.settings.seed, updates])
            batch = self.source.batch(self.draw(parts * self.preset.batch_size, rng), rng)
            self._drawn = self.learner.evaluate(batch, parts)
        self.learner.step(
            self._drawn.pop(), improve_policy=not self._first_version or updates >= CRITIC_HEAD_START
        )
        if updates % LOG_PERIOD == 0:
            self._metrics.write({f"learner/{name}": x for name, x in self.stats().items()}, self.rig_steps)

    def weights(self) -> bytes:
        """The content of a policy file. Weights that are not finite are refused."""
        version = self._first_version + self.learner.updates
        return dump_policy(
            self.learner.averaged_actor,
            self.preset.architecture,
            self.settings.task,
            self.settings.rig,
            version,
        )

    def save(self) -> None:
        """Writes the checkpoint and the policy, each atomically and synced to disk."""
        progress = Progress(
            preset=self.preset,
            steps=self.steps,
            rig_steps=self.rig_steps,
            updates=self.learner.updates,
            first_version=self._first_version,
            next_sequence=self._next_sequence,
        )
        tensors = self.source.state() | {"replay": torch.from_numpy(self.replay.records().view(np.uint8))}
        write_atomically(self.folder.checkpoint, tensor_file.dump("checkpoint", progress, tensors))
        write_atomically(self.folder.policy, self.weights())

    def stats(self) -> dict[str, float]:
        return {
            "steps": self.steps,
            "rig_steps": self.rig_steps,
            "updates": self.learner.updates,
            "updates_per_step": self.learner.updates / max(self.steps, 1),
            "skipped_updates": self.learner.skipped,
        } | self.learner.statistics()

    def close(self) -> None:
        self._metrics.close()

    def _build(self) -> None:
        rig, preset = self.settings.rig, self.preset
        self.learner = Mpo(lambda: new_actor(rig, preset.architecture), preset, self.settings.seed)
        self.source = batch_source(self.learner, self.settings.task, rig)
        self._replay = Replay(preset.replay_capacity)

    def _start_from(self, source: str) -> None:
        if source == "scripted":
            raise BofError(
                "learning cannot start from a script: add --no-learn, or record it and use --prior"
            )
        description, tensors = read_policy(source, self.settings.task, self.settings.rig)
        if description.architecture.kind != self.preset.architecture.kind:
            raise BofError(f"{source} has other networks than the preset '{self.settings.preset}'")
        self.preset = self.preset.model_copy(update={"architecture": description.architecture})
        self._build()
        for actor in (self.learner.actor, self.learner.averaged_actor):
            tensor_file.restore(actor.state_dict(), tensors, source)
        self._first_version = description.version

    def _restore(self) -> None:
        source = str(self.folder.checkpoint)
        progress, tensors = tensor_file.parse(
            "checkpoint", Progress, self.folder.checkpoint.read_bytes(), source
        )
        self.preset = progress.preset
        self._build()
        self._replay.add(tensors.pop("replay").numpy().view(STEP))
        tensor_file.restore(self.source.state(), tensors, source)
        self.steps, self.rig_steps, self.learner.updates = (
            progress.steps,
            progress.rig_steps,
            progress.updates,
        )
        self._first_version, self._next_sequence = progress.first_version, progress.next_sequence

    def _catch_up(self) -> None:
        """Takes what was recorded after the checkpoint."""
        try:
            self.add(bag.load(self.folder.bag).steps)
        except BofError:
            if self.rig_steps:  # Otherwise the recorder has only just opened its first file.
                raise

    def _log_episodes(self, steps: Steps) -> None:
        for run_id in np.unique(steps["run_id"]).tolist():
            own = steps[steps["run_id"] == run_id]
            *ended, rest = np.split(own, np.flatnonzero(own["end"]) + 1)
            for part in ended:
                episode = np.concatenate([*self._episode.pop(run_id, []), part])
                episode = episode[acted(episode)]
                if part["end"][-1] == End.TIME_LIMIT:
                    unseen = {
                        f"unseen/{ball}": 1 - x
                        for ball, x in zip(BALLS, episode["seen"].mean(0), strict=True)
                    }
                    reward = self.settings.task.rewards(episode, self.settings.rig.box).mean()
                    self._metrics.write({"episode/mean_reward": reward, **unseen}, self.rig_steps)
            self._episode.setdefault(run_id, []).append(rest)
