"""Draws a report's figures, and turns them into files."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context

import jinja2
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from PIL import Image

from bof_viz.report import curves, episode, maps, use
from bof_viz.report.runs import Group
from bof_viz.report.style import RC

MAX_GROUPS = 12
"""Further groups are in the reward curve and the tables, and have no figures of their own."""


@dataclass(frozen=True)
class Picture:
    title: str
    files: dict[str, bytes]


@dataclass(frozen=True)
class Section:
    title: str
    pictures: list[Picture] = field(default_factory=list)
    note: str = ""


_jobs: list[Callable[[], Section]] = []
"""In a worker. It inherits them, and the steps with them, by forking: nothing large is copied."""


def draw(groups: Sequence[Group], animation: jinja2.Template, processes: int = 1) -> list[Section]:
    jobs: list[Callable[[], Section]] = [
        lambda: Section("Reward", [_picture("reward", curves.reward_curve(groups))])
    ]
    for number, group in enumerate(groups[:MAX_GROUPS], 1):
        task = re.sub(r"[^a-z0-9]+", "-", group.settings.task.name.lower())[:40].strip("-")
        jobs.append(partial(_section, group, f"{number}-{task}-" if len(groups) > 1 else "", animation))
    with style.context(["default", RC]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the page has the name in full
        if (workers := min(processes, len(groups), MAX_GROUPS)) > 1:
            with ProcessPoolExecutor(workers, get_context("fork"), lambda: _jobs.extend(jobs)) as pool:
                sections = list(pool.map(_do, range(len(jobs))))
        else:
            sections = [job() for job in jobs]
    if left_out := ", ".join(group.label for group in groups[MAX_GROUPS:]):
        sections.append(Section("Not drawn", note=f"For their own figures, report these apart: {left_out}."))
    return sections


def _do(index: int) -> Section:
    return _jobs[index]()


def _section(group: Group, prefix: str, animation: jinja2.Template) -> Section:
    shown = episode.Shown.of(group)
    figures = {
        "heatmaps": maps.heatmaps(group),
        "reachability": maps.reachability(group),
        "filmstrip": episode.filmstrip(shown),
        "valves": use.valves_and_pressure(group),
        "timing": use.loop_timing(group),
    }
    pictures = [_picture(prefix + name, figure) for name, figure in figures.items() if figure]
    film = {f"{prefix}animation.svg": animation.render(episode.animation(shown)).encode()}
    pictures.insert(3 if figures["reachability"] else 2, Picture(shown.caption, film))
    note = (
        ""
        if figures["timing"]
        else "There is no loop timing: no latency was measured, as with the twin in process."
    )
    return Section(group.label, pictures, note)


def _picture(name: str, figure: Figure) -> Picture:
    png, pdf, canvas = io.BytesIO(), io.BytesIO(), FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
    image.save(png, "PNG", compress_level=3, dpi=(figure.dpi, figure.dpi))
    # Text goes in as outlines: publishers refuse Type 3 fonts, and embedding TrueType doubles the time.
    for text in figure.findobj(Text):
        text.set_path_effects([Normal()])
    figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
    title = f"{figure.get_suptitle()}. {figure.get_supxlabel()}"
    return Picture(title, {f"{name}.png": png.getvalue(), f"{name}.pdf": pdf.getvalue()})
