import numpy as np
import pytest
import torch
from scipy.stats import norm

from bof_agent.learner import Batch
from bof_agent.networks import Gaussian, PlainActor
from bof_agent.offline import METHOD_NAMES
from bof_agent.offline.coverage import measure
from bof_agent.offline.learners import METHODS, MIN_STD, log_likelihood
from bof_agent.presets import Architecture, Preset
from bof_core.bag.dataset import Dataset
from bof_core.rig import Rig
from bof_core.steps import STEP, End, Phase
from bof_core.task import load_task

ARCHITECTURE = Architecture(kind="plain", width=32)


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def learner_of(method):
    return METHODS[method](lambda: PlainActor(1, 1, ARCHITECTURE), Preset(learning_rate=5e-3), seed=0)


def bandit(state, action, reward):
    state, action = (np.float32(x)[:, None] for x in (state, action))
    return Batch(state, action, np.float32(reward), np.zeros(len(state), np.float32), state)


def test_a_clipped_action_has_the_probability_of_all_beyond_the_limit():
    policy = Gaussian(torch.full((3, 1), -0.8), torch.full((3, 1), 0.5 - MIN_STD))
    found = log_likelihood(policy, torch.tensor([[-1.0], [0.2], [1.0]]))
    density = norm.logpdf(0.2, -0.8, 0.5) + np.log(2 * np.pi) / 2
    assert found.tolist() == pytest.approx(
        [norm.logcdf(-1, -0.8, 0.5), density, norm.logsf(1, -0.8, 0.5)], 1e-5
    )


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_a_good_policy_is_found_in_random_actions(method):
    learner, rng = learner_of(method), np.random.default_rng(0)
    for _ in range(250):
        state, action = rng.choice([-1.0, 1.0], 128), rng.uniform(-1, 1, 128)
        learner.update(bandit(state, action, np.exp(-8 * (action - state / 2) ** 2)))
    mean = learner.actor(torch.tensor([[-1.0], [1.0]])).mean
    assert mean.flatten().tolist() == pytest.approx([-0.5, 0.5], abs=0.2)


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_actions_at_the_limits_and_no_reward_keep_gradients_finite(method):
    learner, state = learner_of(method), np.tile([-1.0, 1.0], 16)
    for _ in range(60):
        learner.update(bandit(state, state, np.zeros(32)))
    assert learner.skipped == 0 and np.isfinite(list(learner.statistics().values())).all()


def test_coverage_is_by_the_new_task():
    rig, steps = Rig(), np.zeros((2, 301), STEP)
    steps["episode"], steps["step"] = np.indices(steps.shape)
    steps["phase"], steps["seen"], steps["end"][:, -1] = Phase.ACTIVE, True, End.TIME_LIMIT
    steps["position_m"] = 0.35, rig.box.ball_radius_m
    steps["position_m"][1, 101:151, 0, 1] = rig.box.height_m
    coverage = measure(Dataset(steps.flatten(), rig, []), load_task("hover-center"))
    assert coverage.model_dump() == pytest.approx(
        {
            "steps": 600,
            "episodes": 2,
            "data_score": 50 / 600,
            "best_episode_score": 50 / 300,
            "best_spell_score": 0.5,
            "good_steps": 50,
            "exploring_share": 0,
        },
        abs=1e-6,
    )
    assert len(coverage.warnings) == 3
