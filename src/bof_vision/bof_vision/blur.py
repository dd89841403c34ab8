"""A fast ball has no sharp outline, so a picture of a lit sphere in motion is fitted to it.

Lengths are in radii of the first guess. The unknowns are the centre (2), the radius, half the path during the
exposure (2), the ambient light, and the lamp (3).
"""

import numpy as np
from numpy.typing import NDArray

from bof_vision.kernels import Floats, Probe, add_solution, amount, colour_at, kernel, stage
from bof_vision.pixels import Layout, Pixels

GRID = 24
REACH = 1.55
INSTANTS = 5
ITERATIONS = 7
UNKNOWNS = 9
DIMMER, BRIGHTER = 0.04, 0.15
"""Errors beyond which a point counts less. Logos, highlights and things in front all take colour away."""

_N = GRID * GRID
_ERROR, _WEIGHT = UNKNOWNS * _N, (UNKNOWNS + 1) * _N
_f = np.float32  # single precision lets the loops run eight points at a time

Singles = NDArray[np.float32]


@kernel
def _linearise(points: Singles, fit: Floats, softness: float, noise: float, rows: Singles) -> None:
    """Fills `rows` with each point's derivatives, error and weight. Only the rim moves the sphere."""
    x, y, seen, trust = points[0], points[1], points[2], points[3]
    rows[:] = 0
    inverse, slope, share = _f(1 / fit[2]), _f(1 / softness), _f(1 / INSTANTS)
    radius, ambient, lx, ly, lz = _f(fit[2]), _f(fit[5]), _f(fit[6]), _f(fit[7]), _f(fit[8])
    for instant in range(INSTANTS):
        t = _f((2 * instant + 1) / INSTANTS - 1)
        cx, cy = _f(fit[0] + t * fit[3]), _f(fit[1] + t * fit[4])
        for i in range(_N):
            dx, dy = x[i] - cx, y[i] - cy
            distance = np.sqrt(dx * dx + dy * dy + _f(1e-6))
            depth = min(max((radius - distance) * slope + _f(0.5), _f(0)), _f(1))
            cover = share * depth * depth * (_f(3) - _f(2) * depth)
            ex, ey, lean = dx / distance, dy / distance, min(distance * inverse, _f(0.97))
            nx, ny, nz = ex * lean, ey * lean, np.sqrt(_f(1) - lean * lean)
            lamp = lx * nx + ly * ny + lz * nz
            lit, shade = cover if lamp > 0 else _f(0), ambient + max(lamp, _f(0))
            rim = share * _f(6) * depth * (_f(1) - depth) * slope * shade
            rows[i] += rim * ex
            rows[i + _N] += rim * ey
            rows[i + 2 * _N] += rim
            rows[i + 3 * _N] += rim * ex * t
            rows[i + 4 * _N] += rim * ey * t
            rows[i + 5 * _N] += cover
            rows[i + 6 * _N] += lit * nx
            rows[i + 7 * _N] += lit * ny
            rows[i + 8 * _N] += lit * nz
            rows[i + _ERROR] -= cover * shade
    below, above = _f(1 / (DIMMER + 1.7 * noise)), _f(1 / (BRIGHTER + 1.7 * noise))
    for i in range(_N):
        rows[i + _ERROR] = error = rows[i + _ERROR] + seen[i]
        error *= above if error > 0 else below
        rows[i + _WEIGHT] = trust[i] / ((_f(1) + error * error) * (_f(1) + error * error))


@kernel
def _normal_equations(rows: Singles, system: Floats) -> None:
    weights = rows[_WEIGHT:]
    for a in range(UNKNOWNS):
        for b in range(a, UNKNOWNS + 1):
            first, second, total = rows[a * _N :], rows[b * _N :], _f(0)
            for i in range(_N):
                total += first[i] * second[i] * weights[i]
            system[a, b] = total
            if b < UNKNOWNS:
                system[b, a] = total
        system[a, a] += 2.5  # damping


@stage
def fit_blur(
    data: Pixels,
    layout: Layout,
    probe: Probe,
    noise: float,
    centre: complex,
    radius: float,
    sweep: complex,
    known_px: float,
) -> tuple[complex, float]:
    """A better centre and radius. `known_px` is the radius that the calibration expects, or 0."""
    points, rows = np.empty((4, _N), np.float32), np.empty(_WEIGHT + _N, np.float32)
    for n in range(_N):
        x, y = (2 * (n % GRID) + 1 - GRID) * REACH / GRID, (2 * (n // GRID) + 1 - GRID) * REACH / GRID
        r, g, b = colour_at(data, layout, centre + complex(x * radius, y * radius))
        colour = amount(probe, r, g, b)
        foreign = max(abs(colour.imag) - 0.2 * max(colour.real, 0.0), -colour.real) / (0.1 + 1.3 * noise)
        points[0, n], points[1, n], points[2, n], points[3, n] = (
            x,
            y,
            colour.real,
            (r >= 0) / (1 + foreign**2),
        )
    fit, system = np.empty(UNKNOWNS), np.empty((UNKNOWNS, UNKNOWNS + 1))
    fit[0], fit[1], fit[2] = 0.0, 0.0, known_px / radius if known_px else 1.0
    fit[3], fit[4], fit[5], fit[6], fit[7], fit[8] = (
        sweep.real / radius,
        sweep.imag / radius,
        0.45,
        0.0,
        0.0,
        0.7,
    )
    for _ in range(ITERATIONS):
        softness = np.sqrt(max(2 * layout[0] / radius, 0.1) ** 2 + 0.2 * (fit[3] ** 2 + fit[4] ** 2))
        _linearise(points, fit, softness, noise, rows)
        _normal_equations(rows, system)
        if known_px:
            system[2, 2] += 200
            system[2, UNKNOWNS] += 200 * (known_px / radius - fit[2])
        add_solution(system, fit)
    if not (fit[0] ** 2 + fit[1] ** 2 < 0.09 and 0.7 < fit[2] < 1.4):
        return centre, radius
    # The outline errs in other ways than this fit does, so it keeps a say.
    return centre + complex(fit[0], fit[1]) * (0.75 * radius), fit[2] * radius
