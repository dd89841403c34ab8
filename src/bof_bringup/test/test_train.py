"""`bof train` and `bof eval`, and the policies and scripts that are shipped."""

import json
import signal
import subprocess
import sys
import time

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner

from bof_agent.policy import load_policy
from bof_agent.policy_file import SHIPPED
from bof_bringup import runs
from bof_bringup.baselines import tune
from bof_bringup.commands import eval as eval_command
from bof_bringup.commands import train as train_command
from bof_core import bag
from bof_core.errors import BofError
from bof_core.rig import Rig
from bof_core.run import RunFolder
from bof_core.steps import acted
from bof_core.task import TASKS, load_task
from bof_sim.rollouts import scores


def call(module, *arguments):
    result = CliRunner().invoke(module.command, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture
def short(tmp_path, monkeypatch):
    """Options for episodes of 50 steps. No report is drawn."""
    monkeypatch.setattr(runs, "write_report", lambda folder: None)
    (tmp_path / "short.yaml").write_text("control: {episode_steps: 50, reset_steps: 10}")
    return "--config", tmp_path / "short.yaml"


def test_train_learns_to_hover_and_leaves_a_whole_run(tmp_path):
    folder = RunFolder(tmp_path / "run")
    result = call(train_command, "hover", "--steps", 2000, "--out", folder.path)
    assert (result["episodes"], result["rig_steps"], result["updates"]) == (2, 2202, 1000)
    assert bag.load(folder.bag).episodes["score"].tolist() == result["scores"]
    assert all(path.exists() for path in (folder.checkpoint, folder.report, folder.metrics))
    assert call(eval_command, "hover", "--policy", folder.path, "--episodes", 2)["mean_reward"] > 0.62


def test_a_folder_is_resumed_or_refused_and_never_overwritten(tmp_path, short):
    folder = RunFolder(tmp_path / "run")
    call(train_command, "hover", "--steps", 120, "--out", folder.path, *short)
    before = {path: path.read_bytes() for path in (folder.settings, folder.policy, folder.checkpoint)}
    for arguments, cause in [
        (["hover"], "already holds a run"),
        (["stack", "--resume"], "another task"),
        (["hover", "--resume", "--preset", "paper"], "another preset"),
        (["hover", "--resume", "--steps", 50], "already has 120 steps"),
        (["hover", "--resume", "--updates-per-step", 2], "preset's number of updates per step"),
    ]:
        with pytest.raises(BofError, match=cause):
            call(train_command, *arguments, "--out", folder.path)
    with pytest.raises(BofError, match="another kind of rig"):
        folder.claim(runs.make_settings("hover"), resume=True)
    assert before == {path: path.read_bytes() for path in before}
    resume = ["--resume", "--updates-per-step", 0.5]  # the preset's own ratio is no change
    assert call(train_command, "hover", "--steps", 170, "--out", folder.path, *resume)["total_steps"] == 170
    assert bag.load(folder.bag).episodes["steps"].tolist() == [50, 50, 20, 50]


def test_a_killed_run_resumes_with_every_recorded_step(tmp_path, short):
    folder = RunFolder(tmp_path / "run")
    arguments = ["reach", "--out", folder.path, "--updates-per-step", 0.02, *short]
    with subprocess.Popen([sys.executable, "-m", "bof_bringup", "train", *map(str, arguments)]) as process:
        while sum(path.stat().st_size for path in folder.bag.glob("*.mcap")) < 60_000:
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    steps = int(acted(bag.load(folder.bag).steps).sum()) + 200
    result = call(train_command, *arguments, "--resume", "--steps", steps)
    assert (result["steps"], result["total_steps"], result["updates"]) == (200, steps, int(steps * 0.02))


def test_the_same_seed_gives_the_same_policy_for_a_users_task(tmp_path, short):
    (tmp_path / "low.py").write_text(
        "def low(steps, box):\n    return 1 / (1 + steps['position_m'][:, 2, 1] ** 2)"
    )
    (tmp_path / "low.yaml").write_text("reward: [{term: python, function: 'low.py:low', balls: [green]}]")
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        options = ["--steps", 200, "--updates-per-step", 0.05, "--seed", seed, "--out", tmp_path / name]
        call(train_command, tmp_path / "low.yaml", *options, *short)
    a, b, c = (RunFolder(tmp_path / name).policy.read_bytes() for name in "abc")
    assert a == b != c


def test_eval_gives_each_policy_the_same_episodes(short):
    policies = ["--policy", "shipped", "--policy", "scripted", "--policy", "shipped"]
    result = call(eval_command, "hover", *policies, "--episodes", 3, *short)
    first, script, again = result["policies"]
    assert first["scores"] == again["scores"] != script["scores"]
    assert again["gain_ci95"] == [0, 0]
    assert result["mean_reward"] == pytest.approx(np.mean(first["scores"]))
    half = 4.303 * np.std(first["scores"], ddof=1) / 3**0.5
    assert result["ci95"] == pytest.approx(
        [result["mean_reward"] - half, result["mean_reward"] + half], abs=1e-3
    )


def test_eval_on_a_rig_lets_the_policies_take_turns(tmp_path, short):
    policies = ["--policy", "shipped", "--policy", "scripted"]
    result = call(
        eval_command, "hover", *policies, "--rig", "sim", "--episodes", 2, "--out", tmp_path / "run", *short
    )
    recording = bag.load(tmp_path / "run")
    turns = recording.episodes["policy_index"]
    assert np.sort(turns.reshape(2, 2)).tolist() == [[0, 1], [0, 1]]
    assert result["policies"][1]["scores"] == recording.episodes["score"][turns == 1].tolist()
    assert not recording.steps["exploring"].any()


@pytest.mark.parametrize("name", TASKS)
def test_shipped_policies_and_scripts_do_their_tasks(name):
    floor = {"hover": 0.72, "hover-center": 0.36, "reach": 0.33, "rearrange": 0.85, "stack": 0.17}[name]
    task, rig = load_task(name), Rig()
    assert (SHIPPED / f"{name}.safetensors").stat().st_size < 2**20
    for source in ("shipped", "scripted"):
        policy = load_policy(source, task, rig)
        assert scores(task, rig, lambda o, policy=policy: policy.act(o, False), range(6)).mean() > floor


def test_tuning_finds_the_opening_that_lifts_a_ball():
    rig = Rig(control={"episode_steps": 15, "reset_steps": 1})
    one_block = np.float32([0, 1, 0, 0, 1, 0, 0, 1, 0])  # under the places where the balls start
    (opening,) = tune(
        load_task("hover"), rig, lambda _, p: p * one_block, np.array([0.3]), np.array([0.3]), 3
    )
    assert opening > 0.7


def test_stable_baselines_sac_runs_unchanged():
    from stable_baselines3 import SAC

    env = gymnasium.make("bof/Reach-v0", rig=Rig(control={"episode_steps": 50}))
    model = SAC("MlpPolicy", env, buffer_size=200, batch_size=16, seed=0).learn(110)
    assert [episode["l"] for episode in model.ep_info_buffer] == [50, 50]


def test_stable_baselines_sac_runs_unchanged_on_the_emulated_rig(graph):
    from stable_baselines3 import SAC

    from bof_bringup.ros_env import RigEnv

    control = {"episode_steps": 25, "reset_steps": 5}
    run = graph("--rig", "emulated", "--policy", "external", config={"control": control}).wait_until("paused")
    with RigEnv(run.folder.path) as env:
        model = SAC("MlpPolicy", env, buffer_size=200, batch_size=16, learning_starts=20, seed=0)
        model.learn(60)
    run.process.send_signal(signal.SIGINT)
    run.result()
    steps = bag.load(run.folder.path).steps
    sent = (model.replay_buffer.actions[: model.replay_buffer.pos, 0] + 1) / 2
    applied = steps["action"][acted(steps) & ~steps["gap"]]
    assert len(applied) > 10
    assert np.abs(applied[:, None] - sent).max(2).min(1).max() < 1e-5
