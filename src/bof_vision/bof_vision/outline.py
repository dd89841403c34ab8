"""A ball's outline: rays from inside it find where its colour ends, and a circle is laid through their ends.

White holds none of a ball's colour, so highlights and glare leave the outline in place. What hides part of a
ball gives points inside the circle, and those are left out.
"""

import numpy as np

from bof_vision.kernels import Floats, Probe, add_solution, amount, colour_at, kernel, stage
from bof_vision.pixels import Layout, Pixels

RAYS = 48
SAMPLES = 26
MIN_SUPPORT = 0.36
"""The share of a ball's outline that must be seen."""
MIN_ARC = 0.22
"""The share that must be seen in one piece."""
MAX_SPILL = 0.2
"""Rays whose colour goes on past the circle, for each that ends on it, unless a long arc vouches for it."""
TOLERANCE = 0.065
"""How far a point of the outline may lie off the circle, in radii."""

DIRECTIONS = np.exp(2j * np.pi * np.arange(RAYS) / RAYS)
_COS, _SIN = DIRECTIONS.real.copy(), DIRECTIONS.imag.copy()
_NO_EDGE, _NO_END = -1.0, -2.0
# What is known of each ray: how far its edge is, and how soft; how far to trust it; whether the ball's
# colour reaches inwards; and how many tolerances the edge lies outside the circle.
_REACH, _SOFTNESS, _TRUST, _FILLED, _OFF = range(5)


@kernel
def _edge(ray: Floats, beyond: Floats, noise: float) -> tuple[float, float]:
    """Where the colour falls for good, be it in a step or a ramp, and how far its foot lies beyond that."""
    count, highest = len(ray), 0.0
    for k in range(count - 1, -1, -1):
        beyond[k] = highest = max(highest, ray[k])
    best, first, last = 0.0, 0, 0
    for k in range(count - 2):
        level, end = ray[k], count - 1
        scale = 1 / (level + 0.5 + noise)  # so that the step of a dark rim outweighs the shading before it
        for span, weight in ((2, 1.0), (4, 0.8), (7, 0.67), (11, 0.57)):
            fall = weight * scale * (level - beyond[min(k + span, end)])
            if fall > best:
                best, first, last = fall, k, k + span
    first, last = max(first - 1, 0), min(last + 1, count - 1)
    if best == 0 or ray[first] - ray[last] < 0.12 + noise:
        return _NO_EDGE, 0.0
    while last + 1 < count and ray[last] > 0.05 * ray[first] and beyond[last + 1] < ray[last]:
        last += 1
    scale, middle, foot = 1 / (max(ray[first], ray[first + 1]) - ray[last]), 0.0, 0.0
    for k in range(first + 1, last):
        share = max((ray[k] - ray[last]) * scale, 0.0)
        middle, foot = middle + min(share, 1.0), foot + min(share * 2.9, 1.0)
    return first + 0.5 + middle, foot - middle


@kernel
def _cast(
    data: Pixels,
    layout: Layout,
    probe: Probe,
    noise: float,
    centre: complex,
    span: tuple[float, float, int, int],
    rays: Floats,
    work: Floats,
) -> None:
    """`span` is where the samples start, their spacing and their count, and which rays are cast."""
    nearest, step, count, every = span
    ray, foreign, beyond = work[0], work[1], work[2]
    for n in range(0, RAYS, every):
        read, start = 0, nearest + (n * 0.382 % 1 - 0.5) * step  # staggered, so that rounding averages out
        while read < count:
            distance = start + read * step
            r, g, b = colour_at(data, layout, centre + complex(distance * _COS[n], distance * _SIN[n]))
            if r < 0:
                break
            colour = amount(probe, r, g, b)
            ray[read] = max(colour.real - 0.3 * abs(colour.imag), 0.0)
            foreign[read] = max(abs(colour.imag) - 0.3 * colour.real, -colour.real)
            read += 1
        edge, softness = _edge(ray[:read], beyond, noise)
        other = 0.0
        for k in range(max(int(edge - 0.5), 0), min(int(edge + 4.5), read) - 1):
            other = max(other, 0.5 * (foreign[k] + foreign[k + 1]))
        endless = read == count and ray[count - 1] > 0.5
        rays[_REACH, n] = start + edge * step if edge >= 0 else _NO_END if endless else _NO_EDGE
        rays[_SOFTNESS, n], rays[_FILLED, n] = softness * step, ray[0] > 0.25 * beyond[0]
        rays[_TRUST, n] = 1 / (1 + (other / (0.07 + 2 * noise)) ** 2) / (1 + (0.3 * softness) ** 2)


@kernel
def _circle(rays: Floats, every: int, least: float, most: float, slack: float) -> tuple[complex, float]:
    """The circle through three rays' ends that most others lie on, and few outside. Radius 0 if none."""
    reach, best, circle, perfect = rays[_REACH], 0.0, (0j, 0.0), 0.0
    for n in range(0, RAYS, every):
        perfect += 0.2 + 0.8 * rays[_TRUST, n]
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
                off = ((reach[n] * _COS[n] - x) ** 2 + (reach[n] * _SIN[n] - y) ** 2 - radius**2) * scale
                vote = max(1 - off * off, -0.5 if off > 0 else 0.0) if reach[n] > 0 else 0.0
                score += (0.2 + 0.8 * rays[_TRUST, n]) * vote
            if score > best:
                best, circle = score, (complex(x, y), radius)
            if best > 0.85 * perfect:
                return circle
    return circle


@kernel
def _settle(rays: Floats, fit: Floats, slack: float, system: Floats) -> None:
    """Refines `fit`: x, y, radius, and two terms of ellipticity, as perspective and blur cause it."""
    for remaining in range(3, -1, -1):
        system[:] = 0
        for n in range(RAYS):
            reach = rays[_REACH, n]
            rays[_OFF, n] = 9.0 if reach == _NO_END else -9.0
            if reach <= 0:
                continue
            x, y = reach * _COS[n] - fit[0], reach * _SIN[n] - fit[1]
            distance = np.sqrt(x * x + y * y) + 1e-9
            x, y = x / distance, y / distance
            terms = (x, y, 1.0, x * x - y * y, 2 * x * y)
            error = distance - fit[2] - fit[3] * terms[3] - fit[4] * terms[4]
            rays[_OFF, n] = off = error / (TOLERANCE * fit[2] + slack)
            if remaining and abs(off) < 2:
                weight = rays[_TRUST, n] * (1 - off * off / 4) ** 2
                for i in range(5):
                    for j in range(5):
                        system[i, j] += weight * terms[i] * terms[j]
                    system[i, 5] += weight * terms[i] * error
        if remaining:
            for i in range(5):  # a short arc cannot tell an ellipse from a shift, so it stays a circle
                system[i, i] += 1e-3 if i < 3 else 0.6
                system[i, 5] -= 0.0 if i < 3 else 0.6 * fit[i]
            add_solution(system, fit)


@kernel
def _support(rays: Floats, sized: bool) -> float:
    """The share of the outline that lies on the circle, or 0 if the shape is not a ball's."""
    off = rays[_OFF]
    on = solid = spill = arc = longest = 0
    for n in range(RAYS):
        on += abs(off[n]) < 1
        solid += abs(off[n]) < 1 and rays[_FILLED, n] > 0
        spill += off[n] > 1.3
    for n in range(2 * RAYS):
        arc = arc + 1 if min(abs(off[n % RAYS]), abs(off[(n + 1) % RAYS])) < 1 else 0
        longest = max(longest, arc - 1)
    arc_share = longest / RAYS + (0.08 if sized else 0.0)  # the right size is evidence too
    if on < MIN_SUPPORT * RAYS or arc_share < MIN_ARC or solid < 0.4 * on:
        return 0.0
    return on / RAYS if spill <= MAX_SPILL * on + 2 * RAYS * max(arc_share - 0.4, 0.0) else 0.0


@kernel
def _softness(rays: Floats) -> tuple[complex, complex]:
    """The way by which shading has pulled a soft outline aside, and the ball's path in half the exposure."""
    off, softness, trust = rays[_OFF], rays[_SOFTNESS], rays[_TRUST]
    pull, axis, mean, count = 0j, 0j, 0.0, 0
    for n in range(RAYS):
        if abs(off[n]) < 1.5:
            mean, count = mean + softness[n], count + 1
    mean /= count
    for n in range(RAYS):
        facing = (n + RAYS // 2) % RAYS
        if abs(off[n]) < 1.5:
            axis += (softness[n] - mean) * DIRECTIONS[n] * DIRECTIONS[n]
            if abs(off[facing]) < 1.5:
                pull -= min(trust[n], trust[facing]) * softness[n] * DIRECTIONS[n]
    angle = np.arctan2(axis.imag, axis.real) / 2
    return pull * (2.6 / RAYS), 3.9 * mean * complex(np.cos(angle), np.sin(angle))


@stage
def fit_outline(
    data: Pixels,
    layout: Layout,
    probe: Probe,
    noise: float,
    centre: complex,
    radius: float,
    sizes: tuple[float, float],
    sized: bool,
) -> tuple[complex, float, float, complex]:
    """From a guess: the centre, the radius, the support (0 if it is no ball), and half its blur's path."""
    rays, work, fit, system = np.empty((5, RAYS)), np.empty((3, SAMPLES)), np.empty(5), np.empty((5, 6))
    least, most = sizes
    slack, support, settled = 0.15 * layout[0], 0.0, False
    for attempt in range(4):
        # The first look is wide and sparse. Later ones start from the circle, and stay close to it.
        span = (0.45 * radius, 0.06 * radius, 21, 1) if attempt else (0.0, 0.096 * radius, SAMPLES, 2)
        _cast(data, layout, probe, noise, centre, span, rays, work)
        shift, size = _circle(rays, span[3], least, most, slack if attempt else slack + 0.3 * span[1])
        if size == 0:
            return centre, radius, 0.0, 0j
        if attempt:
            fit[0], fit[1], fit[2], fit[3], fit[4] = shift.real, shift.imag, size, 0.0, 0.0
            _settle(rays, fit, slack, system)
            shift, size, support = complex(fit[0], fit[1]), fit[2], _support(rays, sized)
        settled = abs(shift) + abs(size - radius) < 0.2 * size
        centre, radius = centre + shift, size
        if attempt and settled:
            break
    if support == 0 or not settled or not 0.95 * least <= radius <= 1.05 * most:
        return centre, radius, 0.0, 0j
    pull, sweep = _softness(rays)
    return centre - pull, radius, support, sweep
