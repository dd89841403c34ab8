"""Scores frozen policies, on the twin in process or from the bag of a rig."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from bof_agent.policy import Policy, load_policy
from bof_core.bag import episode_table
from bof_core.rig import BALLS
from bof_core.run import RunSettings
from bof_core.steps import Steps
from bof_sim.env import TwinEnv

SIDE_BY_SIDE = 20
"""Episodes that share each call of the policy, which costs more than a step of the twin."""


def twin_episodes(settings: RunSettings, rounds: int) -> Iterator[NDArray[np.void]]:
    """A row of `episode_table` for each episode. In a round, all policies meet the same start and gusts."""
    policies = [load_policy(source, settings.task, settings.rig) for source in settings.policies]
    for first in range(0, rounds, SIDE_BY_SIDE):
        for index, policy in enumerate(policies):
            for records in _played(policy, settings, range(first, min(first + SIDE_BY_SIDE, rounds))):
                row = episode_table(np.concatenate(records))
                row["policy_index"] = index
                yield row


def _played(policy: Policy, settings: RunSettings, episodes: range) -> list[list[Steps]]:
    recordings: list[list[Steps]] = [[] for _ in episodes]
    envs = [TwinEnv(settings.task, settings.rig, records.append) for records in recordings]
    observations = [
        env.reset(seed=settings.seed, options={"episode": episode})[0]
        for env, episode in zip(envs, episodes, strict=True)
    ]
    for _ in range(settings.rig.control.episode_steps):
        actions = policy.act(np.array(observations), explore=False)
        observations = [env.step(action)[0] for env, action in zip(envs, actions, strict=True)]
    return recordings


def interval(values: NDArray[np.floating], lowest: float = 0.0) -> list[float] | None:
    """Student's 95% confidence interval of the mean, cut to what is possible."""
    if len(values) < 2:
        return None
    half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / len(values) ** 0.5
    return [max(float(values.mean() - half), lowest), min(float(values.mean() + half), 1.0)]


def score(names: Sequence[str], episodes: NDArray[np.void]) -> dict[str, Any]:
    """Of complete episodes only. The first policy's figures also stand at the top level."""
    results: list[dict[str, Any]] = []
    for index, name in enumerate(names):
        own = episodes[episodes["complete"] & (episodes["policy_index"] == index)]
        scores = own["score"]
        result = {
            "policy": name,
            "episodes": len(own),
            "mean_reward": float(scores.mean()) if len(own) else None,
            "ci95": interval(scores),
            "scores": scores.tolist(),
            "unseen": dict(zip(BALLS, own["unseen"].mean(0).tolist(), strict=True)) if len(own) else {},
        }
        if results:  # Policies take turns in rounds, so pairing them cancels drift.
            gains = np.array([own - first for own, first in zip(scores, results[0]["scores"], strict=False)])
            result["gain_ci95"] = interval(gains, lowest=-1.0)
        results.append(result)
    return results[0] | {"policies": results, "incomplete_episodes": int((~episodes["complete"]).sum())}


def describe(result: dict[str, Any]) -> str:
    def span(ends: list[float] | None, sign: str = "") -> str:
        return f"{ends[0]:{sign}.3f} to {ends[1]:{sign}.3f}" if ends else "-"

    rows = [
        ["Policy", "Episodes", "Score", "95% interval", "Gain on the first", f"Unseen: {', '.join(BALLS)}"]
    ]
    for policy in result["policies"]:
        mean = "-" if policy["mean_reward"] is None else f"{policy['mean_reward']:.3f}"
        unseen = ", ".join(f"{share:.1%}" for share in policy["unseen"].values())
        rows.append(
            [
                policy["policy"],
                str(policy["episodes"]),
                mean,
                span(policy["ci95"]),
                span(policy.get("gain_ci95"), "+"),
                unseen,
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*lines, f"Recorded in {result['out']}"] if "out" in result else lines)
