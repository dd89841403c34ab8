"""Learning from recorded steps alone. The defaults stand here, where reading them does not import torch."""

from typing import Literal, get_args

Method = Literal["mpo", "crr"]
METHOD_NAMES: tuple[Method, ...] = get_args(Method)
"""The first is the default."""
UPDATES = 8_000
EVALUATIONS = 4
EPISODES = 3
"""In each evaluation."""
REPLAY_DEPTH = 50_000
"""Step messages that may wait between `ros2 bag play` and the learner."""
