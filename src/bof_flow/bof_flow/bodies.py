"""Rigid bodies: their footprint on the grid, their exchange of momentum with the fluid, and contact.

A pose is (batch, 3): x, y and angle. A motion is its rate of change. Masses are per unit of depth and
of the fluid's density.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from bof_flow.grid import Grid
from bof_flow.scene import Body, Scene

# A box's corners take over from each other within this angle, in radians, so that a box lying flat
# neither chatters nor breaks the gradient.
_CORNER_BLEND = 0.05
# The floor is elastic: it takes up a body's weight over this fraction of the body's size. On a rigid floor,
# a lift too weak to raise the body would have no effect, and so no gradient to follow.
_FLOOR_GIVE = 0.1


class RigidBody:
    def __init__(self, body: Body, scene: Scene, placed: Callable[[Tensor], Tensor]) -> None:
        self.fixed, self.is_disc = body.fixed, body.size is None
        self.spacing, self.radius = scene.domain.spacing, body.radius or 0.0
        self.half = tuple(length / 2 for length in body.size or (0, 0))
        mass = body.density_ratio * body.area
        inertia = mass * (self.radius**2 / 2 + math.hypot(*self.half) ** 2 / 3)
        free = not body.fixed

        def constant(values: list) -> Tensor:
            return placed(torch.tensor(values, dtype=torch.float64))

        self.mobility = constant([free / mass, free / mass, free / inertia])
        # The fluid is solved without its hydrostatic pressure, whose only effect is this buoyancy.
        weight = scene.gravity * (mass - body.area)
        self.fall = constant([0, -free * weight / mass, 0])
        self.give = _FLOOR_GIVE * math.sqrt(body.area)
        self.wall_loads = constant([0, 0, max(weight, 0), max(-weight, 0)])
        self.walls = constant([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
        self.wall_offsets = constant([0, scene.domain.size[0], -scene.domain.floor, scene.domain.size[1]])
        self.wall_angles = constant([0, math.pi, math.pi / 2, -math.pi / 2])
        self.turn = constant([0, 0, 1])

    def footprint(self, pose: Tensor, grid: Grid) -> tuple[Tensor, Tensor]:
        """How much of each face the body covers, and its velocity there at unit spin: (batch, 2, n) each."""
        x, y, angle = pose[:, :, None, None].unbind(1)
        dx, dy = grid.x - x, grid.y - y
        if self.is_disc:
            # Near the rim this is the distance to it, with no square root to be singular at the centre.
            cover = self._edge(torch.addcmul(dx * dx, dy, dy) / (2 * self.radius), self.radius / 2)
        else:
            cos, sin = angle.cos(), angle.sin()
            along, across = torch.addcmul(cos * dx, sin, dy), torch.addcmul(cos * dy, -sin, dx)
            cover = self._edge(along.abs(), self.half[0]) * self._edge(across.abs(), self.half[1])
        return cover * grid.free, torch.stack([-dy[:, 0], dx[:, 1]], 1)

    def _edge(self, distance: Tensor, surface: float) -> Tensor:
        """Falls smoothly from 1 to 0 across the cell that holds the surface."""
        t = nn.functional.hardtanh(
            torch.rsub(distance, 0.5 + surface / self.spacing, alpha=1 / self.spacing), 0, 1
        )
        return t * t * torch.rsub(t, 3, alpha=2)

    def impulse(self, slip: Tensor, arm: Tensor) -> Tensor:
        """The momentum and angular momentum in the fluid's `slip` past the covered faces: (batch, 3)."""
        return torch.cat([slip.sum(2), (slip * arm).sum((1, 2))[:, None]], 1) * self.spacing**2

    def reach(self, angle: Tensor, direction: Tensor) -> tuple[Tensor | float, Tensor]:
        """The extent in a direction, and its derivative with respect to the body's angle."""
        if self.is_disc:
            return self.radius, torch.zeros_like(angle)
        turn = direction - angle
        cos, sin = turn.cos(), turn.sin()
        sign_cos, sign_sin = (cos / _CORNER_BLEND).tanh(), (sin / _CORNER_BLEND).tanh()
        a, b = self.half[0] * sign_cos, self.half[1] * sign_sin
        return a * cos + b * sin, a * sin - b * cos

    def off_walls(self, pose: Tensor, motion: Tensor, dt: Tensor) -> Tensor:
        """`motion` after the least frictionless impulses that keep the body inside for the next `dt`."""
        if self.fixed:
            return motion
        reach, lever = self.reach(pose[:, 2:], self.wall_angles)
        gaps = torch.addmm(self.wall_offsets, pose, self.walls.T) - reach
        if not torch.compiler.is_compiling() and self._is_clear(gaps, motion, dt):
            return motion
        normals = self.walls - lever[..., None] * self.turn
        response = normals * self.mobility
        overshoot = -(gaps / dt + (normals * motion[:, None]).sum(2))
        elastic = (1 - gaps / self.give).clamp(0, 1) ** 2 * (self.wall_loads * dt)
        impulses = torch.maximum(overshoot / (normals * response).sum(2), elastic)
        return motion + (response * impulses[..., None]).sum(1)

    @torch.no_grad()
    def _is_clear(self, gaps: Tensor, motion: Tensor, dt: Tensor) -> bool:
        """Whether no wall is within reach. Eager mode then saves the many small operations of contact."""
        travel = motion.abs().max().item() * dt.item() * (1 + sum(self.half))
        return gaps.min().item() > max(self.give, travel)


def rigid_velocity(motion: Tensor, arm: Tensor) -> Tensor:
    """A body's velocity on every face: (batch, 2, n)."""
    linear, spin = motion[..., None].split([2, 1], 1)
    return torch.addcmul(linear, spin, arm)


def collide(
    a: RigidBody, b: RigidBody, poses: tuple[Tensor, Tensor], motions: tuple[Tensor, Tensor], dt: Tensor
) -> tuple[Tensor, Tensor]:
    """Both motions after an inelastic, frictionless contact across the axis that best separates the two."""
    offset = (poses[1] - poses[0])[:, :2]
    angle_a, angle_b = (pose[:, 2:] for pose in poses)
    axes = [torch.atan2(offset[:, 1:], offset[:, :1])]
    for body, angle in (a, angle_a), (b, angle_b):
        if not body.is_disc:
            axes.append(angle + body.wall_angles)
    directions = torch.cat(axes, 1)
    cos, sin = directions.cos(), directions.sin()
    (reach_a, lever_a), (reach_b, lever_b) = a.reach(angle_a, directions), b.reach(angle_b, directions)
    gap, best = (offset[:, :1] * cos + offset[:, 1:] * sin - reach_a - reach_b).max(1, keepdim=True)
    # An axis that belongs to a box turns with it, which adds to that box's lever.
    sideways = offset[:, 1:] * cos - offset[:, :1] * sin
    of_a = (torch.arange(directions.shape[1], device=gap.device) <= 4) & (not a.is_disc)
    lever_a = torch.where(of_a, -lever_b - sideways, lever_a)
    lever_b = -lever_a - sideways

    def chosen(*columns: Tensor) -> Tensor:
        return torch.cat([column.expand_as(cos).gather(1, best) for column in columns], 1)

    normal_a, normal_b = chosen(-cos, -sin, -lever_a), chosen(cos, sin, -lever_b)
    opening = (normal_a * motions[0] + normal_b * motions[1]).sum(1, keepdim=True)
    mobility = (normal_a**2 * a.mobility + normal_b**2 * b.mobility).sum(1, keepdim=True)
    impulse = (-gap / dt - opening).relu() / mobility
    return motions[0] + impulse * normal_a * a.mobility, motions[1] + impulse * normal_b * b.mobility
