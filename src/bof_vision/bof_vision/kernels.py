"""What the detector's compiled stages share: reading colours between pixels, hue, and a small solver."""

import functools
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bof_vision.pixels import Layout, Pixels

Floats = NDArray[np.float64]
Probe = tuple[complex, complex, complex]
"""Weights of red, green and blue. The sum's real part is the amount of a ball's colour, 1 on the ball and 0
on its backdrop; the imaginary part is the amount of any other colour."""

_compiled: Any = functools.partial(
    njit, fastmath=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)
stage = _compiled()
kernel = _compiled(_nrt=False)
"""For functions that allocate nothing, and so need not count references to their arrays."""
_inlined = _compiled(_nrt=False, forceinline=True)


@_inlined
def _plane(data: Pixels, layout: Layout, first: int, x: float, y: float) -> float:
    column, row = int(x), int(y)
    fx, fy = x - column, y - row
    at = np.uint64(first + row * layout[4] + column * layout[3])
    across, down = np.uint64(layout[3]), np.uint64(layout[4])
    a, b = float(data[at]), float(data[at + across])
    c, d = float(data[at + down]), float(data[at + down + across])
    upper = a + fx * (b - a)
    return upper + fy * (c + fx * (d - c) - upper)


@_inlined
def colour_at(data: Pixels, layout: Layout, at: complex) -> tuple[float, float, float]:
    """Red, green and blue at u + iv. Outside the frame, red is negative."""
    scale = 1 / layout[0]
    x, y = at.real * scale, at.imag * scale
    if not (1 - scale <= x < layout[1] - 1.001 and 1 - scale <= y < layout[2] - 1.001):
        return -1.0, 0.0, 0.0
    return (
        _plane(data, layout, layout[5], x - layout[6] * scale, y - layout[7] * scale),
        _plane(data, layout, layout[8], x - layout[9] * scale, y - layout[10] * scale),
        _plane(data, layout, layout[11], x - layout[12] * scale, y - layout[13] * scale),
    )


@kernel
def amount(probe: Probe, r: float, g: float, b: float) -> complex:
    return complex(
        r * probe[0].real + g * probe[1].real + b * probe[2].real,
        r * probe[0].imag + g * probe[1].imag + b * probe[2].imag,
    )


@kernel
def hue_deg(r: float, g: float, b: float) -> int:
    high = max(r, g, b)
    scale = 60 / max(high - min(r, g, b), 1e-6)
    hue = (
        (g - b) * scale + 360 if high == r else (b - r) * scale + 120 if high == g else (r - g) * scale + 240
    )
    return int(hue + 0.5) % 360


@kernel
def add_solution(system: Floats, unknowns: Floats) -> None:
    """Solves a positive definite system, whose last column is its right side, and adds the result."""
    count = len(unknowns)
    for i in range(count):
        for row in range(count):
            factor = system[row, i] / system[i, i] * (row != i)
            for j in range(i, count + 1):
                system[row, j] -= factor * system[i, j]
    for i in range(count):
        unknowns[i] += system[i, count] / system[i, i]
