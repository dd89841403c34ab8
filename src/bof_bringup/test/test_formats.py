"""Files as earlier versions and upstream's recorder wrote them, which must go on loading."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from bof_agent.offline.training import OfflineRun, OfflineTraining
from bof_agent.policy import load_policy
from bof_agent.training import Training
from bof_core.bag import load
from bof_core.bag.dataset import relabel, select, windows
from bof_core.observation import observe
from bof_core.run import RunFolder

FORMATS = Path(__file__).parent / "formats"
RUN = RunFolder(FORMATS / "run")


@pytest.mark.parametrize("name", ["ros2_mcap", "ros2_sqlite3"])
def test_upstreams_recorder_saw_what_ours_did(name):
    ours, theirs = load(RUN.path), load(FORMATS / name)
    assert theirs.steps.tobytes() == ours.steps.tobytes() and not theirs.problems
    assert list(theirs.settings.values()) == list(ours.settings.values()) == [RUN.read_settings()]
    assert theirs.episodes[["complete", "steps"]].tolist() == [(True, 20)] * 2


def test_the_graphs_rewards_and_actions_follow_from_its_bag_and_policy():
    settings, dataset = RUN.read_settings(), select(load(RUN.path))
    assert relabel(dataset, settings.task).steps["reward"] == pytest.approx(dataset.steps["reward"], abs=1e-6)
    policy = load_policy(FORMATS / "offline", settings.task, settings.rig)
    for stretch in dataset.stretches():
        actions = [policy.act(seen, explore=False) for seen in observe(windows(stretch), settings.rig)]
        assert np.array(actions[:-1]) == pytest.approx(stretch["action"][1:], abs=1e-4)


def test_an_offline_run_resumes(tmp_path):
    folder = RunFolder(shutil.copytree(FORMATS / "offline", tmp_path / "run"))
    training = OfflineTraining(folder.read_settings(), folder, OfflineRun.read(folder))
    training.close()
    assert training.learner.updates == training.run.planned_updates > 0


def test_an_online_run_resumes(tmp_path):
    folder = RunFolder(shutil.copytree(FORMATS / "online", tmp_path / "run"))
    training = Training(folder.read_settings(), folder)
    training.close()
    assert training.steps == 220 and training.learner.updates > 0 and training.due == 0


def test_exports_hold_the_run(monkeypatch):
    import minari
    import pyarrow.parquet

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(FORMATS))
    table, recording = pyarrow.parquet.read_table(FORMATS / "steps.parquet"), load(RUN.path)
    assert np.array_equal(table["orange_y_m"], recording.steps["position_m"][:, 0, 1])
    assert json.loads(table.schema.metadata[b"box_o_flows"])["format_version"] == 1
    scores = [episode.rewards.mean() for episode in minari.load_dataset("steps-v0")]
    assert scores == pytest.approx(recording.episodes["score"].tolist())
