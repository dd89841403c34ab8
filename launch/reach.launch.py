"""The whole graph, on the task reach."""

from launch import LaunchDescription

from bof_bringup.ros_launch import description


def generate_launch_description() -> LaunchDescription:
    return description("reach")
