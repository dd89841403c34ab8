"""Draws a report's figures, and turns them into files."""

import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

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


def draw(groups: Sequence[Group], animation: jinja2.Template) -> list[Section]:
    with style.context(["default", RC]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the page has the name in full
        sections = [Section("Reward", [_picture("reward", curves.reward_curve(groups))])]
        for number, group in enumerate(groups[:MAX_GROUPS], 1):
            task = re.sub(r"[^a-z0-9]+", "-", group.settings.task.name.lower())[:40].strip("-")
            sections.append(_section(group, f"{number}-{task}-" if len(groups) > 1 else "", animation))
    if left_out := ", ".join(group.label for group in groups[MAX_GROUPS:]):
        sections.append(Section("Not drawn", note=f"For their own figures, report these apart: {left_out}."))
    return sections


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
    figure.set_layout_engine(None)  # the PDF keeps this layout, which is half of a figure's cost
    image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
    image.save(png, "PNG", dpi=(figure.dpi, figure.dpi))
    for text in figure.findobj(
        Text
    ):  # as outlines: publishers refuse Type 3 fonts, and the other kind is slow
        text.set_path_effects([Normal()])
    figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
    title = f"{figure.get_suptitle()}. {figure.get_supxlabel()}"
    return Picture(title, {f"{name}.png": png.getvalue(), f"{name}.pdf": pdf.getvalue()})
