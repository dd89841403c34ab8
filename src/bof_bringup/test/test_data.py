"""bof data and bof offline, in process, on a small recording of the twin."""

import json
import signal
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

from bof_agent.offline.training import OfflineTraining
from bof_agent.policy import load_policy
from bof_agent.training import Training
from bof_bringup.cli import main
from bof_core.bag import BagWriter, load
from bof_core.rig import Rig
from bof_core.run import RunFolder, RunSettings
from bof_core.steps import acted
from bof_core.task import load_task
from bof_sim.env import TwinEnv

QUICK = ["--updates", 20, "--evaluations", 2, "--episodes", 1]


def bof(*arguments, fails=False):
    """The command's JSON, or its error."""
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.stderr.splitlines()[-1] if fails else json.loads(result.stdout)


def record(folder, task="hover", steps=60, lose=(), **changes):
    """Two episodes of random actions. Returns the observations that they were answers to."""
    rig = Rig(control={"episode_steps": steps, "reset_steps": 10})
    settings = RunSettings(**{"task": load_task(task), "rig": rig, "rig_kind": "twin"} | changes)
    records, observations, rng = [], [], np.random.default_rng(0)
    env = TwinEnv(settings.task, settings.rig, records.append, settings.run_id)
    for episode in range(2):
        observations.append(env.reset(seed=0, options={"episode": episode})[0])
        observations += [env.step(rng.random(9), exploring=True)[0] for _ in range(steps)]
    with BagWriter(folder, settings) as writer:
        writer.add_steps(np.delete(np.concatenate(records), list(lose)))
    return np.array(observations)


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    """Two tasks, with episodes of two lengths, and a hole."""
    folder = tmp_path_factory.mktemp("bags")
    record(folder / "hover")
    record(folder / "reach", "reach", steps=25, lose=[20, 21])
    return folder / "hover", folder / "reach"


def test_info_counts_each_step_once_and_reports_the_hole(bags):
    result = bof("data", "info", *bags, bags[0], "--episodes")
    assert [result[name] for name in ("episodes", "steps", "gaps", "missed_steps")] == [4, 168, 1, 2]
    assert [(run["task"], run["steps"]) for run in result["runs"]] == [("hover", 120), ("reach", 48)]
    assert [row["score"] for row in result["episode_list"]] == load(bags).episodes["score"].tolist()
    text = CliRunner().invoke(main, ["data", "info", *map(str, bags)]).stdout
    assert "4 complete episodes, 168 steps" in text and "2 step messages were lost" in text


def test_parquet_holds_every_record(bags, tmp_path):
    import pyarrow.parquet

    assert bof("data", "export", *bags, "--out", tmp_path / "all.parquet")["steps"] == 168
    table, steps = pyarrow.parquet.read_table(tmp_path / "all.parquet"), load(bags).steps
    assert np.array_equal(table["purple_y_m"], steps["position_m"][:, 1, 1])
    assert np.array_equal(table["valve_8"], steps["action"][:, 8])
    assert np.array_equal(table["run_id"], steps["run_id"])
    assert table["end"].to_pylist().count("time_limit") == 4
    assert json.loads(table.schema.metadata[b"box_o_flows"])["format_version"] == 1
    assert "exists already" in bof("data", "export", *bags, "--out", tmp_path / "all.parquet", fails=True)

    bof("data", "export", *bags, "--task", "stack", "--out", tmp_path)
    rewards = pyarrow.parquet.read_table(tmp_path / "steps.parquet")["reward"]
    assert np.array_equal(rewards, load_task("stack").rewards(steps, Rig().box))


def test_minari_loads_the_export_with_the_live_observations(bags, tmp_path, monkeypatch):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    export = ["data", "export", "--format", "minari", "--out"]
    live = record(tmp_path / "bag")
    bof(*export, tmp_path / "hover-v0", tmp_path / "bag")
    episodes, steps = list(minari.load_dataset("hover-v0")), load(tmp_path / "bag").steps
    assert np.array_equal(np.concatenate([episode.observations for episode in episodes]), live)
    assert np.array_equal(np.concatenate([e.actions for e in episodes]), steps["action"][acted(steps)])
    assert np.array_equal(np.concatenate([e.rewards for e in episodes]), steps["reward"][acted(steps)])
    assert episodes[0].truncations.tolist() == [False] * 59 + [True] and not episodes[0].terminations.any()

    assert "choose one with --task" in bof(*export, tmp_path / "both-v0", *bags, fails=True)
    assert "named like" in bof(*export, tmp_path / "both", *bags, "--task", "hover", fails=True)
    bof(*export, tmp_path / "both-v0", *bags, "--task", "hover")
    assert [len(episode) for episode in minari.load_dataset("both-v0")] == [60, 60, 9, 13, 25]


def test_repair_names_what_was_lost(bags, tmp_path):
    (tmp_path / "cut.mcap").write_bytes((bags[0] / "hover_0.mcap").read_bytes()[:-6000])
    result = bof("data", "repair", tmp_path / "cut.mcap", "--out", tmp_path / "sound")
    assert "cut off" in result["problems"][0]
    assert bof("data", "info", tmp_path / "sound")["episodes"] == 1


def test_offline_learns_a_users_task_from_mixed_bags_and_leaves_a_whole_run(bags, tmp_path):
    (tmp_path / "left.py").write_text(
        "def left(steps, box):\n    return steps['position_m'][:, 0, 0] < 0.35\n"
    )
    (tmp_path / "left.yaml").write_text("reward:\n  - {term: python, function: 'left.py:left', balls: []}\n")
    out = tmp_path / "out"
    result = bof("offline", tmp_path / "left.yaml", *bags, "--method", "crr", *QUICK, "--out", out)
    steps, tests = load(bags).steps, load(out)
    assert result["coverage"]["data_score"] == pytest.approx(
        (steps["position_m"][acted(steps), 0, 0] < 0.35).mean()
    )
    assert "2 step messages were lost" in result["problems"][0]
    assert [(test["updates"], test["score"]) for test in result["evaluations"]] == [
        *zip([10, 20], tests.episodes["score"], strict=True)
    ]
    assert np.unique(tests.steps["policy_version"][acted(tests.steps)]).tolist() == [10, 20]
    assert load_policy(out, load_task("hover"), Rig()).version == 20
    assert "left" in (out / "report.html").read_text()
    assert "already holds a run" in bof("offline", "hover", *bags, "--out", out, fails=True)


def test_a_resumed_offline_run_ends_as_an_unbroken_one_does(bags, tmp_path, monkeypatch):
    command = ["offline", "reach", *bags, *QUICK, "--out"]
    monkeypatch.setattr("bof_bringup.runs.write_report", lambda folder: None)
    whole = bof(*command, tmp_path / "whole")
    train = OfflineTraining.train

    def interrupted(self, until):
        train(self, until)
        if self.learner.updates == 10:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(OfflineTraining, "train", interrupted)
        assert bof(*command, tmp_path / "parts")["interrupted"]
    assert "another method" in bof(*command, tmp_path / "parts", "--resume", "--method", "crr", fails=True)
    assert bof(*command, tmp_path / "parts", "--resume")["evaluations"] == whole["evaluations"]
    assert len({(tmp_path / name / "policy.safetensors").read_bytes() for name in ("whole", "parts")}) == 1


def test_bags_that_do_not_fit_are_refused_before_a_folder_is_made(bags, tmp_path):
    record(tmp_path / "hardware", rig_kind="hardware")
    (tmp_path / "wide.yaml").write_text("box: {width_m: 1.0}")
    for arguments, cause in [
        (["offline", "hover", bags[0], tmp_path / "hardware"], "add --mix"),
        (["offline", "hover", bags[0], "--config", tmp_path / "wide.yaml"], "box.width_m is 0.7, not 1.0"),
        (["offline", "hover", tmp_path / "absent"], "no such run"),
        (["data", "export", bags[0], tmp_path / "hardware"], "add --mix"),
        (["train", "hover", "--prior", tmp_path / "hardware"], "add --mix"),
    ]:
        assert cause in bof(*arguments, "--out", tmp_path / "out", fails=True)
        assert not (tmp_path / "out").exists()
    mixed = [bags[0], tmp_path / "hardware", "--mix", "--updates", 1, "--evaluations", 0]
    assert bof("offline", "hover", *mixed, "--out", tmp_path / "out")["coverage"]["steps"] == 240


def test_a_prior_is_learned_from_before_the_first_step_and_gives_way_to_new_ones(tmp_path):
    record(tmp_path / "old", steps=150)
    settings = RunSettings(task=load_task("hover-center"), rig_kind="twin", prior=[str(tmp_path / "old")])
    with closing(Training(settings, RunFolder(tmp_path / "run"))) as training:
        assert training.steps == 0 and training.due == int(300 * training.preset.updates_per_step)
        training.update()
        assert training.stats()["updates"] == 1

        new = load(tmp_path / "old").steps.copy()
        new["run_id"], new["action"] = settings.run_id, 0.5
        training.add(new)
        fresh = (training.draw(200, np.random.default_rng(0)).outcomes["action"][:, 0] == 0.5).all(axis=1)
        assert fresh.sum() == 100
        assert 0 < fresh[:20].sum() < 20
