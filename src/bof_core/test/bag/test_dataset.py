import numpy as np
import pytest

from bof_core.bag import load
from bof_core.bag.dataset import relabel, select, windows
from bof_core.errors import BofError
from bof_core.observation import observe
from bof_core.rig import Rig
from bof_core.steps import Phase
from bof_core.task import TASKS, Task, load_task

RECORDS = 36  # in each episode


@pytest.mark.parametrize("task", TASKS)
def test_a_bag_reproduces_the_live_rewards_and_observations(new_run, play, record, tmp_path, task):
    run = new_run(task)
    steps, live = play(run, dropped=0.1)
    record(tmp_path, run, steps)
    dataset = relabel(select(load(tmp_path)), run.task)
    assert steps["gap"].any() and dataset.steps.tobytes() == steps.tobytes()
    for stretch in dataset.stretches():
        assert np.array_equal(observe(windows(stretch), run.rig), [live[n] for n in stretch["sequence"]])


def test_relabelling_replaces_rewards_and_goals(new_run, record, tmp_path):
    record(tmp_path / "hover", new_run())
    recorded = record(tmp_path / "reach", new_run("reach", rig=Rig(control={"episode_steps": 7})))
    dataset = select(load([tmp_path / "hover", tmp_path / "reach"]))
    assert dataset.transitions == 3 * 30 + 3 * 7

    steps = relabel(dataset, load_task("reach")).steps
    assert steps[3 * RECORDS :].tobytes() == recorded.tobytes()
    assert len(np.unique(steps["goal_m"][: 3 * RECORDS], axis=0)) == 3
    distance_m = np.linalg.norm(steps["position_m"][:, 0] - steps["goal_m"], axis=1)
    assert steps["reward"] == pytest.approx(steps["seen"][:, 0] / (1 + (distance_m / 0.1) ** 2), abs=1e-6)
    assert not relabel(dataset, load_task("hover")).steps["goal_m"].any()


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"rig": Rig(box={"width_m": 1.0})}, r"box.width_m is 0.7, not 1.0"),
        ({"rig": Rig(control={"rate_hz": 40, "episode_steps": 9})}, r"control.rate_hz is 20.0, not 40.0"),
        ({"rig_kind": "hardware"}, "hardware and the twin: add --mix"),
    ],
)
def test_runs_that_do_not_belong_together_are_refused(new_run, play, record, tmp_path, other, cause):
    record(tmp_path, new_run())
    run = new_run(**other)
    record(tmp_path, run, play(run, 1)[0])
    with pytest.raises(BofError, match=cause):
        select(load(tmp_path))
    if "rig_kind" in other:
        assert select(load(tmp_path), mix=True).transitions == 120


def test_a_run_without_settings_is_checked_by_its_rate(new_run, play, foreign_bag, tmp_path):
    foreign_bag(tmp_path / "bag", None, play(new_run())[0])
    assert select(load(tmp_path)).transitions == 90
    with pytest.raises(BofError, match=r"0\.05 s apart, not 0\.025 s"):
        select(load(tmp_path), Rig(control={"rate_hz": 40}))


def test_steps_that_are_not_finite_are_left_out(new_run, play, record, tmp_path):
    run = new_run()
    steps = play(run)[0]
    steps["position_m"][20, 1, 0], steps["action"][60, 3] = np.nan, 1.5
    record(tmp_path, run, steps)
    dataset = select(load(tmp_path))
    assert dataset.transitions == 86 and dataset.problems[0].startswith("2 steps hold values")


def test_bursts_alone_are_no_dataset(new_run, play, record, tmp_path):
    run = new_run()
    steps = play(run, 1)[0]
    record(tmp_path, run, steps[steps["phase"] == Phase.RESET])
    with pytest.raises(BofError, match="no step that a policy took"):
        select(load(tmp_path))


def test_a_function_named_in_a_bag_is_never_run(new_run, play, record, tmp_path):
    (tmp_path / "reward.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nmine = print\n")
    task = Task(name="theirs", reward=[{"term": "python", "function": f"{tmp_path}/reward.py:mine"}])
    run = new_run()
    record(tmp_path / "bag", run.model_copy(update={"task": task}), play(run)[0])
    recording = load(tmp_path)
    relabel(select(recording), load_task("hover"))
    with pytest.raises(BofError, match="never run"):
        relabel(select(recording), recording.settings[run.run_id].task)
    assert not (tmp_path / "ran").exists()
