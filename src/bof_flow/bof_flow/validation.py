"""Flows whose answers are known. Each function returns the solver's relative error."""

import math

import torch

from bof_flow.scene import Blower, Body, Domain, Scene
from bof_flow.solver import Solver, State

# Extrema on the centre lines at Re 100 (Botella and Peyret 1998): least u, greatest v, least v.
CAVITY_EXTREMA = (-0.21404, 0.17957, -0.25380)
CYLINDER_DRAG = 5.5795  # Schäfer and Turek 1996, case 2D-1


def taylor_green(cells: int) -> float:
    """The largest error of a decaying vortex after one second. The time step shrinks with the cells."""
    walls = dict.fromkeys(("left", "right", "bottom", "top"), "slip")
    domain = Domain.model_validate({"size": (math.pi, math.pi), "cells": cells, **walls})
    scene = Scene(domain=domain, viscosity=0.05, steps=cells, step_s=1 / cells)
    solver = Solver(scene, dtype=torch.float64)
    start = solver.initial(flow=lambda x, y: (x.sin() * y.cos(), -x.cos() * y.sin()))
    exact = start.velocity * math.exp(-2 * scene.viscosity)
    return float((_run(solver, start).velocity - exact).abs().max() / exact.abs().max())


def cavity(cells: int) -> float:
    """The worst of the three extrema in the lid-driven cavity at Re 100. `cells` is even."""
    solver = Solver(
        Scene(domain=Domain(cells=cells, top="wall", lid_speed=1), viscosity=0.01, steps=20, step_s=1)
    )
    u, v = solver.grid.faces(_run(solver).velocity[0])
    return cavity_error(float(u[:, cells // 2].min()), float(v[cells // 2].max()), float(v[cells // 2].min()))


def cavity_error(*extrema: float) -> float:
    return max(abs(found / known - 1) for found, known in zip(extrema, CAVITY_EXTREMA, strict=True))


def cylinder_drag(cells_per_diameter: int, length: float = 2.2) -> float:
    """The signed error of the steady drag on a cylinder in a channel at Re 20."""
    scene = Scene(
        domain=Domain(
            size=(length, 0.41), cells=round(10 * length * cells_per_diameter), right="open", top="wall"
        ),
        viscosity=1e-3,
        steps=25,
        step_s=0.2,
        blowers=(Blower(side="left", at=0.205, width=0.41, max_speed=0.3, profile="parabolic"),),
        bodies=(Body(radius=0.05, position=(0.2, 0.2), fixed=True),),
    )
    drag = float(_run(Solver(scene)).forces[0, 0, 0])
    return 2 * drag / (0.2**2 * 0.1) / CYLINDER_DRAG - 1


@torch.no_grad()
def _run(solver: Solver, start: State | None = None) -> State:
    return solver.rollout(solver.max_speeds.expand(solver.scene.steps, -1), start).final
