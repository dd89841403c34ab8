"""The detector's compiled part: blobs on a sparse grid, then each one's outline, then its blur."""

import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numba import float64, int8, int64, njit, types
from numpy.typing import NDArray

from bof_vision.blobs import find_blobs
from bof_vision.blur import fit_blur
from bof_vision.kernels import Floats, Probe, amount, colour_at, hue_deg, kernel
from bof_vision.outline import DIRECTIONS, RAYS, fit_outline
from bof_vision.pixels import Layout, Pixels

SIZE_RANGE = (0.8, 1.14)
"""A ball's radius, against the expected one."""
ATTEMPTS = ((0j, 1.0), (0j, 5.0), (0.6 + 0j, 1.0), (-0.3 + 0.5j, 3.0), (-0.3 - 0.5j, 1.0))
"""Where to start in a blob, in radii, and how strictly to read its hue. A ball of known size that is not
found at once may have merged with something of a like colour."""
SURE = 0.85
"""The support at which the search for a ball of known size ends."""
BLURRED = 0.26
"""The half path, in radii, from which an outline is too soft to go by alone."""
MIN_FILL = 0.27
SPECK_PX = 20.0
MAX_SPECKLE, MAX_FAINTNESS = 0.019, 0.017
"""For each pixel of radius up to SPECK_PX. Specks of noise are round too, but faint and among their like."""
PAINTED = 1.5
"""The ratio of a backdrop's strongest colour to its weakest, from which it is taken to be painted."""
NOISE = 3.0
"""In levels of a byte."""


@kernel
def _ranked(values: Floats, rank: int) -> float:
    for i in range(1, len(values)):
        while i and values[i - 1] > values[i]:
            values[i - 1], values[i], i = values[i], values[i - 1], i - 1
    return values[rank]


@kernel
def _balance(
    data: Pixels, layout: Layout, centre: complex, radius: float, work: Floats
) -> tuple[float, float]:
    """The gains of red and blue that turn the backdrop around a ball grey."""
    count = 0
    for n in range(0, RAYS, 2):
        r, g, b = colour_at(data, layout, centre + 1.9 * radius * DIRECTIONS[n])
        if r >= 0:  # black has no tint
            work[0, count], work[1, count], count = (g + 10) / (r + 10), (g + 10) / (b + 10), count + 1
    if count < 4:
        return 1.0, 1.0
    red, blue = _ranked(work[0][:count], count // 2), _ranked(work[1][:count], count // 2)
    return min(max(red, 0.6), 1.7), min(max(blue, 0.6), 1.7)


@kernel
def _probe(
    gains: tuple[float, float], r: float, g: float, b: float, strictness: float
) -> tuple[Probe, float]:
    """The probe for a ball of this colour, and the noise in what it reads. A strict one shuns near hues."""
    axes = (complex(gains[0], 0), complex(-0.5, 0.866), gains[1] * complex(-0.5, -0.866))
    colour = amount(axes, r, g, b)
    chroma = abs(colour) + 1e-6
    turn = colour.conjugate() * (1 / chroma**2)
    red, green, blue = axes[0] * turn, axes[1] * turn, axes[2] * turn
    return (
        complex(red.real, strictness * red.imag),
        complex(green.real, strictness * green.imag),
        complex(blue.real, strictness * blue.imag),
    ), NOISE / chroma


@kernel
def _true_hue(gains: tuple[float, float], r: float, g: float, b: float) -> int:
    """A slight tint of the backdrop is in part the light's; a strong one is its own."""
    share = 0.1 if max(gains[0], gains[1], 1.0) > PAINTED * min(gains[0], gains[1], 1.0) else 0.5
    return hue_deg(r * gains[0] ** share, g, b * gains[1] ** share)


@kernel
def _mean_colour(
    data: Pixels, layout: Layout, probe: Probe, centre: complex, radius: float
) -> tuple[float, float, float]:
    """Of the whole disc: a blob may be no more than the fringe of something of another colour."""
    red = green = blue = 0.0
    total = 1e-6
    for n in range(RAYS):
        r, g, b = colour_at(data, layout, centre + (0.35 + 0.15 * (n % 4)) * radius * DIRECTIONS[n])
        colour = amount(probe, r, g, b)
        weight = max(colour.real - abs(colour.imag), 0.0) * (r >= 0)
        red, green, blue, total = red + weight * r, green + weight * g, blue + weight * b, total + weight
    return red / total, green / total, blue / total


@kernel
def _stands_out(
    data: Pixels, layout: Layout, probe: Probe, noise: float, centre: complex, radius: float, work: Floats
) -> bool:
    """Whether the colour fills the disc and not its surroundings, and it is no mere speck."""
    fill, count, previous = 0.0, 0, 0j
    for n in range(RAYS):
        r, g, b = colour_at(data, layout, centre + (0.35 + 0.15 * (n % 4)) * radius * DIRECTIONS[n])
        fill += min(max(amount(probe, r, g, b).real, 0.0), 1.0) * (r >= 0)
        r, g, b = colour_at(data, layout, centre + (1.5 + 0.3 * (n % 3)) * radius * DIRECTIONS[7 * n % RAYS])
        if r >= 0:
            colour = amount(probe, r, g, b)
            fill -= min(max(colour.real, 0.0), 1.0)
            work[0, count], count, previous = abs(colour - previous), count + 1, colour
    speckle = _ranked(work[0][:count], count // 4) if count else 0.0  # other balls may fill much of the ring
    speck = radius < SPECK_PX and (speckle > MAX_SPECKLE * radius or noise > MAX_FAINTNESS * radius)
    return fill > MIN_FILL * RAYS and not speck


def _compile(digest: int) -> Callable[..., Floats]:
    """Numba's cache sees changes to this file only; a digest in the closure shows it those to the stages."""
    frame = types.Array(types.uint8, 1, "C", readonly=True), types.UniTuple(int64, 14)
    grid = types.UniTuple(int64, 4), int64, int8[::1]

    @njit(
        (*frame, *grid, types.UniTuple(float64, 2), types.UniTuple(float64, 3)),
        cache=True,
        nogil=True,
        fastmath=True,
        error_model="numpy",
    )
    def find_discs(
        data: Pixels,
        layout: Layout,
        window: Layout,
        stride: int,
        ball_of_hue: NDArray[np.int8],
        radii_px: tuple[float, float],
        expected_px: tuple[float, float, float],
    ) -> Floats:
        """Rows of ball, u, v, radius, red, green, blue and support.

        The expected radius is a + bu + cv; if it is 0, any radius within `radii_px` will do.
        """
        blobs = find_blobs(data, layout, window, stride, ball_of_hue, radii_px[1])
        discs, work, found = np.empty((len(blobs), 8)), np.empty((2, RAYS)), 0 * digest
        best = np.zeros(3)  # each ball's highest support
        for attempt, (offset, strictness) in enumerate(ATTEMPTS):
            for blob in blobs:
                ball, centre, taken = int(blob[0]), complex(blob[1], blob[2]), False
                known = expected_px[0] + expected_px[1] * blob[1] + expected_px[2] * blob[2]
                for disc in discs[:found]:
                    taken |= disc[0] == ball and abs(complex(disc[1], disc[2]) - centre) < 1.2 * disc[3]
                if taken or (known and best[ball] > SURE) or (attempt and not known):
                    continue
                if attempt and (best[ball] or blob[3] < 0.5 * known):
                    continue
                radius = known if known else blob[3]
                sizes = (SIZE_RANGE[0] * known, SIZE_RANGE[1] * known) if known else radii_px
                gains = _balance(data, layout, centre, radius, work)
                probe, noise = _probe(gains, blob[4], blob[5], blob[6], strictness)
                if noise > 0.35:
                    continue
                centre, radius, support, sweep = fit_outline(
                    data, layout, probe, noise, centre + offset * radius, radius, sizes, known > 0
                )
                if support == 0:
                    continue
                r, g, b = _mean_colour(data, layout, probe, centre, radius)
                probe, noise = _probe(gains, r, g, b, 1.0)
                if ball_of_hue[_true_hue(gains, r, g, b)] != ball or not _stands_out(
                    data, layout, probe, noise / support, centre, radius, work
                ):
                    continue
                if abs(sweep) > max(BLURRED * radius, 3.0 * layout[0]):
                    centre, radius = fit_blur(data, layout, probe, noise, centre, radius, sweep, known)
                for column, value in enumerate((blob[0], centre.real, centre.imag, radius, r, g, b, support)):
                    discs[found, column] = value
                best[ball], found = max(best[ball], support), found + 1
        return discs[:found]

    return find_discs


_STAGES = [Path(__file__).with_name(f"{name}.py") for name in ("kernels", "blobs", "outline", "blur")]
find_discs = _compile(zlib.crc32(b"".join(path.read_bytes() for path in _STAGES)))
