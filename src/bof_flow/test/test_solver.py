import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from bof_flow import Blower, Body, Domain, FlowError, Loss, Scene, Solver, descend, scene_loss
from bof_flow.scene import SIDES

DISC = Body(radius=0.12, position=(0.3, 0.12))
BOX = Body(size=(0.25, 0.18), position=(0.62, 0.25), angle=0.3)
BLOWERS = [
    Blower(at=0.25, width=0.2, max_speed=3),
    Blower(at=0.7, width=0.2, max_speed=3),
    Blower(side="left", at=0.2, width=0.2, max_speed=3),
]


def small(**changes):
    defaults = {"domain": Domain(cells=20), "viscosity": 0.01, "steps": 8, "step_s": 0.03}
    return Scene(**{**defaults, "blowers": BLOWERS, "bodies": [DISC, BOX], **changes})


def random_speeds(*shape):
    return 0.3 + 2.4 * torch.rand(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def still(bodies, steps, **changes):
    solver = Solver(small(blowers=[], bodies=bodies, **changes), dtype=torch.float64)
    return solver.rollout(torch.zeros(steps, 0))


@pytest.mark.parametrize("bodies", [[DISC], [BOX], [DISC, BOX]], ids=["disc", "box", "both"])
def test_gradients_match_finite_differences(bodies):
    solver = Solver(small(bodies=bodies), dtype=torch.float64)

    def loss(speeds):
        run = solver.rollout(speeds)
        return run.poses.sum((1, 2, 3)) + run.final.velocity.square().mean((1, 2))

    speeds = random_speeds(8, 3).requires_grad_()
    (gradient,) = torch.autograd.grad(loss(speeds), speeds)
    nudges = 1e-6 * torch.eye(24, dtype=torch.float64).view(24, 8, 3)
    with torch.no_grad():
        differences = (loss(speeds + nudges) - loss(speeds - nudges)).view(8, 3) / 2e-6
    assert ((gradient - differences).abs() < 1e-5 * differences.abs()).all()


def test_gradients_reach_the_initial_state():
    solver = Solver(small(), dtype=torch.float64)
    start, speeds = solver.initial(), random_speeds(3, 3)

    def end(poses, motions):
        return solver.rollout(speeds, start._replace(poses=poses, motions=motions)).poses[:, -1]

    inputs = (start.poses + 0.013).requires_grad_(), start.motions.clone().requires_grad_()
    assert torch.autograd.gradcheck(end, inputs, atol=1e-7, rtol=1e-5, fast_mode=True)


@pytest.mark.parametrize("bodies", [[], [DISC, BOX]])
def test_checkpointing_keeps_far_less_for_the_same_gradient(bodies):
    solver, gradients, kept = Solver(small(bodies=bodies), dtype=torch.float64), [], []

    def count(tensor):
        kept[-1] += tensor.numel()
        return tensor

    for checkpoint in False, True:
        kept.append(0)
        speeds = random_speeds(8, 3).requires_grad_()
        with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            run = solver.rollout(speeds, checkpoint=checkpoint)
        loss = run.poses.sum() + run.final.velocity.square().sum()
        gradients.append(torch.autograd.grad(loss, speeds)[0])
    torch.testing.assert_close(*gradients)
    assert kept[1] < kept[0] / 10


def test_a_batch_equals_its_members():
    solver, speeds = Solver(small(step_s=0.008), dtype=torch.float64), random_speeds(3, 8, 3)
    alone = torch.cat([solver.rollout(member).poses for member in speeds])
    torch.testing.assert_close(solver.rollout(speeds).poses, alone)


def test_a_run_can_be_continued():
    solver, speeds = Solver(small()), random_speeds(8, 3)
    halves = solver.rollout(speeds[4:], solver.rollout(speeds[:4]).final)
    assert torch.equal(halves.poses, solver.rollout(speeds).poses[:, 4:])


def test_a_substep_stays_on_the_solvers_device_and_compiles_as_one_graph():
    # The meta device refuses tensors from the CPU, as a GPU does.
    solver = Solver(small(), device="meta")
    state = solver.initial(2)
    substep = torch.compile(solver._substep, backend="eager", fullgraph=True)
    ramp = torch.zeros_like(state.velocity, requires_grad=True)
    after = substep(*state[:4], ramp, ramp.new_tensor(0.01))
    sum(part.sum() for part in after).backward()
    assert ramp.grad.is_meta


@pytest.mark.parametrize("shape", [{"radius": 0.12}, {"size": (0.3, 0.2), "angle": 0.4}])
def test_a_neutrally_buoyant_body_stays_at_rest(shape):
    run = still([Body(position=(0.43, 0.51), density_ratio=1, **shape)], 30)
    assert (run.poses - run.poses[:, :1]).abs().max() < 1e-12
    assert run.final.velocity.abs().max() < 1e-12


def test_a_neutrally_buoyant_body_stays_at_rest_in_a_uniform_stream():
    scene = small(
        domain=Domain(cells=24, left="slip", right="slip"),
        blowers=[Blower(at=0.5, width=1)],
        bodies=[Body(radius=0.12, position=(0.4, 0.25), density_ratio=1)],
    )
    run = Solver(scene).rollout(torch.ones(12, 1))
    assert run.final.motions[0, 0].tolist() == pytest.approx([0, 1, 0], abs=0.03)


def test_a_dropped_box_comes_to_lie_flat_on_the_floor():
    box = Body(size=(0.3, 0.16), position=(0.5, 0.4), angle=0.5, density_ratio=5)
    run = still([box], 100, domain=Domain(cells=20, floor=0.05))
    assert run.poses[0, -1, 0, 1:].tolist() == pytest.approx([0.13, 0], abs=0.01)
    assert run.poses[..., 1].min() > 0.13 - 0.005  # a tenth of a cell


def test_a_thrown_disc_stops_at_the_wall():
    run = still([Body(radius=0.1, position=(0.5, 0.5), velocity=(4, 0), density_ratio=100)], 8, gravity=0)
    assert run.poses[..., 0].max() == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize("first", [{"radius": 0.1}, {"size": (0.2, 0.2)}])
@pytest.mark.parametrize("second", [{"radius": 0.1}, {"size": (0.2, 0.2)}])
def test_bodies_share_their_momentum_when_they_meet(first, second):
    a = Body(position=(0.2, 0.5), velocity=(2, 0), density_ratio=1e5, **first)
    b = Body(position=(0.5, 0.5), density_ratio=1e5, **second)
    run = still([a, b], 6, gravity=0)
    assert run.poses[0, :, :, 0].diff().min() == pytest.approx(0.2, abs=1e-3)
    assert run.final.motions[0, :, 0].tolist() == pytest.approx(
        [2 * a.area / (a.area + b.area)] * 2, rel=0.01
    )


def test_a_glancing_hit_turns_a_box():
    disc = Body(radius=0.1, position=(0.2, 0.65), velocity=(2, 0), density_ratio=1e5)
    box = Body(size=(0.16, 0.5), position=(0.5, 0.5), density_ratio=1e5)
    for bodies in [disc, box], [box, disc]:
        assert still(bodies, 4, gravity=0).final.motions[0, bodies.index(box), 2] < -1


def test_a_long_step_is_subdivided():
    long = Solver(small(step_s=0.24)).rollout(torch.full((1, 3), 3.0))
    short = Solver(small(step_s=0.01)).rollout(torch.linspace(0, 3, 25)[1:, None].expand(-1, 3))
    torch.testing.assert_close(long.poses[0, -1, :, :2], short.poses[0, -1, :, :2], atol=0.02, rtol=0)


def test_a_hopeless_step_is_refused():
    with pytest.raises(FlowError, match="shorten step_s"):
        Solver(small(step_s=1000)).rollout(torch.ones(1, 3))


def test_a_state_with_nan_is_refused():
    solver = Solver(small())
    with pytest.raises(FlowError, match="not finite"):
        solver.rollout(torch.ones(1, 3), solver.initial(flow=lambda x, y: (x * torch.nan, y)))


@pytest.mark.parametrize(
    "speeds", [[[-0.1, 0, 0]], [[0, 3.1, 0]], [[0, 0, torch.nan]], [[1.0, 1.0]], [1.0, 1.0, 1.0]]
)
def test_bad_speeds_are_refused(speeds):
    with pytest.raises(FlowError, match="speed"):
        Solver(small()).rollout(torch.tensor(speeds))


@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    kinds=st.lists(st.sampled_from(["wall", "slip", "open"]), min_size=2, max_size=2),
    sides=st.permutations(list(SIDES)),
    rows=st.integers(16, 28),
    step_s=st.floats(0.005, 0.1),
    density_ratio=st.floats(1, 100),
)
def test_any_scene_is_free_of_divergence_and_keeps_its_body(kinds, sides, rows, step_s, density_ratio):
    domain = Domain(size=(1, rows / 20), cells=20, **dict(zip(sides, ["wall", "open", *kinds], strict=True)))
    scene = small(
        domain=domain,
        viscosity=0.0051,
        step_s=step_s,
        blowers=[Blower(side=sides[0], at=0.41, width=0.23, max_speed=3)],
        bodies=[Body(radius=0.1, position=(0.45, 0.4), density_ratio=density_ratio)],
    )
    solver, speeds = Solver(scene, dtype=torch.float64), random_speeds(10, 1)
    run = solver.rollout(speeds)
    u, v = solver.grid.faces(run.final.velocity[0])
    assert (u.diff(dim=1) + v.diff(dim=0)).abs().max() < 1e-12
    assert run.final.velocity.abs().max() < 12
    inflow = {"left": u[:, 0], "right": -u[:, -1], "bottom": v[0], "top": -v[-1]}[sides[0]]
    assert inflow.sum() * domain.spacing == pytest.approx(0.23 * speeds[-1, 0].item())
    assert (
        (run.poses[..., :2] - torch.tensor(domain.size) / 2).abs() < torch.tensor(domain.size) / 2 - 0.09
    ).all()


@pytest.mark.parametrize("loss", [Loss(move="up"), Loss(move="right"), Loss(goal=(0.4, 0.3))])
def test_descent_lowers_the_loss_within_the_bounds(loss):
    scene = small(bodies=[DISC], loss=loss)
    solver = Solver(scene)
    first, *_, last = descend(solver, 6, learning_rate=0.2)
    assert last.loss < first.loss
    assert scene_loss(scene, solver.rollout(last.speeds).poses).item() == pytest.approx(last.loss)
    assert 0 <= last.speeds.min() <= last.speeds.max() <= 3
