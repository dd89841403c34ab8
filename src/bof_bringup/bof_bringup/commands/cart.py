"""`bof cart`: the control lessons."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bof_bringup import extras, options
from bof_core.errors import BofError

if TYPE_CHECKING:
    import gymnasium

    from bof_cart.env import Policy
    from bof_cart.training import Learner, Watch

_FORMAT_VERSION = 1
_TRAINING_STEPS = {"ppo": 200_000, "mpo": 36_000}


class _Between(click.FloatRange):
    """click's range lets NaN through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


@click.group()
def command() -> None:
    """Lessons in reinforcement learning, against the exact optimum."""


@command.command("maze")
@click.option("--episodes", type=click.IntRange(1, 10**6), default=1000, help="Runs through the maze.")
@click.option("--exploration", type=_Between(0, 1), default=0.2, help="The chance of a random move.")
@options.seed
@options.out
@options.as_json
def maze_lesson(episodes: int, exploration: float, seed: int, out: Path | None, as_json: bool) -> None:
    """Q-learning in a maze: a mouse that explores finds the short way, and a greedy one does not."""
    from bof_cart import maze, pictures

    out = _folder(out, "maze")
    mice = [maze.train(count, 0.0, seed) for count in (0, 1, 5, 14, episodes)]
    greedy, mouse = mice[-1], maze.train(episodes, exploration, seed)
    pictures.draw_maze([*mice, mouse], out / "maze.png")
    result = {
        "cost": mouse.cost,
        "controls": mouse.moves,
        "greedy": {"cost": greedy.cost, "controls": greedy.moves},
    }
    lines = [
        f"{name}: reward {-each.cost:g} in {len(each.moves)} moves ({' '.join(each.moves)})"
        for name, each in (("greedy", greedy), ("exploring", mouse))
    ]
    _finish(result, lines, out, as_json)


@command.command("sped-up")
@click.option("--x0", type=_Between(-1, 0), default=-0.9, help="The start to report, rounded to 0.01.")
@click.option("--episodes", type=click.IntRange(1, 10**7), default=100_000, help="For each exploration rate.")
@click.option(
    "--exploration",
    "rates",
    type=_Between(0, 1),
    multiple=True,
    default=(0, 0.05, 0.3, 1),
    help="The chance of a random speed. Repeat it to compare up to eight.",
)
@options.seed
@options.out
@options.as_json
def sped_up_lesson(
    x0: float, episodes: int, rates: tuple[float, ...], seed: int, out: Path | None, as_json: bool
) -> None:
    """Q-learning on a cart whose speed is the control. The result is that of the best exploration rate."""
    from tqdm import tqdm

    from bof_cart import pictures, sped_up

    if len(rates) > 8:
        raise BofError(f"--exploration can be given up to 8 times, not {len(rates)}")
    out, x0 = _folder(out, "sped-up"), round(x0, 2)
    drivers = [sped_up.train(episodes, rate, seed) for rate in tqdm(rates, unit="rate", disable=None)]
    pictures.draw_sped_up(drivers, x0, out / "sped-up.png")
    best = min(drivers, key=sped_up.Driver.excess)
    _, speeds, cost = best.trip(x0)
    result = {
        "x0": x0,
        "cost": cost,
        "controls": speeds.tolist(),
        "optimum": sped_up.optimal_cost(x0),
        "exploration": best.exploration,
        "excess_over_starts": best.excess(),
        "rates": [
            {"exploration": d.exploration, "excess_over_starts": d.excess(), "training_cost": d.training_cost}
            for d in drivers
        ],
    }
    lines = [
        f"exploration {d.exploration:g}: {d.excess():.2%} above the optimum over all starts; "
        f"an episode cost {d.training_cost:.2f} while it learnt"
        for d in drivers
    ]
    lines.append(f"from x0 = {x0:g}, exploration {best.exploration:g}: {_against(cost, result['optimum'])}")
    _finish(result, lines, out, as_json)


@command.command("accelerated")
@click.option("--method", type=click.Choice(["exact", "adjoint", "ppo", "mpo"]), default="exact")
@click.option("--x0", default=-0.9, help="The start to report. Learners train on starts in [-1, 0].")
@click.option("--n", default=30, help="Steps in an episode.")
@click.option("--lambda-p", default=200.0, help="The weight of the final position.")
@click.option("--lambda-v", default=50.0, help="The weight of the final velocity.")
@click.option(
    "--steps", type=click.IntRange(1000, 10**7), help="To train on.  [default: 200000 for ppo, 36000 for mpo]"
)
@options.seed
@options.out
@options.as_json
def accelerated_lesson(
    method: str,
    x0: float,
    n: int,
    lambda_p: float,
    lambda_v: float,
    steps: int | None,
    seed: int,
    out: Path | None,
    as_json: bool,
) -> None:
    """Pushes a cart to the origin in one second with little force, by calculation or by learning."""
    from bof_cart import accelerated, pictures, training

    learns = method in _TRAINING_STEPS
    try:
        cart = accelerated.Cart(n, lambda_p, lambda_v)
        trip = optimum = accelerated.solve_exactly(cart, x0)
        if learns:
            training.check(cart)
    except ValueError as error:
        raise BofError(str(error)) from error
    out = _folder(out, method)
    result: dict[str, Any] = {"method": method, "x0": x0, "n": n, "lambda_p": lambda_p, "lambda_v": lambda_v}
    lines = []
    if method == "adjoint":
        trip = accelerated.solve_by_adjoint(cart, x0)
    elif learns:
        steps = steps or _TRAINING_STEPS[method]
        trained = training.train(cart, x0, _learner(method, n), steps, seed)
        pictures.draw_training(trained, out / "training.png")
        pictures.animate(trained, out / "before-after.gif")
        trip, cost, best = trained.after, trained.costs[-1].mean(), trained.optima.mean()
        result |= {"steps": steps, "seed": seed, "excess_over_starts": cost / best - 1 if best else None}
        lines.append(f"mean over starts in [-1, 0]: {_against(cost, best)}")
    pictures.draw_trip(trip, optimum, method, out / "trip.png")
    result |= {"cost": trip.cost, "optimum": optimum.cost, "controls": trip.u.tolist()}
    lines.append(f"from x0 = {x0:g}: {_against(trip.cost, optimum.cost)}")
    _finish(result, lines, out, as_json)


def _learner(method: str, n: int) -> "Learner":
    import torch

    torch.set_num_threads(1)  # these networks are too small to gain from more
    if method == "mpo":
        return partial(_learn_by_mpo, n)
    extras.require("cart")
    from bof_cart import ppo

    return ppo.learn


def _learn_by_mpo(
    n: int, make_env: Callable[[], "gymnasium.Env"], steps: int, seed: int, watch: "Watch"
) -> "Policy":
    from bof_agent.gym_training import GymTraining
    from bof_agent.presets import Architecture, Epsilons, Preset

    fineness = min(n / 30, 1)  # over fewer, longer steps the same noise scatters the cart further
    n_step, rate = (2, 5e-3) if n >= 15 else (1, 1e-2)
    preset = Preset(
        architecture=Architecture(
            kind="smooth", depth=3, initial_std=0.3 * fineness**0.5, noise_correlation=0
        ),
        # The critic learns what a force is worth only from forces that differ, so the noise must not fade.
        epsilons=Epsilons(mean=3e-3, std=1e-9),
        initial_raw_alpha_std=1e4,
        discount=1,
        n_step=n_step,
        target_period=5,
        updates_per_draw=5,
        action_samples=8,
        updates_per_step=0.33,
        replay_capacity=4000,  # forgets the huge costs of the first episodes
        initial_raw_temperature=-3,
    )
    mpo = GymTraining(make_env(), preset, seed, reward_scale=15 * fineness)
    while mpo.steps < steps:
        watch(mpo.steps, mpo.act)
        mpo.learn(min(1000, steps - mpo.steps), learning_rate=rate * (1 - mpo.steps / steps) ** 1.5)
    return mpo.act


def _against(cost: float, optimum: float) -> str:
    excess = f" ({max(cost / optimum - 1, 0):.2%} above)" if optimum > 1e-12 else ""
    return f"cost {cost:.6f}, optimum {optimum:.6f}{excess}"


def _folder(out: Path | None, name: str) -> Path:
    if out is None:
        return options.new_folder(f"cart-{name}")
    out.mkdir(parents=True, exist_ok=True)
    if any(out.iterdir()):
        raise BofError(f"{out} is not empty: choose another --out")
    return out


def _finish(result: dict[str, Any], lines: list[str], out: Path, as_json: bool) -> None:
    result = {"format_version": _FORMAT_VERSION, **result, "out": str(out)}
    (out / "result.json").write_text(json.dumps(result, indent=2) + "\n")
    options.emit(result, "\n".join([*lines, f"pictures are in {out}"]), as_json)
