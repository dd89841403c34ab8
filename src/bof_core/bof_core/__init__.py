"""Rig description, tasks, observations, episodes, bags and node plumbing."""

__version__ = "0.1.0"
