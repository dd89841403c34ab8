"""The actions of offline.launch.py: `ros2 bag play`, and a learner that listens to it."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from bof_agent import offline as defaults
from bof_bringup import offline, runs
from bof_bringup.ros_launch import is_true
from bof_core.bag.repair import repair
from bof_core.bag.storage import files_in, messages, storage_files
from bof_core.bag.topics import STEP_TYPE, dump_yaml
from bof_core.errors import BofError
from bof_core.network import confine_to_loopback

ARGUMENTS = {
    "bag": (None, "A run, a bag folder or a single file"),
    "task": (None, "A task's name, or a task file"),
    "out": ("", "The output folder; by default a new one in runs/"),
    "method": (defaults.METHOD_NAMES[0], " or ".join(defaults.METHOD_NAMES)),
    "updates": (str(defaults.UPDATES), "Updates in all"),
    "evaluations": (str(defaults.EVALUATIONS), "How often the policy is tested on the twin"),
    "rate": ("200", "How many times faster than it was recorded the bag is played"),
    "config": ("", "A rig file; by default the rig that is in the bag"),
    "mix": ("false", "Allow steps from the twin and from hardware together"),
    "seed": ("0", "Seeds all randomness"),
}


def description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=value, description=text)
        for name, (value, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=lambda context: _Replay(context).actions())])


class _Replay:
    """Plays nothing but the steps, into a namespace of its own: no rig can hear any of it."""

    def __init__(self, context: LaunchContext) -> None:
        given = {name: context.launch_configurations[name] for name in ARGUMENTS}
        self._source, self._rate = Path(given["bag"]).expanduser(), given["rate"]
        self._settings, self._run, _ = offline.examine(
            given["task"],
            [self._source],
            method=given["method"],
            updates=int(given["updates"]),
            evaluations=int(given["evaluations"]),
            episodes=defaults.EPISODES,
            config=given["config"] or None,
            mix=is_true(context, "mix"),
            seed=given["seed"],
        )
        self._namespace = f"/replay_{self._settings.run_id}"
        self._folder = runs.folder_for(self._settings, given["out"])
        self._claims = contextlib.ExitStack()
        self._claims.enter_context(offline.claimed(self._settings, self._run, self._folder))
        self._scratch = Path(self._claims.enter_context(tempfile.TemporaryDirectory()))

    def actions(self) -> list[Any]:
        confine_to_loopback()  # for the player, which inherits it
        parameters = {"run": str(self._folder.path.resolve()), "player": f"{self._namespace}/player"}
        learner = Node(
            executable=sys.executable,
            arguments=["-m", "bof_bringup.replay_node"],
            exec_name="learner",
            name="learner",
            namespace=self._namespace,
            parameters=[{name: ParameterValue(value, value_type=str) for name, value in parameters.items()}],
            additional_env={"BOF_LAUNCHER_PID": str(os.getpid()), "OMP_NUM_THREADS": "1"},
            output="both",
            sigterm_timeout="60",
            on_exit=self._learner_ended,
        )
        player = ExecuteProcess(cmd=self._play(), name="player", output="log", on_exit=self._player_ended)
        return [LogInfo(msg=offline.introduce(self._settings, self._run)), learner, player]

    def _play(self) -> list[str]:
        """The command line. A bag that `ros2 bag` would not read whole is played from a repaired copy."""
        files, damage = storage_files(self._source), list[str]()
        found = (topic for file in files for topic, _, _ in messages(file, damage.append))
        topics = sorted({topic.name for topic in found if topic.type_name == STEP_TYPE})
        bag = files[0].parent
        # Given a compressed bag, the player unpacks it into the bag's own folder.
        if (
            damage
            or files != files_in(bag)
            or files[0].suffix == ".zstd"
            or not (bag / "metadata.yaml").exists()
        ):
            repair(self._source, bag := self._scratch / "bag")
        qos = {
            "history": "keep_last",
            "depth": defaults.REPLAY_DEPTH,
            "reliability": "reliable",
            "durability": "transient_local",
        }
        (self._scratch / "qos.yaml").write_text(dump_yaml(dict.fromkeys(topics, qos)))
        remaps = [f"{topic}:={self._namespace}/steps" for topic in topics]
        return [
            *("ros2", "bag", "play", str(bag.resolve()), "--rate", self._rate, "--topics", *topics),
            *("--remap", f"__ns:={self._namespace}", "__node:=player", *remaps),
            *("--qos-profile-overrides-path", str(self._scratch / "qos.yaml")),
            *("--start-paused", "--disable-keyboard-controls", "--wait-for-all-acked", "60000"),
        ]

    def _player_ended(self, event: Any, context: LaunchContext) -> None:
        if event.returncode and not context.is_shutdown:
            raise BofError(f"ros2 bag play ended with code {event.returncode}")

    def _learner_ended(self, event: Any, context: LaunchContext) -> list[Any]:
        with self._claims:
            if event.returncode and not context.is_shutdown:
                raise BofError(f"the learner node ended with code {event.returncode}")
            summary = LogInfo(msg="\n" + offline.describe(offline.conclude(self._folder)))
        return [summary] if context.is_shutdown else [summary, Shutdown(reason="training is done")]
