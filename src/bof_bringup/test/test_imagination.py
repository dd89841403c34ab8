"""The learned model of the box, against the twin that it learns from."""

import numpy as np
import pytest
import torch

from bof_agent.dynamics import LUCK, Dynamics
from bof_agent.frames import new_actor
from bof_agent.imagination import Imagined
from bof_agent.learner import Mpo
from bof_agent.presets import load_preset
from bof_agent.replay import Replay, draw_spans
from bof_core.rig import Rig
from bof_core.task import load_task
from bof_sim.env import TwinEnv

torch.set_num_threads(1)
TASK = load_task("hover")
PRESET = load_preset("default", TASK)
RIG = Rig(twin={"blind_spots_m": [[0.0, 0.0, 0.15, 0.7]]})


def spans(seed, count):
    """Of one episode of random openings."""
    rng, records = np.random.default_rng(seed), []
    env, replay = TwinEnv(TASK, RIG, records.append), Replay(2000)
    env.reset(seed=seed)
    while not env.step(rng.random(9) * (rng.random(9) < 0.5))[3]:
        pass
    replay.add(np.concatenate(records))
    return draw_spans(replay, count, rng, TASK, RIG, PRESET)


@pytest.fixture(scope="module")
def predicted():
    """Steps that the model has not met, and what it makes of them with no luck either way."""
    dynamics = Dynamics(RIG, 0, torch.device("cpu"))
    dynamics.fit(spans(0, 400 * 64).first_steps(), 400)
    real = spans(1, 1000).first_steps()
    guessed = real.copy()
    guessed["position_m"][:, -1], guessed["seen"][:, -1], guessed["pressure_pa"][:, -1] = 0, False, 0
    dynamics.complete(guessed, np.zeros((len(real), *LUCK), np.float32))
    return real, guessed[:, -1]


def test_one_episode_teaches_how_balls_and_pressure_move(predicted):
    real, guessed = predicted
    position_m, in_sight = real["position_m"], real["seen"].all(1) & guessed["seen"]
    coasting_m = 2 * position_m[:, -2] - position_m[:, -3]
    error_m, naive_m = (
        abs(x - position_m[:, -1])[in_sight].mean() for x in (guessed["position_m"], coasting_m)
    )
    assert error_m < 0.6 * naive_m
    error_pa, naive_pa = (
        abs(x["pressure_pa"] - real["pressure_pa"][:, -1]).mean() for x in (guessed, real[:, -2])
    )
    assert error_pa < 0.4 * naive_pa


def test_a_blind_spot_hides_imagined_balls_too(predicted):
    real, guessed = predicted
    hidden = ~real["seen"][:, -1]
    assert hidden.mean() > 0.05
    assert (~guessed["seen"][hidden]).mean() > 0.8 and guessed["seen"][~hidden].mean() > 0.95
    assert not TASK.rewards(guessed, RIG.box)[~guessed["seen"][:, 0]].any()


def test_the_two_boxes_of_a_pair_differ_in_their_first_action_alone():
    recorded = spans(0, PRESET.batch_size)
    for std in (0.4, 1e-9):
        architecture = PRESET.architecture.model_copy(update={"initial_std": std})
        learner = Mpo(lambda: new_actor(RIG, architecture), PRESET, 0)  # noqa: B023
        source, rng = Imagined(learner, TASK, RIG), np.random.default_rng(0)
        source.batch(recorded, rng)
        batch = source.batch(recorded, rng)  # some boxes go on, and some start again
        assert np.array_equal(batch.observation[::2], batch.observation[1::2])
        assert len(np.unique(batch.observation, axis=0)) > 0.4 * PRESET.batch_size
        same = np.allclose(batch.next_observation[::2], batch.next_observation[1::2], atol=1e-3)
        assert same == (std < 0.1)
        mean = (
            learner.actor(learner.actor.encode(torch.from_numpy(batch.observation[::2])))
            .mean.detach()
            .numpy()
        )
        pairs = batch.action.reshape(-1, 2, 9)
        unclipped = (abs(pairs) < 1).all(1)
        assert pairs.mean(1)[unclipped] == pytest.approx(mean[unclipped], abs=1e-5)
