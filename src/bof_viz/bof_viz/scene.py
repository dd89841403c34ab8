"""What every view of the box shares: colours, the name of the rig, and where the task wants the balls."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bof_core.rig import BALLS
from bof_core.rig.box import Box
from bof_core.rig.bus import ATMOSPHERE_PA
from bof_core.steps import Steps
from bof_core.task import Goal, Height, Offset, Region, Task

BALL_COLOURS = ("#f07d19", "#8c3cbe", "#32af4b")
JET_COLOUR = "#4fb3e8"
PANEL_COLOUR = "#14171c"
JET_LENGTH = 0.3
"""Of the box's height, for a fully open valve. It shows the opening, not how far the air reaches."""
JET_SPREAD = 0.14
"""A drawn jet's half width, over its length."""
HIGH = 0.9
"""The value of a height term at which its target begins."""

SOURCES = {
    "twin": "Simulated twin",
    "sim": "Simulated twin, rendered camera",
    "emulated": "Simulated twin, emulated devices",
    "hardware": "Hardware",
}


def targets_m(task: Task, box: Box, steps: Steps) -> dict[int, NDArray[np.float64]]:
    """For each ball that the task places, the rectangle that it should be in: [step, low or high, xy].

    A line or a point is widened to hold the ball. A user's Python term has no rectangle.
    """
    size_m, radius_m = np.array([box.width_m, box.height_m]), box.ball_radius_m
    targets: dict[int, NDArray[np.float64]] = {}
    for term in task.reward:
        wanted_m = np.zeros((len(steps), 2, 2))
        wanted_m[:, 1] = size_m
        match term:
            case Height():
                wanted_m[:, 0, 1] = radius_m + HIGH * (box.height_m - 2 * radius_m)
            case Region():
                wanted_m[:] = term.corners_m(box)
            case Goal():
                wanted_m[:] = steps["goal_m"][:, None]
            case Offset():
                axis = "xy".index(term.axis)
                other_m = steps["position_m"][:, BALLS.index(term.other), axis]
                wanted_m[..., axis] = other_m[:, None] + term.distance_m
            case _:
                continue
        ball = BALLS.index(term.ball)
        so_far_m = targets.get(ball, wanted_m)
        targets[ball] = wanted_m.clip(so_far_m[:, :1], so_far_m[:, 1:])
    for ball, corners_m in targets.items():
        growth_m = (3 * radius_m - np.diff(corners_m, axis=1)).clip(0) / 2
        targets[ball] = (corners_m + growth_m * [[-1], [1]]).clip(0, size_m)
    return targets


def outline_m(rectangle_m: ArrayLike) -> NDArray[np.float64]:
    """The closed path round a rectangle that is given by two corners."""
    (x0, y0), (x1, y1) = np.asarray(rectangle_m)
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)], float)


def gauge_bar(absolute_pa: NDArray[np.floating]) -> NDArray[np.floating]:
    return (absolute_pa - ATMOSPHERE_PA) / 1e5
