"""The whole graph, on the task hover."""

from bof_bringup.ros_launch import description
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return description("hover")
