"""Bags are the dataset: rosbag2 recordings, written and read without ROS."""

from bof_core.bag.episodes import EPISODE, episode_table
from bof_core.bag.recording import Recording, keyframes, load
from bof_core.bag.writer import BagWriter

__all__ = ["EPISODE", "BagWriter", "Recording", "episode_table", "keyframes", "load"]
