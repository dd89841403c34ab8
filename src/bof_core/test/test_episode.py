import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bof_core.episode import Episodes, Sensed
from bof_core.observation import SLICES
from bof_core.rig import Rig
from bof_core.steps import STEP, End, Phase, acted, deserialise, follows, serialise
from bof_core.task import load_task

RIG = Rig(control={"episode_steps": 12, "reset_steps": 6, "burst_steps": 2})
HOVER = load_task("hover")


def frame(number, seen=True, **others):
    """The balls' x tells the frame's number."""
    return Sensed(number * 50_000_000, np.full((3, 2), number / 1000), np.full(3, seen), 7e5, **others)


def play(episodes, numbers):
    """Records, and the observations of those on which the policy acts."""
    episodes.begin()
    records, observations = [], []
    for number in numbers:
        records.append(episodes.sense(frame(number)))
        if not episodes.running:
            break
        observations.append(episodes.observation() if episodes.wants_action else None)
        episodes.act(np.full(9, number / 1000)) if episodes.wants_action else episodes.burst()
    return np.concatenate(records), observations


def test_an_episode_is_bursts_then_step_0_then_its_steps():
    steps, _ = play(Episodes(RIG, HOVER, 7, seed=0), range(100))
    assert steps["phase"].tolist() == [Phase.RESET] * 6 + [Phase.ACTIVE] * 13
    assert steps["step"].tolist() == [*range(6), *range(13)]
    assert steps["end"].tolist() == [End.NONE] * 18 + [End.TIME_LIMIT]
    assert steps["sequence"].tolist() == list(range(19))
    assert acted(steps).sum() == 12
    assert set(np.unique(steps["action"][:7])) == {0, 1}
    np.testing.assert_allclose(steps["action"][7:, 0], np.arange(6, 18) / 1000)  # chosen one frame before
    np.testing.assert_array_equal(steps["reward"], HOVER.rewards(steps, RIG.box))


def test_nothing_of_one_episode_leaks_into_the_next():
    episodes = Episodes(RIG, HOVER, 7, seed=0)
    play(episodes, range(100))
    again, observations = play(episodes, range(200, 300))
    fresh, fresh_observations = play(Episodes(RIG, HOVER, 7, seed=0, first_episode=1), range(200, 300))
    for name in set(STEP.names) - {"sequence"}:
        np.testing.assert_array_equal(again[name], fresh[name])
    np.testing.assert_array_equal(observations[6:], fresh_observations[6:])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 9) | st.just(1), min_size=20, max_size=20))
def test_missed_frames_are_gaps_that_no_history_spans(strides):
    steps, observations = play(Episodes(RIG, HOVER, 7, seed=0), np.cumsum(strides).tolist())
    assert steps["gap"][1:].tolist() == [stride > 1 for stride in strides[1 : len(steps)]]
    active = steps[steps["phase"] == Phase.ACTIVE]
    assert (active["step"][0], active["step"][-1], active["end"][-1]) == (0, 12, End.TIME_LIMIT)
    for row, observation in enumerate(observations):
        if observation is not None:
            frames = np.round((observation[SLICES["position"]][::6] + 1) * 350)
            assert set(np.diff(frames)) <= {0, 1}
            assert (frames[-1] > frames[-2]) == follows(steps[row - 1], steps[row])


def test_an_unseen_ball_keeps_its_last_place_and_earns_nothing():
    episodes = Episodes(RIG, HOVER, 7, seed=0)
    episodes.begin()
    assert episodes.sense(frame(500))["reward"] > 0.5
    hidden = episodes.sense(frame(501, seen=False))
    assert hidden["reward"] == 0
    assert (hidden["position_m"] == 0.5).all()


def test_a_command_that_did_not_reach_the_valves_is_a_gap_and_an_abort_is_no_step():
    episodes = Episodes(RIG, HOVER, 7, seed=0)
    play(episodes, range(10))
    assert episodes.sense(frame(10, applied=False))["gap"]
    last = episodes.abort(End.FAULT)
    assert (last["end"], acted(last), episodes.running) == (End.FAULT, False, False)


@pytest.mark.parametrize("action", [[np.nan] * 9, [np.inf] * 9, [0.5] * 8, 0.5])
def test_an_action_that_is_not_nine_numbers_is_refused(action):
    with pytest.raises(ValueError, match="9 finite openings"):
        Episodes(RIG, HOVER, 7, seed=0).act(action)


def test_actions_are_clipped_to_the_whole_range():
    assert Episodes(RIG, HOVER, 7, seed=0).act([-1, 0, 0.5, 1, 2, 0, 0, 0, 0])[:5].tolist() == [
        0,
        0,
        0.5,
        1,
        1,
    ]


def test_a_record_is_byte_for_byte_what_rclpy_sends():
    from bof_msgs.msg import Step
    from rclpy.serialization import deserialize_message, serialize_message

    step, rng = np.zeros(1, STEP), np.random.default_rng(0)
    for name in STEP.names:
        step[name] = rng.integers(0, 2 if STEP[name].base.kind == "b" else 200, STEP[name].shape)
    message = deserialize_message(serialise(step), Step)
    for name in STEP.names:
        np.testing.assert_array_equal(
            getattr(message, name), step[name][0].reshape(np.shape(getattr(message, name)))
        )
    assert deserialise(serialize_message(message)).tobytes() == step.tobytes()
