"""The solver against flows whose answers are known."""

import math

import pytest
import torch

from bof_flow import Body, Domain, Scene, Solver, validation


def test_taylor_green_vortex_decays_with_second_order_error():
    coarse, medium, fine = (validation.taylor_green(cells) for cells in (8, 16, 32))
    assert fine < 2e-4
    assert math.log2(coarse / medium) > 1.8
    assert math.log2(medium / fine) > 1.8


def test_cavity_at_reynolds_100():
    assert validation.cavity(48) < 0.02


def test_schaefer_turek_drag():
    assert abs(validation.cylinder_drag(20)) < 0.05


@pytest.mark.parametrize("density_ratio", [1.1, 2, 10])
def test_a_released_disc_drags_its_added_mass_along(density_ratio):
    disc = Body(radius=0.08, position=(0.5, 0.5), density_ratio=density_ratio)
    scene = Scene(domain=Domain(cells=96), viscosity=1e-6, step_s=0.005, bodies=[disc])
    speed = Solver(scene).rollout(torch.zeros(20, 0)).final.motions[0, 0, 1]
    # Potential flow without walls; they and the grid's smearing of the surface add a little mass.
    assert speed / 0.1 == pytest.approx(-9.81 * (density_ratio - 1) / (density_ratio + 1), rel=0.12)


def test_a_free_disc_turns_with_a_vortex():
    sides = dict.fromkeys(["left", "right", "bottom", "top"], "slip")
    disc = Body(radius=0.25, position=(math.pi / 2, math.pi / 2), density_ratio=1)
    domain = Domain(size=(math.pi, math.pi), cells=48, **sides)
    solver = Solver(Scene(domain=domain, viscosity=0.05, step_s=0.1, bodies=[disc]))
    start = solver.initial(flow=lambda x, y: (x.sin() * y.cos(), -x.cos() * y.sin()))
    spin = solver.rollout(torch.zeros(30, 0), start).final.motions[0, 0, 2]
    assert spin == pytest.approx(math.exp(-2 * 0.05 * 3), rel=0.08)
