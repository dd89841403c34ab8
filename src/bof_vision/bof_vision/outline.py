"""The fine search: rays from a blob find its outline, and a circle through that gives the ball's centre.

Along the rays we read how much of the ball's hue a pixel holds. White adds none, so highlights and glare
leave the outline in place. What hides part of a ball gives points inside the circle, and those are left out.
"""

import numpy as np
from numba import float64, njit
from numpy.typing import NDArray

from bof_vision.pixels import BYTES, LAYOUT, Pixels

RAYS = 48
SAMPLES = 40
MIN_SUPPORT = 0.36
"""The share of a ball's outline that must be seen."""
MIN_ARC = 0.22
"""The share that must be seen in one piece."""
MAX_SPILL = 0.16
"""The share of the outline beyond which the ball's colour may go on."""
TOLERANCE = 0.065
"""How far a point of the outline may lie off the circle, in radii."""

_COS, _SIN = np.cos(np.arange(RAYS) * 2 * np.pi / RAYS), np.sin(np.arange(RAYS) * 2 * np.pi / RAYS)
_NO_EDGE, _NO_END = -1.0, -2.0

Floats = NDArray[np.float64]
Layout = tuple[int, ...]
_kernel = njit(fastmath=True, error_model="numpy", _nrt=False)


@_kernel
def _plane(data: Pixels, layout: Layout, first: int, x: float, y: float) -> float:
    """One colour, interpolated at cell coordinates that lie inside the frame."""
    column, row = int(x), int(y)
    fx, fy = x - column, y - row
    at = np.uint64(first + row * layout[4] + column * layout[3])
    across, down = np.uint64(layout[3]), np.uint64(layout[4])
    a, b = float(data[at]), float(data[at + across])
    c, d = float(data[at + down]), float(data[at + down + across])
    upper = a + fx * (b - a)
    return upper + fy * (c + fx * (d - c) - upper)


@_kernel
def _opponent(r: float, g: float, b: float) -> complex:
    """A colour without its grey: the angle is its hue."""
    return complex(r - 0.5 * (g + b), 0.8660254 * (g - b))


@_kernel
def _read_ray(data: Pixels, layout: Layout, hue: complex, start: complex, step: complex, out: Floats) -> int:
    """Fills `out` with the amount of the hue, and returns how many samples lay in the frame."""
    scale = 1 / layout[0]
    for k in range(len(out)):
        x, y = (start.real + k * step.real) * scale, (start.imag + k * step.imag) * scale
        if not (1 - scale <= x < layout[1] - 1 and 1 - scale <= y < layout[2] - 1):
            return k
        colour = hue.conjugate() * _opponent(
            _plane(data, layout, layout[5], x - layout[6] * scale, y - layout[7] * scale),
            _plane(data, layout, layout[8], x - layout[9] * scale, y - layout[10] * scale),
            _plane(data, layout, layout[11], x - layout[12] * scale, y - layout[13] * scale),
        )
        out[k] = max(colour.real - 0.5 * abs(colour.imag), 0.0)
    return len(out)


@_kernel
def _edge(ray: Floats, count: int, beyond: Floats, chroma: float) -> float:
    """The sample at which the hue falls for good: the middle of a sharp step or of a blurred ramp."""
    highest = 0.0
    for k in range(count - 1, -1, -1):
        beyond[k] = highest = max(highest, ray[k])
    best, first, last = 0.0, 0, 0
    for span, weight in ((2, 1.0), (4, 0.75), (7, 0.57), (11, 0.45)):
        for k in range(count - span):
            fall = weight * (ray[k] - beyond[k + span])
            if fall > best:
                best, first, last = fall, k, k + span
    first, last = max(first - 1, 0), min(last + 1, count - 1)
    if best == 0 or ray[first] - ray[last] < 0.12 * chroma + 3:
        return _NO_END if count == len(ray) and ray[count - 1] > 0.5 * chroma else _NO_EDGE
    inside, outside, edge = max(ray[first], ray[first + 1]), ray[last], first + 0.5
    for k in range(first + 1, last):
        edge += min(max((ray[k] - outside) / (inside - outside), 0.0), 1.0)
    return edge


@_kernel
def _circle(reach: Floats, every: int, least: float, most: float, slack: float) -> tuple[float, float, float]:
    """The circle through three rays' ends that most others lie on, and few outside. Radius 0 if none."""
    best, circle = 0.0, (0.0, 0.0, 0.0)
    for gap in (RAYS // 3, RAYS // 6, RAYS // 12):
        for i in range(0, RAYS, 2):
            j, k = (i + gap) % RAYS, (i + 2 * gap) % RAYS
            if min(reach[i], reach[j], reach[k]) <= 0:
                continue
            ax, ay = reach[i] * _COS[i], reach[i] * _SIN[i]
            bx, by = reach[j] * _COS[j] - ax, reach[j] * _SIN[j] - ay
            cx, cy = reach[k] * _COS[k] - ax, reach[k] * _SIN[k] - ay
            area = 2 * (bx * cy - by * cx)
            if area < 1e-6:
                continue
            b2, c2 = bx * bx + by * by, cx * cx + cy * cy
            x, y = (cy * b2 - by * c2) / area, (bx * c2 - cx * b2) / area
            radius, x, y = np.sqrt(x * x + y * y), x + ax, y + ay
            if not least <= radius <= most:
                continue
            score, scale = 0.0, 1 / (2 * radius * (TOLERANCE * radius + slack))
            for n in range(0, RAYS, every):
                if reach[n] > 0:
                    off = ((reach[n] * _COS[n] - x) ** 2 + (reach[n] * _SIN[n] - y) ** 2 - radius**2) * scale
                    score += max(1 - off * off, -0.5 if off > 0 else 0.0)
            if score > best:
                best, circle = score, (x, y, radius)
        if best > 0.85 * RAYS / every:
            break
    return circle


@_kernel
def _settle(reach: Floats, fit: Floats, slack: float, off: Floats, system: Floats) -> None:
    """Refines `fit` (x, y, radius, two terms of ellipticity); `off` gets each ray's error in tolerances."""
    for remaining in range(3, -1, -1):
        system[:] = 0
        for n in range(RAYS):
            off[n] = 9.0 if reach[n] == _NO_END else -9.0
            if reach[n] <= 0:
                continue
            x, y = reach[n] * _COS[n] - fit[0], reach[n] * _SIN[n] - fit[1]
            distance = np.sqrt(x * x + y * y) + 1e-9
            x, y = x / distance, y / distance
            terms = (x, y, 1.0, x * x - y * y, 2 * x * y)
            error = distance - fit[2] - fit[3] * terms[3] - fit[4] * terms[4]
            off[n] = error / (TOLERANCE * fit[2] + slack)
            weight = max(1 - (off[n] / 1.3) ** 2, 0.0) ** 2
            for i in range(5):
                for j in range(5):
                    system[i, j] += weight * terms[i] * terms[j]
                system[i, 5] += weight * terms[i] * error
        if remaining == 0:
            return
        for i in range(5):  # a short arc cannot tell an ellipse from a shift, so it stays a circle
            system[i, i] += 1e-3 if i < 3 else 3.0
            system[i, 5] -= 0.0 if i < 3 else 3.0 * fit[i]
        for i in range(5):
            for row in range(5):
                factor = system[row, i] / system[i, i] * (row != i)
                for j in range(6):
                    system[row, j] -= factor * system[i, j]
        for i in range(5):
            fit[i] += system[i, 5] / system[i, i]


@_kernel
def _support(off: Floats, filled: Floats) -> float:
    """The share of the outline that lies on the circle, or 0 if the shape is not a ball's."""
    on = solid = spill = arc = longest = 0
    for n in range(RAYS):
        on += abs(off[n]) < 1
        solid += abs(off[n]) < 1 and filled[n] > 0
        spill += off[n] > 1.3
    for n in range(2 * RAYS):
        arc = arc + 1 if min(abs(off[n % RAYS]), abs(off[(n + 1) % RAYS])) < 1 else 0
        longest = max(longest, arc - 1)
    if on < MIN_SUPPORT * RAYS or longest < MIN_ARC * RAYS or spill > MAX_SPILL * RAYS or solid < 0.4 * on:
        return 0.0
    return on / RAYS


@njit(
    float64[:, ::1](BYTES, LAYOUT, float64[:, ::1], float64, float64, float64),
    cache=True,
    nogil=True,
    fastmath=True,
    error_model="numpy",
)
def fit_discs(
    data: Pixels, layout: Layout, blobs: Floats, least_px: float, most_px: float, guess_px: float
) -> Floats:
    """The blobs that are discs with a radius in this range, fitted, with their support as a last column."""
    discs, found = np.empty((len(blobs), 8)), 0
    samples, beyond, reach, off, filled = (
        np.empty(SAMPLES),
        np.empty(SAMPLES),
        np.empty(RAYS),
        np.empty(RAYS),
        np.empty(RAYS),
    )
    fit, system, slack = np.empty(5), np.empty((5, 6)), 0.15 * layout[0]
    for blob in blobs:
        centre, radius = complex(blob[1], blob[2]), max(blob[3], guess_px)
        known = False
        for disc in discs[:found]:
            known |= disc[0] == blob[0] and abs(complex(disc[1], disc[2]) - centre) < 1.2 * disc[3]
        if known:
            continue
        colour = _opponent(blob[4], blob[5], blob[6])
        chroma, support = abs(colour) + 1e-9, 0.0
        for attempt in range(4):
            # The first look is wide and sparse. Later ones start from the circle, and stay close to it.
            near, far, count, every = (0.0, 2.4, 26, 2) if attempt == 0 else (0.45, 1.55, 19, 1)
            step, ray = radius * (far - near) / (count - 1), samples[:count]
            for n in range(0, RAYS, every):
                along = complex(_COS[n], _SIN[n])
                read = _read_ray(
                    data, layout, colour / chroma, centre + near * radius * along, step * along, ray
                )
                edge = _edge(ray, read, beyond, chroma)
                reach[n] = near * radius + edge * step if edge >= 0 else edge
                filled[n] = ray[0] - 0.25 * beyond[0]
            x, y, size = _circle(reach, every, least_px, most_px, slack if attempt else slack + 0.3 * step)
            support = 0.0
            if size == 0:
                break
            if attempt:
                fit[0], fit[1], fit[2], fit[3], fit[4] = x, y, size, 0.0, 0.0
                _settle(reach, fit, slack, off, system)
                x, y, size, support = fit[0], fit[1], fit[2], _support(off, filled)
            moved = np.sqrt(x * x + y * y) + abs(size - radius)
            centre, radius = centre + complex(x, y), size
            if attempt and moved < 0.1 * radius:
                break
        if support > 0 and least_px <= radius <= most_px:
            disc, found = discs[found], found + 1
            for i in range(7):
                disc[i] = blob[i]
            disc[1], disc[2], disc[3], disc[7] = centre.real, centre.imag, radius, support
    return discs[:found]
