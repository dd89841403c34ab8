"""A scene with upward or sideways blowers and one disc in PhiFlow on JAX, its fastest set-up.

The steps are PhiFlow's usual ones: semi-Lagrangian advection, explicit diffusion and a masked
conjugate-gradient pressure solve. The disc feels the pressure alone, as in Ramos, Trost and Thuerey (2022).
Each step and each step's vector-Jacobian product are jitted.
"""

import math as scalar

import jax
import jax.numpy as jnp
import numpy as np
from phi.jax import flow as phi

from bof_flow.scene import SIDES
from bof_flow.validation import cavity_error

math = phi.math
_XY = phi.spatial("x,y")


def _solve(pressure, tolerance):
    return phi.Solve("CG", tolerance, 1e-5, x0=pressure, suppress=[phi.NotConverged, phi.Diverged])


def _arrays(velocity):
    return tuple(velocity.values[{"~vector": axis}].native("x,y") for axis in "xy")


def _field(template, arrays):
    parts = {axis: math.wrap(array, _XY) for axis, array in zip("xy", arrays, strict=True)}
    return template.with_values(math.stack(parts, phi.dual("vector")))


def simulation(scene, tolerance):
    """A function from speeds (steps, blowers) to the disc's path and the gradient of minus its sum of y."""
    domain, (disc,), dt, h = scene.domain, scene.bodies, scene.step_s, scene.domain.spacing
    sides = {side: phi.ZERO_GRADIENT if getattr(domain, side) == "open" else 0 for side in SIDES}
    boundary = {"x": (sides["left"], sides["right"]), "y": (sides["bottom"], sides["top"])}
    bounds = phi.Box(x=domain.size[0], y=domain.size[1])
    rest = phi.StaggeredGrid(0, boundary, bounds, x=domain.counts[0], y=domain.counts[1])
    _, no_pressure = phi.fluid.make_incompressible(rest)
    mass = disc.density_ratio * disc.area
    fall = jnp.array([0, -scene.gravity * (1 - 1 / disc.density_ratio)])

    # PhiFlow's walls have one velocity all along. So a blower feeds the cells next to its wall as a source,
    # and sets the velocity on their inner faces.
    sources = np.zeros((len(scene.blowers), *domain.counts), np.float32)
    streams = [np.zeros((len(scene.blowers), *array.shape), np.float32) for array in _arrays(rest)]
    for index, blower in enumerate(scene.blowers):
        axis, outward = SIDES[blower.side]
        edges = h * np.arange(domain.counts[1 - axis] + 1) - blower.at
        profile, wall = np.diff(edges.clip(-blower.width / 2, blower.width / 2)) / h, -(outward > 0)
        np.moveaxis(sources[index], axis, 0)[wall] = profile / h
        np.moveaxis(streams[axis][index], axis, 0)[wall] = -outward * profile
    kept = [1 - abs(stream).sum(0) for stream in streams]
    open_sides = phi.fluid._accessible_extrapolation(rest.boundary)

    def project(velocity, obstacle, source, guess):
        """`phi.fluid.make_incompressible`, with a source."""
        fluid = phi.CenteredGrid(~obstacle.geometry, open_sides, bounds, rest.resolution)
        faces = phi.field.stagger(fluid, math.minimum, rest.boundary)
        active = fluid.with_extrapolation(phi.extrapolation.NONE)
        velocity = phi.fluid.apply_boundary_conditions(velocity, obstacle)
        excess = phi.field.divergence(velocity)
        excess = excess.with_values(excess.values - source) * active
        pressure = math.solve_linear(
            phi.fluid.masked_laplace, excess, _solve(guess, tolerance), rest.boundary, faces, active
        )
        gradient = phi.field.spatial_gradient(pressure, rest.boundary, at="face")
        return velocity - gradient * faces, pressure.values.native("x,y")

    def step(state, speeds):
        arrays, pressure, position, motion = state
        velocity = _field(rest, arrays)
        velocity = phi.advect.semi_lagrangian(velocity, velocity, dt)
        substeps = scalar.ceil(4 * scene.viscosity * dt / h**2)
        velocity = phi.diffuse.explicit(velocity, scene.viscosity, dt, substeps)
        blown = zip(_arrays(velocity), kept, streams, strict=True)
        velocity = _field(rest, [a * keep + jnp.tensordot(speeds, stream, 1) for a, keep, stream in blown])
        vector = phi.channel(vector="x,y")
        sphere = phi.Sphere(math.wrap(position, vector), radius=disc.radius)
        obstacle = phi.Obstacle(sphere, velocity=math.wrap(motion, vector))
        source = math.wrap(jnp.tensordot(speeds, sources, 1), _XY)
        velocity, pressure = project(
            velocity, obstacle, source, no_pressure.with_values(math.wrap(pressure, _XY))
        )

        # The pressure just outside the disc, summed round it. PhiFlow's pressure includes the time step.
        angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
        normals = jnp.array([np.cos(angles), np.sin(angles)])
        points = (position[:, None] + (disc.radius + 1.5 * h) * normals) / h - 0.5
        around = jax.scipy.ndimage.map_coordinates(pressure, list(points), order=1, mode="nearest")
        impulse = -2 * np.pi * disc.radius * (around * normals).mean(1)
        moved = position + dt * (motion + impulse / mass + dt * fall)
        moved = jnp.clip(
            moved, jnp.array([0, domain.floor]) + disc.radius, jnp.array(domain.size) - disc.radius
        )
        return _arrays(velocity), pressure, moved, (moved - position) / dt

    forward = jax.jit(lambda state, speeds: jax.vjp(step, state, speeds))
    backward = jax.jit(lambda pullback, cotangent: pullback(cotangent))
    start = _arrays(rest), no_pressure.values.native("x,y"), np.array(disc.position), np.array(disc.velocity)
    start = jax.tree.map(lambda part: jnp.asarray(part, jnp.float32), start)

    def run(speeds):
        state, pullbacks, path, gradient = start, [], [], []
        for row in speeds:
            state, pullback = forward(state, row)
            pullbacks.append(pullback)
            path.append(state[2])
        cotangent = jax.tree.map(jnp.zeros_like, state)
        for pullback in reversed(pullbacks):
            cotangent = (*cotangent[:2], cotangent[2] + jnp.array([0.0, -1.0]), cotangent[3])
            cotangent, row = backward(pullback, cotangent)
            gradient.append(row)
        return np.array(path), np.array(gradient[::-1])

    return run


def cavity(cells, tolerance):
    """The error of the same steps on the case of `bof_flow.validation.cavity`."""
    rest = phi.StaggeredGrid(
        0, {"x": 0, "y-": 0, "y+": phi.vec(x=1, y=0)}, phi.Box(x=1, y=1), x=cells, y=cells
    )
    _, no_pressure = phi.fluid.make_incompressible(rest)
    dt = min(1 / cells, 0.24 / (0.01 * cells**2))

    @jax.jit
    def step(arrays, pressure):
        velocity = _field(rest, arrays)
        velocity = phi.diffuse.explicit(phi.advect.semi_lagrangian(velocity, velocity, dt), 0.01, dt)
        guess = no_pressure.with_values(math.wrap(pressure, _XY))
        velocity, pressure = phi.fluid.make_incompressible(velocity, (), _solve(guess, tolerance))
        return _arrays(velocity), pressure.values.native("x,y")

    arrays, pressure = _arrays(rest), no_pressure.values.native("x,y")
    for _ in range(round(20 / dt)):
        arrays, pressure = step(arrays, pressure)
    u, v = arrays[0][cells // 2 - 1], arrays[1][:, cells // 2 - 1]
    return cavity_error(float(u.min()), float(v.max()), float(v.min()))
