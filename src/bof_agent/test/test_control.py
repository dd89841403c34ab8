import itertools

import numpy as np
import pytest

from bof_agent.control import RECOVERY_FRAMES, Controller
from bof_core.episode import Sensed
from bof_core.rig import Rig
from bof_core.run import RunSettings
from bof_core.steps import End, acted
from bof_core.task import load_task


class Constant:
    version = 0

    def __init__(self, opening):
        self.opening = opening

    def reset(self, seed):
        pass

    def act(self, observation, explore):
        return np.full(9, self.opening, np.float32)


class Loop:
    def __init__(self, actors, episodes=None, speed=1, until_s=None, **control):
        rig = Rig(control={"episode_steps": 5, "reset_steps": 2, "burst_probability": 1, **control})
        settings = RunSettings(
            task=load_task("hover"), rig=rig, learn=False, episodes=episodes, speed=speed, until_s=until_s
        )
        self.records, self.clock = [], itertools.count(step=50_000_000)
        self.control = Controller(settings, actors, self.records.append)
        self.control.set_fault("")

    def run(self, frames):
        """Whether a valve is open after each frame."""
        opened = []
        for now_ns in itertools.islice(self.clock, frames):
            step = self.control.frame(Sensed(now_ns, np.full((3, 2), 0.35), np.ones(3, bool), 7e5))
            self.records += [] if step is None else [step]
            opened.append(bool(self.control.openings().any()))
        return opened


def test_a_fault_ends_the_episode_and_the_run_goes_on_by_itself_after_it():
    loop = Loop([Constant(0.5)])
    assert all(loop.run(4))
    loop.control.set_fault("no air")
    assert loop.records[-1]["end"] == End.FAULT
    assert not any(loop.run(50))
    loop.control.set_fault("")
    assert loop.run(RECOVERY_FRAMES + 1) == [False] * RECOVERY_FRAMES + [True]


def test_clearing_the_stop_starts_nothing():
    loop = Loop([Constant(0.5)])
    loop.run(4)
    loop.control.set_stopped(True)
    assert not loop.control.start()
    loop.control.set_stopped(False)
    assert not any(loop.run(50))
    assert loop.control.start()
    assert all(loop.run(3))


def test_frozen_policies_get_equal_turns_in_a_changing_order():
    loop = Loop([Constant(0.25), Constant(0.5), Constant(0.75)], episodes=30)
    loop.run(300)
    steps = np.concatenate(loop.records)
    rounds = steps["policy_index"][steps["end"] == End.TIME_LIMIT].reshape(10, 3)
    assert (np.sort(rounds) == [0, 1, 2]).all()
    assert len(np.unique(rounds, axis=0)) > 2
    steps = steps[acted(steps)]
    assert (steps["action"][:, 0] == (steps["policy_index"] + 1) / 4).all()
    assert (loop.control.done, loop.control.steps, loop.control.score) == (True, 150, pytest.approx(0.5))


@pytest.mark.parametrize(
    ("limit", "duty"), [({}, 7 / 8), ({"max_coil_duty": 0.25}, 0.25), ({"max_air_duty": 0.5}, 0.5)]
)
def test_the_rig_rests_to_keep_to_its_duty_limits(limit, duty):
    assert np.mean(Loop([Constant(0.5)], speed=0, **limit).run(560)) == pytest.approx(duty)


def test_a_ball_that_the_resets_no_longer_move_pauses_the_run():
    loop = Loop([Constant(0.5)], burst_steps=1)
    loop.run(400)
    assert (loop.control.paused, loop.control.completed) == (True, 31)
    assert "orange ball" in loop.control.stuck
    assert loop.control.start()
    assert all(loop.run(3))


def test_no_episode_starts_after_the_time_limit():
    loop = Loop([Constant(0.5)], until_s=1.0)
    assert not any(loop.run(5))
    assert loop.control.done
