"""What a run of the graph came to: scores, missed steps and latency."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bof_core import bag
from bof_core.bag.episodes import FINAL_EPISODES
from bof_core.rig import BALLS
from bof_core.run import RunFolder, RunSettings
from bof_core.steps import acted


def summarise(
    settings: RunSettings, folder: RunFolder, status: dict[str, Any], run_ids: Sequence[int] = ()
) -> dict[str, Any]:
    """Of this start of the run, or of those in `run_ids`. `status` is the nodes' last diagnostics."""
    recording, ids = bag.load(folder.bag), np.array(run_ids or [settings.run_id], np.uint64)
    steps = recording.steps[np.isin(recording.steps["run_id"], ids) & acted(recording.steps)]
    episodes = recording.episodes[np.isin(recording.episodes["run_id"], ids)]
    scores = episodes["score"][episodes["complete"]]
    result = {
        "out": str(folder.path),
        "rig": settings.rig_kind,
        "episodes": len(scores),
        "steps": len(steps),
        "missed_steps": int(episodes["missed"].sum()),
        "gaps": int(steps["gap"].sum()),
        "scores": scores.tolist(),
        "mean_reward": float(scores[-FINAL_EPISODES:].mean()) if len(scores) else None,
        "problems": recording.problems,
    }
    if len(steps):
        latency_ms = np.percentile(steps["latency_s"] * 1e3, [50, 99, 100]).round(2).tolist()
        result["latency_ms"] = dict(zip(("median", "p99", "worst"), latency_ms, strict=True))
        result["unseen"] = dict(zip(BALLS, (1 - steps["seen"].mean(axis=0)).tolist(), strict=True))
    if "updates" in (learner := status.get("learner", {}).get("values", {})):
        result |= {"updates": int(learner["updates"]), "updates_per_step": float(learner["updates_per_step"])}
    return result


def describe(summary: dict[str, Any]) -> str:
    rows = {
        "Episodes": "{episodes} complete; {steps:,} steps, {missed_steps} missed, {gaps} gaps".format(
            **summary
        )
    }
    if summary["episodes"]:
        last = min(FINAL_EPISODES, summary["episodes"])
        rows["Score"] = (
            f"{summary['mean_reward']:.3f} per step over the last {last} (first: {summary['scores'][0]:.3f})"
        )
    if "latency_ms" in summary:
        rows["Frame to valve"] = "median {median} ms, 99th percentile {p99} ms, worst {worst} ms".format(
            **summary["latency_ms"]
        )
    if "unseen" in summary:
        rows["Unseen"] = ", ".join(f"{ball} {share:.1%}" for ball, share in summary["unseen"].items())
    if "updates" in summary:
        rows["Learner"] = "{updates:,} updates, {updates_per_step:.3f} per step".format(**summary)
    if summary["problems"]:
        rows["Recording"] = "; ".join(summary["problems"])
    rows["Folder"] = summary["out"]
    return "\n".join(f"{name:<16}{text}" for name, text in rows.items())
