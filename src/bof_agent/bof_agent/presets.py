"""The learner's settings, and the two named sets of them."""

from typing import Literal

from pydantic import Field

from bof_core.errors import BofError
from bof_core.rig.box import BALLS, Ball
from bof_core.task import Task
from bof_core.yamlfile import Section


class Architecture(Section):
    kind: Literal["frames", "plain", "smooth", "acme"] = "frames"
    """`frames` sees and acts in the balls' frames. `plain` (ReLU), `smooth` (GELU) and `acme` are general."""
    width: int = Field(default=64, ge=1, le=2048)
    depth: int = Field(default=2, ge=1, le=8)
    initial_std: float = Field(default=0.4, gt=0)
    """In actions scaled to [-1, 1]."""
    noise_correlation: float = Field(default=0.5, ge=0, lt=1)
    """Of the exploration noise, from one step to the next."""
    balls: tuple[Ball, ...] = BALLS
    """Those that the reward depends on. `frames` starts with less attention on the others."""
    goal_ball: Ball | None = None


class Epsilons(Section):
    """MPO's bounds on the KL divergence: of the E-step, and of each dimension in the M-step."""

    temperature: float = Field(default=0.4, gt=0)
    penalty: float = Field(default=1e-3, gt=0)
    mean: float = Field(default=0.05, gt=0)
    std: float = Field(default=1e-5, gt=0)


class Preset(Section):
    architecture: Architecture = Architecture()
    epsilons: Epsilons = Epsilons()
    discount: float = Field(default=0.95, gt=0, le=1)
    n_step: int = Field(default=3, ge=1)
    batch_size: int = Field(default=128, ge=2, multiple_of=2)
    action_samples: int = Field(default=12, ge=2)
    mirrored_samples: bool = True
    """Opposite samples cancel, so that chance alone does not move the policy's mean."""
    updates_per_step: float = Field(default=0.5, gt=0)
    warmup_steps: int = Field(default=200, ge=1)
    """Steps before the first update."""
    target_period: int = Field(default=3, ge=1)
    updates_per_draw: int = Field(default=3, ge=1)
    """Batches that are drawn from the replay buffer at once."""
    learning_rate: float = Field(default=4e-3, gt=0)
    quick_updates: int | None = Field(default=1500, ge=1)
    """After this many on the box, the rate falls with the square root of their number, to a fifth."""
    averaged_updates: int = Field(default=500, ge=1)
    """The policy that acts is an average over the last sixth of all updates, up to this many."""
    dual_learning_rate: float = Field(default=1e-2, gt=0)
    max_gradient_norm: float = Field(default=40.0, gt=0)
    initial_raw_temperature: float = -1.0
    initial_raw_alpha_mean: float = -1.0
    initial_raw_alpha_std: float = 100.0
    replay_capacity: int = Field(default=1_000_000, ge=2)
    learn_from_bursts: bool = True
    hindsight_share: float = Field(default=0.8, ge=0, le=1)
    """The share of sampled steps that get another goal, in a task that has one."""
    swap_share: float = Field(default=0.8, ge=0, le=1)
    """The share of sampled steps in which the balls' colours are shuffled."""
    imagined: bool = False
    """Whether batches are pairs of steps on a model that is learned from the recorded ones."""
    restart_share: float = Field(default=0.5, gt=0, le=1)
    """The share of imagined boxes that start again from a recorded state, after each `n_step` steps."""


PRESETS = {
    "default": Preset(imagined=True),
    "paper": Preset(
        architecture=Architecture(kind="acme", width=256, depth=3, initial_std=0.7, noise_correlation=0),
        epsilons=Epsilons(temperature=0.1, mean=0.01, std=1e-6),
        discount=0.99,
        n_step=5,
        batch_size=256,
        action_samples=20,
        mirrored_samples=False,
        updates_per_step=0.25,
        warmup_steps=1000,
        target_period=100,
        updates_per_draw=1,
        learning_rate=3e-4,
        initial_raw_temperature=10,
        initial_raw_alpha_mean=10,
        initial_raw_alpha_std=1000,
        learn_from_bursts=False,
        hindsight_share=0,
        swap_share=0,
        averaged_updates=1,
        quick_updates=None,
    ),
}


def load_preset(name: str, task: Task) -> Preset:
    """The same settings for every task, but for which balls it names."""
    if name not in PRESETS:
        raise BofError(f"'{name}' is not a preset: choose from {', '.join(PRESETS)}")
    preset = PRESETS[name]
    architecture = preset.architecture.model_copy(update={"balls": task.balls, "goal_ball": task.goal_ball})
    return preset.model_copy(update={"architecture": architecture})
