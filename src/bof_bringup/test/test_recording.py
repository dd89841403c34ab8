"""Recording, testing and replaying through the real graph."""

import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bof_core.bag import load
from bof_core.bag.storage import messages, storage_files
from bof_core.steps import acted, serialise

FIXTURES = Path(__file__).parent / "formats"
SHORT = {"control": {"episode_steps": 20, "reset_steps": 5}}


def test_a_full_disk_ends_the_run_with_the_cause_and_leaves_step_0_the_settings_and_the_episodes(graph):
    run = graph("--policy", "scripted", "--speed", 0, config=SHORT)
    episodes = run.wait_for(lambda: int(run.status("recorder")["values"].get("episodes", 0)))
    room = (run.folder.bag / "bag_0.mcap").stat().st_size + 10_000
    run.node("recorder").rlimit(resource.RLIMIT_FSIZE, (room, room))
    assert run.process.wait(60) and "cannot write the bag" in run.stderr.splitlines()[-1]
    assert "Traceback" not in run.stderr
    recording, settings = load(run.folder.path), run.folder.read_settings()
    assert recording.settings == {settings.run_id: settings}
    assert recording.steps["sequence"].tolist() == list(range(len(recording.steps)))
    assert recording.episodes["complete"].sum() >= episodes
    assert len(recording.problems) == 1 and "unfinished" in recording.problems[0]


def test_a_running_rig_ignores_a_replay_and_is_closed_between_offline_tests(graph, probe, bof, tmp_path):
    from bof_msgs.msg import Balls, Step, ValveCommand, ValveState

    run = graph("--policy", "external", "--speed", 0.99, "--namespace", "lab", config=SHORT).wait_until(
        "paused"
    )
    beside = probe(run)
    states = beside.watch(ValveState, "valves/state")
    kinds = {"/lab/valves/command": ValveCommand, "/lab/balls": Balls, "/lab/steps": Step}
    publishers = {name: beside.node.create_publisher(kind, name, 100) for name, kind in kinds.items()}
    run.wait_for(lambda: publishers["/lab/valves/command"].get_subscription_count())
    for file in storage_files(FIXTURES / "ros2_mcap"):
        for topic, _, data in messages(file, pytest.fail):
            if topic.name in publishers:
                publishers[topic.name].publish(data)
    seen = len(states)
    run.wait_for(lambda: len(states) > seen + 10)
    assert not any(state.openings.any() for state in states)

    out, tests = tmp_path / "offline", ["--updates", 10, "--evaluations", 2, "--episodes", 1]
    done = bof(
        "offline", "hover", FIXTURES / "run", "--running", run.folder.path, *tests, "--out", out, "--json"
    )
    assert done.returncode == 0, done.stderr
    episodes = load(run.folder.path).episodes
    assert [test["score"] for test in json.loads(done.stdout)["evaluations"]] == episodes["score"].tolist()
    assert load(out).episodes["score"].tolist() == episodes["score"].tolist()
    assert any(state.openings.any() for state in states) and not states[-1].openings.any()
    assert run.status()["message"] == "paused"


def test_offline_starts_the_graph_for_a_test(graph, bof, tmp_path):
    (tmp_path / "rig.yaml").write_text(json.dumps(SHORT))
    options = ["--rig", "sim", "--config", tmp_path / "rig.yaml", "--updates", 5, "--evaluations", 1]
    done = bof("offline", "stack", FIXTURES / "run", *options, "--out", tmp_path / "out", "--json")
    assert done.returncode == 0, done.stderr
    recording = load(tmp_path / "out")
    steps = recording.steps[acted(recording.steps)]
    assert json.loads(done.stdout)["mean_reward"] == pytest.approx(steps["reward"].mean())
    assert set(steps["policy_version"]) == {5} and not steps["exploring"].any()
    assert [settings.rig_kind for settings in recording.settings.values()] == ["sim"]


def test_the_replays_learner_reports_lost_steps_and_trains_on(graph, probe, tmp_path):
    from types import SimpleNamespace

    from bof_msgs.msg import Step

    from bof_bringup import offline
    from bof_core.ros import LOSSLESS
    from bof_core.run import RunFolder

    folder = RunFolder(tmp_path / "out")
    settings, run, dataset = offline.examine(
        "hover-center", [FIXTURES / "run"], method="crr", updates=30, evaluations=0, episodes=1
    )
    command = [sys.executable, "-m", "bof_bringup.replay_node", "--ros-args", "-p", f"run:={folder.path}"]
    with offline.claimed(settings, run, folder), subprocess.Popen(command) as learner:
        try:
            node = probe(SimpleNamespace(folder=folder)).node
            player = node.create_publisher(Step, "steps", LOSSLESS)
            while not player.get_subscription_count():
                with pytest.raises(subprocess.TimeoutExpired):
                    learner.wait(0.1)
            for row in [*range(10), *range(13, len(dataset.steps)), 5]:
                player.publish(serialise(dataset.steps[row : row + 1]))
            assert player.wait_for_all_acked()
            node.destroy_publisher(player)
            assert learner.wait(60) == 0
        finally:
            learner.kill()
    summary = offline.conclude(folder)
    assert summary["updates"] == 30 and summary["problems"][-1].endswith("3 lost on the way")


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs upstream's ros2 launch and ros2 bag")
@pytest.mark.parametrize("bag", ["run", "ros2_sqlite3"])
def test_the_launch_file_trains_on_what_ros2_bag_plays(graph, tmp_path, bag):
    pytest.importorskip("rosbag2_py")
    launch_file = Path(__file__).parents[3] / "launch" / "offline.launch.py"
    arguments = [
        f"bag:={FIXTURES / bag}",
        "task:=stack",
        "updates:=20",
        "evaluations:=0",
        f"out:={tmp_path}/out",
    ]
    done = subprocess.run(
        ["ros2", "launch", launch_file, *arguments], capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "52 step messages were replayed, and 0 lost" in done.stdout + done.stderr
    assert json.loads((tmp_path / "out/offline.json").read_text())["updates"] == 20
