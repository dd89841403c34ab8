"""Replays a bag with `ros2 bag play`, and learns a task from it."""

from launch import LaunchDescription

from bof_bringup.ros_replay import description


def generate_launch_description() -> LaunchDescription:
    return description()
