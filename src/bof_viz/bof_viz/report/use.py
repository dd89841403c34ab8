"""How a run used the rig: valves, air and time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray

from bof_core.rig import VALVES
from bof_core.steps import follows
from bof_viz.report.runs import Group, Run
from bof_viz.report.style import INK, new_figure
from bof_viz.scene import JET_COLOUR, gauge_bar

_NEARLY = 0.05  # closed, or fully open
_GRID = {"left": 0.085, "right": 0.985, "bottom": 0.26, "top": 0.82, "wspace": 0.42}
_ABOVE: dict[str, Any] = {
    "loc": "lower center",
    "bbox_to_anchor": (0.5, 1),
    "fontsize": 7,
    "borderaxespad": 0.1,
}


@dataclass(frozen=True)
class Timing:
    latency_ms: NDArray[np.floating]
    """From a frame's arrival to the valves, wherever it was measured."""
    interval_ms: NDArray[np.floating]
    """Between the actions of successive steps, on the rig's clock."""

    @classmethod
    def of(cls, run: Run) -> "Timing":
        latencies, intervals = [np.zeros(0)], [np.zeros(0)]
        for steps in map(run.steps, run.episodes if run.settings.rig_kind != "twin" else []):
            latencies.append(steps["latency_s"][(steps["latency_s"] > 0) & np.isfinite(steps["latency_s"])])
            stamped = (steps["actuation_ns"][:-1] > 0) & (steps["actuation_ns"][1:] > 0)
            intervals.append(np.diff(steps["actuation_ns"])[stamped & follows(steps[:-1], steps[1:])])
        return cls(np.concatenate(latencies) * 1e3, np.concatenate(intervals) * 1e-6)


def valves_and_pressure(group: Group) -> Figure:
    steps, valves = group.last_steps, np.arange(1, VALVES + 1)
    actions = np.nan_to_num(steps["action"])
    figure = new_figure(f"Valves and air: {group.label}", [group], 2.5, f"{group.span.capitalize()}.")
    opening, travel, supply = figure.subplots(1, 3, gridspec_kw=_GRID)
    full, some = (100 * (actions > level).mean(axis=0) for level in (1 - _NEARLY, _NEARLY))
    opening.bar(valves, full, color=INK, label="Fully open")
    opening.bar(valves, some - full, bottom=full, color=JET_COLOUR, label="Partly open")
    opening.set(ylabel="Steps (%)", ylim=(0, 100))
    opening.legend(**_ABOVE, ncols=2, columnspacing=1, handlelength=1)
    moves = np.abs(np.diff(actions, axis=0))[follows(steps[:-1], steps[1:])]
    travel.bar(valves, moves.sum(axis=0) / max(len(moves), 1) * group.settings.rig.control.rate_hz, color=INK)
    travel.set(ylabel="Travel (full strokes per s)", ylim=(0, None))
    for axes in (opening, travel):
        axes.set(xlabel="Valve, left to right", xticks=valves)
    pressure_bar = gauge_bar(steps["pressure_pa"])
    pressure_bar = pressure_bar[np.isfinite(pressure_bar)]
    setting_bar = group.settings.rig.pressure.supply_gauge_pa / 1e5
    counts, edges = np.histogram(pressure_bar, 40, (0, 1.05 * pressure_bar.max(initial=setting_bar)))
    supply.stairs(100 * counts / len(steps), edges, fill=True, color=INK)
    supply.axvline(setting_bar, color="black", linestyle="--", linewidth=0.8, label="Regulator")
    supply.set(xlabel="Supply (bar, gauge)", ylabel="Steps (%)", xlim=(0, None))
    supply.legend(**_ABOVE)
    return figure


def loop_timing(group: Group) -> Figure | None:
    """The twin in process has no loop to time."""
    timings = [Timing.of(run) for run in group.runs]
    latency_ms = np.concatenate([timing.latency_ms for timing in timings])
    if not len(latency_ms):
        return None
    lockstep = any(run.settings.lockstep for run in group.runs)
    note = (
        "All episodes." + " In lockstep the rig's clock waits for the nodes, so no step is late." * lockstep
    )
    figure = new_figure(f"Loop timing: {group.label}", [group], 2.5, note)
    latency, interval, missed = figure.subplots(1, 3, gridspec_kw=_GRID)
    period_ms = 1e3 * group.settings.rig.control.period_s
    interval_ms = np.concatenate([timing.interval_ms for timing in timings])
    spread_ms = 1.1 * np.abs(interval_ms - period_ms).max(initial=1)
    for axes, values_ms, span_ms, label in [
        (latency, latency_ms, (0, 1.05 * latency_ms.max()), "Frame to valves (ms)"),
        (
            interval,
            interval_ms,
            (max(period_ms - spread_ms, 0), period_ms + spread_ms),
            "Between actions (ms)",
        ),
    ]:
        counts, edges = np.histogram(values_ms, 51, span_ms)
        axes.stairs(counts, edges, fill=True, color=INK)
        axes.set(xlabel=label, ylabel="Steps", ylim=(0.5, 2 * max(counts.max(), 5)), yscale="log")
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        axes.minorticks_off()
    median, high, worst = np.percentile(latency_ms, [50, 99, 100])
    latency.set_title(f"Median {median:.1f}, 99% {high:.1f}, worst {worst:.1f} ms", fontsize=7)
    interval.set_title(f"Control period {period_ms:g} ms", fontsize=7)
    for run in group.runs:
        missed.plot(
            run.episodes["episode"], run.episodes["missed"], "o", color=INK, markersize=2.5, clip_on=False
        )
    episodes = np.concatenate([run.episodes for run in group.runs])
    lost = episodes["missed"].sum()
    missed.set(xlabel="Episode", ylabel="Missed steps", ylim=(0, 1.1 * max(episodes["missed"].max(), 1)))
    missed.set_title(f"{lost:,} of {lost + episodes['steps'].sum():,} missed", fontsize=7)
    for axis in (missed.xaxis, missed.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    return figure
