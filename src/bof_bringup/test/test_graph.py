"""The whole graph on the twin: what it records, and what its result depends on."""

import signal
import time

import numpy as np
import pytest

from bof_agent.policy import load_policy
from bof_bringup.graph import RESTARTS
from bof_core import bag
from bof_core.episode import History
from bof_core.rig import Rig, load_rig
from bof_core.steps import End, Phase, acted

SHORT = {"control": {"episode_steps": 40, "reset_steps": 10}}
PHYSICS = [
    "episode",
    "step",
    "phase",
    "position_m",
    "seen",
    "action",
    "pressure_pa",
    "reward",
    "policy_version",
    "gap",
]


@pytest.mark.lockstep
def test_two_lockstep_runs_at_once_learn_the_same_though_one_is_stalled(graph):
    config = {"control": {"episode_steps": 400, "reset_steps": 20}}
    runs = [graph("--speed", 0, "--episodes", 2, config=config) for _ in range(2)]
    runs[1].wait_until("running")
    for name in ("learner", "camera", "recorder"):
        node = runs[1].node(name)
        node.suspend()
        time.sleep(0.7)
        node.resume()
    results = [run.result() for run in runs]

    first, second = (bag.load(run.folder.path) for run in runs)
    assert {run.folder.read_settings().namespace for run in runs} == {"", "/rig2"}
    for name in PHYSICS:
        np.testing.assert_array_equal(first.steps[name], second.steps[name], name)
    assert first.steps["policy_version"].max() > 0
    assert first.steps["sequence"].tolist() == list(range(2 * 421))
    assert not first.steps["gap"].any()
    settings = runs[0].folder.read_settings()
    assert first.settings == {settings.run_id: settings}
    assert results[0]["updates"] == results[1]["updates"] > 0
    assert results[0]["episodes"] == 2
    policy = load_policy(runs[0].folder.path, settings.task, settings.rig)
    assert policy.version == results[0]["updates"]
    assert runs[0].folder.report.stat().st_size > 0


def test_a_real_time_run_outlives_its_learner_and_resumes(graph):
    run = graph("--episodes", 50, config=SHORT, name="run").wait_until("running")
    learner = run.node("learner")
    learner.kill()
    run.wait_for(lambda: "starting it again" in run.stderr)
    run.wait_for(
        lambda: (
            int(run.status()["values"]["episodes"]) >= 2
            and int(run.status("learner")["values"]["steps"]) >= 80
        )
    )
    run.process.send_signal(signal.SIGINT)
    result = run.result()
    assert result["interrupted"]
    assert 0 < result["latency_ms"]["median"] <= result["latency_ms"]["p99"] <= result["latency_ms"]["worst"]
    assert not run.orphans()
    before = bag.load(run.folder.path)
    assert before.steps["end"][-1] != End.NONE

    refused = graph("--episodes", 1, config=SHORT, name="run")
    assert refused.process.wait(200) == 1
    assert "--resume" in refused.stderr

    graph("--episodes", result["episodes"] + 1, "--speed", 0, "--resume", config=SHORT, name="run").result()
    after = bag.load(run.folder.path)
    assert after.steps[: len(before.steps)].tobytes() == before.steps.tobytes()
    assert after.episodes["complete"].sum() == result["episodes"] + 1
    assert after.episodes["episode"].tolist() == list(range(len(after.episodes)))
    assert int(run.status("learner")["values"]["steps"]) == acted(after.steps).sum()


def test_the_real_time_environment_drives_the_rig_and_reports_overruns(graph, probe):
    from bof_bringup.ros_env import RigEnv

    run = graph("--policy", "external", config=SHORT).wait_until("paused")
    env = RigEnv(run.folder.path)
    action = np.linspace(0, 1, 9, dtype=np.float32)
    observations, truncated = [env.reset()[0]], False
    with pytest.raises(ValueError, match="finite"):
        env.step(np.full(9, np.nan))
    while not truncated:
        if len(observations) == 20:
            time.sleep(0.3)
        observation, _, _, truncated, info = env.step(action)
        observations.append(observation)
    assert info["end"] == "time_limit"
    assert info["overruns"] >= 4
    assert env.reset()[1]["overruns"] == 0
    env.close()
    run.process.send_signal(signal.SIGINT)
    run.result()

    recording = bag.load(run.folder.path)
    steps = recording.steps[(recording.steps["episode"] == 0) & (recording.steps["phase"] == Phase.ACTIVE)]
    assert steps["gap"].sum() >= 4
    assert (steps["action"][acted(steps) & ~steps["gap"]] == action).all()
    history, recorded = History(env.settings.rig), set()
    for row in range(len(steps)):
        history.add(steps[row : row + 1])
        recorded.add(history.observation().tobytes())
    assert {observation.tobytes() for observation in observations} <= recorded


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["hoover"], "hover"),
        (["hover", "--policy", "missing.safetensors"], "missing.safetensors"),
        (["hover", "--rig", "hardware", "--speed", 0], "speed 1"),
        (["hover", "--namespace", "my rig"], "namespace"),
        (["hover", "--episodes", 0], "--episodes"),
        (["hover", "--resume"], "no run to resume"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_folder(bof, tmp_path, arguments, cause):
    result = bof("up", *arguments, "--out", tmp_path / "run")
    assert result.returncode != 0
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "run").exists()


@pytest.mark.lockstep
def test_a_run_resumes_a_bounded_number_of_times_and_then_calls_the_users_command(graph, tmp_path):
    told = tmp_path / "told"
    notify = f'echo "$BOF_RUN: $BOF_MESSAGE" >> {told}'
    run = graph("--policy", "scripted", "--speed", 0, "--restarts", 1, "--notify", notify, config=SHORT)
    complete = []
    for _ in range(2):
        run.wait_for(lambda: int(run.status()["values"].get("episodes", 0)) >= 1)
        complete.append(bag.load(run.folder.path).episodes["complete"].sum())
        run.node("camera").kill()
        run.wait_for(lambda: not run.folder.status.exists() or told.exists())
    assert run.process.wait(200) == 1
    assert told.read_text() == f"{run.folder.path}: the camera node was ended by SIGKILL\n"
    recording = bag.load(run.folder.path)
    assert len(recording.runs) == 2
    assert recording.episodes["complete"].sum() >= complete[1] > complete[0]


def test_the_users_command_hears_of_a_stuck_ball_and_of_a_learner_that_keeps_dying(graph, tmp_path):
    told = tmp_path / "told"
    told.touch()
    config = {
        "control": {"episode_steps": 2, "reset_steps": 60, "burst_steps": 1},
        "twin": {"nozzle_gains": [0] * 9},
    }
    run = graph("--notify", f'echo "$BOF_MESSAGE" >> {told}', config=config).wait_until("running")
    for deaths in range(1, RESTARTS + 2):
        run.wait_for(lambda: run.node("learner")).kill()
        run.wait_for(lambda deaths=deaths: run.stderr.count("SIGKILL") == deaths)
    run.wait_for(lambda: told.read_text().count("\n") == 2)
    assert sorted(told.read_text().splitlines()) == [
        "the learner node was ended by SIGKILL; the run goes on without it",
        "the resets no longer move the orange ball; free it, then start the episodes again",
    ]
    run.process.send_signal(signal.SIGINT)
    assert run.process.wait(200) == 1  # the policy on disk has not learned from the last steps
    assert bag.load(run.folder.path).episodes["complete"].any()


@pytest.mark.lockstep
def test_a_run_ends_at_its_time_limit(graph):
    result = graph("--policy", "scripted", "--speed", 0, "--hours", 0.0015, config=SHORT).result()
    assert not result["interrupted"]
    assert result["steps"] == 40 * result["episodes"]


def test_the_printed_rig_file_reads_back_the_same(bof, tmp_path):
    (tmp_path / "rig.yaml").write_text(bof("config").stdout)
    assert load_rig(tmp_path / "rig.yaml") == Rig()
