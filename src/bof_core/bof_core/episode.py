"""The episode as a state machine with no I/O: random air bursts, then the policy's steps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bof_core.observation import HISTORY, observe
from bof_core.rig import VALVES, Rig
from bof_core.steps import STEP, End, Phase, Steps, follows
from bof_core.task import Task


@dataclass(frozen=True)
class Sensed:
    """What the rig measured in one frame, and what its valves did before it."""

    exposure_ns: int
    position_m: NDArray[np.floating]  # [ball, xy]; ignored where not seen
    seen: NDArray[np.bool_]
    pressure_pa: float
    actuation_ns: int = 0
    latency_s: float = 0.0
    applied: bool = True  # the last command reached the valves, and stayed in force


def checked_action(action: ArrayLike) -> NDArray[np.float32]:
    """An action as openings: clipped to [0, 1], and refused if it is not nine numbers."""
    action = np.asarray(action, np.float32)
    if action.shape != (VALVES,) or not np.isfinite(action).all():
        raise ValueError(f"an action is {VALVES} finite openings, not {action.tolist()}")
    return action.clip(0, 1)


class History:
    """The last few records, as they come, and the observation that they make."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._window = np.zeros((1, HISTORY), STEP)
        self._bytes = self._window.view(np.uint8)[0]  # NumPy copies records field by field, and bytes at once

    def add(self, step: Steps) -> None:
        kept = self._bytes[STEP.itemsize :].tobytes() if follows(self._window[0, -1], step[0]) else b""
        self._bytes.data[:] = kept + step.tobytes() * (1 if kept else HISTORY)

    def observation(self) -> NDArray[np.float32]:
        return observe(self._window, self._rig)[0]


class Episodes:
    """Turns frames into step records, and says who chooses the next openings.

    After `begin`, call `sense` for each frame. While `running`, answer it with `act` if `wants_action`,
    and with `burst` if not.
    """

    def __init__(self, rig: Rig, task: Task, run_id: int, seed: int, first_episode: int = 0) -> None:
        self.rig, self.task, self.seed = rig, task, seed
        self.next_episode = first_episode
        self.sequence = 0
        self.running = False
        self._record: Steps = np.zeros(1, STEP)
        self._record["run_id"] = run_id
        self._history = History(rig)
        self._frame = -1  # within the episode, bursts included

    @property
    def wants_action(self) -> bool:
        return self.running and self._frame >= self.rig.control.reset_steps

    def begin(self, policy_index: int = 0) -> None:
        """Starts an episode with the next frame. Its bursts and goal depend only on seed and number."""
        control, rng = self.rig.control, np.random.default_rng([self.seed, self.next_episode])
        bursts = -(-control.reset_steps // control.burst_steps)
        self._bursts = rng.random((bursts, VALVES)) < control.burst_probability
        self._record["goal_m"] = self.task.draw_goal_m(rng, self.rig.box)
        self._record["episode"], self._record["policy_index"] = self.next_episode, policy_index
        self._record["phase"], self._record["end"] = Phase.RESET, End.NONE
        self._command(0.0)
        self.next_episode += 1
        self._frame, self.running = -1, True

    def sense(self, sensed: Sensed) -> Steps:
        """The record of this frame, as an array of one. Frames that never came leave their steps out."""
        control, record = self.rig.control, self._record[0]
        first, resetting = self._frame < 0, not self.wants_action
        elapsed = (
            1 if first else round((sensed.exposure_ns - int(record["exposure_ns"])) * 1e-9 * control.rate_hz)
        )
        last_frame = control.reset_steps + (0 if resetting else control.episode_steps)
        self._frame = min(self._frame + max(elapsed, 1), last_frame)  # step 0 and the end are never skipped
        record["phase"] = Phase.ACTIVE if self.wants_action else Phase.RESET
        record["step"] = self._frame - control.reset_steps * self.wants_action
        record["gap"] = not first and (elapsed != 1 or not sensed.applied)
        for name in ("exposure_ns", "actuation_ns", "latency_s", "pressure_pa", "seen"):
            record[name] = getattr(sensed, name)
        np.copyto(record["position_m"], sensed.position_m, where=sensed.seen[:, None])
        record["reward"] = self.task.rewards(self._record, self.rig.box)[0]
        self._history.add(self._record)
        done = self._frame == control.reset_steps + control.episode_steps
        return self._emit(End.TIME_LIMIT if done else End.NONE)

    def observation(self) -> NDArray[np.float32]:
        return self._history.observation()

    def act(self, action: ArrayLike, policy_version: int = 0, exploring: bool = False) -> NDArray[np.float32]:
        """Takes the policy's action, and returns the openings to send."""
        return self._command(checked_action(action), policy_version, exploring)

    def burst(self) -> NDArray[np.float32]:
        """The openings to send during the reset."""
        return self._command(self._bursts[self._frame // self.rig.control.burst_steps])

    def abort(self, end: End) -> Steps:
        """Ends the running episode early, with a last record that holds no new measurement."""
        self._record["gap"], self._record["seen"], self._record["reward"] = True, False, 0
        self._record["step"] += 1
        return self._emit(end)

    def _command(self, openings: ArrayLike, version: int = 0, exploring: bool = False) -> NDArray[np.float32]:
        record = self._record[0]
        record["action"], record["policy_version"], record["exploring"] = openings, version, exploring
        return record["action"].copy()

    def _emit(self, end: End) -> Steps:
        self._record["sequence"], self._record["end"] = self.sequence, end
        self.sequence += 1
        self.running = end == End.NONE
        return self._record.view(np.uint8).copy().view(STEP)
