"""The staggered grid, its boundaries and the pressure solve.

A field is stored flat, with one row and column of padding before the cells and two after them. The
neighbours of entry i are then i ± 1 and i ± `stride`, and every stencil works on contiguous slices.
Entry i of a velocity (batch, 2, n) holds u on the left face of cell i and v on its bottom face.
Boundary conditions are nothing but coefficients that differ along the edges.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

from bof_flow.momentum import Momentum, Stencil
from bof_flow.scene import SIDES, Blower, Scene

_NO_SLIP = {"wall": 2, "slip": 0, "open": 0}  # a wall is half a cell away


class Grid:
    def __init__(self, scene: Scene, placed: Callable[[Tensor], Tensor]) -> None:
        """`placed` takes a constant, worked out in double precision, to the solver's type and device."""
        domain = scene.domain
        self.spacing = h = domain.spacing
        self.counts = nx, ny = domain.counts
        self.shape, self.stride = (ny + 3, nx + 3), nx + 3

        def field(*leading: int, value: float = 0) -> Tensor:
            return torch.full((*leading, *self.shape), value, dtype=torch.float64)

        free, backflow, rest = field(2), field(2, 2), field(2)
        free[:, 1 : ny + 1, 1 : nx + 1] = 1
        # Indexed by the axis along which momentum flows, then by its component.
        advection, diffusion = field(2, 2, value=1 / (4 * h)), field(2, 2, value=scene.viscosity / h**2)
        for side, (axis, outward) in SIDES.items():
            kind, other = getattr(domain, side), 1 - axis
            is_open = kind == "open"
            face, cell = (1, 1) if outward < 0 else (self.counts[axis] + 1, self.counts[axis])
            _line(free[axis], axis, face)[1:-2] = is_open
            _line(diffusion[axis, other], axis, face).mul_(_NO_SLIP[kind])
            _line(advection[axis, other], axis, face).mul_(0 if is_open else 2)
            if is_open:  # beyond it, the velocity has no gradient
                outside = face + (outward > 0)
                _line(advection[axis, axis], axis, outside).zero_()
                _line(diffusion[axis, axis], axis, outside).zero_()
                _line(backflow[axis, axis], axis, face).fill_(-outward / h)
                _line(backflow[axis, other], axis, cell).fill_(-outward / h)
        rest[0, ny + 1] = domain.lid_speed

        y, x = torch.meshgrid(*(h * (torch.arange(n).double() - 1) for n in self.shape), indexing="ij")
        values_x, basis_x = _modes(nx, domain.left == "open", domain.right == "open")
        values_y, basis_y = _modes(ny, domain.bottom == "open", domain.top == "open")
        values = values_y[:, None] + values_x
        self.x = placed(torch.stack([x, x + h / 2]).flatten(1))
        self.y = placed(torch.stack([y + h / 2, y]).flatten(1))
        self.free = placed(free.flatten(1))  # 1 on the faces that no boundary prescribes
        self.rest = placed(rest.flatten(1))
        self.backflow = placed((backflow * free).flatten(2))
        self.stencil = Stencil(*map(placed, torch.cat([advection, diffusion]).flatten(2)[..., self.stride :]))
        self.basis_x, self.basis_y = placed(basis_x), placed(basis_y)
        # A closed domain leaves the mean pressure undetermined.
        self.inverse = placed(torch.where(values.abs() < 1e-10, 0, 1 / values))

        streams = field(len(scene.blowers), 2)
        for stream, blower in zip(streams, scene.blowers, strict=True):
            axis, outward = SIDES[blower.side]
            face = 1 if outward < 0 else self.counts[axis] + 1
            _line(stream[axis], axis, face)[1:-2] = -outward * _profile(blower, self.counts[1 - axis], h)
        streams = placed(streams.flatten(2))
        # The potential flow that each blower sets up at unit speed.
        self.streams = streams - self.correction(streams)

    def acceleration(self, velocity: Tensor) -> Tensor:
        """Advection and diffusion."""
        return Momentum.apply(velocity, self.stencil, self.free, self.stride)

    def backflow_drag(self, velocity: Tensor) -> Tensor:
        """Fluid that enters through an open side starts from rest; else inflow would feed on itself."""
        u, v = velocity.split(1, 1)
        return torch.addcmul(self.backflow[0] * u, self.backflow[1], v).relu() * velocity

    def divergence(self, velocity: Tensor) -> Tensor:
        """∇·u times the spacing, (batch, rows, columns), padded."""
        u, v = velocity.unbind(1)
        return (pad(u, (-1, 1)) + pad(v, (-self.stride, self.stride)) - (u + v)).unflatten(1, self.shape)

    def correction(self, velocity: Tensor) -> Tensor:
        """The gradient whose removal frees `velocity` of divergence, solved in the Laplacian's eigenbasis."""
        count = len(velocity)
        bx, by = self.basis_x.expand(count, -1, -1), self.basis_y.expand(count, -1, -1)
        modes = by.mT.bmm(self.divergence(velocity)).bmm(bx) * self.inverse
        potential = by.bmm(modes).bmm(bx.mT).flatten(1)[:, None]
        behind = torch.cat([pad(potential, (1, -1)), pad(potential, (self.stride, -self.stride))], 1)
        return (potential - behind) * self.free

    def faces(self, velocity: Tensor) -> tuple[Tensor, Tensor]:
        """Without padding: u (..., rows, columns + 1) and v (..., rows + 1, columns)."""
        u, v = velocity.unflatten(-1, self.shape).unbind(-3)
        return u[..., 1:-2, 1:-1], v[..., 1:-1, 1:-2]

    def centred(self, velocity: Tensor) -> Tensor:
        """At the centres of the cells: (..., 2, rows, columns)."""
        u, v = self.faces(velocity)
        return torch.stack([u[..., 1:] + u[..., :-1], v[..., 1:, :] + v[..., :-1, :]], -3) / 2


def _line(field: Tensor, axis: int, index: int) -> Tensor:
    """The column (axis 0) or row (axis 1) at `index`."""
    return field.select(-1 - axis, index)


def _modes(cells: int, low_open: bool, high_open: bool) -> tuple[Tensor, Tensor]:
    """Eigenvalues and padded eigenvectors of the second difference along one axis."""
    ones = torch.ones(cells - 1, dtype=torch.float64)
    matrix = ones.diag(1) + ones.diag(-1) - 2 * torch.eye(cells)
    matrix[0, 0] += not low_open
    matrix[-1, -1] += not high_open
    values, vectors = torch.linalg.eigh(matrix)
    return values, pad(vectors, (0, 0, 1, 2)).contiguous()


def _profile(blower: Blower, cells: int, spacing: float) -> Tensor:
    """The mean speed through each face of the wall, so that the flow rate is the same on any grid."""
    edges = spacing * torch.arange(cells + 1, dtype=torch.float64)
    s = ((edges - blower.at) * 2 / blower.width).clamp(-1, 1)
    integral = s if blower.profile == "flat" else s - s**3 / 3
    return integral.diff() * blower.width / (2 * spacing)
