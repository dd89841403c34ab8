"""Turns the node plan into launch_ros actions, for the files in launch/."""

import contextlib
from typing import Any, Literal

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, LogInfo, OpaqueFunction, Shutdown
from launch.conditions import evaluate_condition_expression
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from bof_bringup import runs
from bof_bringup.graph import RESTARTS
from bof_bringup.plan import NodeSpec, plan
from bof_bringup.progress import read_status
from bof_bringup.summary import describe, summarise
from bof_bringup.viewers import viewer_command
from bof_core.errors import BofError
from bof_core.network import confine_to_loopback

_VIEWERS: tuple[Literal["rviz", "rqt"], ...] = ("rviz", "rqt")
ARGUMENTS = {
    "rig": ("sim", "sim, emulated or hardware"),
    "config": ("", "A rig file; what it leaves out keeps its default"),
    "policy": ("", "A policy file, a run's folder, shipped, scripted or external"),
    "out": ("", "The output folder; by default a new one in runs/"),
    "namespace": ("", "The ROS namespace; by default the first free one of /, /rig2, ..."),
    "episodes": ("", "Complete episodes in all; by default until Ctrl-C"),
    "speed": ("1", "Times real time; 0 is as fast as it goes"),
    "learn": ("true", "With false, the policy is frozen and does not explore"),
    "preset": ("default", "The learner's settings: default or paper"),
    "updates_per_step": ("", "The learner's ratio of updates to steps; by default the preset's"),
    "seed": ("0", "Seeds all randomness"),
    "resume": ("false", "Go on with the run in out"),
    "rviz": ("false", "Open rviz on the run"),
    "rqt": ("false", "Open rqt on the run"),
}


def description(task: str | None = None) -> LaunchDescription:
    """The whole graph, for this task or for the one that the argument `task` names."""
    arguments = ARGUMENTS if task else ARGUMENTS | {"task": ("hover", "A task's name, or a task file")}
    declared = [
        DeclareLaunchArgument(name, default_value=value, description=text)
        for name, (value, text) in arguments.items()
    ]
    return LaunchDescription(
        [*declared, OpaqueFunction(function=lambda context: _Run(context, task).actions())]
    )


def is_true(context: LaunchContext, argument: str) -> bool:
    return evaluate_condition_expression(context, [LaunchConfiguration(argument)])


class _Run:
    def __init__(self, context: LaunchContext, task: str | None) -> None:
        given = context.launch_configurations
        resume = is_true(context, "resume")
        settings = runs.make_settings(
            task or given["task"],
            config=given["config"] or None,
            policies=[given["policy"]] if given["policy"] else [],
            namespace=given["namespace"],
            resumed=given["out"] if resume else None,
            rig_kind=given["rig"],
            episodes=given["episodes"] or None,
            speed=given["speed"],
            learn=is_true(context, "learn"),
            preset=given["preset"],
            updates_per_step=given["updates_per_step"] or None,
            seed=given["seed"],
        )
        self._viewers = [tool for tool in _VIEWERS if is_true(context, tool) and viewer_command(tool, "")]
        self._folder = runs.folder_for(settings, given["out"], resume)
        self._claims = contextlib.ExitStack()
        self._settings = self._claims.enter_context(runs.prepared(settings, self._folder, resume))
        self._plan = plan(self._settings, self._folder)
        self._running = {spec.name for spec in self._plan if not spec.restartable}
        self._failure = ""

    def actions(self) -> list[Any]:
        confine_to_loopback()  # for the viewers, which inherit it
        viewers = [
            ExecuteProcess(cmd=viewer_command(tool, self._settings.namespace)) for tool in self._viewers
        ]
        return [LogInfo(msg=f"Writing to {self._folder.path}"), *map(self._node, self._plan), *viewers]

    def _node(self, spec: NodeSpec) -> Node:
        return Node(
            package=spec.package,
            executable=spec.executable,
            name=spec.name,
            namespace=self._settings.namespace or None,
            parameters=[
                {name: ParameterValue(value, value_type=str) for name, value in spec.parameters.items()}
            ],
            additional_env=spec.environment,
            output="both",
            respawn=spec.restartable,
            respawn_max_retries=RESTARTS,
            sigterm_timeout="60",  # the learner's last checkpoint may be large
            on_exit=None
            if spec.restartable
            else lambda event, context: self._ended(spec, event.returncode, context),
        )

    def _ended(self, spec: NodeSpec, code: int, context: LaunchContext) -> list[Any]:
        self._running.remove(spec.name)
        if not context.is_shutdown and not self._failure and (code or spec.name != "policy"):
            self._failure = f"the {spec.name} node ended with code {code}"
        if self._running:
            return [] if context.is_shutdown else [Shutdown(reason=self._failure or "the episodes are done")]
        if self._failure:
            raise BofError(self._failure)  # the only way to make ros2 launch exit non-zero
        runs.write_report(self._folder)
        return [
            LogInfo(msg="\n" + describe(summarise(self._settings, self._folder, read_status(self._folder))))
        ]
