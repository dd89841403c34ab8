"""The look of the figures: sized for a page of a paper, and each marked with the rig that it shows."""

import textwrap
from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from bof_core.rig.box import Box
from bof_viz.report.runs import Group, shortened

WIDTH_IN = 7.0
INK = "#1f4e79"
SERIES_COLOURS = (INK, "#c0392b", "#17a2b8", "#b8860b", "#555555", "#d45fa5", "#6baed6", "#7b4b2a")
"""None is a ball's."""

RC: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titley": 1.0,  # spares measuring every label
    "figure.titlesize": 9,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "text.parse_math": False,  # a $ in a task's name is a dollar
}


def new_figure(title: str, groups: Iterable[Group], height_in: float, note: str = "") -> Figure:
    """The caller sets the margins, with room for two lines of note: automatic layout doubles the time."""
    figure = Figure((WIDTH_IN, height_in), dpi=170)
    FigureCanvasAgg(figure)
    sources = " / ".join(dict.fromkeys(group.source for group in groups))
    figure.suptitle(shortened(title, 90), x=0.008, ha="left", fontweight="bold")
    figure.supxlabel(
        textwrap.fill(f"{sources}. {note}", 132), x=0.008, y=0.01, ha="left", fontsize=7, color="#555555"
    )
    return figure


def frame_box(axes: Axes, box: Box, y_label: bool = True) -> None:
    """Makes the axes the box, seen from the front, with its nozzles."""
    axes.set(xlim=(0, box.width_m), ylim=(0, box.height_m), aspect="equal", xlabel="x (m)")
    axes.set_ylabel("y (m)" if y_label else "")
    axes.locator_params(nbins=4, steps=[1, 2, 5, 10])
    axes.spines[:].set_visible(True)
    axes.plot(box.nozzles_m, [0] * len(box.nozzles_m), "^k", markersize=2.5, clip_on=False, zorder=5)
