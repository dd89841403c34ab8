"""When episodes run, and which policy acts in them. The policy node is the wiring around this."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bof_agent.wear import Wear
from bof_core.episode import Episodes, Sensed
from bof_core.rig import VALVES
from bof_core.run import EXTERNAL, RunSettings
from bof_core.steps import End, Steps, acted

CLOSED = np.zeros(VALVES, np.float32)
WEIGHTS_EVERY = 50
"""The learner sends its weights after this many steps."""
RECOVERY_FRAMES = 20
"""After a fault, this many good frames pass before the next episode."""


class Actor(Protocol):
    version: int

    def reset(self, seed: int) -> None: ...

    def act(self, observation: NDArray[np.float32], explore: bool) -> NDArray[np.float32]: ...


class Controller:
    """A fault ends the episode, and the next starts once it is gone. A pause or a stop needs `start`."""

    def __init__(
        self, settings: RunSettings, actors: Sequence[Actor], record: Callable[[Steps], None]
    ) -> None:
        self._settings, self._record = settings, record
        self._wear = Wear(settings.rig, settings.task)
        self.actors = actors
        self.episodes = Episodes(
            settings.rig, settings.task, settings.run_id, settings.seed, settings.first_episode
        )
        self.external = EXTERNAL in settings.policies
        self.paused = self.external
        self.stopped = False
        self.fault = "starting"
        self.stuck = ""
        self.rest = 0  # frames until the next episode
        self.completed = self.steps = self.missed = 0
        self.score: float | None = None
        self._rewards: list[float] = []
        self._turn = 0

    @property
    def done(self) -> bool:
        return self.completed == self._settings.episodes or (
            self._settings.time_is_up and not self.episodes.running
        )

    def start(self) -> bool:
        self.paused, self.stuck = self.stopped, ""
        return not self.paused

    def pause(self, end: End = End.PAUSED) -> None:
        self.paused = True
        self._abort(end)

    def set_stopped(self, stopped: bool) -> None:
        self.stopped = stopped
        if stopped:
            self.pause(End.STOPPED)

    def set_fault(self, fault: str) -> None:
        self.fault = fault
        if fault and self.episodes.running:
            self._abort(End.FAULT)
            self.rest = max(self.rest, RECOVERY_FRAMES)

    def frame(self, sensed: Sensed) -> Steps | None:
        """Takes a frame, and returns its record if an episode is running. Follow it with `openings`."""
        if not self.episodes.running and not self._begin():
            return None
        step = self.episodes.sense(sensed)
        if acted(row := step[0]):
            self._rewards.append(float(row["reward"]))
            self.steps += 1
        if row["end"] == End.TIME_LIMIT:
            self.missed += self._settings.rig.control.episode_steps - len(self._rewards)
            self.score = float(np.mean(self._rewards))
            self.completed += 1
            self.paused |= self.external
        self._note(step)
        return step

    def openings(self) -> NDArray[np.float32] | None:
        """The answer to the last frame; None if an external program is to give it."""
        if not self.episodes.running:
            return CLOSED
        if not self.episodes.wants_action:
            return self.episodes.burst()
        if self.external:
            return None
        actor, explore = self.actors[self._turn], self._settings.learn
        return self.episodes.act(actor.act(self.episodes.observation(), explore), actor.version, explore)

    def _begin(self) -> bool:
        if self.rest and not self.fault:
            self.rest -= 1
            return False
        if self.paused or self.fault or self.done:
            return False
        if self.actors:
            # Each round gives every policy one episode, in a new order, so that drift favours none.
            rounds, place = divmod(self.completed, len(self.actors))
            self._turn = int(
                np.random.default_rng([self._settings.seed, rounds]).permutation(len(self.actors))[place]
            )
            self.actors[self._turn].reset(self._settings.seed + (self.episodes.next_episode << 32))
        self.episodes.begin(self._turn)
        self._rewards = []
        return True

    def _abort(self, end: End) -> None:
        if self.episodes.running:
            self._record(step := self.episodes.abort(end))
            self._note(step)

    def _note(self, step: Steps) -> None:
        self._wear.add(step)
        if not self.episodes.running:
            self.rest, stuck = self._wear.end_episode()
            if stuck and not self._settings.lockstep:  # nobody could reach into a twin
                self.paused, self.stuck = True, stuck
