import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from bof_cart import maze, qlearning, sped_up


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 10**6), st.floats(0.1, 0.9))
def test_q_learning_solves_the_bellman_equation_of_any_world(seed, discount):
    rng = np.random.default_rng(seed)
    next_state, reward = rng.integers(qlearning.END, 6, (6, 3)), rng.normal(size=(6, 3))
    reward[rng.random(6) < 0.5, 0] = -np.inf
    world = qlearning.World(next_state, reward, np.arange(6), discount, 20)
    q = qlearning.first_guess(world, 0.0)
    assert np.isfinite(qlearning.learn(world, q, 20_000, 1.0, seed))
    future = np.where(next_state == qlearning.END, 0, q.max(axis=1)[next_state])
    assert q == pytest.approx(reward + discount * future)


@pytest.mark.parametrize("seed", range(5))
def test_only_a_mouse_that_explores_finds_the_short_way(seed):
    untaught, greedy, explorer = (maze.train(*case, seed) for case in [(0, 0.0), (1000, 0.0), (1000, 0.2)])
    assert maze.CELLS[untaught.cells[-1]] == "T"
    assert (maze.CELLS[greedy.cells[-1]], len(greedy.moves), greedy.cost) == ("C", 13, 2)
    assert (explorer.moves, explorer.cost) == (["east", "south", "south", "east", "east"], -6)


def test_the_value_of_the_cheese_spreads_back_one_move_an_episode():
    for episodes in range(1, 15):
        values = maze.preferences(maze.train(episodes, 0.0, 0).q).values()
        assert sum(value > maze.UNTRIED for value in values) == episodes - 1  # the first ends in the trap


def test_the_exact_solution_of_the_sped_up_cart_has_the_known_cost():
    def running_cost(t):
        x = sped_up.optimal_position(t, -1)
        return 10 * x**2 + sped_up.optimal_speed(t, x) ** 2

    assert sped_up.optimal_cost(-1) == pytest.approx(3.150966, abs=1e-6)
    assert quad(running_cost, 0, 1)[0] == pytest.approx(3.150966, abs=1e-6)
    assert -sped_up.optimal_q(-1, sped_up.SPEEDS).max() == pytest.approx(3.150966, rel=1e-3)


def test_q_learning_gets_within_two_percent_and_is_charged_the_true_integral():
    driver = sped_up.train(100_000, 0.3, seed=1)
    assert 0 < driver.excess() < 0.02
    x, u, cost = driver.trip(-0.9)
    t = np.linspace(0, 1, 21)
    integral = quad(lambda s: 10 * np.interp(s, t, x) ** 2, 0, 1, points=t)[0] + (u**2).mean()
    assert cost == pytest.approx(integral)
    assert sped_up.train(20_000, 0.0, seed=1).excess() > 1
