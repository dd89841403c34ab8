"""Incompressible Navier-Stokes with two-way coupled rigid bodies: batched and differentiable."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from bof_flow.bodies import RigidBody, collide, rigid_velocity
from bof_flow.grid import Grid
from bof_flow.scene import Scene

MAX_SUBSTEPS = 1000
# Three-stage Runge-Kutta (Wicker and Skamarock) is stable to 1.73 for advection and 2.51 for diffusion.
_STAGES = (1 / 3, 1 / 2)
_ADVECTION_LIMIT, _DIFFUSION_LIMIT = 1.7, 2.4


class FlowError(ValueError):
    """A simulation that cannot be run as asked. The message is one line that names the cause."""


class State(NamedTuple):
    velocity: Tensor
    """(batch, 2, n), in the layout of `Grid`."""
    pressure_gradient: Tensor
    """Over the density, in the same layout; less the part that speeds up the blowers' potential flow."""
    poses: Tensor
    """(batch, bodies, 3): x, y, angle."""
    motions: Tensor
    """(batch, bodies, 3): the rates of the poses."""
    forces: Tensor
    """(batch, bodies, 3): the flow's force and torque, per unit of depth and of the fluid's density."""
    speeds: Tensor
    """(batch, blowers)."""


class Rollout(NamedTuple):
    poses: Tensor
    """(batch, steps + 1, bodies, 3), from the initial state on."""
    final: State


class _Recomputed(torch.autograd.Function):
    """Keeps only a function's inputs, and runs it again for its gradient.

    torch.utils.checkpoint still records the graph, whose small nodes pin the freed fields in the heap, so
    that on the CPU it saves next to nothing. Its reentrant form does not work with torch.autograd.grad.
    """

    @staticmethod
    def forward(ctx: Any, function: Callable, *inputs: Tensor) -> tuple[Tensor, ...]:
        ctx.function = function
        ctx.save_for_backward(*inputs)
        return function(*inputs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        inputs = [tensor.detach().requires_grad_() for tensor in ctx.saved_tensors]
        with torch.enable_grad():
            outputs = ctx.function(*inputs)
        return None, *torch.autograd.grad(outputs, inputs, grads, allow_unused=True)


class Solver:
    """Simulates a scene. `compiled` makes it faster after a wait, and needs a C++ compiler on the CPU."""

    def __init__(
        self,
        scene: Scene,
        *,
        dtype: torch.dtype = torch.float32,
        device: torch.device | str = "cpu",
        compiled: bool = False,
    ) -> None:
        def placed(constant: Tensor) -> Tensor:
            return constant.to(device, dtype, copy=True).contiguous()

        self.scene = scene
        self.grid = Grid(scene, placed)
        self.bodies = [RigidBody(body, scene, placed) for body in scene.bodies]
        self.max_speeds = placed(torch.tensor([b.max_speed for b in scene.blowers], dtype=torch.float64))
        self._advance: Callable = torch.compile(self._substep, dynamic=False) if compiled else self._substep

    def initial(self, batch: int = 1, flow: Callable[[Tensor, Tensor], tuple] | None = None) -> State:
        """Fluid at rest, or moving as `flow(x, y) -> (u, v)` says, with the blowers off."""
        grid, bodies = self.grid, self.scene.bodies
        poses = grid.x.new_tensor([[*body.position, body.angle] for body in bodies]).reshape(1, -1, 3)
        motions = grid.x.new_tensor([[*body.velocity, body.spin] for body in bodies]).reshape(poses.shape)
        velocity = grid.rest[None]
        if flow is not None:
            velocity = velocity + grid.free * torch.stack([flow(grid.x[i], grid.y[i])[i] for i in (0, 1)])
        for body, pose, motion in zip(self.bodies, poses.unbind(1), motions.unbind(1), strict=True):
            cover, arm = body.footprint(pose, grid)
            velocity = velocity.lerp(rigid_velocity(motion, arm), cover)
        velocity = velocity - grid.correction(velocity)
        pressure_gradient = grid.correction(grid.acceleration(velocity))
        parts = velocity, pressure_gradient, poses, motions, 0 * motions, 0 * self.max_speeds[None]
        return State(*(part.repeat_interleave(batch, 0) for part in parts))

    def rollout(self, speeds: Tensor, state: State | None = None, *, checkpoint: bool = False) -> Rollout:
        """Runs the blowers at `speeds`: (batch, steps, blowers) in m/s, or (steps, blowers) for one run.

        With `checkpoint`, only each step's state is kept for the gradient, and the rest is recomputed.
        """
        speeds = speeds.to(self.max_speeds)
        speeds = speeds[None] if speeds.ndim == 2 else speeds
        if speeds.ndim != 3 or speeds.shape[2] != len(self.max_speeds) or not len(speeds):
            raise FlowError(
                f"expected speeds of shape (batch, steps, {len(self.max_speeds)}): {speeds.shape}"
            )
        if not ((speeds >= 0) & (speeds <= self.max_speeds)).all():
            raise FlowError("every blower's speed must lie between 0 and its max_speed")
        state = state or self.initial(len(speeds))
        if len(state.velocity) != len(speeds):
            raise FlowError(f"the state holds a batch of {len(state.velocity)}, the speeds of {len(speeds)}")
        if speeds.requires_grad and torch.is_grad_enabled():
            # The first substeps then have the signature of all the others, and share their compiled code.
            state = State(*(part if part.requires_grad else part.detach().requires_grad_() for part in state))
        poses = [state.poses]
        needed = self.substeps_needed(state)
        if needed == math.inf:
            raise FlowError("the initial flow is not finite")
        # Blowers ramp to their new speeds, since a jump would take infinite pressure.
        speeds = torch.cat([state.speeds[:, None], speeds], 1)
        for rates in (speeds.diff(dim=1) / self.scene.step_s).unbind(1):
            state, needed = self._stable_step(state, rates, needed, checkpoint)
            poses.append(state.poses)
        return Rollout(torch.stack(poses, 1), state._replace(speeds=speeds[:, -1]))

    def _stable_step(
        self, state: State, rates: Tensor, needed: float, checkpoint: bool
    ) -> tuple[State, float]:
        """One step, done again in shorter pieces for as long as its outcome shows that they were too long."""
        while needed <= MAX_SUBSTEPS:
            count = math.ceil(needed)
            step, inputs = partial(self._step, count), (rates, *state[:4])
            parts = _Recomputed.apply(step, *inputs) if checkpoint else step(*inputs)
            after = State._make([*parts, state.speeds])
            needed = self.substeps_needed(after)
            if needed <= count:
                return after, needed
            needed = min(needed, 2 * count)
        raise FlowError(
            f"a step of {self.scene.step_s:g} s would need more than {MAX_SUBSTEPS} substeps to be stable: "
            "shorten step_s, or lower the speeds, the gravity or the viscosity"
        )

    @torch.no_grad()
    def substeps_needed(self, state: State) -> float:
        """Into how many pieces a step from `state` must be cut to be stable; not rounded."""
        scene, h = self.scene, self.grid.spacing
        advection = state.velocity.abs().sum(1).max().item() / h
        if not math.isfinite(advection):
            return math.inf
        return scene.step_s * math.hypot(
            advection / _ADVECTION_LIMIT, 8 * scene.viscosity / h**2 / _DIFFUSION_LIMIT
        )

    def _step(self, count: int, rates: Tensor, *parts: Tensor) -> tuple[Tensor, ...]:
        """Takes the first four parts of a `State`, and returns the first five."""
        ramp = rates.mm(self.grid.streams.flatten(1)).view_as(parts[0])
        dt = rates.new_full((), self.scene.step_s / count)
        for _ in range(count):
            parts = self._advance(*parts[:4], ramp, dt)
        return parts

    def _substep(
        self,
        velocity: Tensor,
        pressure_gradient: Tensor,
        poses: Tensor,
        motions: Tensor,
        ramp: Tensor,
        dt: Tensor,
    ) -> tuple[Tensor, ...]:
        grid = self.grid
        poses = torch.addcmul(poses, motions, dt)
        footprints = [
            body.footprint(pose, grid) for body, pose in zip(self.bodies, poses.unbind(1), strict=True)
        ]

        # Runge-Kutta with the last pressure, so that one projection serves all stages.
        forcing = ramp - pressure_gradient - grid.backflow_drag(velocity)
        fluid_dt, stage = dt, velocity
        for cover, _ in footprints:
            fluid_dt = fluid_dt * (1 - cover)
        for fraction in _STAGES:
            stage = torch.addcmul(velocity, fluid_dt, grid.acceleration(stage) + forcing, value=fraction)
        velocity = torch.addcmul(velocity, dt, grid.acceleration(stage) + forcing)

        forces = motions
        if self.bodies:
            velocity, motions, forces = self._couple(velocity, poses, motions, footprints, dt)
        correction = grid.correction(velocity)
        return velocity - correction, torch.addcdiv(pressure_gradient, correction, dt), poses, motions, forces

    def _couple(
        self,
        velocity: Tensor,
        poses: Tensor,
        motions: Tensor,
        footprints: list[tuple[Tensor, Tensor]],
        dt: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Hands each body the momentum that the fluid under it has gained, then makes that fluid rigid."""
        bodies, pose, motion = self.bodies, poses.unbind(1), list(motions.unbind(1))
        impulses = []
        for i, (body, (cover, arm)) in enumerate(zip(bodies, footprints, strict=True)):
            impulses.append(body.impulse(cover * (velocity - rigid_velocity(motion[i], arm)), arm))
            motion[i] = torch.addcmul(motion[i], impulses[i], body.mobility) + dt * body.fall
        for i, j in itertools.combinations(range(len(bodies)), 2):
            if not (bodies[i].fixed and bodies[j].fixed):
                motion[i], motion[j] = collide(
                    bodies[i], bodies[j], (pose[i], pose[j]), (motion[i], motion[j]), dt
                )
        for i, (body, (cover, arm)) in enumerate(zip(bodies, footprints, strict=True)):
            motion[i] = body.off_walls(pose[i], motion[i], dt)
            velocity = velocity.lerp(rigid_velocity(motion[i], arm), cover)
        return velocity, torch.stack(motion, 1), torch.stack(impulses, 1) / dt
