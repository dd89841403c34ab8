import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import bof_sim  # noqa: F401
from bof_core.observation import SLICES
from bof_core.rig import Rig
from bof_core.steps import End, Phase
from bof_core.task import load_task
from bof_sim.env import TwinEnv
from bof_sim.rollouts import scores

SHORT = {"episode_steps": 60, "reset_steps": 20}
RIG = Rig(control=SHORT)


def follow(observations):
    """A jet under the orange ball."""
    x = np.atleast_2d(observations)[:, SLICES["position"]][:, -6:-5]
    return 2 * np.exp(-(((np.linspace(-8, 8, 9) / 9 - x) / 0.2) ** 2))


def play(env, seed=None):
    observation, rewards, ended = env.reset(seed=seed)[0], [], False
    while not ended:
        observation, reward, terminated, ended, _ = env.step(follow(observation)[0])
        assert not terminated
        rewards.append(reward)
    return np.array(rewards)


@pytest.mark.parametrize("name", ["Hover", "Rearrange", "Stack", "Reach", "HoverCenter"])
def test_environments_pass_gymnasiums_checker(name):
    check_env(gymnasium.make(f"bof/{name}-v0", rig=RIG).unwrapped)


def test_an_episode_is_as_long_as_the_papers_and_then_needs_a_reset():
    env = gymnasium.make("bof/Hover-v0")
    assert len(play(env, 0)) == 1000
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(np.zeros(9))


def test_no_action_or_history_leaks_into_the_next_episode():
    records = []
    env = TwinEnv("hover", RIG, records.append)
    env.reset(seed=0)
    env.step(np.full(9, 0.37))
    observation, _ = env.reset()
    steps = np.concatenate(records)
    assert steps[steps["episode"] == 0]["end"][-1] == End.SHUTDOWN
    assert np.isin(steps[steps["episode"] == 1]["action"], [0, 1]).all()
    assert steps["phase"][-1] == Phase.ACTIVE
    history = observation[SLICES["position"]].reshape(4, -1)
    assert (history == history[0]).all()


def test_nothing_outside_the_unit_interval_reaches_a_valve():
    env = TwinEnv("hover", RIG)
    env.reset(seed=0)
    env.step(np.linspace(-1, 2, 9))
    assert (env.newest["action"].min(), env.newest["action"].max()) == (0, 1)
    with pytest.raises(ValueError, match="finite"):
        env.step(np.full(9, np.nan))


def test_holding_a_ball_in_a_blind_spot_earns_nothing():
    records = []
    blind = Rig(control={"episode_steps": 200}, twin={"blind_spots_m": [(0, 0.4, 0.7, 0.7)]})
    play(TwinEnv("hover", blind, records.append), 0)
    steps = np.concatenate(records)
    hidden = ~steps["seen"][:, 0]
    assert hidden.mean() > 0.1
    assert not steps["reward"][hidden].any()


def test_episodes_side_by_side_score_as_they_do_one_by_one():
    task, rig = load_task("reach"), Rig(control=SHORT, twin={"camera_dropout": 0.1})
    alone = [play(TwinEnv(task, rig), seed).mean() for seed in (3, 4, 3)]
    assert scores(task, rig, follow, [3, 4, 3]) == pytest.approx(alone, abs=1e-6)
