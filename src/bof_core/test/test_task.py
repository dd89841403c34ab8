import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bof_core.errors import BofError
from bof_core.rig import BALLS, Rig
from bof_core.run import RunSettings
from bof_core.steps import STEP
from bof_core.task import TASKS, load_task

BOX = Rig().box
SHIPPED = {name: load_task(name) for name in TASKS}


def record(orange=(0.1, 0.02), purple=(0.2, 0.02), green=(0.3, 0.02), goal=(0, 0)):
    step = np.zeros(1, STEP)
    step["position_m"], step["goal_m"], step["seen"] = [orange, purple, green], goal, True
    return step


def written(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    return tmp_path / "mine.yaml"


@pytest.mark.parametrize(
    ("name", "step", "reward"),
    [
        ("hover", record(), 0),
        ("hover", record((0.1, 0.35)), 0.5),
        ("hover", record((0.1, 0.68)), 1),
        ("hover-center", record((0.35, 0.68)), 1),
        ("hover-center", record((0.42, 0.35)), 0.25),
        ("rearrange", record((0.36, 0.02), (0.02, 0.5)), 1),
        ("rearrange", record((0.30, 0.02), (0.40, 0.02)), 0.25),
        ("stack", record((0.2, 0.45), (0.2, 0.3)), 1),
        ("stack", record((0.27, 0.38), (0.2, 0.3)), 0.25),
        ("reach", record((0.5, 0.4), goal=(0.5, 0.4)), 1),
        ("reach", record((0.56, 0.48), goal=(0.5, 0.4)), 0.5),
    ],
)
def test_rewards_follow_their_formulas(name, step, reward):
    assert SHIPPED[name].rewards(step, BOX) == pytest.approx([reward], abs=1e-5)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.sampled_from(TASKS), arrays(np.float32, (4, 2), elements=st.floats(-1, 2, width=32)), st.integers(0, 2)
)
def test_rewards_lie_in_the_unit_interval_and_hiding_a_ball_never_pays(name, places, hidden):
    task, step = SHIPPED[name], record(*places)
    (reward,) = task.rewards(step, BOX)
    assert 0 <= reward <= 1
    step["seen"][0, hidden] = False
    assert task.rewards(step, BOX)[0] == (0 if BALLS[hidden] in task.balls else reward)


def test_goals_fill_their_rectangle():
    goals_m = SHIPPED["reach"].draw_goal_m(np.random.default_rng(0), BOX, 2000)
    np.testing.assert_allclose([goals_m.min(0), goals_m.max(0)], [[0.035] * 2, [0.665] * 2], atol=0.003)


def test_a_users_file_is_a_task(tmp_path):
    task = load_task(written(tmp_path, "reward:\n- {term: region, ball: green, y: [0.5, 1], scale_m: 0.33}"))
    assert (task.name, task.balls) == ("mine", ("green",))
    assert task.rewards(record(), BOX) == pytest.approx([0.5])
    with pytest.raises(BofError, match="no policy or script is shipped"):
        task.shipped_name()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name: mine", "reward: Field required"),
        ("reward: []", "at least 1 item"),
        ("reward: [{term: hieght, ball: orange}]", "'height'"),
        ("reward: [{term: height, ball: red}]", "'orange', 'purple' or 'green'"),
        ("reward: [{term: region, ball: green, scale: 1}]", "did you mean 'scale_m'"),
        ("reward: [{term: region, ball: green, x: [0.7, 0.2]}]", r"\[low, high\]"),
        ("reward: [{term: offset, ball: green, other: green, axis: x}]", "must differ"),
        ("reward: [{term: goal, ball: green}]", "needs a line such as 'goal:"),
        ("reward: [{term: python, function: 'absent.py:f'}]", "cannot load"),
        ("reward: [{term: python, function: 'math:absent'}]", "no function 'absent'"),
    ],
)
def test_a_bad_task_file_names_the_cause(tmp_path, text, cause):
    with pytest.raises(BofError, match=cause):
        load_task(written(tmp_path, text))


def python_task(tmp_path, expression):
    (tmp_path / "mine.py").write_text(f"def f(steps, box):\n    return {expression}\n")
    return load_task(written(tmp_path, "reward: [{term: python, function: 'mine.py:f', balls: [green]}]"))


def test_a_python_function_is_a_term_that_needs_its_balls_seen(tmp_path):
    task = python_task(tmp_path, "steps['position_m'][:, 2, 0] / box.width_m")
    steps = record(green=(0.35, 0.1)).repeat(4).reshape(2, 2)
    steps["seen"][1, 1, 2] = False
    np.testing.assert_allclose(task.rewards(steps, BOX), [[0.5, 0.5], [0.5, 0]])


@pytest.mark.parametrize("expression", ["[2.0]", "[float('nan')]", "0.5", "1 / 0"])
def test_a_python_function_that_misbehaves_is_named(tmp_path, expression):
    with pytest.raises(BofError, match=r"mine\.py:f"):
        python_task(tmp_path, expression).rewards(record(), BOX)


def test_a_stored_task_never_runs_the_function_that_it_names(tmp_path):
    code, mark = tmp_path / "stored.py", tmp_path / "ran"
    code.write_text(f"open({str(mark)!r}, 'w').close()\ndef f(steps, box):\n    return [1.0]\n")
    stored = RunSettings(task={"name": "x", "reward": [{"term": "python", "function": f"{code}:f"}]})
    task = RunSettings.from_json(stored.model_dump_json(), "a bag").task
    with pytest.raises(BofError, match="never run"):
        task.rewards(record(), BOX)
    assert not mark.exists()
    assert task.trust().rewards(record(), BOX) == [1]
