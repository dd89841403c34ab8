import gymnasium
import numpy as np
import pytest
import torch

from bof_agent.gym_training import GENERAL, GymTraining
from bof_core.errors import BofError

torch.set_num_threads(1)


class Countdown(gymnasium.Env):
    """Three steps that each pay 1, and then the end."""

    observation_space = gymnasium.spaces.Box(0, 3, (1,))
    action_space = gymnasium.spaces.Box(2, 5, (2,))

    def reset(self, *, seed=None, options=None):
        self.left = 3
        return np.float32([3]), {}

    def step(self, action):
        assert action in self.action_space
        self.left -= 1
        return np.float32([self.left]), 1.0, self.left == 0, False, {}


def test_a_termination_ends_the_value_even_without_discounting():
    changes = {"discount": 1.0, "n_step": 2, "batch_size": 32, "updates_per_step": 1}
    training = GymTraining(Countdown(), GENERAL.model_copy(update=changes))
    training.learn(250)
    values = training.learner.critic(torch.tensor([[1.0], [2.0], [3.0]]), torch.zeros(1, 3, 2))
    assert values[0].tolist() == pytest.approx([1, 2, 3], abs=0.1)


def test_it_solves_pendulum():
    training = GymTraining(gymnasium.make("Pendulum-v1"), reward_scale=0.1)
    training.learn(5000)
    envs = gymnasium.make_vec("Pendulum-v1", 10)
    observations, total = envs.reset(seed=0)[0], 0
    for _ in range(200):
        observations, rewards, *_ = envs.step(training.act(observations))
        total += rewards.mean()
    assert total > -250  # doing nothing gives about -1200


def test_discrete_actions_are_refused():
    with pytest.raises(BofError, match="Box of actions"):
        GymTraining(gymnasium.make("CartPole-v1"))
