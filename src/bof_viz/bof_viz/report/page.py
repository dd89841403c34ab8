"""Writes a report: one page that needs no other file, and its figures in a folder beside it."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from bof_core.bag.episodes import FINAL_EPISODES
from bof_core.errors import BofError
from bof_core.files import write_atomically
from bof_viz.report.runs import Run, flattened, group_runs, load_runs, shortened

_HERE = Path(__file__).parent
_MARK = '<meta name="generator" content="bof report">'
_TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(_HERE), autoescape=True)


def figures_folder(out: Path) -> Path:
    return out.with_name(f"{out.stem}-figures")


def write_report(paths: Sequence[Path], out: Path, processes: int = 1) -> list[Path]:
    """Reports on runs or bags in the HTML file `out`, and returns the figures' files.

    It replaces an earlier report and its figures, and nothing else. Several `processes` are forked, so
    only a program without threads may ask for them.
    """
    folder, earlier = figures_folder(out), _earlier_figures(out)
    runs, problems = load_runs(paths)
    sections = []
    if groups := group_runs(runs):
        from bof_viz.report.figures import draw  # a run without steps need not wait for matplotlib

        sections = draw(groups, _TEMPLATES.get_template("animation.svg"), processes)
    files = {
        name: data
        for section in sections
        for picture in section.pictures
        for name, data in picture.files.items()
    }
    player = (_HERE / "player.js").read_text()
    page = _TEMPLATES.get_template("report.html").render(
        title=runs[0].name if len(runs) == 1 else f"{len(runs)} runs",
        rows=[_row(run) for run in runs],
        simulated=any(run.has_settings and run.settings.rig_kind != "hardware" for run in runs),
        problems=problems,
        sections=[
            vars(s) | {"pictures": [_embedded(p.title, p.files) for p in s.pictures]} for s in sections
        ],
        folder=folder.name,
        player=player,
        player_hash=base64.b64encode(hashlib.sha256(player.encode()).digest()).decode(),
        **_settings(runs),
    )
    for name in files.keys() - earlier:
        if os.path.lexists(folder / name) and not out.exists():
            raise BofError(f"{folder} holds figures of another report: move it, or choose another name")
    (folder if files else out.parent).mkdir(parents=True, exist_ok=True)
    write_atomically(out, page.encode(errors="replace"))
    for name, data in files.items():
        write_atomically(folder / name, data, sync=False)
    for name in earlier - files.keys():
        (folder / name).unlink(missing_ok=True)
    return [folder / name for name in files]


def _earlier_figures(out: Path) -> set[str]:
    if not out.exists():
        return set()
    with out.open(encoding="utf-8", errors="replace") as file:
        if _MARK not in file.read(200):
            raise BofError(f"{out} exists and is not a report: choose another name")
        return set(re.findall(r'<span data-file="([a-z0-9-]+\.(?:png|pdf|svg))">', file.read()))


def _embedded(title: str, files: dict[str, bytes]) -> dict[str, Any]:
    name, data = next(iter(files.items()))
    content = {"svg": data.decode()} if name.endswith(".svg") else {"png": base64.b64encode(data).decode()}
    return {"title": title, "files": list(files), **content}


def _row(run: Run) -> dict[str, Any]:
    episodes = run.episodes
    scores = episodes["score"][episodes["complete"]]
    if run.offline and len(scores):  # the earlier episodes are of other policies
        versions = run.records["policy_version"][run.scored["stop"] - 1]
        scores = scores[versions == versions[-1]]
    numbers = {
        "Seed": run.settings.seed if run.has_settings else "unknown",
        "Episodes": f"{episodes['complete'].sum():,}",
        "Steps": f"{episodes['steps'].sum():,}",
        "Missed steps": f"{episodes['missed'].sum():,}",
        f"Score, last {FINAL_EPISODES} episodes": f"{scores[-FINAL_EPISODES:].mean():.3f}"
        if len(scores)
        else "none",
    }
    return {
        "name": run.name,
        "task": run.settings.task.name,
        "source": run.source,
        "numbers": numbers,
    }


def _settings(runs: Sequence[Run]) -> dict[str, Any]:
    tables = [flattened(run.settings.model_dump(mode="json")) if run.has_settings else {} for run in runs]
    shared, differing = {}, {}
    for key in dict.fromkeys(key for table in tables for key in table):
        values = [table.get(key) for table in tables]
        texts = [
            shortened(v if isinstance(v, str) else json.dumps(v, ensure_ascii=False), 2000) for v in values
        ]
        if values.count(values[0]) == len(values):
            shared[key] = texts[0]
        else:
            differing[key] = texts
    return {"shared": shared, "differing": differing}
