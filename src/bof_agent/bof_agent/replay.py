"""The replay buffer. It stores records, and builds observations and rewards when it samples."""

from collections.abc import Callable
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bof_agent.learner import Batch
from bof_agent.presets import Preset
from bof_core.observation import HISTORY, observe
from bof_core.rig import BALLS, Rig
from bof_core.steps import STEP, Phase, Steps, follows
from bof_core.task import Task

Slots = NDArray[np.integer]
_ORDERS = list(permutations(range(len(BALLS))))


def as_bytes(records: Steps) -> NDArray[np.uint8]:
    """A view with one more axis. NumPy copies records field by field, and bytes at once."""
    return records[..., None].view(np.uint8)


class Replay:
    """A ring of records, each linked to its neighbours in its episode.

    A record with no neighbour links to itself. So following links never crosses a gap, a reset or the
    ring's seam, and records of several runs may arrive interleaved.
    """

    def __init__(
        self,
        capacity: int,
        dtype: np.dtype = STEP,
        follows: Callable[[Steps, Steps], NDArray[np.bool_]] = follows,
    ) -> None:
        self.capacity, self._follows = capacity, follows
        self._records = np.zeros(capacity, dtype)
        self._bytes = as_bytes(self._records)
        self._previous, self._next = np.zeros((2, capacity), np.int32)
        self._newest: dict[int, int] = {}  # by run id: how many records were added before its newest
        self.added = 0
        self.transitions = 0

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, records: Steps) -> None:
        """Takes records that are in order within each run id."""
        for run_id in np.unique(records["run_id"]).tolist():
            own = records["run_id"] == run_id
            self._append(run_id, (records if own.all() else records[own])[-self.capacity :])

    def records(self) -> Steps:
        """A copy of all that is held, oldest first."""
        return self.take(np.arange(self.added - len(self), self.added) % self.capacity)

    def take(self, slots: Slots) -> Steps:
        return self._bytes.take(slots, 0).view(self._records.dtype)[..., 0]

    def draw(self, count: int, rng: np.random.Generator) -> Slots:
        """Slots, drawn uniformly from those at which a transition starts."""
        if not self.transitions:
            raise ValueError("the replay buffer holds no transition")
        slots = np.empty(0, np.int64)
        while len(slots) < count:
            drawn = rng.integers(len(self), size=2 * count)
            slots = np.concatenate([slots, drawn[self._next[drawn] != drawn]])
        return slots[:count]

    def history(self, slots: Slots, length: int) -> Slots:
        """[slot, length], oldest first and ending at each slot. A short history repeats its first."""
        return _follow(self._previous, slots, length)[:, ::-1]

    def future(self, slots: Slots, n_step: int) -> Slots:
        """[slot, 1 + n_step], starting at each slot. A short future repeats its last."""
        return _follow(self._next, slots, 1 + n_step)

    def _append(self, run_id: int, records: Steps) -> None:
        slots = np.arange(self.added, self.added + len(records)) % self.capacity
        lost = slots[max(self.capacity - self.added, 0) :]
        orphans = self._next[lost]
        self.transitions -= int((orphans != lost).sum())
        self._previous[orphans] = orphans
        self._records[slots] = records
        self._previous[slots] = self._next[slots] = slots
        self.added += len(records)

        newest = self._newest.get(run_id, -1)
        self._newest[run_id] = self.added - 1
        if newest >= self.added - len(self):
            slots = np.concatenate([[newest % self.capacity], slots])
        chain = self.take(slots)
        linked = self._follows(chain[:-1], chain[1:])
        before, after = slots[:-1][linked], slots[1:][linked]
        self._next[before], self._previous[after] = after, before
        self.transitions += len(before)


def _follow(links: Slots, slots: Slots, length: int) -> Slots:
    path = np.empty((len(slots), length), np.int64)
    path[:, 0] = slots
    for i in range(1, length):
        path[:, i] = links[path[:, i - 1]]
    return path


def n_step_return(
    real: NDArray[np.bool_], rewards: NDArray[np.floating], discount: float
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The discounted sum of those `rewards` [slot, n] that are `real`, and the discount of what follows."""
    powers = np.float32(discount) ** np.arange(real.shape[1] + 1, dtype=np.float32)
    return ((rewards * real) @ powers[:-1]).astype(np.float32), powers[real.sum(1)]


def usable(steps: Steps, preset: Preset) -> Steps:
    """The records that a learner with this preset keeps."""
    return steps if preset.learn_from_bursts else steps[steps["phase"] == Phase.ACTIVE]


def _shuffle_colours(records: Steps, chosen: NDArray[np.bool_], rng: np.random.Generator) -> None:
    """The balls differ only in colour, so what a distractor went through could have happened to any."""
    drawn = rng.integers(len(_ORDERS), size=len(records)) * chosen
    for number, order in enumerate(_ORDERS[1:], 1):
        rows = np.flatnonzero(drawn == number)
        for field in (records["position_m"], records["seen"]):
            field[rows] = field[rows].take(order, 2)


class Spans(NamedTuple):
    """The records behind transitions of up to n steps."""

    before: Steps  # [transition, HISTORY]
    after: Steps  # [transition, HISTORY]
    outcomes: Steps  # [transition, n]
    real: NDArray[np.bool_]  # [transition, n]; false past an episode's end

    def first_steps(self) -> Steps:
        """[transition, HISTORY + 1]: each history, with the record that followed it."""
        return np.concatenate([as_bytes(self.before), as_bytes(self.outcomes[:, :1])], 1).view(STEP)[..., 0]


def draw_spans(
    replay: Replay, count: int, rng: np.random.Generator, task: Task, rig: Rig, preset: Preset
) -> Spans:
    """Some with shuffled colours and new goals, as the preset says."""
    future = replay.future(replay.draw(count, rng), preset.n_step)
    ends = [replay.history(future[:, end], HISTORY) for end in (0, -1)]
    records = replay.take(np.concatenate([*ends, future[:, 1:]], axis=1))
    before, after, outcomes = np.split(records, [HISTORY, 2 * HISTORY], axis=1)
    if preset.swap_share:
        _shuffle_colours(records, rng.random(count) < preset.swap_share, rng)
    if task.goal is None:
        records["goal_m"] = 0
    else:  # The air does not know the goal, so each step is as true for any other.
        redrawn = (rng.random(count) < preset.hindsight_share) | ~records["goal_m"][:, 0].any(1)
        records["goal_m"][redrawn] = task.draw_goal_m(rng, rig.box, int(redrawn.sum()))[:, None]
    return Spans(before, after, outcomes, np.diff(future) != 0)


def batch_of(spans: Spans, task: Task, rig: Rig, preset: Preset) -> Batch:
    """Transitions, with rewards by `task`, whatever task they were recorded in. Time limits bootstrap."""
    reward, discount = n_step_return(spans.real, task.rewards(spans.outcomes, rig.box), preset.discount)
    action = 2 * spans.outcomes["action"][:, 0] - 1
    return Batch(observe(spans.before, rig), action, reward, discount, observe(spans.after, rig))
