"""The whole graph, on the task hover-center."""

from launch import LaunchDescription

from bof_bringup.ros_launch import description


def generate_launch_description() -> LaunchDescription:
    return description("hover-center")
