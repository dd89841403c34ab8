"""One episode: as a filmstrip, as an animation, and as the camera saw it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from numpy.typing import NDArray
from PIL import Image

from bof_core.rig import BALLS
from bof_core.steps import End, Phase, Steps
from bof_core.view import View
from bof_viz import scene
from bof_viz.picture import annotated
from bof_viz.report.images import nearest_pictures
from bof_viz.report.runs import Group, Run, shortened
from bof_viz.report.style import INK, new_figure

STRIP_SHARES = (0, 0.01, 0.02, 0.05, 0.2, 0.5, 1)
"""Of the episode. Most happens in its first seconds."""
PICTURE_PX = 400
TRAIL_STEPS = 6
ANIMATION_STEPS = 1201


@dataclass(frozen=True)
class Shown:
    """The last episode of a group's first run. It is not picked for its score."""

    group: Group
    run: Run
    episode: np.void
    records: Steps
    """Its frames, those of the reset too."""

    @classmethod
    def of(cls, group: Group) -> Self:
        run = group.runs[0]
        episode = run.scored[-1]
        records = run.records[episode["start"] : episode["stop"]]
        return cls(group, run, episode, records[records["end"] <= End.TIME_LIMIT])

    @cached_property
    def steps(self) -> Steps:
        return self.records[self.records["phase"] == Phase.ACTIVE]

    @property
    def time_s(self) -> NDArray[np.float64]:
        return self.steps["step"] * self.run.settings.rig.control.period_s

    @property
    def caption(self) -> str:
        which = f" of {shortened(self.run.name, 30)}" if len(self.group.runs) > 1 else ""
        return f"Episode {self.episode['episode']}{which}, score {self.episode['score']:.2f}."


def filmstrip(shown: Shown) -> Figure:
    """Frames of the episode, each marked as a camera's or as drawn, over its traces."""
    group, steps, time_s = shown.group, shown.steps, shown.time_s
    rig, frames = group.settings.rig, _frames(shown)
    kinds = {picture is None for _, picture in frames}
    note = (
        shown.caption
        + " Drawn frames come from the recorded positions; blue shows the valve openings." * (True in kinds)
    )
    note += " Rings: detections." * (False in kinds) + " Rectangles: targets."
    figure = new_figure(f"One episode: {group.label}", [group], 3.75, note)
    strip = figure.add_gridspec(
        1, len(STRIP_SHARES), left=0.008, right=0.992, bottom=0.63, top=0.89, wspace=0.04
    )
    for column, (row, picture) in enumerate(frames):
        axes, step = figure.add_subplot(strip[column]), shown.records[row : row + 1]
        axes.set_axis_off()
        if picture:
            view = View.of(rig)
            pixels = view.to_pixels(step["position_m"][step["seen"]])
            axes.imshow(annotated(picture, view, group.settings.task, step, pixels, PICTURE_PX))
        else:
            _draw_frame(axes, shown, row)
        moment = (
            f"{step['step'][0] * rig.control.period_s:g} s" if step["phase"][0] == Phase.ACTIVE else "Reset"
        )
        axes.set_title(f"{moment}, {'camera' if picture else 'drawn'}", pad=2, fontsize=7)
    grid = {"left": 0.07, "right": 0.98, "bottom": 0.195, "top": 0.565, "wspace": 0.2, "hspace": 0.2}
    (x, reward), (y, pressure) = figure.subplots(2, 2, sharex=True, gridspec_kw=grid)
    for ball, name in enumerate(BALLS):
        position_m = np.where(steps["seen"][:, ball, None], steps["position_m"][:, ball], np.nan)
        look = (
            {"linewidth": 0.9, "zorder": 3}
            if name in group.settings.task.balls
            else {"linewidth": 0.5, "alpha": 0.6}
        )
        for axes, values in zip((x, y), position_m.T, strict=True):
            axes.plot(time_s, values, color=scene.BALL_COLOURS[ball], label=name.capitalize(), **look)
    x.set(ylabel="x (m)", ylim=(0, rig.box.width_m))
    y.set(ylabel="y (m)", ylim=(0, rig.box.height_m), xlabel="Time (s)")
    x.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize=7, borderaxespad=0, borderpad=0.1)
    reward.plot(time_s, steps["reward"], "k", linewidth=0.7)
    reward.set(ylabel="Reward", ylim=(-0.02, 1.02))
    pressure.plot(time_s, scene.gauge_bar(steps["pressure_pa"]), color=INK, linewidth=0.7)
    supply_bar = rig.pressure.supply_gauge_pa / 1e5
    pressure.set(ylabel="Supply (bar)", xlabel="Time (s)", ylim=(0, 1.1 * supply_bar), xlim=(0, time_s[-1]))
    for axes in (x, y, reward, pressure):
        axes.locator_params("y", nbins=3, steps=[1, 2, 3, 5, 10])
    return figure


def _frames(shown: Shown) -> list[tuple[int, Image.Image | None]]:
    """Rows of the episode's records, with their pictures. Where the bag has none, they are drawn."""
    run, count = shown.run, len(shown.steps)
    rows = np.round(np.array(STRIP_SHARES) * (count - 1)).astype(int)
    if len(set(rows)) < len(rows):
        rows = np.unique(np.linspace(0, count - 1, len(rows)).round().astype(int))
    rows += len(shown.records) - count
    pictures = {}
    if run.settings.rig_kind != "twin":
        pictures = nearest_pictures(run.path, run.settings.namespace, shown.records, rows.tolist())
    drawn = rows.tolist()
    for row in pictures:  # each takes the place of the nearest; one from the reset leaves step 0 alone
        choices = drawn[1:] if row < rows[0] and len(drawn) > 1 else drawn
        drawn.remove(min(choices, key=lambda other: abs(other - row)))
    return [(row, pictures.get(row)) for row in sorted({*drawn, *pictures})]


def _draw_frame(axes: Axes, shown: Shown, row: int) -> None:
    settings, step = shown.run.settings, shown.records[row]
    box, trail = settings.rig.box, shown.records[max(0, row - TRAIL_STEPS) : row + 1]
    axes.set(xlim=(0, box.width_m), ylim=(0, box.height_m), aspect="equal")
    axes.add_patch(Rectangle((0, 0), box.width_m, box.height_m, facecolor=scene.PANEL_COLOUR))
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
