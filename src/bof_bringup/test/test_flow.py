import json
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

from bof_bringup.cli import main
from bof_core import yamlfile
from bof_flow import SHIPPED, Scene, Solver, descend

SCENE = """
domain: {size: [2, 1], cells: 32}
viscosity: 1e-2
steps: 4
blowers:
  - {at: 0.5, width: 0.25, max_speed: 3}
  - {side: right, at: 0.5, width: 0.25}
bodies:
  - {size: [0.3, 0.2], position: [1.5, 0.5], fixed: true}
  - {radius: 0.125, position: [0.5, 0.25]}
loss: {goal: [0.6, 0.6], body: 1}
"""


@pytest.fixture(autouse=True)
def scene_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.yaml").write_text(SCENE)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def flow(*arguments):
    return CliRunner().invoke(main, ["flow", *arguments], catch_exceptions=False)


def table(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)


def test_a_run_writes_controls_that_replay_and_its_pictures(tmp_path):
    summary = json.loads(flow("own.yaml", "--iterations", "3", "--json").stdout)
    out = tmp_path / summary["out"]
    assert summary["start"] == [0.25, 0.25]
    assert table(out / "loss.csv")[:, 1].min() == pytest.approx(summary["loss"])

    scene = Scene.model_validate(json.loads((out / "result.json").read_text())["scene"])
    speeds = torch.tensor(table(out / "controls.csv")[:, 2:])
    for cells, key in (32, "end"), (64, "fine_end"):
        end = Solver(scene.with_cells(cells)).rollout(speeds).poses[0, -1, 1, :2] / torch.tensor([2, 1])
        assert end.tolist() == pytest.approx(summary[key], abs=1e-5)
    for name, frames in ("animation.gif", 5), ("frames.png", 1), ("loss.png", 1):
        with Image.open(out / name) as image:
            assert image.n_frames == frames

    before = (out / "controls.csv").read_bytes()
    assert "not empty" in flow("own.yaml", "--out", str(out)).stderr
    assert (out / "controls.csv").read_bytes() == before


@pytest.mark.parametrize(("name", "axis", "sign"), [("horizontal", 0, -1), ("vertical", 1, 1)])
def test_an_experiment_crosses_its_streams_on_a_finer_grid_too(name, axis, sign):
    scene = yamlfile.load(SHIPPED[name], Scene)
    solver = Solver(scene)
    # Far bolder steps than the paper's, so that a few do.
    *_, last = descend(solver, 8, learning_rate=0.7)

    def moved(solver, speeds):
        path = solver.rollout(speeds).poses[0, :, 0, axis]
        return sign * (path[-1] - path[0])

    distance = moved(solver, last.speeds)
    assert distance > 0.25
    assert distance > max(moved(solver, level * solver.max_speeds.expand(45, 8)) for level in (0, 1))
    assert moved(Solver(scene.with_cells(2 * scene.domain.cells)), last.speeds) > 0.7 * distance


def test_the_third_scene_has_nine_upward_nozzles_and_a_goal():
    scene = yamlfile.load(SHIPPED["nozzles"], Scene)
    assert [blower.side for blower in scene.blowers] == ["bottom"] * 9
    assert scene.loss.goal


def test_ctrl_c_keeps_the_best_controls(tmp_path):
    command = [sys.executable, "-m", "bof_bringup", "flow", "own.yaml", "--iterations", "100000"]
    with subprocess.Popen(
        [*command, "--no-compile", "--out", "out", "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        progress = b""
        while b"best=" not in progress and process.poll() is None:
            progress += process.stderr.read1()
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate()
    summary = json.loads(stdout)
    assert process.returncode == 130
    assert b"Traceback" not in stderr
    assert summary["interrupted"]
    assert table(tmp_path / "out/loss.csv")[:, 1].min() == pytest.approx(summary["loss"])
    assert table(tmp_path / "out/controls.csv").shape == (4, 4)


@pytest.mark.parametrize(
    ("old", "new", "arguments", "cause"),
    [
        ("radius", "radious", [], "did you mean 'radius'"),
        ("loss:", "# loss:", [], "needs blowers and a loss"),
        ("steps: 4", "step_s: 5000", ["--no-compile"], "shorten step_s"),
        ("", "", ["--cells", "33"], "whole number"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, old, new, arguments, cause):
    (tmp_path / "own.yaml").write_text(SCENE.replace(old, new))
    result = flow("own.yaml", *arguments)
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]


def test_an_unknown_scene_lists_the_shipped_ones():
    assert "horizontal, nozzles, vertical" in flow("horisontal").stderr
