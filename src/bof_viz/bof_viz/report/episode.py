"""One episode: as a filmstrip, as an animation, and as the camera saw it."""

import io
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from numpy.typing import NDArray
from PIL import Image

from bof_core.bag import keyframes
from bof_core.rig import BALLS
from bof_core.steps import End, Phase, Steps
from bof_core.view import View
from bof_viz import scene
from bof_viz.report.runs import Group, Run, shortened
from bof_viz.report.style import INK, new_figure

STRIP_SHARES = (0, 0.01, 0.02, 0.05, 0.2, 0.5, 1)
"""Of the episode. Most happens in its first seconds."""
TRAIL_STEPS = 6
ANIMATION_STEPS = 1201


@dataclass(frozen=True)
class Shown:
    """The last episode of a group's first run, from step 0. It is not picked for its score."""

    group: Group
    run: Run
    episode: np.void
    steps: Steps

    @classmethod
    def of(cls, group: Group) -> Self:
        run = group.runs[0]
        episode = run.scored[-1]
        records = run.records[episode["start"] : episode["stop"]]
        active = (records["phase"] == Phase.ACTIVE) & (records["end"] <= End.TIME_LIMIT)
        return cls(group, run, episode, records[active])

    @property
    def time_s(self) -> NDArray[np.float64]:
        return self.steps["step"] * self.run.settings.rig.control.period_s

    @property
    def caption(self) -> str:
        which = f" of {shortened(self.run.name, 30)}" if len(self.group.runs) > 1 else ""
        return f"Episode {self.episode['episode']}{which}, score {self.episode['score']:.2f}."


def filmstrip(shown: Shown) -> Figure:
    group, steps, time_s = shown.group, shown.steps, shown.time_s
    note = (
        f"{shown.caption} Frames are drawn from the recorded positions. Blue: valve openings. Dashed: target."
    )
    figure = new_figure(f"One episode: {group.label}", [group], 3.7, note)
    grid = figure.add_gridspec(3, len(STRIP_SHARES), height_ratios=(1.25, 1, 1))
    rows = np.round(np.array(STRIP_SHARES) * (len(steps) - 1)).astype(int)
    if len(set(rows)) < len(rows):
        rows = np.unique(np.linspace(0, len(steps) - 1, len(rows)).round().astype(int))
    strip, traces = grid[0, :].subgridspec(1, len(STRIP_SHARES), wspace=0), grid[1:, :].subgridspec(2, 2)
    for column, row in enumerate(rows):
        axes = figure.add_subplot(strip[column])
        _draw_frame(axes, shown, row)
        axes.set_title(f"{time_s[row]:g} s", pad=2)
    panels = traces.subplots(sharex=True)
    (x, reward), (y, pressure) = panels
    box = group.settings.rig.box
    for ball in reversed(range(len(BALLS))):
        position_m = np.where(steps["seen"][:, ball, None], steps["position_m"][:, ball], np.nan)
        for axes, values in zip((x, y), position_m.T, strict=True):
            axes.plot(time_s, values, color=scene.BALL_COLOURS[ball], linewidth=0.7, label=BALLS[ball])
    x.set(ylabel="x (m)", ylim=(0, box.width_m))
    y.set(ylabel="y (m)", ylim=(0, box.height_m), xlabel="Time (s)")
    x.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        fontsize=7,
        borderaxespad=0,
        borderpad=0.1,
        reverse=True,
    )
    reward.plot(time_s, steps["reward"], "k", linewidth=0.7)
    reward.set(ylabel="Reward", ylim=(-0.02, 1.02))
    pressure.plot(time_s, scene.gauge_bar(steps["pressure_pa"]), color=INK, linewidth=0.7)
    supply_bar = group.settings.rig.pressure.supply_gauge_pa / 1e5
    pressure.set(ylabel="Supply (bar)", xlabel="Time (s)", ylim=(0, 1.1 * supply_bar), xlim=(0, time_s[-1]))
    return figure


def _draw_frame(axes: Axes, shown: Shown, row: int) -> None:
    settings, step = shown.run.settings, shown.steps[row]
    box, trail = settings.rig.box, shown.steps[max(0, row - TRAIL_STEPS) : row + 1]
    axes.set(xlim=(0, box.width_m), ylim=(0, box.height_m), aspect="equal", xticks=[], yticks=[])
    axes.set_facecolor(scene.PANEL_COLOUR)
    shape = (
        np.array([(0, 0), (scene.JET_SPREAD, 1), (-scene.JET_SPREAD, 1)]) * scene.JET_LENGTH * box.height_m
    )
    jets = [opening * shape + (x_m, 0) for x_m, opening in zip(box.nozzles_m, step["action"], strict=True)]
    axes.add_collection(PolyCollection(jets, facecolors=scene.JET_COLOUR, alpha=0.45, linewidths=0))
    for ball, ((low_m, high_m),) in scene.targets_m(settings.task, box, trail[-1:]).items():
        colour = scene.BALL_COLOURS[ball]
        axes.add_patch(
            Rectangle(low_m, *(high_m - low_m), fill=False, color=colour, linestyle="--", linewidth=0.6)
        )
    for ball, colour in enumerate(scene.BALL_COLOURS):
        axes.plot(
            *trail["position_m"][trail["seen"][:, ball], ball].T, color=colour, alpha=0.6, linewidth=0.7
        )
        if step["seen"][ball]:
            axes.add_patch(Circle(step["position_m"][ball], box.ball_radius_m, facecolor=colour, zorder=3))


def camera_picture(shown: Shown) -> Figure | None:
    """The run's last keyframe, with the recorded positions on it: a check of the calibration."""
    run = shown.run
    if run.settings.rig_kind == "twin":
        return None
    records = run.records[shown.episode["start"] : shown.episode["stop"]]
    found = None
    for stamp_ns, content in keyframes(run.path):
        if records["exposure_ns"][0] <= stamp_ns <= records["exposure_ns"][-1]:
            found = stamp_ns, content
    if found is None:
        return None
    try:
        picture = Image.open(io.BytesIO(found[1]), formats=["JPEG", "PNG"])
        picture.thumbnail((960, 960))
    except (OSError, Image.DecompressionBombError):
        return None
    view, box = View.of(run.settings.rig), run.settings.rig.box
    note = f"Episode {shown.episode['episode']}. Rings: recorded positions. Dashed: the calibrated box."
    figure = new_figure(f"The camera's view: {shown.group.label}", [shown.group], 3.2, note)
    axes, (width_px, height_px) = figure.subplots(), view.calibration.size_px
    axes.imshow(picture.convert("RGB"), extent=(-0.5, width_px - 0.5, height_px - 0.5, -0.5))
    axes.plot(*view.to_pixels(view.corners_m[[0, 1, 2, 3, 0]]).T, "w--", linewidth=0.5)
    for step in records[records["exposure_ns"] == found[0]][:1]:
        for position_m in step["position_m"][step["seen"]]:
            radius_px = 1.5 * box.ball_radius_m * float(view.pixels_per_m(position_m))
            axes.add_patch(
                Circle(tuple(view.to_pixels(position_m)), radius_px, fill=False, color="white", linewidth=0.7)
            )
    axes.set(xlabel="u (pixels)", ylabel="v (pixels)")
    return figure


def animation(shown: Shown) -> dict[str, Any]:
    """What animation.svg needs to play the episode in real time, in millimetres with y down."""
    settings = shown.run.settings
    box, numbers = settings.rig.box, shown.steps["step"]
    ticks = np.arange(numbers[0], min(numbers[-1] + 1, numbers[0] + ANIMATION_STEPS))
    steps = shown.steps[np.searchsorted(numbers, ticks, "right") - 1]  # a missed step repeats the one before

    def values(series: NDArray, digits: int = 0) -> str:
        return ";".join(f"{value:.{digits}f}" for value in np.nan_to_num(series).tolist())

    def down_mm(y_m: NDArray) -> NDArray:
        return 1e3 * (box.height_m - y_m)

    return {
        "scene": scene,
        "source": shown.group.source,
        "caption": shown.caption,
        "duration_s": round(max(len(ticks) - 1, 1) * settings.rig.control.period_s, 3),
        "width": round(1e3 * box.width_m),
        "height": round(1e3 * box.height_m),
        "radius": 1e3 * box.ball_radius_m,
        "reward": values(steps["reward"], 2),
        "jets": [
            (round(1e3 * x_m), values(series, 2))
            for x_m, series in zip(box.nozzles_m, steps["action"].T, strict=True)
        ],
        "balls": [
            {
                "cx": values(1e3 * steps["position_m"][:, ball, 0]),
                "cy": values(down_mm(steps["position_m"][:, ball, 1])),
                "opacity": values(steps["seen"][:, ball]),
            }
            for ball in range(len(BALLS))
        ],
        "targets": {
            ball: {
                "x": values(1e3 * corners_m[:, 0, 0]),
                "y": values(down_mm(corners_m[:, 1, 1])),
                "width": values(1e3 * np.ptp(corners_m[..., 0], axis=1)),
                "height": values(1e3 * np.ptp(corners_m[..., 1], axis=1)),
            }
            for ball, corners_m in scene.targets_m(settings.task, box, steps).items()
        },
    }
