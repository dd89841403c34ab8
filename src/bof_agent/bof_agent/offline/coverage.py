"""How much recorded steps have to say about a new task."""

import numpy as np

from bof_core.bag import episode_table
from bof_core.bag.dataset import Dataset, relabel
from bof_core.steps import acted
from bof_core.task import Task
from bof_core.yamlfile import Section

GOOD_REWARD = 0.5
SPELL_STEPS = 100
ENOUGH_STEPS = 10_000
ENOUGH_GOOD_STEPS = 200
ENOUGH_EXPLORING = 0.1


class Coverage(Section):
    """All by the new task's reward. In a task with a goal, steps that had none get a random one."""

    steps: int
    episodes: int
    data_score: float
    best_episode_score: float
    best_spell_score: float
    """The best mean of SPELL_STEPS steps in a row: what the data proves that the rig can hold."""
    good_steps: int
    """With a reward of GOOD_REWARD or more."""
    exploring_share: float

    @property
    def warnings(self) -> list[str]:
        checks = [
            (self.steps < ENOUGH_STEPS, f"fewer than {ENOUGH_STEPS:,} steps is little to learn from"),
            (
                self.good_steps < ENOUGH_GOOD_STEPS,
                "the data hardly shows this task done well, so online training may reach much more",
            ),
            (
                self.exploring_share < ENOUGH_EXPLORING,
                "few steps carry exploration noise, so the data may not show what other actions would do",
            ),
        ]
        return [warning for applies, warning in checks if applies]

    def describe(self) -> str:
        return (
            f"{self.steps:,} steps in {self.episodes:,} episodes; {self.exploring_share:.0%} explore. "
            f"Relabelled, they score {self.data_score:.3f}; the best episode {self.best_episode_score:.3f}; "
            f"the best spell {self.best_spell_score:.3f}. "
            f"{self.good_steps:,} steps ({self.good_steps / self.steps:.1%}) score {GOOD_REWARD} or more."
        )


def measure(dataset: Dataset, task: Task) -> Coverage:
    dataset = relabel(dataset, task)
    counted = acted(dataset.steps)
    rewards = dataset.steps["reward"][counted]
    episodes = episode_table(dataset.steps)
    episodes = episodes[episodes["steps"] > 0]
    whole = episodes[episodes["complete"]] if episodes["complete"].any() else episodes
    spell = min(SPELL_STEPS, max(len(stretch) for stretch in dataset.stretches()) - 1)
    sums = (np.cumsum(stretch["reward"], dtype=np.float64) for stretch in dataset.stretches())
    return Coverage(
        steps=len(rewards),
        episodes=len(episodes),
        data_score=float(rewards.mean(dtype=np.float64)),
        best_episode_score=whole["score"].max(),
        best_spell_score=max((total[spell:] - total[:-spell]).max(initial=0) for total in sums) / spell,
        good_steps=np.count_nonzero(rewards >= GOOD_REWARD),
        exploring_share=dataset.steps["exploring"][counted].mean(),
    )
