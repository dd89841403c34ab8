"""Differentiable Navier-Stokes solver and blower optimisation."""

from bof_flow.optimise import Iterate, descend, scene_loss
from bof_flow.scene import SHIPPED, Blower, Body, Domain, Loss, Scene
from bof_flow.solver import FlowError, Rollout, Solver, State

__all__ = [
    "SHIPPED",
    "Blower",
    "Body",
    "Domain",
    "FlowError",
    "Iterate",
    "Loss",
    "Rollout",
    "Scene",
    "Solver",
    "State",
    "descend",
    "scene_loss",
]
