"""Rig description, tasks, observations, episodes, bags and node plumbing."""
