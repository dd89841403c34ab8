"""Searches the twin for the best that can be done without learning."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from bof_core.rig import VALVES, Rig
from bof_core.task import Task
from bof_sim.rollouts import scores

Array = NDArray[np.floating]
Controller = Callable[[Array, Array], Array]
"""Maps observations [episode, SIZE] and parameters [episode, parameter] to openings."""

TEST_SEEDS = range(1_000_000, 1_000_040)
"""Episodes for final scores. No search or tuning uses them."""
_SEARCH_STEPS = 500


def try_all(
    task: Task, rig: Rig, controller: Controller, candidates: Array, seeds: NDArray[np.integer]
) -> Array:
    """Each candidate's mean score, all on the same shortened episodes."""
    control = rig.control.model_copy(update={"episode_steps": min(rig.control.episode_steps, _SEARCH_STEPS)})
    rig, parameters = rig.model_copy(update={"control": control}), candidates.repeat(len(seeds), 0)
    results = scores(task, rig, lambda o: controller(o, parameters), np.tile(seeds, len(candidates)).tolist())
    return results.reshape(len(candidates), -1).mean(1)


def tune(
    task: Task, rig: Rig, controller: Controller, mean: Array, std: Array, generations: int, seed: int = 0
) -> Array:
    """The cross-entropy method: each generation tries 32 candidates on three new episodes."""
    rng = np.random.default_rng(seed)
    weights = np.log(10.5) - np.log(np.arange(1, 11))
    weights /= weights.sum()
    for _ in range(generations):
        half = rng.standard_normal((16, len(mean))) * std
        steps = np.concatenate([half, -half])
        results = try_all(task, rig, controller, mean + steps, rng.integers(TEST_SEEDS.start, size=3))
        best = steps[np.argsort(-results)[: len(weights)]]
        mean, std = mean + weights @ best, np.sqrt(0.6 * std**2 + 0.4 * weights @ best**2)
    return mean


def best_fixed(task: Task, rig: Rig, generations: int = 8) -> tuple[Array, Array]:
    """The best constant openings that a search finds, and their scores on the test episodes.

    It tries every block of neighbouring valves, fully open, then tunes all nine openings of the best.
    That result and the three best blocks then meet in full episodes.
    """

    def fixed(observations: Array, openings: Array) -> Array:
        return np.broadcast_to(openings, (len(observations), VALVES)).clip(0, 1)

    valves = np.arange(VALVES)
    blocks = [(first <= valves) & (valves < end) for first, end in combinations(range(VALVES + 1), 2)]
    candidates = np.array(blocks, float)
    for episodes, kept in [(6, 12), (24, 3)]:
        results = try_all(task, rig, fixed, candidates, np.arange(episodes))
        candidates = candidates[np.argsort(-results)[:kept]]
    tuned = tune(task, rig, fixed, candidates[0], np.full(VALVES, 0.25), generations).clip(0, 1)
    finalists = np.vstack([candidates, tuned])
    openings = max(
        finalists, key=lambda one: scores(task, rig, lambda o: fixed(o, one), range(100, 130)).mean()
    )
    return openings, scores(task, rig, lambda observations: fixed(observations, openings), TEST_SEEDS)
