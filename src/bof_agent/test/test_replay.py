import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bof_agent.presets import Preset
from bof_agent.replay import Replay, batch_of, draw_spans
from bof_core.observation import SLICES
from bof_core.rig import Rig
from bof_core.steps import STEP, Phase, follows
from bof_core.task import load_task

RIG, HOVER = Rig(), load_task("hover")


def episode(length, number=0, run_id=1):
    rng, steps = np.random.default_rng(number), np.zeros(length, STEP)
    steps["run_id"], steps["episode"], steps["step"] = run_id, number, np.arange(length)
    steps["phase"], steps["seen"] = Phase.ACTIVE, True
    steps["position_m"], steps["action"] = rng.uniform(0.02, 0.68, (length, 3, 2)), rng.random((length, 9))
    return steps


def drawn(steps, task=HOVER, count=300, **preset):
    replay = Replay(len(steps))
    replay.add(steps)
    preset = Preset(**{"swap_share": 0} | preset)
    return batch_of(draw_spans(replay, count, np.random.default_rng(0), task, RIG, preset), task, RIG, preset)


def newest_m(observations):
    return (observations[:, SLICES["position"]][:, -6:].reshape(-1, 3, 2) + 1) * 0.35


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    capacity=st.integers(2, 20),
    parts=st.lists(
        st.tuples(st.integers(1, 2), st.integers(1, 25), st.sampled_from("-----elg")), min_size=1, max_size=25
    ),
)
def test_a_tiny_buffer_survives_many_wraps_and_links_only_true_neighbours(capacity, parts):
    """Two runs interleave; a part may start a new episode, or follow a lost message or a gap."""
    replay, places = Replay(capacity), {1: [0, 0], 2: [0, 0]}
    for run_id, length, event in parts:
        place = places[run_id] = [places[run_id][0] + 1, 0] if event == "e" else places[run_id]
        steps = episode(length, place[0], run_id)
        steps["step"] += place[1] + (event == "l")
        steps["gap"][0], place[1] = event == "g", int(steps["step"][-1]) + 1
        replay.add(steps)

        held = replay.records()
        assert replay.transitions == follows(held[:, None], held[None]).sum()
        if replay.transitions:
            slots = replay.draw(30, np.random.default_rng(0))
            path = np.concatenate([replay.history(slots, 4), replay.future(slots, 3)[:, 1:]], 1)
            records, moved = replay.take(path), path[:, 1:] != path[:, :-1]
            assert moved[:, 3].all()
            assert follows(records[:, :-1], records[:, 1:])[moved].all()


def test_history_and_returns_never_cross_a_reset():
    low, high = episode(5, 0), episode(5, 1)
    low["position_m"][..., 1], high["position_m"][..., 1] = 0.02, 0.68
    batch = drawn(np.concatenate([low, high]), n_step=5, discount=0.9)
    heights = np.hstack(
        [o[:, SLICES["position"]][:, 1::2] for o in (batch.observation, batch.next_observation)]
    )
    assert (heights == heights[:, :1]).all()
    np.testing.assert_allclose(batch.reward, (heights[:, 0] > 0) * (1 - batch.discount) / 0.1, atol=1e-5)
    assert np.unique(batch.discount) == pytest.approx(0.9 ** np.arange(4, 0, -1))


def test_the_action_is_the_one_taken_after_the_observation():
    batch = drawn(episode(20), n_step=1)
    np.testing.assert_allclose(
        (batch.action + 1) / 2, batch.next_observation[:, SLICES["action"]][:, -9:], atol=1e-6
    )


def test_shuffled_colours_and_new_goals_keep_each_transition_true():
    steps = episode(2)
    steps["goal_m"] = 0.3
    batch = drawn(steps, load_task("reach"), n_step=1, swap_share=1, hindsight_share=0.5)
    before, after = newest_m(batch.observation), newest_m(batch.next_observation)
    who = np.abs(before[:, :, None] - steps["position_m"][0]).sum(-1).argmin(-1)
    assert len(np.unique(who, axis=0)) == 6
    np.testing.assert_allclose(after, steps["position_m"][1][who], atol=1e-6)
    goal_m = (batch.observation[:, SLICES["goal"]] + 1) * 0.35
    assert 0.4 < np.isclose(goal_m[:, 0], 0.3).mean() < 0.6
    np.testing.assert_allclose(batch.reward, 1 / (1 + ((after[:, 0] - goal_m) ** 2).sum(1) / 0.01), atol=1e-5)
