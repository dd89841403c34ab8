import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from bof_cart.accelerated import MAX_FORCE, Cart, adjoint_gradient, follow, solve_by_adjoint, solve_exactly
from bof_cart.env import CartEnv, play
from bof_cart.training import train

quick = settings(derandomize=True, deadline=None, max_examples=25)
weights = st.just(0.0) | st.floats(-3, 6).map(lambda power: 10**power)
carts = st.builds(Cart, st.integers(1, 80), weights, weights)
starts = st.floats(-2, 2) | st.floats(-100, 100)


@pytest.mark.parametrize("solve", [solve_exactly, solve_by_adjoint])
@pytest.mark.parametrize(("x0", "optimum"), [(-0.9, 8.696334), (-0.5, 2.684054)])
def test_known_optima(solve, x0, optimum):
    assert solve(Cart(), x0).cost == pytest.approx(optimum, abs=1e-6)


@pytest.mark.parametrize(("x0", "optimum"), [(-0.9, 8.687697), (-0.5, 2.681388)])
def test_small_steps_reach_the_optimum_in_continuous_time(x0, optimum):
    assert solve_exactly(Cart(n=10_000), x0).cost == pytest.approx(optimum, abs=1e-6)


@quick
@given(carts, starts)
@example(Cart(273, 17435.00779532462, 1e6), -1.438830140263928)  # one run of L-BFGS-B stalls here
def test_both_methods_agree(cart, x0):
    exact, adjoint = solve_exactly(cart, x0), solve_by_adjoint(cart, x0)
    assert adjoint.cost == pytest.approx(exact.cost, rel=1e-9, abs=1e-7)
    assert adjoint.u == pytest.approx(exact.u, abs=1e-3)
    assert max(abs(exact.u).max(), abs(adjoint.u).max()) <= MAX_FORCE


def test_an_active_bound_gives_the_answer_of_bounded_least_squares():
    cart, x0 = Cart(), -1.4
    pushes = [follow(cart, 0.0, push) for push in np.eye(cart.n)]
    rows = [[200**0.5 * trip.x[-1] for trip in pushes], [50**0.5 * trip.v[-1] for trip in pushes]]
    matrix = np.vstack([rows, cart.dt**0.5 * np.eye(cart.n)])
    target = np.append(-(200**0.5) * x0, np.zeros(cart.n + 1))
    expected = lsq_linear(matrix, target, (-MAX_FORCE, MAX_FORCE), method="bvls").x
    forces = solve_exactly(cart, x0).u
    assert (forces[0], forces[-1]) == (MAX_FORCE, -MAX_FORCE)
    assert forces == pytest.approx(expected, abs=1e-8)


@quick
@given(carts, starts, st.integers(0, 1000))
def test_the_adjoint_gradient_matches_finite_differences(cart, x0, seed):
    u = np.random.default_rng(seed).uniform(-MAX_FORCE, MAX_FORCE, cart.n)
    trip = follow(cart, x0, u)
    slopes = [
        (follow(cart, x0, u + h).cost - follow(cart, x0, u - h).cost) / 0.02 for h in 0.01 * np.eye(cart.n)
    ]
    assert adjoint_gradient(cart, trip) == pytest.approx(slopes, rel=1e-6, abs=1e-11 * trip.cost)


@quick
@given(carts, starts, st.integers(0, 1000))
def test_rewards_sum_to_minus_the_cost_and_the_horizon_terminates(cart, x0, seed):
    env = CartEnv(cart)
    env.reset(options={"x0": x0})
    actions = np.random.default_rng(seed).uniform(-1.5, 1.5, (cart.n, 1))
    seen, rewards, terminated, truncated, _ = zip(*map(env.step, actions), strict=True)
    trip = follow(cart, x0, MAX_FORCE * actions[:, 0].clip(-1, 1))
    assert -sum(rewards) == pytest.approx(trip.cost, rel=1e-12)
    assert terminated == (False,) * (cart.n - 1) + (True,)
    assert not any(truncated)
    assert all(observation in env.observation_space for observation in seen)
    assert seen[-1] == pytest.approx([trip.x[-1], trip.v[-1], 1], abs=1e-5)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(actions[0])


def test_gymnasium_accepts_the_environment():
    env = gym.make("bof/Cart-v0", cart=Cart(n=10)).unwrapped
    check_env(env)
    x0 = [env.reset(seed=seed)[0][0] for seed in range(100)]
    assert -1 <= min(x0) < -0.9 and -0.1 < max(x0) <= 0


def test_a_policy_is_tested_on_what_it_saw_in_training():
    def policy(seen):
        return np.tanh(seen @ [[-1.0], [-0.5], [-0.3]])

    def learner(make_env, steps, seed, watch):
        for done in range(0, steps, 250):
            watch(done, lambda seen: 0 * policy(seen))
        env = make_env()
        seen, _ = env.reset(options={"x0": -0.7})
        for _ in range(30):
            actions.append(policy(seen)[0])
            seen, *_ = env.step(policy(seen))
        return policy

    actions = []
    training = train(Cart(), -0.7, learner, 3000, seed=0)
    assert training.after.u == pytest.approx(MAX_FORCE * np.array(actions), abs=1e-5)
    assert training.before.cost == pytest.approx(200 * 0.7**2)
    assert training.steps.tolist() == [0, 1000, 2000, 3000]
    assert training.costs.shape == (4, 50)
    assert (training.costs >= training.optima).all()


def test_no_policy_gets_past_the_force_bound():
    assert (play(Cart(), lambda seen: np.full((len(seen), 1), 9.0), np.zeros(2)).u == MAX_FORCE).all()
