"""The pip wheel, the colcon workspace, and the launch files where upstream's launch_ros is installed."""

import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from bof_bringup.messages import ros_environment
from bof_bringup.plan import plan
from bof_core import bag
from bof_core.run import RunFolder, RunSettings
from bof_core.task import TASKS, load_task

ROOT = Path(__file__).resolve().parents[3]
PACKAGES = sorted(path.parent for path in ROOT.glob("src/*/setup.cfg"))
needs_launch = pytest.mark.skipif(
    not importlib.util.find_spec("launch_ros"), reason="needs upstream's launch_ros"
)


def product_files():
    """Everything in the Python packages, as paths below site-packages."""
    return {
        Path(folder, name).relative_to(package).as_posix()
        for package in PACKAGES
        for folder, _, names in os.walk(package / package.name, followlinks=True)
        for name in names
        if "__pycache__" not in folder
    }


def test_the_wheel_holds_every_file_and_runs_on_its_own(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*-py3-none-any.whl"))) as wheel:
        assert product_files() <= set(wheel.namelist())
        assert "bof_core/interfaces/msg/Step.msg" in wheel.namelist()
        wheel.extractall(tmp_path / "site")
    code = "import bof_core.steps as s; print(s.INTERFACES.resolve(), s.STEP.itemsize)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path / "site", text=True)
    assert output.split() == [str(tmp_path / "site/bof_core/interfaces"), "132"]


@pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.name)
def test_package_xml_names_every_ros_package_that_is_imported(package):
    source = "\n".join(path.read_text() for path in (package / package.name).rglob("*.py"))
    pattern = r"(?m)^\s*(?:from|import) (bof_\w+|\w+_(?:msgs|srvs|interfaces)|rclpy|launch\w*|cv_bridge)\b"
    declared = {entry.text for entry in ElementTree.parse(package / "package.xml").iter("exec_depend")}
    assert set(re.findall(pattern, source)) - {package.name} <= declared
    # rosdep would install such a key into the system's Python, which Ubuntu 24.04 refuses.
    assert not [key for key in declared if key.endswith("-pip")]


def colcon_build(workspace, *options):
    ignored = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for name in ("src", "launch"):
        shutil.copytree(ROOT / name, workspace / name, symlinks=True, ignore=ignored)
    shutil.copy(ROOT / "colcon.meta", workspace)
    subprocess.run(
        [sys.executable, "-m", "colcon", "build", *options], cwd=workspace, env=ros_environment(), check=True
    )
    return workspace / "install"


def test_colcon_installs_every_node_file_and_launch_file(tmp_path):
    install = colcon_build(tmp_path, "--merge-install", "--packages-ignore", "bof_msgs")
    for kind in ("sim", "emulated", "hardware"):
        for node in plan(RunSettings(task=load_task("hover"), rig_kind=kind), RunFolder(tmp_path)):
            assert os.access(install / "lib" / node.package / node.executable, os.X_OK)
    site = next(install.glob("**/bof_core/steps.py")).parents[1]
    assert [name for name in product_files() if not (site / name).exists()] == []
    launch_files = {path.name for path in (install / "share/bof_bringup/launch").iterdir()}
    assert {f"{name}.launch.py" for name in ("rig", *TASKS)} <= launch_files
    # Like the system's Python, which runs ros2 launch, this one has none of our libraries by itself.
    bare = f'source "{install}/local_setup.bash" && "{sys.executable}" -S -c "$0"'
    code = "import bof_bringup.runs as runs; print(runs.__file__)"
    found = subprocess.check_output(["bash", "-c", bare, code], env={"PATH": os.environ["PATH"]}, text=True)
    assert Path(found.strip()).is_relative_to(install)


@pytest.fixture(scope="module", params=[[], ["--symlink-install"]], ids=["copied", "symlinked"])
def ros2(request, tmp_path_factory):
    """Starts `ros2 ...` in a shell that has sourced a plain colcon build."""
    install = colcon_build(tmp_path_factory.mktemp("workspace"), *request.param)
    shell = ["bash", "-c", f'source "{install}/local_setup.bash" && exec ros2 "$@"', "-"]
    return lambda *arguments: subprocess.Popen(
        [*shell, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


@needs_launch
@pytest.mark.timeout(900)
def test_ros2_launch_runs_the_graph_and_ros2_bag_accepts_its_bag(ros2, tmp_path):
    config, folder = tmp_path / "rig.yaml", RunFolder(tmp_path / "a run: 1")
    config.write_text("control: {episode_steps: 50, reset_steps: 10}")
    arguments = [f"out:={folder.path}", f"config:={config}", "episodes:=2", "namespace:=lab", "rig:=sim"]
    arguments += ["preset:=paper", "updates_per_step:=0.1"]
    launch = ros2("launch", "bof_bringup", "hover.launch.py", *arguments)
    output, _ = launch.communicate(timeout=200)
    assert launch.returncode == 0, output
    settings = folder.read_settings()
    assert (settings.namespace, settings.preset, settings.updates_per_step) == ("/lab", "paper", 0.1)
    assert set(json.loads(folder.status.read_text())) == {
        node.name for node in plan(folder.read_settings(), folder)
    }
    recording = bag.load(folder.path)
    assert recording.episodes["complete"].sum() == 2
    assert folder.policy.exists()
    assert folder.report.exists()
    info, _ = ros2("bag", "info", folder.bag).communicate(timeout=60)
    assert re.search(rf"steps \| Type: bof_msgs/msg/Step \| Count: {len(recording.steps)} ", info), info


@needs_launch
@pytest.mark.timeout(900)
def test_ros2_launch_fails_and_leaves_no_orphans_when_a_node_dies(ros2, tmp_path):
    folder = RunFolder(tmp_path / "run")
    launch = ros2(
        "launch", "bof_bringup", "rig.launch.py", "task:=stack", "policy:=scripted", f"out:={folder.path}"
    )
    while not (folder.status.exists() and '"camera"' in folder.status.read_text()):
        assert launch.poll() is None, launch.communicate()[0]
        time.sleep(0.1)
    nodes = psutil.Process(launch.pid).children()
    next(node for node in nodes if "__node:=camera" in node.cmdline()).send_signal(signal.SIGKILL)
    output, _ = launch.communicate(timeout=100)
    assert launch.returncode != 0
    assert "the camera node ended" in output
    assert not psutil.wait_procs(nodes, timeout=10)[1]
