"""The momentum equation's stencil, by second-order central differences, and its adjoint.

Autograd could derive the adjoint, but would scatter into a field of zeros for each slice. Written out, it
is a stencil too, and twice as fast.

Advection is in the form (u·∇)u. On a field free of divergence that conserves momentum and energy just as
∇·(u ⊗ u) does, but on the unprojected Runge-Kutta stages it is stable for steps twice as long.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad


class Stencil(NamedTuple):
    """Coefficients for all but the first row, by component: (2, n - stride)."""

    advection_x: Tensor
    advection_y: Tensor
    diffusion_x: Tensor
    diffusion_y: Tensor


class Momentum(torch.autograd.Function):
    """Velocity (batch, 2, n) to its acceleration by advection and diffusion, on the `free` faces."""

    @staticmethod
    def forward(ctx: Any, velocity: Tensor, stencil: Stencil, free: Tensor, stride: int) -> Tensor:
        ax, ay, dx, dy = stencil
        here, west, south = _neighbours(velocity, stride)
        carrier_x, carrier_y = _transposed(here + west, here + south)
        drop_x, drop_y = west - here, south - here
        ctx.save_for_backward(carrier_x, carrier_y, drop_x, drop_y)
        ctx.constants = stencil, free, stride
        own_x, own_y = torch.addcmul(dx, ax, carrier_x), torch.addcmul(dy, ay, carrier_y)
        east, north = own_x.sub(dx, alpha=2).mul_(drop_x), own_y.sub(dy, alpha=2).mul_(drop_y)
        return _gather(own_x.mul_(drop_x).addcmul_(own_y, drop_y), east, north, stride).mul_(free)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        carrier_x, carrier_y, drop_x, drop_y = ctx.saved_tensors
        (ax, ay, dx, dy), free, stride = ctx.constants
        here, west, south = _neighbours(grad * free, stride)
        carried_x, carried_y = (here + west).mul_(ax), (here + south).mul_(ay)
        by_sum_x, by_sum_y = _transposed(carried_x * drop_x, carried_y * drop_y)
        by_drop_x = carried_x.mul_(carrier_x).addcmul_(dx, here - west)
        by_drop_y = carried_y.mul_(carrier_y).addcmul_(dy, here - south)
        own = (by_sum_x - by_drop_x).add_(by_sum_y).sub_(by_drop_y)
        return _gather(own, by_sum_x.add_(by_drop_x), by_sum_y.add_(by_drop_y), stride), None, None, None


def _neighbours(field: Tensor, stride: int) -> tuple[Tensor, Tensor, Tensor]:
    """All but the first row, and the entries to the west and to the south of those."""
    return field[..., stride:], field[..., stride - 1 : -1], field[..., :-stride]


def _transposed(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Swaps the axis of a sum with its component, which gives the velocity that carries each component."""
    (xu, xv), (yu, yv) = x.unbind(1), y.unbind(1)
    return torch.stack([xu, yu], 1), torch.stack([xv, yv], 1)


def _gather(own: Tensor, east: Tensor, north: Tensor, stride: int) -> Tensor:
    """Each entry's own term and those of its two neighbours ahead, as a whole field again."""
    return pad(own[..., :-stride] + east[..., 1 : 1 - stride] + north[..., stride:], (stride, stride))
