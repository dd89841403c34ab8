"""The lessons' figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, TwoSlopeNorm
from matplotlib.figure import Figure

from bof_cart import maze, sped_up
from bof_cart.accelerated import Trip
from bof_cart.training import Training

_OPTIMUM: dict[str, Any] = {"color": "black", "linestyle": "--", "label": "optimum"}


def _figure(rows: int, columns: int, height: float) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(max(3 * columns, 9), height), dpi=90, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def draw_maze(mice: Sequence[maze.Mouse], path: Path) -> None:
    """Six mice: what each has learnt about its moves, and the way that it would take."""
    figure, axes = _figure(2, 3, 6.2)
    colours = ScalarMappable(TwoSlopeNorm(maze.UNTRIED, -10, 10), "RdYlGn")
    for ax, mouse in zip(axes.flat, mice, strict=True):
        ax.imshow([[kind != "#" for kind in line] for line in maze.LAYOUT], cmap="gray", vmin=-1, vmax=1)
        ax.plot(*np.transpose(mouse.cells)[::-1], color="lightblue", linewidth=18, solid_joinstyle="round")
        for (row, col), kind in maze.CELLS.items():
            if kind != ".":
                ax.text(col, row, kind, ha="center", va="center", fontsize=13, weight="bold")
        for ((row, col), (to_row, to_col)), value in maze.preferences(mouse.q).items():
            down, right = to_row - row, to_col - col
            arrow = (col + 0.2 * right, row + 0.2 * down, 0.08 * right, 0.08 * down)
            style = {"width": 0.16, "head_width": 0.36, "head_length": 0.22, "linewidth": 0.3, "zorder": 3}
            ax.arrow(*arrow, facecolor=colours.to_rgba(np.array(value)), **style)
        manner = f"exploring {mouse.exploration:.0%}" if mouse.exploration else "greedy"
        episodes = f"{mouse.episodes:,} episode{'s' * (mouse.episodes != 1)}"
        ax.set_title(f"{manner}, after {episodes}\n{len(mouse.moves)} moves, reward {-mouse.cost:g}", size=10)
        ax.set_axis_off()
    figure.colorbar(colours, ax=axes, label="value of a move", shrink=0.6)
    figure.savefig(path)


def draw_sped_up(drivers: Sequence[sped_up.Driver], x0: float, path: Path) -> None:
    """A column for each driver and one for the exact solution: Q at the start, the policy, and one trip."""
    figure, axes = _figure(3, len(drivers) + 1, 8)
    x, order = sped_up.POSITIONS, sped_up.SPEEDS.argsort()
    u, t = sped_up.SPEEDS[order], np.linspace(0, 1, sped_up.N + 1)
    middle = t[:-1] + sped_up.DT / 2

    def column(ax: np.ndarray, title: str, q: np.ndarray, policy: np.ndarray) -> None:
        ax[0].pcolormesh(x, u, q.T, norm=q_colours.norm, cmap=q_colours.cmap)
        ax[0].set(title=title, xlabel="position", ylabel="speed", xlim=(-1, 0))
        ax[1].pcolormesh(middle, x, policy.T, norm=u_colours.norm, cmap=u_colours.cmap)
        ax[1].set(xlabel="time", ylabel="position")
        ax[2].plot(t, sped_up.optimal_position(t, x0), **_OPTIMUM)
        ax[2].set(xlabel="time", ylabel="position", ylim=(x[0] - 0.1, x[-1]))

    q_colours = ScalarMappable(Normalize(-12, 0), "viridis")
    u_colours = ScalarMappable(Normalize(-4, 4), "RdBu_r")
    for ax, driver in zip(axes.T, drivers, strict=False):
        title = f"exploration {driver.exploration:g}\n{driver.excess():.1%} above the optimum"
        column(ax, title, driver.q[0][:, order], sped_up.SPEEDS[driver.q.argmax(axis=2)])
        ax[2].plot(t, driver.trip(x0)[0], label="Q-learning")
    exact_q = sped_up.optimal_q(x[:, None], u)
    column(axes[:, -1], "exact", exact_q, sped_up.optimal_speed(middle[:, None], x))
    axes[2, 0].legend(loc="lower right")
    figure.colorbar(q_colours, ax=axes[0], label="Q at time 0", extend="min")
    figure.colorbar(u_colours, ax=axes[1], label="speed chosen", extend="both")
    figure.savefig(path)


def draw_trip(trip: Trip, optimum: Trip, method: str, path: Path) -> None:
    figure, (axes,) = _figure(1, 3, 3)
    t = np.linspace(0, 1, len(trip.x))
    for shown, style in ((trip, {"label": method, "linewidth": 2.5}), (optimum, _OPTIMUM)):
        axes[0].plot(t, shown.x, **style)
        axes[1].plot(t, shown.v, **style)
        axes[2].plot(t, np.append(shown.u, shown.u[-1]), drawstyle="steps-post", **style)
    for ax, name in zip(axes, ("position", "velocity", "force"), strict=True):
        ax.set(xlabel="time", ylabel=name)
    axes[0].legend()
    figure.suptitle(f"cost {trip.cost:.4f}, optimum {optimum.cost:.4f}")
    figure.savefig(path)


def draw_training(training: Training, path: Path) -> None:
    figure, ((left, right),) = _figure(1, 2, 3.2)
    mean, deviation, best = training.costs.mean(axis=1), training.costs.std(axis=1), training.optima.mean()
    left.plot(training.steps, mean, label=f"mean of {len(training.optima)} episodes")
    left.fill_between(training.steps, mean - deviation, mean + deviation, alpha=0.25, label="deviation")
    left.axhline(best, **_OPTIMUM)
    left.set(xlabel="steps", ylabel="cost", yscale="symlog", ylim=(0, None))
    left.legend()
    right.semilogy(training.steps, mean - best)
    right.set(xlabel="steps", ylabel="mean cost above the optimum")
    right.grid(alpha=0.3)
    for ax in (left, right):
        ax.locator_params("x", nbins=4)
    figure.savefig(path)


def animate(training: Training, path: Path) -> None:
    """A GIF of the cart before and after training, at a third of its true speed."""
    figure = Figure(figsize=(6, 1.8), dpi=90)
    figure.subplots_adjust(left=0.13, right=0.97, bottom=0.17, top=0.85)
    ax = figure.subplots()
    x = np.array([training.before.x, training.after.x])
    ax.hlines([0.8, -0.2], x.min() - 1, max(x.max(), 0) + 1, color="gray")
    ax.axvline(0, color="tab:red", linestyle=":")
    ax.set(xlim=(min(x.min(), 0) - 0.1, max(x.max(), 0) + 0.1), ylim=(-0.5, 1.5))
    ax.set_yticks([1, 0], ["before", "after"])
    (carts,) = ax.plot([], [], "s", markersize=16)

    def show(t: float) -> list:
        carts.set_data([np.interp(t, np.linspace(0, 1, len(trip)), trip) for trip in x], [1, 0])
        ax.set_title(f"time {t:.2f}", size=10)
        return [carts]

    FuncAnimation(figure, show, np.linspace(0, 1, 31)).save(path, PillowWriter(fps=10))
