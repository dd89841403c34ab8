"""Finds blower speeds by gradient descent through the solver."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from bof_flow.scene import Scene
from bof_flow.solver import FlowError, Solver

_DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, 1), "down": (0, -1)}
_CHECKPOINT_ABOVE = 1e7  # faces times substeps; about a gigabyte without


class Iterate(NamedTuple):
    loss: float
    speeds: Tensor
    """(steps, blowers), in m/s."""


def scene_loss(scene: Scene, poses: Tensor) -> Tensor:
    """The loss (batch,) of a rollout's poses: a sum over steps, of a coordinate or of the goal's distance."""
    if scene.loss is None:
        raise FlowError("the scene has no loss: add one, such as 'loss: {move: up}'")
    path = poses[:, 1:, scene.loss.body, :2]
    if scene.loss.move:
        return -(path * path.new_tensor(_DIRECTIONS[scene.loss.move])).sum((1, 2))
    # Late steps count most, so that to arrive and stay beats to fly through.
    weights = torch.linspace(0, 2, path.shape[1] + 2).to(path)[1:-1]
    return ((path - path.new_tensor(scene.loss.goal)).norm(dim=2) * weights).sum(1)


def descend(
    solver: Solver, iterations: int = 1000, learning_rate: float = 0.05, seed: int = 0
) -> Iterator[Iterate]:
    """Yields each of Adam's iterates. `min(descend(solver), key=lambda it: it.loss)` is the best."""
    scene = solver.scene
    if not scene.blowers:
        raise FlowError("the scene has no blowers to optimise")
    # Near half speed. The noise breaks the symmetry that would leave a centred body with no gradient.
    noise = torch.randn(scene.steps, len(scene.blowers), generator=torch.Generator().manual_seed(seed))
    logits = (0.1 * noise).to(solver.max_speeds).requires_grad_()
    adam = torch.optim.Adam([logits], lr=learning_rate)
    start = solver.initial()
    substeps = scene.steps * max(
        solver.substeps_needed(start), scene.top_speed * scene.step_s / scene.domain.spacing, 1
    )
    checkpoint = substeps * start.velocity.numel() > _CHECKPOINT_ABOVE
    for _ in range(iterations):
        speeds = solver.max_speeds * logits.sigmoid()
        loss = scene_loss(scene, solver.rollout(speeds, start, checkpoint=checkpoint).poses).sum()
        yield Iterate(loss.item(), speeds.detach())
        adam.zero_grad()
        loss.backward()
        # One steep gradient, as at a collision, would otherwise stall Adam for hundreds of iterations.
        if not torch.nn.utils.clip_grad_norm_(logits, 1.0).isfinite():
            raise FlowError("the gradient overflowed, as it does in a long chaotic flow: use fewer steps")
        adam.step()
