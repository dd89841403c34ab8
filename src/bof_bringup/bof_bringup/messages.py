"""Finds or builds bof_msgs, and gives the environment in which the nodes can import it."""

import fcntl
import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np

from bof_core.errors import BofError
from bof_core.files import write_atomically
from bof_core.steps import INTERFACES


def ros_environment() -> dict[str, str]:
    """This process's environment, with ROS 2 and bof_msgs in reach. The first call may build them."""
    if importlib.util.find_spec("rclpy") is None:
        raise BofError("the graph needs ROS 2: source a Jazzy installation, or run pip install '.[ros]'")
    environment = dict(os.environ)
    prefixes = environment.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    if any(Path(prefix, "share", "bof_msgs").is_dir() for prefix in prefixes if prefix):
        return environment
    if _ros_is_from_wheels():
        _prepend(environment, AMENT_PREFIX_PATH=sys.prefix, CMAKE_PREFIX_PATH=sys.prefix)
    _prepend(environment, PATH=sysconfig.get_path("scripts"))
    install = _built(environment)
    packages = next(install.glob("**/bof_msgs/__init__.py")).parents[1]
    _prepend(environment, AMENT_PREFIX_PATH=install, LD_LIBRARY_PATH=install / "lib", PYTHONPATH=packages)
    return environment


def _ros_is_from_wheels() -> bool:
    return Path(sys.prefix, "share", "rosidl_default_generators").is_dir()


def _prepend(environment: dict[str, str], **paths: str | Path) -> None:
    for name, path in paths.items():
        environment[name] = os.pathsep.join(filter(None, [str(path), environment.get(name)]))


def _built(environment: dict[str, str]) -> Path:
    """The install folder of a build of these messages for this Python and this ROS."""
    rclpy = importlib.util.find_spec("rclpy")
    digest = hashlib.sha256(f"{sys.version} {np.__version__} {rclpy and rclpy.origin}".encode())
    for source in sorted(path for path in INTERFACES.rglob("*") if path.is_file()):
        digest.update(source.name.encode() + source.read_bytes())
    # A virtual environment is the user's own; a system's Python may not be writable.
    home = Path(sys.prefix) if sys.prefix != sys.base_prefix else Path.home() / ".cache"
    workspace = home / "bof-workspace" / digest.hexdigest()[:12]
    done = workspace / "done"
    if not done.exists():
        workspace.parent.mkdir(parents=True, exist_ok=True)
        with (workspace.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                _build(workspace, environment)
                done.touch()
    return workspace / "install"


def _build(workspace: Path, environment: dict[str, str]) -> None:
    print("Building the ROS messages (once) ...", file=sys.stderr)
    shutil.rmtree(workspace, ignore_errors=True)  # what an interrupted build left
    shutil.copytree(INTERFACES, workspace / "src" / "bof_msgs")
    if _ros_is_from_wheels():
        _repair_wheels()
    log = workspace / "build.log"
    with log.open("w") as output:
        result = subprocess.run(
            [
                *(sys.executable, "-m", "colcon", "build", "--merge-install", "--cmake-args", "-GNinja"),
                *(
                    "-DBUILD_TESTING=OFF",
                    "-DCMAKE_BUILD_TYPE=Release",
                    f"-DPython3_EXECUTABLE={sys.executable}",
                ),
            ],
            cwd=workspace,
            env=environment,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    if result.returncode:
        raise BofError(
            f"could not build the ROS messages (they need a C++ compiler and Python's headers): see {log}"
        )


def _repair_wheels() -> None:
    """The wheels' CMake files name include folders of the machine that built them."""

    def here(match: re.Match[str]) -> str:
        return np.get_include() if "numpy" in match[0] else sysconfig.get_path("include")

    for path in Path(sys.prefix, "share").glob("*/cmake/*.cmake"):
        text = path.read_text()
        if (repaired := re.sub(r'/opt/python/[^;"]*', here, text)) != text:
            write_atomically(path, repaired.encode(), sync=False)
