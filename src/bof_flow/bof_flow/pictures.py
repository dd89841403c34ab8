"""Draws an optimisation: its loss curve, three frames of the flow, and an animation."""

import itertools
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Circle, Rectangle
from PIL import Image
from torch import Tensor

from bof_flow.scene import SIDES, Scene
from bof_flow.solver import Solver

_MAX_FRAMES = 90
_ARROWS = 16  # along the longer side


class Frame(NamedTuple):
    step: int
    flow: np.ndarray
    """(2, rows, columns)."""
    poses: np.ndarray
    """(bodies, 3)."""
    speeds: np.ndarray


@torch.no_grad()
def film(solver: Solver, speeds: Tensor) -> list[Frame]:
    """The start, and evenly spaced states of a run at `speeds` (steps, blowers)."""
    state, frames = solver.initial(), []
    steps = np.linspace(0, len(speeds), min(len(speeds), _MAX_FRAMES) + 1).round().astype(int).tolist()
    for before, step in itertools.pairwise([0, *steps]):
        state = solver.rollout(speeds[before:step], state).final
        parts = solver.grid.centred(state.velocity), state.poses, state.speeds
        frames.append(Frame(step, *(part[0].cpu().numpy() for part in parts)))
    return frames


def draw_loss(losses: Sequence[float], path: Path) -> None:
    figure = Figure((6, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(range(1, len(losses) + 1), losses, marker="." if len(losses) < 30 else "")
    axes.set(xlabel="iteration", ylabel="loss (m)")
    axes.grid(alpha=0.3)
    figure.savefig(path)


def draw_frames(scene: Scene, frames: Sequence[Frame], path: Path) -> None:
    """Three moments of the run, as in the paper, above the blowers' speeds."""
    height = 3.1 * np.clip(scene.domain.size[1] / scene.domain.size[0], 0.4, 1.5)
    figure = Figure((10.5, height + 2.3), layout="constrained")
    panels = figure.subplot_mosaic("abc;sss", height_ratios=[height, 1.3])
    for name, fraction in zip("abc", (1 / 6, 0.55, 1), strict=True):
        image = _draw(panels[name], scene, frames[: 1 + math.ceil(fraction * (len(frames) - 1))])
    speeds = np.array([frame.speeds for frame in frames]).T
    times = [frame.step * scene.step_s for frame in frames]
    panels["s"].pcolormesh(times, range(len(speeds)), speeds, cmap=image.cmap, clim=image.get_clim())
    panels["s"].set(xlabel="time (s)", ylabel="blower", xlim=(0, times[-1]))
    panels["s"].locator_params("y", integer=True)
    figure.colorbar(image, ax=list(panels.values()), label="speed (m/s)", aspect=35, pad=0.02)
    figure.savefig(path, dpi=85)


def draw_animation(scene: Scene, frames: Sequence[Frame], path: Path) -> None:
    width, height = 4 * np.array(scene.domain.size) / max(scene.domain.size)
    figure = Figure((max(width, 2), height + 0.4), dpi=80)
    canvas, axes = FigureCanvasAgg(figure), figure.add_axes((0.02, 0.02, 0.96, height / (height + 0.5)))

    def images() -> Iterable[Image.Image]:
        for count in range(1, len(frames) + 1):
            axes.clear()
            _draw(axes, scene, frames[:count])
            axes.set(xticks=[], yticks=[], xlabel="")
            canvas.draw()
            image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
            yield image.quantize(128, Image.Quantize.FASTOCTREE)

    first, *rest = images()
    first.save(path, save_all=True, append_images=rest, duration=[80] * len(rest) + [800], loop=0)


def _draw(axes: Axes, scene: Scene, frames: Sequence[Frame]) -> AxesImage:
    """The last of `frames`, with the paths that led to it."""
    frame, (width, height), h = frames[-1], scene.domain.size, scene.domain.spacing
    image = axes.imshow(
        np.hypot(*frame.flow),
        origin="lower",
        extent=(0, width, 0, height),
        cmap="Blues",
        vmin=0,
        vmax=1.2 * scene.top_speed,
        interpolation="bilinear",
    )
    every = max(1, max(scene.domain.counts) // _ARROWS)
    some = slice(every // 2, None, every)
    x, y = (h * (np.arange(count)[some] + 0.5) for count in scene.domain.counts)
    scale = scene.top_speed / (1.3 * every * h)
    axes.quiver(x, y, *frame.flow[:, some, some], scale=scale, scale_units="xy", color="0.25", minlength=0)
    for blower in scene.blowers:
        axis, outward = SIDES[blower.side]
        wall = [scene.domain.size[axis] if outward > 0 else 0] * 2
        ends = [blower.at - blower.width / 2, blower.at + blower.width / 2]
        axes.plot(*([wall, ends] if axis == 0 else [ends, wall]), "k", linewidth=6, solid_capstyle="butt")
    for index, body in enumerate(scene.bodies):
        x, y, angle = frame.poses[index]
        if body.size is None:
            patch = axes.add_patch(Circle((x, y), body.radius or 0))
        else:
            corner = x - body.size[0] / 2, y - body.size[1] / 2
            patch = axes.add_patch(
                Rectangle(corner, *body.size, angle=np.degrees(angle), rotation_point="center")
            )
        patch.set(facecolor="0.6" if body.fixed else "darkorange", edgecolor="k", zorder=2)
        axes.plot(*np.array([past.poses[index, :2] for past in frames]).T, color="firebrick")
    if scene.domain.floor:
        axes.axhline(scene.domain.floor, color="k", linestyle=":")
    if scene.loss and scene.loss.goal:
        axes.plot(*scene.loss.goal, "k+", markersize=14, markeredgewidth=2)
    axes.set(xlim=(0, width), ylim=(0, height), title=f"step {frame.step}, {frame.step * scene.step_s:.3g} s")
    axes.set_xlabel("x (m)")
    return image
