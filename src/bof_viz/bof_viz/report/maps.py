"""Maps of the box: where the balls were, and which goals they reached."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap, PowerNorm, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from bof_core.rig import BALLS
from bof_core.rig.box import Box
from bof_core.steps import acted
from bof_viz.report.runs import Group
from bof_viz.report.style import frame_box, new_figure
from bof_viz.scene import BALL_COLOURS, targets_m

HEATMAP_BINS = 20
SETTLED_STEPS = 200

Grid = NDArray[np.float64]


def occupancy(group: Group, ball: int) -> Grid:
    """The percentage of the ball's sightings in each bin: [row from the floor up, column]."""
    steps = group.last_steps
    counts = _binned(
        steps["position_m"][:, ball][steps["seen"][:, ball]], group.settings.rig.box, HEATMAP_BINS
    )
    return 100 * counts / max(counts.sum(), 1)


def reach_errors_m(group: Group, ball: int) -> tuple[Grid, Grid]:
    """Each complete episode's goal, and the ball's mean distance from it over the last steps."""
    last_step = group.settings.rig.control.episode_steps
    goals_m, errors_m = [], []
    for run in group.runs:
        for episode in run.episodes[run.episodes["complete"]]:
            steps = run.records[max(episode["start"], episode["stop"] - SETTLED_STEPS) : episode["stop"]]
            counted = acted(steps) & (steps["step"] > last_step - SETTLED_STEPS) & steps["seen"][:, ball]
            if counted.any():
                goals_m.append(steps["goal_m"][-1])
                errors_m.append(np.hypot(*(steps["position_m"][:, ball] - steps["goal_m"])[counted].T).mean())
    return np.reshape(goals_m, (-1, 2)), np.array(errors_m)


def mean_by_goal(goals_m: Grid, errors_m: Grid, box: Box, bins: int) -> Grid:
    """NaN where no goal fell."""
    counts = _binned(goals_m, box, bins)
    return _binned(goals_m, box, bins, errors_m) / np.where(counts > 0, counts, np.nan)


def heatmaps(group: Group) -> Figure:
    box, steps = group.settings.rig.box, group.last_steps
    targets = targets_m(group.settings.task, box, steps[:: max(1, len(steps) // 1000)])
    moving = group.settings.task.goal is not None
    fixed = {
        ball: corners[0] for ball, corners in targets.items() if not (moving or np.ptp(corners, axis=0).any())
    }
    note = f"{group.span.capitalize()}. Triangles: nozzles.{' Dashed: target.' * bool(fixed)}"
    figure = new_figure(f"Where the balls were: {group.label}", [group], 3.5, note)
    grid = {"left": 0.07, "right": 0.985, "bottom": 0.33, "top": 0.875, "wspace": 0.12}
    for ball, axes in enumerate(figure.subplots(1, len(BALLS), sharey=True, gridspec_kw=grid)):
        colour = BALL_COLOURS[ball]
        dark = to_hex(np.multiply(to_rgb(colour), 0.5).tolist())
        shades = LinearSegmentedColormap.from_list("", [(0, "white"), (0.75, colour), (1, dark)])
        shares = occupancy(group, ball)
        most = shares.max() or 1
        scale = PowerNorm(0.5, 0, most)  # a ball at rest in one bin leaves the others visible
        image = axes.imshow(
            shares,
            shades,
            scale,
            origin="lower",
            extent=(0, box.width_m, 0, box.height_m),
            interpolation="none",
        )
        frame_box(axes, box, y_label=ball == 0)
        unseen = 1 - steps["seen"][:, ball].mean()
        axes.set_title(
            f"{BALLS[ball].capitalize()} ball" + f" (unseen in {unseen:.0%})" * bool(unseen >= 0.01)
        )
        if ball in fixed:
            low_m, high_m = fixed[ball]
            axes.add_patch(Rectangle(low_m, *(high_m - low_m), fill=False, linestyle="--", linewidth=0.8))
        ticks = [0, *(float(f"{share * most:.1g}") for share in (0.08, 0.3, 0.66))]
        figure.colorbar(
            image,
            axes.inset_axes((0, -0.29, 1, 0.045)),
            orientation="horizontal",
            label="Time in bin (%)",
            format="%g",
            ticks=ticks,
        )
    return figure


def reachability(group: Group) -> Figure | None:
    """The paper's map sums each bin's errors. The mean does not also count how often a bin was drawn."""
    if (ball := group.settings.task.goal_ball) is None:
        return None
    box, (goals_m, errors_m) = group.settings.rig.box, reach_errors_m(group, BALLS.index(ball))
    if not len(errors_m):
        return None
    bins = int(np.clip(np.sqrt(len(errors_m) / 4), 5, 10))
    settled = min(SETTLED_STEPS, group.settings.rig.control.episode_steps)
    note = f"Error: mean distance from the goal in an episode's last {settled} steps."
    figure = new_figure(f"Reachability: {group.label}", [group], 3.3, note)
    left, right = figure.subplots(
        1,
        2,
        sharey=True,
        gridspec_kw={"left": 0.07, "right": 0.86, "bottom": 0.2, "top": 0.86, "wspace": 0.05},
    )
    shades = colormaps["magma_r"].with_extremes(bad=(0, 0, 0, 0))
    means_cm = 100 * mean_by_goal(goals_m, errors_m, box, bins)
    extent = (0, box.width_m, 0, box.height_m)
    empty = Rectangle(
        (0, 0), box.width_m, box.height_m, facecolor="white", edgecolor="#999999", hatch="////", zorder=-1
    )
    left.add_patch(empty)
    image = left.imshow(means_cm, shades, vmin=0, origin="lower", extent=extent, interpolation="none")
    left.set_title(f"Mean in each bin of goals ({len(errors_m):,} episodes)")
    right.scatter(
        *goals_m.T,
        c=100 * errors_m,
        s=np.clip(6000 / len(errors_m), 3, 30),
        cmap=shades,
        norm=image.norm,
        edgecolors="#777777",
        linewidths=0.2,
    )
    right.set_title("Each episode, at its goal")
    frame_box(left, box)
    frame_box(right, box, y_label=False)
    over = "max" if 100 * errors_m.max() > np.nanmax(means_cm) else "neither"
    figure.colorbar(image, right.inset_axes((1.08, 0, 0.05, 1)), label="Error (cm)", extend=over)
    if np.isnan(means_cm).any():
        figure.legend([empty], ["No goal in this bin"], loc="upper right", borderpad=0, fontsize=7)
    return figure


def _binned(points_m: Grid, box: Box, bins: int, weights: Grid | None = None) -> Grid:
    """A point just outside the box, as noise makes, counts in the nearest bin."""
    column, row = (
        (np.nan_to_num(points_m) / (box.width_m, box.height_m) * bins).clip(0, bins - 1).astype(int).T
    )
    return np.bincount(row * bins + column, weights, bins * bins).reshape(bins, bins).astype(float)
