"""The reward curve: runs together, and their seeds as a band."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray

from bof_viz.report.runs import Group, Run
from bof_viz.report.style import SERIES_COLOURS, new_figure

Values = NDArray[np.float64]

_SMOOTH_SHARE = 1 / 40  # of a run's episodes
_BAND_POINTS = 400
_LINES = ("-", "--", ":", "-.")


def points(run: Run) -> tuple[Values, Values]:
    """Each episode's score against the steps taken by its end. Offline: each evaluation's, by updates."""
    scored = run.scored
    if run.offline:
        updates, which = np.unique(run.records["policy_version"][scored["stop"] - 1], return_inverse=True)
        return updates.astype(float), np.bincount(which, scored["score"]) / np.bincount(which)
    taken = np.cumsum(run.episodes["steps"])
    return taken[np.isin(run.episodes["start"], scored["start"])].astype(float), scored["score"]


def smoothed(values: Values, reach: int) -> Values:
    """The mean of up to `reach` neighbours on each side, so that it does not lag."""
    index, sums = np.arange(len(values)), np.r_[0, np.cumsum(values)]
    low, high = (index - reach).clip(0), (index + reach + 1).clip(max=len(values))
    return (sums[high] - sums[low]) / (high - low)


def band(curves: Sequence[tuple[Values, Values]]) -> tuple[Values, Values, Values, Values]:
    """x, then the mean, lowest and highest of the curves. None is extended past its ends."""
    x = np.unique(np.concatenate([x for x, _ in curves]))
    x = x[np.unique(np.linspace(0, len(x) - 1, _BAND_POINTS).round().astype(int))]
    y = np.array([np.interp(x, *curve, left=np.nan, right=np.nan) for curve in curves])
    return x, np.nanmean(y, axis=0), np.nanmin(y, axis=0), np.nanmax(y, axis=0)


def reward_curve(groups: Sequence[Group]) -> Figure:
    notes = ["Lines: moving mean over 5% of a run."]
    if singles := {group.runs[0].offline for group in groups if len(group.runs) == 1}:
        notes.append(
            f"Dots: {' and '.join('evaluations' if offline else 'episodes' for offline in sorted(singles))}."
        )
    if any(len(group.runs) > 1 for group in groups):
        notes.append("Bands: lowest to highest run, around their mean.")
    if not all(run.scored["complete"].all() for group in groups for run in group.runs):
        notes.append("Includes unfinished episodes.")
    mixed = len({group.source for group in groups}) > 1
    labels = [
        ", ".join(
            [group.label]
            + [f"{len(group.runs)} runs"] * (len(group.runs) > 1)
            + [group.source.lower()] * mixed
        )
        for group in groups
    ]
    columns = min(len(groups), max(1, 105 // (max(map(len, labels)) + 8)))
    top_in = 0.35 + 0.17 * -(-len(groups) // columns)
    height_in = top_in + 2.8
    figure = new_figure("Reward", groups, height_in, " ".join(notes))
    grid = {
        "left": 0.08,
        "right": 0.97,
        "bottom": 0.75 / height_in,
        "top": 1 - top_in / height_in,
        "wspace": 0.1,
    }
    kinds = sorted({group.runs[0].offline for group in groups})
    row = figure.subplots(1, len(kinds), sharey=True, squeeze=False, gridspec_kw=grid)[0]
    panels, handles = dict(zip(kinds, row, strict=True)), []
    for index, group in enumerate(groups):
        style, colour = divmod(index, len(SERIES_COLOURS))
        handles.append(_draw(panels[group.runs[0].offline], group, SERIES_COLOURS[colour], _LINES[style % 4]))
    for offline, axes in panels.items():
        axes.set(xlabel="Offline updates" if offline else "Environment steps", ylim=(0, 1.02), xlim=(0, None))
        axes.xaxis.set(
            major_formatter=EngFormatter(sep=""),
            major_locator=MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True),
        )
        axes.grid(axis="y")
    panels[kinds[0]].set_ylabel("Mean reward per step")
    figure.legend(
        handles, labels, loc="upper left", bbox_to_anchor=(0.065, 1 - 0.2 / height_in), ncols=columns
    )
    return figure


def _draw(axes: Axes, group: Group, colour: str, line: str) -> Line2D:
    raw = [points(run) for run in group.runs]
    x, mean, low, high = band([(x, smoothed(y, int(len(y) * _SMOOTH_SHARE))) for x, y in raw])
    if len(raw) > 1:
        axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    else:
        few = len(raw[0][0]) < 100
        size, alpha = (3, 1) if few else (1.5, 0.25)
        axes.plot(
            *raw[0], "o", color=colour, markersize=size, alpha=alpha, markeredgewidth=0, rasterized=not few
        )
    return axes.plot(x, mean, line, color=colour, marker="o" if len(x) == 1 else "", markersize=3)[0]
