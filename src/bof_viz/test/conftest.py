import numpy as np
import pytest

from bof_core.bag import BagWriter
from bof_core.rig import Rig
from bof_core.rig.box import Control
from bof_core.run import RunFolder, RunSettings
from bof_core.steps import STEP, End, Phase
from bof_core.task import load_task

RESET_STEPS = 2


def _settings(task="hover", length=20, **settings):
    rig = Rig(control=Control(episode_steps=length, reset_steps=RESET_STEPS))
    return RunSettings(task=load_task(task), rig=rig, **({"rig_kind": "twin"} | settings))


def _episodes(settings, scores):
    """Records [episode, frame] of balls at rest, which a test may change before it writes them."""
    length = settings.rig.control.episode_steps
    steps = np.zeros((len(scores), RESET_STEPS + length + 1), STEP)
    steps["run_id"], steps["sequence"] = settings.run_id, np.arange(steps.size).reshape(steps.shape)
    steps["episode"] = settings.first_episode + np.arange(len(scores))[:, None]
    steps["step"] = np.r_[:RESET_STEPS, : length + 1]
    steps["phase"][:, RESET_STEPS:], steps["end"][:, -1] = Phase.ACTIVE, End.TIME_LIMIT
    steps["exposure_ns"] = steps["actuation_ns"] = (steps["sequence"] + 1) * 50_000_000
    steps["position_m"], steps["seen"] = [(0.6, 0.65), (0.1, 0.02), (0.3, 0.02)], True
    steps["reward"][:, RESET_STEPS + 1 :], steps["pressure_pa"] = np.array(scores)[:, None], 601_325
    return steps


@pytest.fixture
def settings_for():
    return _settings


@pytest.fixture
def episodes():
    return _episodes


@pytest.fixture
def record(tmp_path):
    """record(name, settings, steps) writes a run, or adds to it, and returns its folder."""

    def write(name, settings, steps, messages=()):
        folder = RunFolder(tmp_path / name)
        folder.path.mkdir(parents=True, exist_ok=True)
        folder.write_settings(settings)
        with BagWriter(folder.bag, settings) as bag:
            for message in messages:
                bag.add(*message)
            bag.add_steps(steps.ravel())
        return folder.path

    return write
