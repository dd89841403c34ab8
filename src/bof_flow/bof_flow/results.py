"""The folder that an optimisation leaves behind."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bof_flow import pictures
from bof_flow.optimise import Iterate
from bof_flow.scene import MAX_CELLS, Scene
from bof_flow.solver import Solver

FORMAT_VERSION = 1


def write(
    folder: Path,
    scene: Scene,
    best: Iterate,
    losses: Sequence[float],
    settings: Mapping[str, Any],
    device: str,
) -> dict[str, Any]:
    """Writes tables, then a summary, which it also returns, then pictures."""
    steps = np.arange(1, scene.steps + 1)
    columns = {f"blower_{i}_m_per_s": column for i, column in enumerate(best.speeds.cpu().numpy().T)}
    _table(folder / "controls.csv", {"step": steps, "time_s": steps * scene.step_s, **columns})
    _table(folder / "loss.csv", {"iteration": range(1, len(losses) + 1), "loss": losses})

    solver = Solver(scene, device=device)
    start, end = _ends(solver, best.speeds)
    fine_end = None
    if 2 * max(scene.domain.counts) <= MAX_CELLS:
        _, fine_end = _ends(Solver(scene.with_cells(2 * scene.domain.cells), device=device), best.speeds)
    summary = {"start": start, "end": end, "fine_end": fine_end, "loss": best.loss, "iterations": len(losses)}
    summary.update(settings)
    stored = {"format_version": FORMAT_VERSION, **summary, "scene": scene.model_dump(exclude_none=True)}
    (folder / "result.json").write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")

    frames = pictures.film(solver, best.speeds)
    pictures.draw_loss(losses, folder / "loss.png")
    pictures.draw_frames(scene, frames, folder / "frames.png")
    pictures.draw_animation(scene, frames, folder / "animation.gif")
    return summary


@torch.no_grad()
def _ends(solver: Solver, speeds: Tensor) -> list[list[float]]:
    """Where the loss's body starts and ends, as fractions of the domain."""
    scene = solver.scene
    ends = solver.rollout(speeds).poses[0, [0, -1], scene.loss.body if scene.loss else 0, :2]
    return (ends.cpu().numpy() / np.array(scene.domain.size)).round(6).tolist()


def _table(path: Path, columns: Mapping[str, Any]) -> None:
    np.savetxt(
        path, np.column_stack(list(columns.values())), "%.9g", ",", header=",".join(columns), comments=""
    )
