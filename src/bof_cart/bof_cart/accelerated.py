"""The accelerated cart: push a unit mass from rest to the origin in one second, with little force."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize

MAX_FORCE = 6.0
MAX_STEPS = 10_000
MAX_WEIGHT = 1e6
MAX_DISTANCE = 100.0

Number = Any  # a float, or an array with one float for each of several carts


@dataclass(frozen=True)
class Cart:
    """Minimise lambda_p x_n^2 + lambda_v v_n^2 + dt sum(u^2) over `n` forces with |u| <= MAX_FORCE."""

    n: int = 30
    lambda_p: float = 200.0
    lambda_v: float = 50.0

    def __post_init__(self) -> None:
        _check("n", self.n, 1, MAX_STEPS)
        _check("lambda_p", self.lambda_p, 0, MAX_WEIGHT)
        _check("lambda_v", self.lambda_v, 0, MAX_WEIGHT)

    @property
    def dt(self) -> float:
        return 1 / self.n

    def step(self, x: Number, v: Number, u: Number) -> tuple[Number, Number]:
        """Position and velocity after one step of constant force; this has no integration error."""
        return x + v * self.dt + u * self.dt**2 / 2, v + u * self.dt

    def effort(self, u: Number) -> Number:
        return self.dt * u**2

    def miss(self, x: Number, v: Number) -> Number:
        """The cost of ending at `x` with velocity `v`."""
        return self.lambda_p * x**2 + self.lambda_v * v**2


@dataclass(frozen=True)
class Trip:
    """n + 1 positions and velocities, n forces and their cost. Several carts add a last axis."""

    x: np.ndarray
    v: np.ndarray
    u: np.ndarray
    cost: Number


def _check(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise ValueError(f"{name} must be between {low:.0f} and {high:.0f}, not {value}")


def check_start(x0: float) -> None:
    _check("x0", x0, -MAX_DISTANCE, MAX_DISTANCE)


def drive(cart: Cart, x0: Number, force: Callable[[int, Number, Number], Number]) -> Trip:
    """The trip from rest at `x0` under the feedback law `force(step, x, v)`."""
    x, v, u = [x0], [x0 - x0], []
    for k in range(cart.n):
        u.append(force(k, x[k], v[k]))
        x_next, v_next = cart.step(x[k], v[k], u[k])
        x.append(x_next)
        v.append(v_next)
    forces = np.array(u)
    return Trip(np.array(x), np.array(v), forces, cart.effort(forces).sum(axis=0) + cart.miss(x[-1], v[-1]))


def follow(cart: Cart, x0: float, forces: np.ndarray) -> Trip:
    """The trip under forces that were fixed beforehand."""
    planned = forces.tolist()
    return drive(cart, x0, lambda k, x, v: planned[k])


def solve_exactly(cart: Cart, x0: float) -> Trip:
    """The optimum, from the conditions that it must meet.

    The best force is a straight line in time, cut off at the bound: u = clip(-p * lever - q), where
    p = lambda_p x_n and q = lambda_v v_n. Each of those two equations is monotonic, so has one root.
    """
    check_start(x0)
    lever = 1 - (np.arange(cart.n) + 0.5) * cart.dt  # the time left in which a step's push moves the cart

    def forces(p: float, q: float) -> np.ndarray:
        return np.clip(-p * lever - q, -MAX_FORCE, MAX_FORCE)

    def root(function: Callable[[float], float], bound: float) -> float:
        return optimize.brentq(function, -bound - 1, bound + 1, xtol=1e-15, maxiter=1000)

    def forces_given(p: float) -> np.ndarray:
        return forces(p, root(lambda q: q - cart.lambda_v * forces(p, q).mean(), cart.lambda_v * MAX_FORCE))

    def mismatch(p: float) -> float:
        return p - cart.lambda_p * (x0 + (lever * forces_given(p)).mean())

    return follow(cart, x0, forces_given(root(mismatch, cart.lambda_p * (abs(x0) + MAX_FORCE))))


def adjoint_gradient(cart: Cart, trip: Trip) -> np.ndarray:
    """The derivative of a trip's cost by each force, from one pass backward in time."""
    by_x, by_v = 2 * cart.lambda_p * trip.x[-1], 2 * cart.lambda_v * trip.v[-1]  # the adjoint state
    gradient = 2 * cart.dt * trip.u
    for k in reversed(range(cart.n)):
        gradient[k] += by_x * cart.dt**2 / 2 + by_v * cart.dt
        by_v += by_x * cart.dt
    return gradient


def solve_by_adjoint(cart: Cart, x0: float) -> Trip:
    """The optimum, by descent along the adjoint gradient from a cart that stands still."""
    check_start(x0)

    def cost_and_gradient(forces: np.ndarray) -> tuple[float, np.ndarray]:
        trip = follow(cart, x0, forces)
        return trip.cost, adjoint_gradient(cart, trip)

    trip = follow(cart, x0, np.zeros(cart.n))
    while True:  # L-BFGS-B can stall against the bound when the weights are large; a restart frees it
        forces = optimize.minimize(
            cost_and_gradient,
            trip.u,
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(-MAX_FORCE, MAX_FORCE),
            options={"ftol": 0, "gtol": 1e-12, "maxls": 100},
        ).x
        previous, trip = trip, follow(cart, x0, forces)
        if trip.cost >= previous.cost * (1 - 1e-14):
            return trip
