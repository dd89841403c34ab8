"""Adam on one flat vector.

With small networks, torch.optim spends more on visiting each tensor than on arithmetic, and its first
step imports the compiler, which takes seconds.
"""

import copy
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

BETAS = (0.9, 0.999)
Network = TypeVar("Network", bound=nn.Module)


def flatten(parameters: Iterable[Tensor]) -> Tensor:
    """Moves the parameters into one vector, of which they become views."""
    parameters = list(parameters)
    flat = torch.nn.utils.parameters_to_vector(parameters).detach()
    torch.nn.utils.vector_to_parameters(flat, parameters)
    return flat


class Adam:
    def __init__(
        self, parameters: Iterable[Tensor], learning_rate: float, max_norm: float = float("inf")
    ) -> None:
        self.parameters = list(parameters)
        self.learning_rate, self.max_norm = learning_rate, max_norm
        self.weights = flatten(self.parameters)
        self._mean, self._square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self._count = torch.zeros((), dtype=torch.int64)

    def step(self, gradients: Sequence[Tensor] | None = None) -> bool:
        """Descends the given gradients, or takes those of `backward`. One that is not finite is skipped."""
        if gradients is None:
            gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
            for parameter in self.parameters:
                parameter.grad = None
        gradient = torch.cat([part.reshape(-1) for part in gradients])
        norm = float(gradient @ gradient) ** 0.5
        if not norm < float("inf"):
            return False
        if norm > self.max_norm:
            gradient *= self.max_norm / norm
        count = int(self._count.add_(1))
        # The tiny terms stand in for Adam's epsilon, and keep dead units' moments from becoming denormal.
        self._mean.lerp_(gradient.add_(1e-20), 1 - BETAS[0])
        self._square.lerp_(gradient.square_().add_(1e-16), 1 - BETAS[1])
        rate = self.learning_rate * (1 - BETAS[1] ** count) ** 0.5 / (1 - BETAS[0] ** count)
        self.weights.addcmul_(self._mean, self._square.rsqrt(), value=-rate)
        return True

    def state(self) -> dict[str, Tensor]:
        """The live tensors: copying into them restores a checkpoint."""
        return {"weights": self.weights, "mean": self._mean, "square": self._square, "count": self._count}


class Averaged(Generic[Network]):
    """A copy of a network, with the jitter of its last updates averaged out."""

    def __init__(self, network: Network, optimiser: Adam, most_updates: int) -> None:
        self.network = copy.deepcopy(network).requires_grad_(False)
        self.weights = flatten(self.network.parameters())
        self._optimiser, self._most_updates = optimiser, most_updates

    def follow(self) -> None:
        """Call it after each step. The average spans a sixth of all steps, up to `most_updates`."""
        window = min(1 + int(self._optimiser.state()["count"]) / 6, self._most_updates)
        self.weights.lerp_(self._optimiser.weights, 1 / window)
