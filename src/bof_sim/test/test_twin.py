"""The twin against the paper's observations, and against what any box must do."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bof_core.rig import Rig
from bof_core.rig.bus import ATMOSPHERE_PA
from bof_sim.twin import Twin

RIG = Rig()
NOZZLES = np.array(RIG.box.nozzles_m)
CLOSED = np.zeros(9)


def scattered(seed, rig=RIG):
    twin, rng = Twin(rig, seed), np.random.default_rng(seed)
    for burst in rng.random((10, 9)) < rig.control.burst_probability:
        for _ in range(rig.control.burst_steps):
            twin.step(burst)
    return twin


def alone(x, rig=RIG, seed=0):
    """The orange ball at x, and the others in the far corner."""
    twin = Twin(rig, seed)
    twin.position_m[:, 0] = (x, 0.68, 0.64) if x < 0.35 else (x, 0.02, 0.06)
    return twin


def track(twin, control, steps):
    """True positions [step, ball, xy] under fixed openings, or a function of what the camera sees."""
    positions, before = [], twin.view().position_m
    for _ in range(steps):
        seen = twin.view().position_m
        twin.step(control(seen, (seen - before) * 20) if callable(control) else control)
        positions.append(twin.position_m.copy())
        before = seen
    return np.array(positions)


def jet_at(x, strength=1.0, width=0.08):
    return np.clip(strength * np.clip(1.6 * np.exp(-(((NOZZLES - x) / width) ** 2)) - 0.2, 0, 1), 0, 1)


def reach(goal, ball=0):
    """Follows the ball, leans towards the goal and blows harder while the ball is below it."""

    def control(position, velocity):
        (x, y), (vx, vy) = position[ball], velocity[ball]
        lean = np.clip(0.4 * (goal[0] - x) - 0.05 * vx, -0.035, 0.035)
        return jet_at(x + 0.05 * vx + lean, np.clip(0.3 + goal[1] + (goal[1] - y) - 0.2 * vy, 0, 1.4))

    return control


def height(control):
    heights = [track(scattered(seed), control, 600)[:, 0, 1] for seed in range(4)]
    return (np.mean(heights) - 0.02) / 0.66


def reach_error(goal):
    tracks = np.array([track(scattered(seed), reach(goal), 500)[200:, 0] for seed in range(6)])
    return np.linalg.norm(tracks - goal, axis=-1).mean()


def test_opening_all_valves_does_not_lift_a_ball():
    assert height(np.ones(9)) < 0.15


def test_a_good_controller_hovers_near_the_top_and_no_fixed_block_of_valves_does():
    blocks = [np.roll(np.arange(9) < count, start) for count in (2, 3, 4) for start in (0, 2, 4)]

    def follow(position, velocity):
        x = 0.96 * position[0, 0] + 0.012 + 0.05 * velocity[0, 0]
        return np.clip(2.7 * np.exp(-(((NOZZLES - x) / 0.083) ** 2)) - 0.6, 0, 1)

    assert height(follow) > 0.75  # the top quarter, on average
    assert max(map(height, blocks)) < 0.6


def test_random_bursts_scatter_the_balls():
    x = np.array([scattered(seed).position_m[:, 0] for seed in range(150)])
    shares = np.histogram(x, bins=5, range=(0, 0.7))[0] / x.size
    assert shares.min() > 0.14


def test_vertical_jets_carry_a_ball_sideways():
    x = track(alone(0.1), lambda p, v: jet_at(p[0, 0] + 0.05 * v[0, 0] + 0.07), 40)[:, 0, 0]
    assert x.max() > 0.55


def test_closed_valves_leave_the_balls_at_rest():
    twin = scattered(1)
    settled = track(twin, CLOSED, 1200)
    assert np.array_equal(settled[-1], settled[-100])
    assert np.allclose(settled[-1, :, 1], 0.02)


def test_stacking_is_easier_at_a_wall():
    def stacked(nozzles, x):
        shares = []
        for seed in range(12):
            twin = Twin(RIG, seed)
            twin.position_m[:] = [(x, 0.3), (x, 0.15), (0.68, 0.02)]
            positions = track(twin, 0.75 * np.isin(np.arange(9), nozzles), 200)
            offset = np.abs(positions[:, 0] - positions[:, 1])
            shares.append((offset[:, 0] < 0.03) & (offset[:, 1] > 0.04) & (offset[:, 1] < 0.25))
        return np.mean(shares)

    assert stacked([0], 0.03) > 2 * stacked([4], 0.35)


def test_the_top_corners_are_hardest_to_reach():
    corners = min(reach_error((0.04, 0.66)), reach_error((0.66, 0.66)))
    assert corners > reach_error((0.35, 0.66)) > reach_error((0.35, 0.25))


def test_the_right_side_is_weaker():
    def lifted(nozzle):
        tracks = [track(alone(NOZZLES[nozzle], seed=s), np.eye(9)[nozzle], 3) for s in range(20)]
        return np.mean([positions[-1, 0, 1] for positions in tracks])

    assert lifted(7) < 0.95 * lifted(1)


def supply_after(*commands):
    twin = Twin(Rig(twin={"pressure_noise_pa": 0}))
    for opening in commands:
        track(twin, np.full(9, opening), 60)
    return (twin.view().pressure_pa - ATMOSPHERE_PA) / RIG.pressure.supply_gauge_pa


def test_the_supply_sags_and_recovers():
    assert supply_after(1.0) < 0.5
    assert supply_after(1.0, 0.0) == pytest.approx(1, abs=1e-4)


def test_valves_have_a_dead_band_and_hysteresis():
    assert supply_after(0.05) == 1
    assert supply_after(1.0, 0.5) < supply_after(0.5) - 0.02


@pytest.mark.parametrize("periods", [1, 2])
def test_the_camera_is_late(periods):
    twin = scattered(0, Rig(twin={"camera_delay_s": 0.05 * periods}))
    positions = track(twin, jet_at(0.3), 5)
    assert np.array_equal(twin.view().position_m, positions[-1 - periods])


def test_the_camera_is_noisy_and_loses_balls():
    twin = Twin(Rig(twin={"camera_dropout": 0.1, "blind_spots_m": [(0, 0, 0.2, 0.1)]}))
    frames = [twin.step(CLOSED) or twin.sense() for _ in range(1000)]
    hidden = twin.position_m[:, 0] < 0.2
    seen = np.array([frame.seen for frame in frames])
    assert not seen[:, hidden].any()
    assert seen[:, ~hidden].mean() == pytest.approx(0.9, abs=0.03)
    errors = [frame.position_m - twin.position_m for frame in frames]
    assert np.std(errors) == pytest.approx(RIG.twin.camera_noise_m, rel=0.1)


def test_nozzles_drift_slowly():
    twin = Twin(RIG)
    start = twin._state["drift"].copy()
    track(twin, CLOSED, 20)
    assert np.abs(twin._state["drift"] - start).max() < 0.15
    track(twin, CLOSED, 20_000)
    assert np.abs(twin._state["drift"] - start).max() > 0.5


def test_the_same_seed_gives_the_same_motion():
    runs = [track(scattered(seed), reach((0.3, 0.5)), 600) for seed in (3, 3, 4)]
    assert np.array_equal(runs[0], runs[1])
    assert not np.allclose(runs[0], runs[2])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    commands=st.lists(st.lists(st.floats(0, 1), min_size=9, max_size=9), min_size=1, max_size=6),
    momentum=st.floats(0, 5),
    mass=st.floats(0.001, 1),
    restitution=st.floats(0, 1),
)
def test_the_balls_stay_in_the_box_whatever_the_openings_and_settings(commands, momentum, mass, restitution):
    twin = Twin(Rig(twin={"jet_momentum_n": momentum, "ball_mass_kg": mass, "restitution": restitution}))
    for command in commands:
        positions = track(twin, command, 30)
        assert ((positions >= 0.02) & (positions <= 0.68)).all()
